"""What `lander.run`, `lander.load` and the other tools do. docs/runs.md shows them in use."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lander import Agent
from plumbing.averages import rounded
from plumbing.dqn import films, folders, limits, plans, scoring, storage
from plumbing.dqn.checks import Log
from plumbing.dqn.fingerprints import fingerprint
from plumbing.dqn.guard import Guard
from plumbing.dqn.history import History, columns
from plumbing.dqn.runs import Run
from plumbing.dqn.storage import Result, Saved
from plumbing.errors import InputError, check_names, check_range, require

Folder = str | Path
Arguments = Mapping[str, Any] | None


def run(
    out: Folder | None = None, until_solved: bool = False, quiet: bool = False, **changes: Any
) -> Result:
    """Train, test and save: `run(env="CartPole-v1", gamma=0.9)`. Returns result.json's contents."""
    plan, agent, env = plans.prepare(until_solved=until_solved, **changes)
    plans.warn_of_waste(agent, changes)
    return start(plan, agent, env, out, quiet)


def start(plan: plans.Plan, agent: Agent, env: Guard, out: Folder | None, quiet: bool) -> Result:
    best = storage.snapshot(agent, np.array([agent.view(env).reset(seed=0)[0]]))
    with folders.claimed(out, plan.env) as folder:
        return Run(folder, plan, agent, env, Log(), History(agent), best).go(quiet)


def resume(
    folder: Folder,
    agent: Any = None,
    env: Any = None,
    quiet: bool = False,
    code: str | None = None,  # a sweep's fingerprint, which it has checked
    **budget: int,
) -> Result:
    """Go on with a run. `steps` or `episodes` sets a new total, and the schedules stretch to it."""
    check_names("budget", budget, ("steps", "episodes"))
    folder = storage.path_of(folder, "checkpoint.npz").parent  # put no lock in a foreign folder
    with folders.locked(folder):
        saved = Saved(folder, "checkpoint.npz")
        plan, log, best = saved.plan, saved.meta["log"], saved.best
        saved.best_agent(agent)  # which refuses a network that has been edited
        last = saved.revive(agent, saved.meta["last"], saved.arrays)
        history = History(last, saved.arrays["episodes"].tolist())
        del saved  # a second copy of the replay
        for name, total in budget.items():
            check_range(f"{name} (the new total)", total, getattr(last, name) + 1, 10**9)
        if budget:
            vars(last.settings).update({"steps": 10**9, "episodes": 10**9} | budget)
            plan.until_solved &= log.solved_steps is None
        guard = plans.reopen(plan, last, env, {}, draw=False)
        if not plans.is_the_same_problem(plan, guard):
            raise InputError(f"{plans.OTHER_PROBLEM}. Make it as it was, or start a new run.")
        if last.progress < 1:
            (folder / "result.json").unlink(missing_ok=True)
            if plan.code != (code or fingerprint(type(last), guard.code)):
                plan.code = None
        return Run(folder, plan, last, guard, log, history, best).go(quiet)


def load(folder: Folder, agent: Any = None) -> Agent:
    """The best agent of a saved run. For a variant, give its class as `agent`."""
    return Saved(folder).best_agent(agent)


@contextmanager
def stage(
    source: Folder | Agent, agent: Any, env: Any, args: Arguments, draw: bool = False
) -> Iterator[tuple[Agent, Guard]]:
    """An agent and its environment, from a saved run or as the user has them."""
    if isinstance(source, Agent):
        if env is None:
            raise InputError("an agent does not know its environment. Give it as env.")
        player, guard = source, Guard(env, args or {}, source.settings.seed, draw)
        plans.check_spaces(player, guard)
    else:
        saved = Saved(source)
        player = saved.best_agent(agent)
        guard = plans.reopen(saved.plan, player, env, args or {}, draw)
        if not args and not plans.is_the_same_problem(saved.plan, guard):
            print(f"note: {plans.OTHER_PROBLEM}.", file=sys.stderr)
    with closing(guard):
        yield player, guard


def seeds_for(player: Agent, seed: int | None) -> range:
    seed = limits.checked("seed", int, player.settings.seed if seed is None else seed)
    return scoring.episode_seeds(seed)[1]


def test(
    source: Folder | Agent,
    env: Any = None,
    agent: Any = None,
    env_args: Arguments = None,
    seed: int | None = None,
) -> Result:
    """Play 100 test episodes, and the same at random. `source` is a run's folder or an agent."""
    with stage(source, agent, env, env_args) as (player, guard):
        best, luck = (
            scoring.summarise(scoring.episodes(player, guard, seeds_for(player, seed), pilot))
            for pilot in (player.policy, scoring.random_pilot(player))
        )
        about = {"env": guard.name, "threshold": guard.threshold}
        return about | best | {"random": luck, "random_returns": luck["test_returns"]}


def film(
    source: Folder | Agent,
    env: Any = None,
    agent: Any = None,
    env_args: Arguments = None,
    seed: int | None = None,
    path: Folder | None = None,
) -> Path:
    """Film the first test episode as a GIF, with the agent's Qs beside it. Returns its path."""
    require("PIL", "plot")
    path = Path(path or Path("." if isinstance(source, Agent) else source, "film.gif"))
    with stage(source, agent, env, env_args, draw=True) as (player, guard):
        score = films.film(player, guard, seeds_for(player, seed)[0], path)
    print(f"Filmed an episode with return {rounded(score)}: {path}")
    return path


def figures(
    source: Folder | Agent | Sequence[Folder] | Mapping[str, list[Path]],
    env: Any = None,
    agent: Any = None,
    history: History | None = None,
    x: str | None = None,
    y: str = "return",
) -> dict[str, Any]:
    """Matplotlib figures by name: of a run, an agent, a sweep's folder, or a list of runs."""
    require("matplotlib", "plot")
    from plumbing.dqn import plots

    check_names("x axis", [x or "steps"], ("steps", "episodes"))
    check_names("y axis", [y], ("return", "length"))
    if isinstance(source, Agent):
        result = test(source, env)
        table = columns(history.table) if history else None
        return plots.of_agent(result["env"], result["threshold"], table, Log(), result, source, x)
    if isinstance(source, Mapping):
        groups = dict(source)
    elif not isinstance(source, str | Path):
        groups = {str(folder): [Path(folder)] for folder in source}
    elif not (groups := folders.of_sweep(Path(source))):
        with storage.opened(source, "checkpoint.npz") as (meta, arrays):
            plan, log, table = meta["plan"], meta["log"], columns(arrays["episodes"])
        player = load(source, agent) if agent or plan.agent in plans.OURS else None
        finished = storage.load_result(source)
        return plots.of_agent(plan.env, plan.threshold, table, log, finished, player, x)
    histories = {label: list(map(storage.load_history, f)) for label, f in groups.items()}
    envs = sorted({Saved(group[0]).plan.env for group in groups.values()})
    title = ", ".join(envs).replace("__main__:", "")
    return {"curves": plots.comparison(histories, title, x or "steps", y)}
