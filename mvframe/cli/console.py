"""What every command shares: notes, warnings and errors as single lines, and a clean stop on a signal."""

import re
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click

from mvframe.parts.spelling import spelled_by

if TYPE_CHECKING:
    import pandas as pd

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Program(click.Group):
    """Runs each command so that a user's mistake ends in one line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.update(command_line=shlex.join(["mvframe", *args]), warnings=[])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with (
                on_stop_signals(_stop),
                spelled_by(self._as_flag),
                warnings.catch_warnings(action="always", category=UserWarning),
            ):
                warnings.showwarning = _warning_printer(ctx.meta["warnings"])
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as it should after `| head`
        except click.UsageError as error:
            hint = f"See '{(error.ctx or ctx).command_path} --help'."
            brief = click.ClickException(one_line(f"{error.format_message()} {hint}"))
            brief.exit_code = error.exit_code  # type: ignore[misc, unused-ignore]
            raise brief from error
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            if ctx.params["debug"]:
                raise
            raise click.ClickException(one_line(str(error) or type(error).__name__)) from error

    def _as_flag(self, name: str, value: object) -> str:
        """Spell an option as its own flag if a command has one, and otherwise through ``--set``."""
        flag = f"--{name.replace('_', '-')}"
        commands = [click.get_current_context().command] if click.get_current_context(silent=True) else []
        options = (param for command in (*commands, *self.commands.values()) for param in command.params)
        option = next((param for param in options if flag in param.opts), None)
        if option is None:
            return f"--set {name}={'...' if value is None else value}"
        if value is None:
            return " or ".join([flag, *option.secondary_opts])
        if isinstance(value, bool):
            return flag if value or not option.secondary_opts else option.secondary_opts[0]
        return f"{flag} {shlex.quote(str(value))}"


def note(sentence: str) -> None:
    """Tell the user something on standard error, which leaves standard output to the results."""
    if sentence and one_line(sentence) not in shown_warnings():
        _say(one_line(sentence))


def one_line(message: str) -> str:
    """Return a message without line breaks or control characters."""
    return re.sub(r"\s*[\x00-\x1f\x7f-\x9f]+\s*", " ", message).strip()


def aligned(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Return rows of cells as lines whose columns line up."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def show_table(table: "pd.DataFrame") -> None:
    """Print a table on standard error, without its index."""
    cells = table.astype(object).where(table.notna(), "")
    _say(aligned([list(table), *cells.itertuples(index=False)], "  "))


def on_terminal() -> bool:
    """Whether progress bars have someone to watch them."""
    return sys.stderr.isatty()


@contextmanager
def progress(step: str) -> Iterator[None]:
    """On a terminal, count the seconds of a step once it has taken two."""
    from tqdm import tqdm

    done = threading.Event()
    with tqdm(
        desc=step, bar_format="{desc}: {elapsed} ", delay=2, leave=False, disable=not on_terminal()
    ) as bar:

        def count() -> None:
            while not done.wait(1):
                bar.update()

        threading.Thread(target=count, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def command_line() -> str:
    """The running command, quoted for a shell."""
    return click.get_current_context().meta["command_line"]


def shown_warnings() -> list[str]:
    """The warnings of the running command so far."""
    return click.get_current_context().meta["warnings"]


@contextmanager
def on_stop_signals(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C, ``kill`` and a closed terminal. A signal that is ignored, as under nohup, stays so."""
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def _say(text: str) -> None:
    click.echo(("\r\x1b[K" if on_terminal() else "") + text, err=True)  # over any progress bar


def _stop(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)  # an exception, so that scratch files are removed on the way out


def _warning_printer(shown: list[str]) -> Any:
    def show(message: Warning | str, *details: object, **more: object) -> None:
        if (line := one_line(str(message))) not in shown:
            shown.append(line)
            _say(f"Warning: {line}")

    return show
