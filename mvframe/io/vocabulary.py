"""What the headings and names in a table usually mean. A plugin adds the words of its field."""

import re
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import ClassVar

from mvframe.parts.registry import registry

_SUFFIX = r"s?([ _.-]?(id|name|no|nr|number|code|barcode|symbol)s?)?"


class Vocabulary:
    """The words of a field, as regular expressions that match a whole name in any case.

    A subclass sets those that it has, and the readers use them beside the everyday words here.

    Examples
    --------
    >>> class Astronomy(Vocabulary):
    ...     sample_names = r"NGC ?\\d+"
    ...     conversions = {".fits": "a FITS file. Save its table as CSV with astropy"}
    """

    #: Headings of a column that lists samples, or features. An ending such as ``_id`` is understood.
    sample_headings: ClassVar[str] = "sample|patient|subject|participant|individual|case|specimen|obs"
    feature_headings: ClassVar[str] = "feature|variable"
    #: Names that only samples have, and that only features have.
    sample_names: ClassVar[str] = r"(sample|patient|subject|donor)[ _.-]?\d+.*"
    feature_names: ClassVar[str] = r"(feature|feat|variable)[ _.]?\d+"
    #: Numbers about each feature, which may stand beside the samples; and those that are never about samples.
    feature_facts: ClassVar[str] = r"(row[ _.]?)?(total|sum|mean)|[pq][ _.-]?(val(ue)?|adj)|fdr"
    telling_facts: ClassVar[str] = ""
    #: Text that describes a study's design or its outcome, and would give it away as a feature.
    design_headings: ClassVar[str] = (
        "(group|condition|batch|run|cluster|split|remark|note|comment|description)s?"
    )
    #: The names of files whose columns of text are features.
    mixed_tables: ClassVar[str] = ".*(demograph|covariate).*"
    #: Cells that stand for no value, as they are written.
    gaps: ClassVar[tuple[str, ...]] = (
        *("", "NA", "NaN", "nan", "NAN", "N/A", "n/a", "<NA>", "NULL", "null", "--", "'--"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
        *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "Err:502", "Err:503"),
    )
    #: For each suffix that has no reader, the format's name and a way to convert it.
    conversions: ClassVar[Mapping[str, str]] = MappingProxyType(
        {
            ".sav": "an SPSS file. Convert it with pandas.read_spss(FILE).to_csv(...)",
            ".dta": "a Stata file. Convert it with pandas.read_stata(FILE).to_csv(...)",
            ".sas7bdat": "a SAS file. Convert it with pandas.read_sas(FILE).to_csv(...)",
            ".feather": "a Feather file. Convert it with pandas.read_feather(FILE).to_parquet(...)",
            ".pkl": "a pickle, which could run code. Save its tables as Parquet or CSV",
            ".zip": "an archive. Unpack it, and give the folder",
            ".tar": "an archive. Unpack it, and give the folder",
        }
    )


class Words:
    """All the installed vocabularies as one."""

    def __init__(self, parts: tuple[type[Vocabulary], ...]) -> None:
        def pattern(field: str, ending: str = "") -> re.Pattern[str]:
            choices = dict.fromkeys(f"(?:{own})" for part in parts if (own := getattr(part, field)))
            return re.compile(f"(?:{'|'.join(choices) or '(?!)'}){ending}", re.IGNORECASE)

        self.sample_heading = pattern("sample_headings", f"{_SUFFIX}|ids?")
        self.feature_heading = pattern("feature_headings", _SUFFIX)
        self.sample_name, self.feature_name = pattern("sample_names"), pattern("feature_names")
        self.feature_fact, self.telling_fact = pattern("feature_facts"), pattern("telling_facts")
        self.design_heading, self.mixed_table = pattern("design_headings"), pattern("mixed_tables")
        self.gaps = frozenset(gap for part in parts for gap in part.gaps)
        self.conversions = {end: advice for part in parts for end, advice in part.conversions.items()}


_combined = cache(Words)
_in_use: list[Words] = []


def words(*, anew: bool = False) -> Words:
    """The words in use. Each reading looks ``anew``, since a vocabulary may have been registered."""
    if anew or not _in_use:
        _in_use[:] = [_combined((Vocabulary, *(part for _, part in registry().loadable("vocabulary"))))]
    return _in_use[0]
