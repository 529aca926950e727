"""Writes the zips that an instructor hands on."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

from grader.errors import UnusableInput


def write_zip(path: Path, entries: Iterable[tuple[str, str | bytes]]) -> None:
    """The same entries give the same bytes. One that starts with #! is executable."""
    if path.suffix.lower() != ".zip":
        raise UnusableInput(f"--out takes a name that ends in .zip, not {path}.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in entries:
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, or a zip that was made on Windows would lose its modes
            entry.external_attr = (0o100755 if content[:2] in ("#!", b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(buffer.getvalue())
    except OSError as error:
        raise UnusableInput(f"{path} cannot be written: {error.strerror}.") from None
