"""Open a user's text file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from plumbing.errors import InputError


@contextmanager
def reading(path: Path, megabytes: float, encoding: str | None) -> Iterator[IO[str]]:
    """Complaints about what is in the file get its name in front."""
    try:
        if path.stat().st_size > megabytes * 1e6:
            raise InputError(f"the limit is {megabytes:g} MB. Use a smaller file.")
        with path.open(encoding=encoding or "utf-8-sig") as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"cannot read {path} as {encoding or 'UTF-8'} text. Name its encoding, such as "
            "--encoding cp1252 for Excel's CSV or --encoding utf-16 for Windows' Unicode text."
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
