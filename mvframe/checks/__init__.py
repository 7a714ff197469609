"""What may be wrong with the data. Each check returns findings and changes nothing."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import attrs
import pandas as pd

from mvframe.exceptions import DataWarning


@attrs.frozen(eq=False)
class Finding:
    """One thing that the user should know. With ``refuses``, no result could be trusted until it is settled.

    One that ``is_note`` does no harm to this fit, and is listed only by `mvframe check` and the report.
    """

    kind: str
    text: str
    view: str | None = None
    ids: pd.Index = attrs.Factory(lambda: pd.Index([]))  # the samples that it is about, if any
    refuses: bool = False
    is_note: bool = False

    def __str__(self) -> str:
        return self.text


#: What is done with a finding. A fit warns or refuses, `mvframe check` lists it, and a refit has heard it before.
Tell: TypeAlias = Callable[[Finding], None]


def warn_or_refuse(finding: Finding) -> None:
    if finding.refuses:
        raise ValueError(finding.text)
    if not finding.is_note:
        warnings.warn(finding.text, DataWarning, stacklevel=2)


def ignore(finding: Finding) -> None:
    pass
