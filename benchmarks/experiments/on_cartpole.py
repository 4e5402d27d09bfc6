"""What a bare DQN lacks on CartPole, and why it forgets."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import lander
from nn import Array
from plumbing.dqn import plots
from plumbing.dqn.plans import prepare
from sweep import sweep

Changes = dict[str, Any]
BARE: Changes = {
    "preset": "plain",
    "env": "CartPole-v0",  # capped at 200 steps
    "steps": 30_000,
    "check_every": 5000,
    "hidden": (32, 32),
    "activation": "elu",
    "batch_size": 32,
    "buffer_size": 2000,
    "gamma": 0.95,
    "update_every": 2,
    "epsilon_decay": 0.98,
    "target_update": "none",
}
SOFT: Changes = {"target_update": "soft"}
ADDITIONS = [{}, SOFT, SOFT | {"prioritized": True}, SOFT | {"double": True}]
BIG: Changes = {"hidden": (1024, 512, 256, 128, 64, 32), "batch_size": 128}
REMEDIES: dict[str, Changes] = {
    "bare": {},
    "buffer 100k": {"buffer_size": 100_000},
    "target network": {"target_update": "soft"},
    "lr decay": {"lr_decay": 1},
    "3-step returns": {"n_step": 3},
    "all four": {"buffer_size": 100_000, "target_update": "soft", "lr_decay": 1, "n_step": 3},
}


def cartpole(seeds: int, out: Path, budget: Changes) -> Any:
    sweep(ADDITIONS, seeds, out, **BARE | budget)
    return lander.figures(out)["curves"]


def size(seeds: int, out: Path, budget: Changes) -> Any:
    brief: Changes = {"steps": 8000, "check_every": 2000}
    sweep([{}, BIG], seeds, out, **BARE | brief | budget)
    return lander.figures(out)["curves"]


def audit(agent: lander.Agent) -> tuple[float, float, float]:
    """Over five greedy episodes: the score, the predicted Q, and the discounted return obtained.

    Q assumes that time never runs out. So play on to step 300, and judge only the first 200 states.
    """
    env, gamma = gym.make("CartPole-v1", max_episode_steps=300), agent.settings.gamma
    scores, predicted, obtained = [], [], []
    states: list[Array] = []

    def noting(state: Array, _: object) -> int:
        states.append(state)
        return int(agent.greedy(state))

    for seed in range(5):
        states.clear()
        length = round(lander.play(agent, env, 2**31 + seed, noting))  # each step pays 1
        scores.append(min(length, 200))
        predicted += list(agent.values(np.array(states[: scores[-1]])).max(axis=1))
        obtained += [(1 - gamma ** (length - t)) / (1 - gamma) for t in range(scores[-1])]
    return float(np.mean(scores)), float(np.mean(predicted)), float(np.mean(obtained))


def forgetting(seeds: int, out: Path, budget: Changes) -> Figure:
    figure = Figure((14, 7), layout="constrained")
    grid = figure.subplots(3, len(REMEDIES), sharex=True, sharey="row")
    steps = np.linspace(0, budget.get("steps", 120_000), 61).astype(int)[1:]
    length: Changes = {"steps": steps[-1]}
    for column, (name, changes) in zip(grid.T, REMEDIES.items(), strict=True):
        records = np.zeros((seeds, len(steps), 4))
        for seed in range(seeds):
            _, agent, env = prepare(seed=seed, **BARE | changes | length)
            loop = lander.train(agent, env)
            for i, step in enumerate(steps):
                while agent.steps < step:
                    next(loop)
                falls = (agent.replay.columns.discount[: len(agent.replay)] == 0).sum()
                records[seed, i] = *audit(agent), falls
        score, predicted, obtained, falls = records.transpose(2, 0, 1)
        column[0].plot(steps, score.T, linewidth=1)
        column[0].set_title(name)
        plots.draw_band(column[1], steps, predicted, "predicted Q")
        plots.draw_band(column[1], steps, obtained, "return obtained")
        column[2].plot(steps, falls.T, linewidth=1)
        column[2].set(xlabel="steps", yscale="symlog", ylim=(0, 5000), xticks=steps[29::30])
        reached = np.maximum.accumulate(score, axis=1) >= 195
        print(
            f"{name:24} reached 195: {reached[:, -1].sum()}/{seeds}  "
            f"later checks under 150: {(reached & (score < 150)).sum()}/{reached.sum()}  "
            f"lowest {score[reached].min(initial=200):.0f}  highest Q {predicted.max():.1f}  "
            f"with no fall in the buffer: {(reached & (falls == 0)).sum()}"
        )
    labels = ("greedy score, each seed", "discounted return", "falls in the buffer")
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    grid[1, 0].set_ylim(0, 40)  # no return can pass 1 / (1 - gamma) = 20
    grid[1, 0].legend()
    return figure
