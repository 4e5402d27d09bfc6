"""The files of a run's folder. docs/reference.md describes them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from lander import Agent, obey_masks
from nn import Array
from plumbing.dqn import migrations, plans
from plumbing.dqn.packing import LostError, Packer, Unpacker, packed_best
from plumbing.errors import InputError, note
from plumbing.files import replacing, write_csv

FORMAT = 4
MAX_BYTES = 10 * 2**30  # unpacked; above the largest network and buffer that settings allow
COLUMNS = ("episode", "steps", "seconds", "return", "length", "epsilon", "loss", "q", "obtained")
KEPT = "numbers, text, arrays, lists, tuples, sets, deques and plain dicts"
Folder = str | Path
Result = dict[str, Any]


def describe(space: Any) -> list[Any]:
    """A space as JSON, so that a saved agent needs no environment."""
    match space:
        case spaces.Box():
            return ["Box", space.shape, space.low.tolist(), space.high.tolist(), space.dtype.str]
        case spaces.MultiBinary():
            return ["MultiBinary", space.n]
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist()]
        case spaces.Text():
            return ["Text", space.max_length, space.character_list]
        case spaces.Dict():
            return ["Dict", [[key, describe(part)] for key, part in space.items()]]
    return [type(space).__name__, [describe(part) for part in space.spaces]]


def rebuild(description: list[Any]) -> spaces.Space[Any]:
    match description:
        case ["Box", shape]:  # formats 1 to 3 have no bounds
            return spaces.Box(-np.inf, np.inf, tuple(shape))
        case ["Box", _, low, high, dtype]:
            return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
        case ["Discrete" | "MultiDiscrete" as kind, size, start]:
            return getattr(spaces, kind)(size, start=start)  # type: ignore[no-any-return]
        case ["Text", length, characters]:
            return spaces.Text(length, charset="".join(characters))
        case ["Dict", items]:
            return spaces.Dict([(key, rebuild(part)) for key, part in items])
    kind, parts = description
    return {"Tuple": spaces.Tuple, "OneOf": spaces.OneOf}[kind](map(rebuild, parts))


def given(plan: plans.Plan, agent: Agent) -> Any:
    """What the user gave, described. It is refused unless it will come back exactly."""
    node = Packer().pack([asdict(plan), asdict(agent.settings)], "given", inline=True)
    try:
        Unpacker({}).unpack(node, None, "given")
    except LostError:
        raise InputError(f"a setting or an env_arg cannot be saved. Use only {KEPT}.") from None
    return node


def save(
    folder: Path, plan: plans.Plan, last: Agent, best: Agent, states: Any, log: Any, history: Any
) -> None:
    """The checkpoint holds everything, so a crash between two files loses nothing."""
    meta = {"format": FORMAT, "given": given(plan, last)}
    meta |= {name: describe(getattr(last, name)) for name in ("observation_space", "action_space")}
    meta["best"], arrays = packed_best(best, np.array(states))
    packer = Packer([last.settings, last.observation_space, last.action_space])
    more = {"last": packer.pack(last, "agent"), "log": asdict(log)}
    packer.arrays["episodes"] = np.transpose([history[name] for name in COLUMNS])
    save_archive(folder / "checkpoint.npz", meta | more, arrays | packer.arrays)
    save_archive(folder / "agent.npz", meta, arrays)

    shown = {name: history[name] for name in COLUMNS if name != "obtained"}
    shown |= {name: map(int, history[name]) for name in ("episode", "steps", "length")}
    shown["seconds"] = (round(seconds, 3) for seconds in history["seconds"])
    try:
        write_csv(folder / "episodes.csv", list(shown), zip(*shown.values(), strict=True))
    except PermissionError:  # a spreadsheet has it open
        note("episodes.csv is locked. Close it for the next save.")


def save_archive(path: Path, meta: Any, arrays: Any) -> None:
    with replacing(path) as file:
        np.savez(file, meta=json.dumps(meta).encode(), **arrays)


def archive_in(folder: Folder, name: str = "checkpoint.npz") -> Path:
    if not Path(folder, name).is_file():
        raise InputError(f"{folder} is not a run: it has no {name}. Give one from runs/.")
    return Path(folder, name)


@contextmanager
def doubting(path: Path) -> Iterator[None]:
    """A damaged file can fail in nearly any way, so no code of the user's may run in here."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or train again.") from error


