"""The files of a run folder. docs/reference.md describes the format."""

import json
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import flatdim

from lander import Agent
from nn import Array
from plumbing.dqn import limits, migrations, packing
from plumbing.dqn.checks import Log
from plumbing.dqn.history import COLUMNS, History, columns
from plumbing.dqn.plans import OURS, Plan, agent_class
from plumbing.dqn.spaces import describe, rebuild
from plumbing.errors import InputError
from plumbing.files import replacing, write_csv

FORMAT = 3
MAX_BYTES = 10 * 2**30  # unpacked; above the largest network and buffer that settings allow

Result = dict[str, Any]


class Snapshot(NamedTuple):
    """An agent without its replay and optimiser. The arrays include a few states with their Qs."""

    description: Any
    arrays: Mapping[str, Array]


def snapshot(agent: Agent, states: Array) -> Snapshot:
    description, arrays = packing.pack(agent, leave_out=("replay", "optimiser"))
    copies = {name: array.copy() for name, array in arrays.items()}
    return Snapshot(description, copies | {"states": states, "qs": agent.values(states)})


def save(
    folder: Path, plan: Plan, agent: Agent, log: Log, history: History, best: Snapshot
) -> None:
    """The checkpoint holds everything, so a crash between two files loses nothing."""
    meta = {
        "format": FORMAT,
        "plan": asdict(plan),
        "settings": asdict(agent.settings),
        "observation_space": describe(agent.observation_space),
        "action_space": describe(agent.action_space),
        "best": best.description,
    }
    bests = {f"best.{name}": array for name, array in best.arrays.items()}
    last, lasts = packing.pack(agent)
    for name, more, arrays in [
        ("checkpoint.npz", {"last": last, "log": asdict(log)}, lasts | {"episodes": history.table}),
        ("agent.npz", {}, {}),
    ]:
        text = np.array(json.dumps(meta | more, default=np.ndarray.tolist).encode())
        with replacing(folder / name) as file:
            np.savez(file, meta=text, **bests, **arrays)  # type: ignore[arg-type]
    rows = ([int(e), int(n), round(t, 3), r, int(k), *x] for e, n, t, r, k, *x, _ in history.rows)
    try:
        write_csv(folder / "episodes.csv", COLUMNS[:-1], rows)
    except PermissionError:  # a spreadsheet has it open
        print("note: episodes.csv is locked. Close it for the next save.", file=sys.stderr)


def path_of(folder: str | Path, name: str) -> Path:
    if not Path(folder, name).is_file():
        raise InputError(f"{folder} is not a run: it has no {name}. Give a folder from runs/.")
    return Path(folder, name)


@contextmanager
def opened(folder: str | Path, name: str) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield a file's description and its arrays, and turn any flaw into one clear refusal."""
    path = path_of(folder, name)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            parts = arrays.zip.infolist() if arrays.zip else []
            if sum(part.file_size for part in parts) > MAX_BYTES:
                raise ValueError("it unpacks to more than 10 GiB")
            meta = json.loads(arrays["meta"].item())
            if meta["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {meta['format']}, and this version reads up to {FORMAT}. "
                    "Update the project."
                )
            meta, current = migrations.upgraded(meta, arrays)
            yield meta | {"plan": Plan(**meta["plan"]), "log": Log(**meta.get("log", {}))}, current
    except InputError:
        raise
    except Exception as error:  # a damaged archive can fail in nearly any way
        cause = "not an archive" if isinstance(error, zipfile.BadZipFile) else repr(error)
        raise InputError(
            f"{path} is damaged, or was not written by lander.py ({cause}). "
            "Restore it from a copy, or train again."
        ) from error


class Saved:
    """A file of a run, read whole. No user's code runs while it is open, to be taken for damage."""

    def __init__(self, folder: str | Path, name: str = "agent.npz") -> None:
        self.folder = Path(folder)
        with opened(folder, name) as (self.meta, arrays):
            self.plan: Plan = self.meta["plan"]
            self.arrays = dict(arrays)
            self.spaces = [rebuild(self.meta[f"{x}_space"]) for x in ("observation", "action")]
            bests = {n[5:]: array for n, array in self.arrays.items() if n.startswith("best.")}
            self.best = Snapshot(self.meta["best"], bests)
            packing.check(*self.best)
            packing.check(self.meta.get("last"), self.arrays)

    def revive(self, agent: Any, description: Any, arrays: Mapping[str, Array]) -> Agent:
        name = self.plan.agent
        if agent is None and name not in OURS:
            raise InputError(
                f"this run has an agent of its own. If you trust it, add --agent {name}"
            )
        kind = agent_class(agent or name)
        if kind.__name__ != name.rpartition(":")[2]:
            raise InputError(f"this run's agent is {name}, not {kind.__name__}. Give that one.")
        settings = limits.make_settings(kind, self.meta["settings"])
        limits.check_sizes(settings, *map(flatdim, self.spaces))
        revived = kind(settings, *self.spaces)
        try:
            packing.unpack(revived, description, arrays)
        except packing.ChangedError as error:
            raise self.changed(str(error)) from None
        return revived

    def best_agent(self, agent: Any = None) -> Agent:
        """It must give the Qs that it gave when it was saved."""
        states, qs = self.best.arrays["states"], self.best.arrays["qs"]
        now = self.revive(agent, *self.best).values(states)
        if now.shape != qs.shape or abs(now - qs).max() > 1e-3 * abs(qs).max():
            raise self.changed("its Q values differ")
        return self.revive(agent, *self.best)

    def changed(self, sign: str) -> InputError:
        return InputError(
            f"the code of {self.plan.agent} or its network has changed since {self.folder} was "
            f"saved: {sign}. Undo the change, or train again."
        )


def load_history(folder: str | Path) -> dict[str, Array]:
    """One array for each of COLUMNS, with an entry per training episode."""
    with opened(folder, "checkpoint.npz") as (_, arrays):
        return columns(arrays["episodes"])


def save_result(folder: Path, result: Result) -> None:
    """One key to a line, so that long lists do not bury the figures."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    with replacing(folder / "result.json") as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def load_result(folder: str | Path) -> Result | None:
    """None unless the run is finished, and has not gone on since."""
    path = Path(folder, "result.json")
    if not path.exists():
        return None
    try:
        result: Result = json.loads(path.read_text(encoding="utf-8-sig"))
        if not {"steps", "settings", "test_returns", "threshold", "diverged"} <= result.keys():
            raise ValueError("keys are missing")
    except (ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it, and --resume will write it again."
        ) from error
    with opened(folder, "checkpoint.npz") as (meta, _):
        return result if result["steps"] == meta["last"]["parts"]["steps"] else None
