"""``mvframe demo``."""

from pathlib import Path

import click

from mvframe.cli.options import file_option, seed_option
from mvframe.cli.outputs import force_option, staged

_PICTURES = (".png", ".svg", ".pdf")


@click.command()
@file_option(
    "-o", "--output", default="mvframe-demo.png", show_default=True, help="A .png, .svg or .pdf file."
)
@force_option
@seed_option
def demo(output: Path | None, force: bool, seed: int) -> None:
    """Try both methods on handwritten digits; no download."""
    if output is None or output.suffix.lower() not in _PICTURES:
        raise ValueError(f"The picture's name must end in {', '.join(_PICTURES)}.")
    with staged(output, force=force) as (picture,):
        from mvframe.cli.digits import run_demo

        assert picture is not None
        run_demo(picture, seed)
    click.echo(f"\nSaved {output}")
