"""The files in a zip, a tar or a folder, read on demand and within limits. Nothing is unpacked to disk."""

from __future__ import annotations

import io
import os
import stat
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from grader.errors import UnusableInput

if TYPE_CHECKING:
    import zipfile

MB = 1_000_000
MAX_FILE_BYTES = 200 * MB
MAX_ENTRIES = 300_000  # a class of 30,000 who hand in ten files each
_ESCAPED_BYTES = {0xDC00 + byte: byte for byte in range(128, 256)}


@dataclass(frozen=True, slots=True)
class File:
    """A named file that has not been read yet. `dataclasses.replace` gives it another name.

    The files of one zip share its open handle, so read them in the process that listed them.
    """

    name: str  # a relative posix path in NFC; only ever a label
    size: int
    open: Callable[[], IO[bytes]]

    @classmethod
    def of(cls, name: str, data: bytes) -> File:
        return cls(_label(name), len(data), partial(io.BytesIO, data))

    @classmethod
    def at(cls, path: Path) -> File:
        """A file that the user named, which may therefore be a link."""
        try:
            return cls(_label(path.name), path.stat().st_size, partial(_open_path, str(path)))
        except OSError as error:
            raise _unreadable(str(path), error) from None

    def read(self, limit: int = MAX_FILE_BYTES) -> bytes:
        """The contents, or UnusableInput if they cannot be read or exceed `limit` bytes."""
        if self.size <= limit:
            try:
                with self.open() as stream:
                    data = stream.read(limit + 1)  # a stated size is only a claim
            except _Refused as error:
                raise UnusableInput(f"{self.name} {error}") from None
            except OSError as error:
                raise _unreadable(self.name, error) from None
            except MemoryError:
                raise
            except Exception:  # zipfile and zlib raise many types for damaged data
                raise UnusableInput(f"{self.name} is damaged; pack it again.") from None
            if len(data) <= limit:
                return data
        raise UnusableInput(f"{self.name} is larger than the limit of {limit / MB:g} MB.")


def zip_files(data: bytes | Path, name: str = "") -> list[File]:
    """Every file in a zip, in the zip's order. `name` is what messages call a zip that is given as bytes."""
    import zipfile

    name = name or (data.name if isinstance(data, Path) else "The file")
    # Counting the entries' signatures refuses a flood of them before each has become an object.
    if isinstance(data, bytes) and data.count(b"PK\x01\x02") > MAX_ENTRIES:
        raise _too_many(name)
    try:
        archive = zipfile.ZipFile(data if isinstance(data, Path) else io.BytesIO(data))
    except OSError as error:
        raise _unreadable(name, error) from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
        raise UnusableInput(f"{name} is not a zip, or is damaged or cut short.") from None
    if len(archive.infolist()) > MAX_ENTRIES:
        raise _too_many(name)
    return [
        File(_entry_name(entry), entry.file_size, partial(_open_entry, archive, entry))
        for entry in archive.infolist()
        if not entry.filename.endswith(("/", "\\"))
    ]


def tar_files(data: bytes, name: str) -> list[File]:
    """Every file in a tar, which may be compressed. Links are left out, since they hold nothing."""
    import bz2
    import gzip
    import lzma
    import tarfile

    # tarfile would expand a long header without a bound, so the whole is expanded first, within the limit.
    kinds: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
    expand = kinds.get(data[:2], lambda stream: stream)
    contents = File(name, 0, lambda: expand(io.BytesIO(data))).read()
    try:
        archive = tarfile.TarFile(fileobj=io.BytesIO(contents))
        members = list(islice(archive, MAX_ENTRIES + 1))
    except (tarfile.TarError, ValueError, OverflowError, RecursionError):
        raise UnusableInput(f"{name} is not a tar archive, or is damaged or cut short.") from None
    if len(members) > MAX_ENTRIES:
        raise _too_many(name)
    extract: Any = archive.extractfile
    return [File(_label(each.name), each.size, partial(extract, each)) for each in members if each.isfile()]


def folder_files(folder: Path, skip: Callable[[str], bool] = lambda name: False) -> list[File]:
    """Every file under a folder, by name, but for the paths that `skip` accepts and all that is below them.

    Links, devices and closed subfolders are listed, so that nobody vanishes, and refuse to be read.
    """
    files: list[File] = []
    pending = [("", str(folder))]
    while pending:
        prefix, path = pending.pop()
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    name = _label(prefix + entry.name)
                    if skip(name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append((name + "/", entry.path))
                    else:
                        size = entry.stat(follow_symlinks=False).st_size
                        files.append(File(name, size, partial(_open_regular, entry.path)))
                    if len(files) > MAX_ENTRIES:
                        raise _too_many(str(folder))
        except OSError as error:
            if not prefix:
                raise _unreadable(str(folder), error) from None
            files.append(File(prefix.rstrip("/"), 0, partial(_open_path, path)))
    return sorted(files, key=lambda file: file.name)


class _Refused(Exception):
    """The rest of a sentence that starts with the file's name."""


def _open_path(path: str) -> IO[bytes]:
    return open(path, "rb")


def _open_regular(path: str) -> IO[bytes]:
    if not stat.S_ISREG(os.lstat(path).st_mode):
        raise _Refused("is a link or a device, which the grader does not follow; hand in the file itself.")
    return _open_path(path)


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    import zipfile

    if entry.flag_bits & 0x1:
        raise _Refused("is encrypted; make the zip again without a password.")
    # zipfile expands bzip2 and LZMA without a bound, however little is asked for.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _Refused(
            "is compressed by an unusual method; make the zip again with the standard one, Deflate."
        )
    return archive.open(entry)


def _entry_name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & 0x800:  # macOS and some LMSs write UTF-8 without this flag
        with suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return _label(name)


def _label(name: str) -> str:
    # The bytes of a name that is not UTF-8 are read as Latin-1, which keeps different names apart.
    name = name if name.isascii() else name.translate(_ESCAPED_BYTES)
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def _unreadable(name: str, error: OSError) -> UnusableInput:
    if isinstance(error, FileNotFoundError):
        return UnusableInput(f"{name} does not exist.")
    return UnusableInput(f"{name} cannot be read: {error.strerror or error}.")


def _too_many(name: str) -> UnusableInput:
    return UnusableInput(f"{name} holds more than the limit of {MAX_ENTRIES:,} files.")