class Saved:
    """One of a run's two archives, read whole."""

    def __init__(self, folder: Folder, name: str = "checkpoint.npz") -> None:
        self.path = archive_in(folder, name)
        with doubting(self.path), self.path.open("rb") as file:
            arrays: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if sum(part.file_size for part in arrays.zip.infolist()) > MAX_BYTES:
                raise ValueError("it unpacks to more than 10 GiB")
            meta = json.loads(arrays["meta"].item())
            if meta["format"] > FORMAT:
                raise InputError(f"{self.path} is of a later format. Update the project.")
            self.spaces = [rebuild(meta[f"{x}_space"]) for x in ("observation", "action")]
            self.meta, self.arrays = migrations.upgraded(meta, dict(arrays), self.spaces)
            plan, self.settings = Unpacker({}).unpack(self.meta["given"], None, "given")
            self.plan, self.states = plans.Plan(**plan), self.arrays["best.states"]
            self.qs = self.arrays["best.qs"]

    @property
    def history(self) -> dict[str, Array]:
        return dict(zip(COLUMNS, self.arrays["episodes"].T, strict=True))

    def agent(self, which: str, source: Any = None) -> Agent:
        """The "last" must come back whole, to train on. The "best" must only give the same Qs."""
        name, prefix = self.plan.agent, "best." if which == "best" else ""
        if source is None and name not in plans.OURS:
            raise InputError(f"a run imports nothing itself. If you trust it, add --agent {name}")
        kind = plans.agent_class(source or name)
        if kind.__name__ != name.rpartition(":")[2]:
            raise InputError(f"this run's agent is {name}, not {kind.__name__}. Give that one.")
        agent = plans.new_agent(kind, plans.settings_for(kind, self.settings), *self.spaces)
        arrays = {n.removeprefix(prefix): a for n, a in self.arrays.items() if n.startswith(prefix)}
        unpacker = Unpacker(arrays, kind)
        with doubting(self.path):
            if self.meta[which]["parts"].get("masked"):
                obey_masks(agent)
            unpacker.unpack(self.meta[which], agent, "agent")
        lost = ", ".join(unpacker.lost[:5])
        is_usable = same(agent.values(self.states), self.qs) if which == "best" else not lost
        if not is_usable:
            raise InputError(
                f"cannot restore {lost or 'the Qs'} from {self.path}. Undo any change to the "
                f"agent's code, or train again with one that holds only {KEPT}."
            )
        if lost:
            note(f"{lost} could not be restored, and is as in a new agent. The Qs are the same.")
        return agent


def same(q: Array, saved: Array) -> bool:
    size = abs(saved).max(where=np.isfinite(saved), initial=0)
    return q.shape == saved.shape and np.allclose(q, saved, 0, 1e-3 * size, equal_nan=True)


def load(folder: Folder, agent: Any = None) -> Agent:
    """The best agent of a saved run. For a variant, give its class as `agent`."""
    return Saved(folder, "agent.npz").agent("best", agent)


def save_json(path: Path, contents: Mapping[str, Any]) -> None:
    """One key to a line, so that long lists do not bury the figures."""
    texts = (json.dumps({k: v}, skipkeys=True, default=repr)[1:-1] for k, v in contents.items())
    with replacing(path) as file:
        file.write(("{\n  " + ",\n  ".join(texts) + "\n}\n").encode())


def load_json(path: Path) -> Result:
    """Empty if there is no such file, as in an unfinished run."""
    with doubting(path):
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


def load_result(folder: Folder) -> Result:
    return load_json(Path(folder, "result.json"))
