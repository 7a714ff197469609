"""Zip archives, which .npz files, workbooks and model files all are."""

import zipfile
from os import PathLike


def verify_members(path: str | PathLike[str]) -> None:
    """Check every member's checksum, if this is an archive. A library that stops early never reaches it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"its member {damaged} fails the checksum")
