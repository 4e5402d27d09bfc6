"""Play episodes with a policy, and sum them up."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import lander
from lander import Agent, Policy
from plumbing.averages import rounded
from plumbing.dqn.guard import STEP_CAP, Guard

EPISODES = 100


class Episode(NamedTuple):
    score: float  # the environment's own return, undiscounted
    length: int  # in the environment's own steps
    ending: str  # "time-out" or "cut"; otherwise "landing" or "crash" for the lander, or "end"


def episodes(
    agent: Agent,
    env: Guard,
    seeds: Iterable[int],
    pilot: Callable[[], Policy] | None = None,
    look: Callable[[Any, Any], None] = lambda observation, action: None,
) -> Iterator[Episode]:
    """Play with the agent's policy, or with `pilot`'s. `look` sees each move before it is made."""

    def watched(observation: Any) -> Any:
        action = policy(observation)
        look(observation, action)
        return action

    for seed in seeds:
        policy = (pilot or agent.policy)()
        yield Episode(lander.play(agent, env, seed, watched), env.length, env.ending)


def within(played: Iterable[Episode], steps: float) -> Iterator[Episode]:
    """Stop after the episode that uses up the `steps`."""
    for episode in played:
        yield episode
        if (steps := steps - episode.length) < 0:
            return


def random_pilot(agent: Agent) -> Callable[[], Policy]:
    agent.action_space.seed(agent.settings.seed)
    return lambda: lambda _: agent.action_space.sample()


def episode_seeds(seed: int) -> tuple[range, range]:
    """For checks and for the test. Training draws its seeds below 2^31."""
    first = 2**31 + 2 * EPISODES * seed
    return range(first, first + EPISODES), range(first + EPISODES, first + 2 * EPISODES)


def summarise(played: Iterable[Episode]) -> dict[str, Any]:
    scores, lengths, endings = zip(*played, strict=True)
    return {
        "test_mean": fmean(scores),
        "test_std": pstdev(scores),
        "test_length": fmean(lengths),
        "test_endings": dict(Counter(endings)),
        "test_returns": list(scores),
    }


def in_words(summary: dict[str, Any]) -> str:
    mean, endings = summary["test_mean"], Counter(summary["test_endings"])
    counts = f"{endings['end']} ended"
    if endings["landing"] or endings["crash"]:
        counts = f"{endings['landing']} landed, {endings['crash']} crashed"
    counts += f", {endings['time-out']} timed out"
    if endings["cut"]:
        counts += (
            f", {endings['cut']} cut by us at {STEP_CAP:,} steps "
            "(--env-arg max_episode_steps=N sets another limit)"
        )
    spread = rounded(summary["test_std"], mean)
    return f"mean {rounded(mean)}, spread {spread}, length {summary['test_length']:.0f}; {counts}"
