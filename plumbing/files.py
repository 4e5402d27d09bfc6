"""Read users' text files, and write files so that a crash or another run cannot spoil them."""

import csv
import io
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from plumbing.errors import InputError

FORMULA = re.compile(r"(?![-+]?[\d.]+(e[-+]?\d+)?$)[-+=@\t\r]")  # as a spreadsheet sees one
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


@contextmanager
def reading(path: Path, megabytes: float, encoding: str | None) -> Iterator[IO[str]]:
    """Complaints about what is in the file get its name in front."""
    try:
        if path.stat().st_size > megabytes * 1e6:
            raise InputError(f"the limit is {megabytes:g} MB. Use a smaller file.")
        if path.suffix.lower() in SPREADSHEETS:
            raise InputError("this is a spreadsheet's own format. Save it as CSV.")
        with path.open(encoding=encoding or "utf-8-sig") as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"cannot read {path} as {encoding or 'UTF-8'} text. Save it as CSV or text in UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, and swap the result in only once it is whole and on the disk."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """SQLite is the standard library's one portable lock, and its lock dies with the process."""
    try:
        lock = sqlite3.connect(folder / ".lock", timeout=0)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise InputError(
            f"{folder} is in use by another run, or cannot be written ({error}). Use another."
        ) from error
    with closing(lock):
        yield
