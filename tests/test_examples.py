import sys
from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env

import lander
import nn
from examples import actor_critic, ten_ten
from examples.ten_ten_game import CHANCES, PLAYED, SQUARES, TenTen


def test_the_puzzle_passes_gymnasiums_checker_and_has_the_stated_pieces():
    check_env(TenTen(), skip_render_check=True)
    assert len({frozenset(squares) for squares in SQUARES}) == 19
    weights = np.bincount([len(squares) for squares in SQUARES], CHANCES * 42)
    assert weights == pytest.approx([0, 2, 6, 14, 10, 8, 0, 0, 0, 2])


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_match_a_version_written_with_sets(seed):
    env, full, over = TenTen(), set(), False
    board = {(r, c) for r in range(10) for c in range(10)}
    lines = [{cell for cell in board if cell[axis] == i} for axis in (0, 1) for i in range(10)]
    observation, info = env.reset(seed=seed)
    while True:
        moves = {
            100 * slot + 10 * r + c: {(r + dr, c + dc) for dr, dc in SQUARES[piece]}
            for slot, piece in enumerate(observation["hand"])
            if piece != PLAYED
            for r, c in board
        }
        legal = {move for move, cells in moves.items() if cells <= board and not cells & full}
        assert set(np.flatnonzero(info["action_mask"])) == legal
        assert over == (not legal)
        if over:
            break
        (move,) = ten_ten.greedy_move(observation, info["action_mask"])
        observation, points, over, _, info = env.step(move)
        complete = [line for line in lines if line <= full | moves[move]]
        full = (full | moves[move]).difference(*complete)
        assert points == len(moves[move]) + 10 * len(complete)


def test_a_row_and_a_column_clear_together():
    env = TenTen()
    env.reset(seed=0)
    env.board[0, 1:] = env.board[1:, 0] = False
    env.hand = [0, 0, 0]
    env.observe()
    assert env.step(5)[1] == 0  # an occupied square: nothing happens
    observation, points, *_ = env.step(0)
    assert points == 21
    assert observation["empty"].all()


def test_a_little_learning_beats_the_same_search_untrained():
    rng = np.random.default_rng(0)
    network = ten_ten.new_network(rng)
    player = partial(ten_ten.search, network)
    before = [ten_ten.play(player, seed, 3000) for seed in range(7)]
    list(ten_ten.train(network, 300, rng))
    after = [ten_ten.play(player, seed, 3000) for seed in range(7)]
    assert np.median(after) > 2 * np.median(before)  # rounding, and so play, varies by processor


def test_the_policy_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    actor, critic = (nn.MLP(sizes, rng, dtype=np.float64) for sizes in ([8, 8, 4], [10, 8, 1]))
    loss = partial(
        actor_critic.policy_gradient, actor, critic, *np.hsplit(rng.random((5, 10)), [8])
    )
    loss()
    assert nn.check_gradient(loss, actor.params, actor.grads) < 1e-7


def test_the_actor_finds_the_throttles_that_pay():
    spaces = Box(-1, 1, (8,)), Box(-1, 1, (2,))
    agent = actor_critic.ActorCritic(actor_critic.Settings(reward_scale=1), *spaces)
    state, best = np.zeros(8, np.float32), np.array([0.5, -0.3])
    for action in agent.rng.uniform(-1, 1, (500, 2)):
        agent.replay.add((state, action, -((action - best) ** 2).sum(), state, 0))
    for _ in range(400):
        agent.learn()
    assert agent.greedy(state) == pytest.approx(best, abs=0.15)


def test_the_actor_critic_shares_the_tools():
    task = {"agent": actor_critic.ActorCritic, "env_args": {"max_episode_steps": 20}}
    result = lander.run("run", env="LunarLanderContinuous-v3", steps=600, warmup=50, **task)
    assert lander.test("run", **task)["test_returns"] == result["test_returns"]


def test_the_puzzles_command_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--updates=2", "--games=1", "--max-score=50"])
    ten_ten.main()
    assert "search, learned: 50" in capsys.readouterr().out
