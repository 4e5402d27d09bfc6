import sys
from functools import partial

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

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
    assert actor_critic.check_policy_gradient() < 1e-7


def test_the_actor_finds_the_throttles_that_pay():
    agent, best = actor_critic.ActorCritic(0), np.array([0.5, -0.3])
    state = np.zeros(8, np.float32)
    for action in agent.rng.uniform(-1, 1, (500, 2)):
        agent.replay.add((state, action, -((action - best) ** 2).sum(), state, 0))
    for _ in range(400):
        agent.learn(0.002)
    assert agent.greedy(state) == pytest.approx(best, abs=0.15)


@pytest.mark.parametrize(
    ("example", "flags", "expected"),
    [
        (ten_ten, "--updates 2 --games 1 --max-score 50", "search, learned: 50"),
        (actor_critic, "--steps 2200", "100 fresh episodes"),
    ],
)
def test_the_command_runs(example, flags, expected, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", *flags.split()])
    example.main()
    assert expected in capsys.readouterr().out
