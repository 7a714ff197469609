"""``mvframe inspect``."""

import click

from mvframe.cli.console import one_line
from mvframe.cli.inputs import Inputs, reading_options


@click.command()
@reading_options
def inspect(inputs: Inputs) -> None:
    """Show what is read from FILES, and each guess made."""
    import pandas as pd

    from mvframe.parts.classes import refuse_measurements
    from mvframe.parts.spelling import listing

    dataset = inputs.read()
    views, lines = dataset.views, list(dataset.notes)
    lines.append(f"Ids: {listing(views.index, 5)}" if views.has_ids else "No ids: rows are numbered from 0.")
    for name, columns in zip(views.names, views.columns, strict=True):
        if columns:
            lines.append(f"Features of {name!r}: {listing(columns, 5)}")
    if dataset.labels is None:
        lines.append("No labels.")
    else:
        sizes = pd.Series(dataset.labels).value_counts().items()
        try:
            refuse_measurements(dataset.labels)
            lines.append(f"Classes: {listing(f'{label} ({size})' for label, size in sizes)}")
        except ValueError as refusal:  # all else that was read is still worth seeing
            lines.append(str(refusal))
    click.echo("\n".join(map(one_line, lines)))
