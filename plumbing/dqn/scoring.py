"""Score a policy: the checks that choose the best agent, and the test that reports on it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import numpy as np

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


def error(scores: Sequence[float]) -> float:
    """The standard error: how far luck typically moves a mean of this many."""
    return float(np.std(scores)) / math.sqrt(len(scores))


def passes(scores: Sequence[float], threshold: float) -> bool:
    """Of many checks one will be lucky, so a pass must clear the bar by more than luck.

    >>> passes([210] * 100, 200), passes([110, 310] * 50, 200), passes([300] * 99, 200)
    (True, False, False)
    """
    return len(scores) == EPISODES and fmean(scores) - 2 * error(scores) >= threshold


def may_pass(scores: Sequence[float], threshold: float) -> bool:
    """Whether a check that has begun like this is worth playing on."""
    bar = threshold + 2 * float(np.std(scores)) / math.sqrt(EPISODES)
    return fmean(scores) + error(scores) >= bar or len(scores) < 3


def is_clearly_worse(scores: Sequence[float], record: Sequence[float]) -> bool:
    """All checks play the same episodes, so compare them one by one.

    >>> is_clearly_worse([5, 9, 1], [6, 7, 3]), is_clearly_worse([5, 6, 1], [6, 7, 3])
    (False, True)
    """
    gains = [new - old for new, old in zip(scores, record, strict=False)]
    return bool(gains) and fmean(gains) + 2 * error(gains) < 0


def episode_seeds(seed: int) -> tuple[range, range]:
    """For checks and for the test. Training draws its seeds below 2^31."""
    first = 2**31 + 2 * EPISODES * seed
    return range(first, first + EPISODES), range(first + EPISODES, first + 2 * EPISODES)


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    scores = [episode.score for episode in episodes]
    return {
        "test_mean": fmean(scores),
        "test_std": pstdev(scores),
        "test_length": fmean(episode.length for episode in episodes),
        "test_endings": dict(Counter(episode.ending for episode in episodes)),
        "test_returns": scores,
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
