"""Give each run a folder of its own."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from plumbing.errors import InputError

FILES = ["checkpoint.npz", "agent.npz", "episodes.csv", "result.json", "film.gif"]
FILES += [f"{name}.png" for name in ("training", "test", "values", "curves")]


@contextmanager
def claimed(out: str | Path | None, name: str) -> Iterator[Path]:
    """Take `out`, or the first free `runs/NAME-N`, for a new run. Nothing there is replaced."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")
    try:
        for folder in [Path(out)] if out else (Path("runs", f"{stem}-{n}") for n in count(1)):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                folder.resolve().mkdir()  # of two runs that race for one name, exactly one wins
                break
    except OSError as error:
        raise InputError(
            f"cannot write to {out or 'runs'}: {error.strerror}. Choose another folder with --out."
        ) from error
    with locked(folder):
        if any((folder / name).exists() for name in FILES):
            raise InputError(
                f"{folder} already exists, with files that a run would replace. "
                "Choose another --out, or continue it with --resume."
            )
        yield folder


def of_sweep(folder: Path) -> dict[str, list[Path]]:
    """The runs in a sweep's folder, by variant."""
    groups: dict[str, list[Path]] = {}
    if not (folder / FILES[0]).exists():
        for path in sorted(folder.glob(f"*/seed-*/{FILES[0]}")):
            groups.setdefault(path.parent.parent.name, []).append(path.parent)
    return groups


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`.

    SQLite is the standard library's one portable file lock, and its lock dies with the process.
    """
    try:
        lock = sqlite3.connect(folder / ".lock", timeout=0)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise InputError(
            f"{folder} is in use by another run, or not a folder to write in ({error}). "
            "Wait, or use another."
        ) from error
    with closing(lock):
        yield
