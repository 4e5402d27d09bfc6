"""These need the `plot` extra, and are left out without it."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward
import gymnasium as gym
import numpy as np
import pytest

import lander
import sweep
import tabular_q
from plumbing.averages import rounded
from plumbing.dqn import playing, storage
from refinements import Tuned

Image = pytest.importorskip("PIL.Image")
pytest.importorskip("matplotlib")


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def has_data(path):
    """Axes and labels are black or grey. Data has colour, over much of the width."""
    pixels = np.asarray(Image.open(path).convert("RGB"), int)
    return (np.ptp(pixels, axis=2) > 40).any(axis=0).mean() > 0.25


def test_empty_axes_do_not_pass_for_a_figure():
    from plumbing.dqn import plots

    plots.new_figure(7, 4).subplots().figure.savefig("blank.png")
    assert not has_data("blank.png")


def short_run(env, steps=20):
    return lander.run("run", env=env, env_args={"max_episode_steps": steps}, steps=200, quiet=True)


def test_figures_show_the_runs_own_numbers(command):
    result = short_run("LunarLander-v3")
    figures = lander.figures("run")
    assert list(figures["test"].axes[0].lines[0].get_ydata()) == result["test_returns"]
    top, q, *_ = figures["training"].axes
    each, average, solved, checks, _ = (line.get_ydata() for line in top.lines)
    assert list(checks) == [mean for _, mean, _ in result["checks"]]
    assert list(q.lines[0].get_ydata()) == pytest.approx(storage.Saved("run").history["q"])
    assert figures["test"].axes[0].lines[1].get_ydata()[0] == np.mean(result["random_returns"])
    assert list(each) == list(storage.Saved("run").history["return"])
    assert (average[-1], solved[0]) == pytest.approx((np.mean(each), 200))
    command("--plot run")
    command("--plot run --format pdf")
    for kind in ("png", "pdf"):
        names = {path.stem for path in Path("run").glob(f"*.{kind}")}
        assert names == {"training", "curve", "test", "values"}
    assert all(map(has_data, Path("run").glob("*.png")))


def test_a_run_saves_figures_even_if_no_episode_has_ended():
    lander.main(["--env", "CartPole-v1", "--steps", "1", "--out", "run"])
    assert Image.open("run/training.png").width > 500


@pytest.mark.parametrize("env", ["LunarLander-v3", "CartPole-v1", "Taxi-v4"])
def test_each_task_can_be_filmed(env, command):
    result = short_run(env, steps=8)
    assert f"return {rounded(result['test_returns'][0])}" in command("--gif run")
    with Image.open("run/film.gif") as film:
        assert film.n_frames > 2
        pixels = np.asarray(film.convert("RGB"), int)
    assert pixels[:, : -playing.WIDTH].std() > 5
    assert (abs(pixels[:, -playing.WIDTH :] - playing.CHOSEN) < 30).all(axis=2).any()


def test_the_longest_bar_is_the_highest_q_and_the_chosen_one_has_its_own_colour():
    import pygame

    picture, q = np.zeros((400, 10, 3), np.uint8), np.array([1.0, 3.0, 2.0])
    pixels = pygame.surfarray.array3d(playing.frame(picture, q, 2, ["a", "b", "c"], "return 0"))
    rows = [pixels[10:, 91 + 64 * action] for action in range(3)]
    grey, chosen = (
        [(r == c).all(axis=1).sum() for r in rows] for c in (playing.BAR, playing.CHOSEN)
    )
    assert grey[1] > chosen[2] > grey[0] > chosen[0] == chosen[1] == grey[2] == 0


def test_an_agent_trained_by_hand_is_tested_filmed_and_drawn():
    env = gym.make("CartPole-v1")
    agent = lander.Agent(lander.Settings(steps=300), env.observation_space, env.action_space)
    history = lander.History(agent)
    for step in lander.train(agent, env):
        history.add(step)
    assert 15 < lander.test(agent, env)["random"]["test_mean"] < 30
    assert Image.open(lander.film(agent, env)).n_frames > 2
    assert env.render_mode is None
    for name, figure in lander.figures(agent, env, history=history).items():
        figure.savefig(f"{name}.png")
    assert has_data("training.png")
    assert has_data("test.png")


def test_a_variant_is_filmed_and_an_environment_that_cannot_draw_is_refused():
    class Mine(Tuned):
        pass

    lander.run("run", agent=Mine, env=awkward.in_thousands, steps=50, quiet=True)
    assert Image.open(lander.film("run", awkward.in_thousands, Mine)).n_frames > 2
    lander.run("blind", env="Corridor-v0", steps=50, quiet=True)
    with pytest.raises(ValueError, match="cannot draw itself"):
        lander.film("blind")


def test_watching_plays_five_episodes(command):
    short_run("CartPole-v1", steps=3)
    assert command("--watch run").count("return 3.00") == 5


def test_a_sweep_and_several_runs_are_compared_inside_the_range_of_their_seeds(command):
    with ThreadPoolExecutor(1) as pool:
        sweep.sweep({"gamma": [0.5]}, 2, "out", pool, env="CartPole-v1", steps=300)
    assert has_data("out/curves.png")
    runs = [f"out/gamma=0.5/seed-{seed}" for seed in (0, 1)]
    lengths = np.concatenate([storage.Saved(run).history["length"] for run in runs])
    axes = lander.figures("out", x="episodes", y="length")["curves"].axes[0]
    x, y = axes.collections[0].get_paths()[0].vertices.T
    assert lengths.min() <= y.min() < y.max() <= lengths.max()
    assert x.max() < 30
    command(f"--plot {' '.join(runs)} --x episodes")
    assert has_data(f"{runs[0]}/curves.png")


def test_a_variant_keeps_its_colour_and_its_rows_figures_in_any_company():
    def legends(source):
        panels = lander.figures(source)["curves"].axes
        return [{line.get_label(): line.get_color() for line in axes.lines} for axes in panels]

    vary, fixed = {"gamma": [0.5, 0.7], "tau": [0.5]}, {"env": "CartPole-v1", "steps": 100}
    with ThreadPoolExecutor(1) as pool:
        sweep.sweep({"gamma": [0.5]}, 3, "out", pool, **fixed)
        rows = sweep.sweep(vary, 2, "out", pool, resume=True, one_at_a_time=True, **fixed)
    gammas, taus = legends("out")
    assert (len(gammas), len(taus)) == (3, 2)
    (chosen,) = legends(["out/tau=0.5", "out/gamma=0.7"])
    assert chosen.items() < (gammas | taus).items()
    assert len(set((gammas | taus).values())) == 4
    for label, row in zip(gammas | taus, rows, strict=True):
        assert label.startswith(f"{row['setting']}, 2 seeds: tests at {rounded(row['test_mean'])}")


def test_the_maze_can_be_drawn(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["tabular_q.py", "--episodes", "50", "--plot", "maze.png"])
    tabular_q.main()
    assert has_data("maze.png")
