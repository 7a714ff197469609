import errno
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import mvframe
from mvframe.cli import fitting, main
from mvframe.cli.outputs import staged

pytestmark = pytest.mark.usefixtures("study")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, signals and pipes")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o rna.csv", "one of the inputs"),
        ("-o ./sub/../rna.csv", "one of the inputs"),
        ("--save-model rna.csv", "one of the inputs"),
        ("--labels classes.csv -o classes.csv", "one of the inputs"),
        ("--labels classes.csv:kind --report classes.csv", "one of the inputs"),
        ("-o z.csv --report ./z.csv", "Two outputs"),
        ("-o z.xlsx", "must end in .csv"),
        ("-o absent/z.csv", "does not exist"),
        ("-o z.csv --report sub", "a folder"),
    ],
)
def test_outputs_are_checked_before_anything_is_read(refused, options, message):
    Path("sub").mkdir()
    assert re.search(message, refused(f"embed rna.csv never-opened.csv {options}"))


@posix_only
def test_links_do_not_hide_an_input(run, refused):
    run("embed rna.csv -o z.csv --save-model m.mvf")
    Path("soft.csv").symlink_to("rna.csv")
    Path("hard.csv").hardlink_to("rna.csv")
    Path("model.csv").symlink_to("m.mvf")
    for line in ["embed rna.csv -o soft.csv", "embed soft.csv -o rna.csv", "embed rna.csv -o hard.csv"]:
        assert "one of the inputs" in refused(line)
    assert "one of the inputs" in refused("apply m.mvf rna.csv -o model.csv")


def test_the_files_of_an_input_folder_are_inputs(run, refused):
    Path("out").mkdir()
    assert "one of the inputs" in refused("embed . -o mirna.csv")
    for _ in range(2):
        run("embed . -o out/z.csv --save-model m.mvf")
    assert "a later run would read it" in run("embed . -o z.csv").stderr


def test_a_missing_extra_is_named_before_the_fit(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "'parquet' extra" in refused("embed never-opened.csv -o z.parquet")


def test_a_late_failure_leaves_every_old_file_as_it_was(run, refused, monkeypatch):
    def full_disk(model, path, **options):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(fitting, "save", full_disk)
    run("embed rna.csv -o z.csv")
    assert "No space left" in refused("embed rna.csv -o z.csv --save-model m.mvf")


def test_ctrl_c_between_two_renames_does_not_part_the_outputs(monkeypatch):
    def interrupted(self, target, replace=Path.replace):
        signal.raise_signal(signal.SIGINT)
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with staged(Path("one"), Path("two")) as scratch:
        for path in scratch:
            path.write_text("done")
    assert Path("one").read_text() == Path("two").read_text() == "done"


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_fit_leaves_nothing(stop, monkeypatch):
    def interrupted(model, data):
        assert set(Path().iterdir()) > before
        os.kill(os.getpid(), stop)

    before = set(Path().iterdir())
    monkeypatch.setattr(type(mvframe.build("kmsa")), "learn", interrupted)
    # A background job ignores Ctrl-C, and a signal that the command did not handle must not end the tests.
    inherited = signal.signal(stop, signal.default_int_handler)
    result = CliRunner().invoke(
        main, ["embed", "rna.csv", "-o", "z.csv", "--save-model", "m.mvf", "--export", "out"]
    )
    signal.signal(stop, inherited)
    assert (result.exit_code, type(result.exception)) == (128 + stop, SystemExit)
    assert set(Path().iterdir()) == before


@posix_only
def test_a_closed_pipe_is_quiet_and_keeps_the_model(start):
    process = start("embed rna.csv --save-model m.mvf")
    process.stdout.close()
    assert process.stderr.read().splitlines()[-1].startswith("View weights")
    assert Path("m.mvf").is_file()


@pytest.mark.parametrize("option", ["-o", "--save-model", "--report"])
def test_a_table_of_data_is_replaced_only_by_force(run, refused, option):
    assert "--force" in refused(f"embed {option} methylation.csv mirna.csv rna.csv")
    run(f"embed {option} methylation.csv mirna.csv rna.csv --force")
    assert not Path("methylation.csv").read_bytes().startswith(b"id,methylation_0")


@posix_only
def test_an_earlier_output_is_replaced_with_its_permissions_until_it_is_edited(run, refused):
    run("embed rna.csv -o z.csv")
    first = Path("z.csv").read_text()
    Path("z.csv").chmod(0o600)
    run("embed mirna.csv -o z.csv")
    assert (Path("z.csv").read_text() != first, Path("z.csv").stat().st_mode & 0o777) == (True, 0o600)
    Path("z.csv").write_text(first + "my notes\n")
    assert "--force" in refused("embed rna.csv -o z.csv")


def test_an_export_keeps_a_table_of_the_users_that_has_one_of_its_names(run, refused):
    run("embed rna.csv --export out -o z.csv")
    next(Path("out").glob("*.csv")).write_text("id,mine\n")
    assert "--force" in refused("embed mirna.csv --export out -o z.csv")
