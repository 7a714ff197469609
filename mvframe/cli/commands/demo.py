"""``mvframe demo``."""

from pathlib import Path

import click

from mvframe.cli.options import file_option, seed_option
from mvframe.cli.outputs import force_option, require_suffix, staged


@click.command()
@file_option(
    "-o", "--output", default="mvframe-demo.png", show_default=True, help="A .png, .svg or .pdf file."
)
@force_option
@seed_option
def demo(output: Path | None, force: bool, seed: int) -> None:
    """Try both methods on handwritten digits; no download."""
    if output is None:
        raise ValueError("The picture cannot go to standard output. Give a file's name.")
    require_suffix(output, ".png", ".svg", ".pdf")
    with staged(output, force=force) as (picture,):
        from mvframe.cli.digits import run_demo

        assert picture is not None
        run_demo(picture, seed)
    click.echo(f"\nSaved {output}")
