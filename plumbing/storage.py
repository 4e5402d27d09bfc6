"""The files of a run folder. docs/runs.md describes the format."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim
from numpy.typing import NDArray

from lander_settings import Settings
from plumbing.errors import InputError
from plumbing.files import replacing, write_csv
from plumbing.limits import check_sizes
from plumbing.migrations import upgraded
from plumbing.spaces import describe, rebuild

Agent = Any  # lander.Agent. Plumbing imports no chapter, so it is handed the class
Arrays = dict[str, NDArray[Any]]

FORMAT = 2
MAX_BYTES = 10 * 2**30  # unpacked; above the largest network and buffer that settings allow
COLUMNS = ("episode", "steps", "seconds", "return", "length", "epsilon", "loss")

# Each name in the files, and where an agent keeps that thing. Renaming an attribute changes only
# the right-hand side, so saved runs still open.
POLICY = {
    "online": "network.params",
    "target": "target_network.params",
    "input_centre": "rescale.centre",
    "input_scale": "rescale.scale",
}
OPTIMISER = {"adam_mean": "optimiser.mean", "adam_square": "optimiser.square"}
REPLAY = ("state", "action", "reward", "next_state", "discount")
COUNTERS = {
    "steps": "steps",
    "episodes": "episodes",
    "decisions": "decisions",
    "updates": "optimiser.steps",
    "added": "replay.added",
    "rng": "rng.bit_generator.state",
}


@dataclass
class Log:
    """What is known about a run, apart from its agent."""

    budget: int  # in steps. Extending a run raises this, while its schedules keep their horizon
    until_solved: bool = False
    seconds: float = 0.0  # of training, without the checks
    next_check: int = 0
    checks: list[tuple[int, float, int]] = field(default_factory=list)  # steps, mean, episodes
    best_steps: int = 0
    best_mean: float | None = None
    solved_steps: int | None = None
    solved_seconds: float | None = None
    episodes: list[list[float]] = field(default_factory=list)  # rows of COLUMNS
    best: Arrays = field(default_factory=dict)


def snapshot(agent: Agent, names: Mapping[str, str] = POLICY) -> Arrays:
    return {name: attrgetter(path)(agent).copy() for name, path in names.items()}


def restore(agent: Agent, arrays: Mapping[str, Any], names: Mapping[str, str] = POLICY) -> None:
    for name, path in names.items():
        copy_into(attrgetter(path)(agent), arrays[name])


def copy_into(destination: NDArray[Any], source: NDArray[Any]) -> None:
    if source.shape != destination.shape:
        raise ValueError("an array does not fit the settings")
    destination[:] = source


def write_npz(path: Path, agent: Agent, extra: Mapping[str, Any], arrays: Arrays) -> None:
    meta = {
        "format": FORMAT,
        "settings": asdict(agent.settings),
        "observation_space": describe(agent.observation_space),
        "action_space": describe(agent.action_space),
        **extra,
    }
    with replacing(path) as file:
        np.savez(file, meta=np.array(json.dumps(meta)), **arrays)  # type: ignore[arg-type]


def save(folder: Path, agent: Agent, log: Log) -> None:
    """The checkpoint holds everything, so a crash between two files loses nothing."""
    size = len(agent.replay)
    arrays = snapshot(agent, POLICY | OPTIMISER)
    arrays |= {f"best_{name}": array for name, array in log.best.items()}
    arrays |= {f"replay_{name}": getattr(agent.replay.columns, name)[:size] for name in REPLAY}
    arrays["episodes"] = np.array(log.episodes).reshape(-1, len(COLUMNS))
    if agent.settings.prioritized:
        arrays["priorities"] = agent.replay.tree.levels[0][:size]
        arrays["highest_priority"] = np.array(agent.replay.highest)
    extra = {
        "counters": {name: attrgetter(path)(agent) for name, path in COUNTERS.items()},
        "log": {name: v for name, v in vars(log).items() if name not in ("episodes", "best")},
    }
    write_npz(folder / "checkpoint.npz", agent, extra, arrays)
    write_npz(folder / "agent.npz", agent, {}, log.best)
    rows = ([int(e), int(n), round(t, 3), r, int(size)] for e, n, t, r, size, *_ in log.episodes)
    write_csv(folder / "episodes.csv", COLUMNS[:5], rows)


@contextmanager
def opened(folder: str | Path, name: str) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield a file's description and its arrays, and turn any flaw into one clear refusal."""
    path = Path(folder, name)
    if not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {name}. Give a folder from runs/.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            parts = arrays.zip.infolist() if arrays.zip else []
            if sum(part.file_size for part in parts) > MAX_BYTES:
                raise ValueError("it unpacks to more than 10 GiB")
            meta = json.loads(str(arrays["meta"]))
            if meta["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {meta['format']}, and this version reads up to {FORMAT}. "
                    "Update the project."
                )
            yield upgraded(meta, arrays)
    except InputError:
        raise
    except Exception as error:  # a damaged archive can fail in nearly any way
        cause = "not an archive" if isinstance(error, zipfile.BadZipFile) else repr(error)
        raise InputError(
            f"{path} is damaged, or was not written by lander.py ({cause}). "
            "Restore it from a copy, or train again."
        ) from error


def new_agent(agent_class: Any, meta: Mapping[str, Any]) -> Agent:
    spaces = rebuild(meta["observation_space"]), rebuild(meta["action_space"])
    settings = Settings(**meta["settings"])
    check_sizes(settings, *map(flatdim, spaces))
    return agent_class(settings, *spaces)


def load_best(agent_class: Any, folder: str | Path) -> Agent:
    with opened(folder, "agent.npz") as (meta, arrays):
        agent = new_agent(agent_class, meta)
        restore(agent, arrays)
    return agent


def load_checkpoint(agent_class: Any, folder: str | Path) -> tuple[Agent, Log]:
    with opened(folder, "checkpoint.npz") as (meta, arrays):
        agent = new_agent(agent_class, meta)
        restore(agent, arrays, POLICY | OPTIMISER)
        for name, path in COUNTERS.items():
            owner, _, attribute = path.rpartition(".")
            setattr(attrgetter(owner)(agent) if owner else agent, attribute, meta["counters"][name])
        size = len(agent.replay)
        for name in REPLAY:
            copy_into(getattr(agent.replay.columns, name)[:size], arrays[f"replay_{name}"])
        if agent.settings.prioritized:
            agent.replay.tree.set(np.arange(size), arrays["priorities"])
            agent.replay.highest = float(arrays["highest_priority"])
        best = {name: arrays[f"best_{name}"] for name in POLICY}
        return agent, Log(**meta["log"], episodes=arrays["episodes"].tolist(), best=best)


def load_history(folder: str | Path) -> Arrays:
    """One array for each of COLUMNS, with an entry per training episode."""
    with opened(folder, "checkpoint.npz") as (_, arrays):
        return dict(zip(COLUMNS, arrays["episodes"].T, strict=True))


def save_result(folder: Path, result: Mapping[str, Any]) -> None:
    """One key to a line, so that long lists do not bury the figures."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    with replacing(folder / "result.json") as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def load_result(folder: str | Path) -> dict[str, Any] | None:
    """None until the run has finished."""
    path = Path(folder, "result.json")
    if not path.exists():
        return None
    try:
        result: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        if not {"steps", "settings", "test_returns", "threshold", "diverged"} <= result.keys():
            raise ValueError("keys are missing")
    except (ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it, and --resume will write it again."
        ) from error
    return result
