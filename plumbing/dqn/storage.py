"""The files of a run's folder. docs/reference.md describes them."""

import json
import sys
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
from plumbing.dqn.packing import LostError, Packer, Unpacker
from plumbing.errors import InputError
from plumbing.files import replacing, write_csv

FORMAT = 4
MAX_BYTES = 10 * 2**30  # unpacked; above the largest network and buffer that settings allow
COLUMNS = ("episode", "steps", "seconds", "return", "length", "epsilon", "loss", "q", "obtained")
KEPT = "numbers, text, arrays, lists, tuples, sets, deques and dicts"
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
    folder: Path, plan: plans.Plan, last: Agent, best: Agent, states: Array, log: Any, rows: Any
) -> None:
    """The checkpoint holds everything, so a crash between two files loses nothing."""
    meta = {"format": FORMAT, "given": given(plan, last)}
    meta |= {name: describe(getattr(last, name)) for name in ("observation_space", "action_space")}
    own = last.settings, last.observation_space, last.action_space
    bests, lasts = Packer([*own, best.replay, best.optimiser]), Packer(own)
    meta["best"] = bests.pack(best, "agent")
    arrays = bests.arrays | {"states": states, "qs": best.values(states)}
    arrays = {f"best.{name}": array for name, array in arrays.items()}
    more = {"last": lasts.pack(last, "agent"), "log": asdict(log)}
    lasts.arrays["episodes"] = np.reshape(rows, (-1, len(COLUMNS)))
    for name, text, extra in ("checkpoint", meta | more, lasts.arrays), ("agent", meta, {}):
        with replacing(folder / f"{name}.npz") as file:
            np.savez(file, meta=json.dumps(text).encode(), **arrays, **extra)  # type: ignore[arg-type]
    lines = ([int(e), int(n), round(t, 3), r, int(k), *x] for e, n, t, r, k, *x, _ in rows)
    try:
        write_csv(folder / "episodes.csv", COLUMNS[:-1], lines)
    except PermissionError:  # a spreadsheet has it open
        print("note: episodes.csv is locked. Close it for the next save.", file=sys.stderr)


@contextmanager
def doubting(path: Path) -> Iterator[None]:
    """A damaged file can fail in nearly any way, so no code of the user's may run in here."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a run: it has no {path.name}. Give one from runs/.")
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or train again.") from error


class Saved:
    """One of a run's two archives, read whole."""

    def __init__(self, folder: Folder, name: str = "checkpoint.npz") -> None:
        self.path = Path(folder, name)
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
        with doubting(self.path):
            if self.meta[which]["parts"].get("masked"):
                obey_masks(agent)
            (unpacker := Unpacker(arrays, kind)).unpack(self.meta[which], agent, "agent")
        if unpacker.lost if which == "last" else not same(agent.values(self.states), self.qs):
            raise InputError(
                f"cannot restore {', '.join(unpacker.lost[:5]) or 'the Qs'} from {self.path}. Undo "
                f"any change to the agent's code, or train again with one that holds only {KEPT}."
            )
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


def load_json(path: Path, *keys: str) -> Result:
    """Empty if there is no such file, as in an unfinished run."""
    if not path.exists():
        return {}
    with doubting(path):
        contents: Result = json.loads(path.read_text(encoding="utf-8-sig"))
        return contents | {key: contents[key] for key in keys}


def load_result(folder: Folder) -> Result:
    return load_json(Path(folder, "result.json"), "test_mean", "test_returns", "diverged")
