"""Q-learning in mazes and functions, and the chapter by itself."""

import os
import random
import shutil
import subprocess
import sys

import pytest

import tabular_q
from plumbing.errors import InputError
from plumbing.tabular.worlds import Maze, episode
from tabular_q import Model, from_function, from_maze, greedy, q_learning, value_iteration

DOORS = {"s1 down": "s2", "s2 up": "s1", "s2 right": "s3", "s3 left": "s2", "s3 up": "s4"}
MOVES, ROOMS = ["up", "down", "left", "right"], ["s1", "s2", "s3", "s4"]


def rooms(state, action):
    next_state = DOORS.get(f"{state} {action}", state)
    return next_state, 10 if next_state == "s4" != state else -1


def test_the_chapter_passes_its_doctests_alone_in_an_empty_folder(tmp_path):
    shutil.copy(tabular_q.__file__, tmp_path)
    program = (
        "import doctest, sys; sys.modules['plumbing'] = sys.modules['gymnasium'] = None; "
        "import tabular_q; result = doctest.testmod(tabular_q); "
        "sys.exit(result.failed or result.attempted < 4)"
    )
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env).returncode == 0


def test_an_update_moves_one_q_part_of_the_way():
    row = {"left": 2.0, "right": 7.0}
    tabular_q.update(row, "left", target=10, alpha=0.25)
    assert row == {"left": 4, "right": 7}


@pytest.mark.parametrize("slip", [0, 0.2])
def test_the_maze_table_agrees_with_value_iteration(slip):
    maze = Maze(tabular_q.MAZE, slip)
    exact = value_iteration(maze.model(), 1)
    learned, _ = q_learning(maze, episodes=1500 if slip else 200)
    best = max(exact[1, 1].values())
    assert best < -16 if slip else best == -16
    assert max(learned[1, 1].values()) == pytest.approx(best, rel=0.15 if slip else 0)


def test_a_pit_beside_the_start_is_worse_than_the_longest_path():
    q, _ = q_learning(from_maze("XS" + "." * 40 + "G"), episodes=300)
    assert greedy(q[0, 1]) == "right"


WALLS = ["#" * 18 + ".", "." + "#" * 18]
WINDING = ["." * 19 if row % 2 == 0 else WALLS[row // 2 % 2] for row in range(9)]
PITS = ["." * 15, *["..X...X....X...", "." * 15] * 3]


@pytest.mark.parametrize(("rows", "moves"), [(WINDING, 98), (["." * 101], 100), (PITS, 20)])
def test_the_default_budget_finds_the_shortest_path(rows, moves):
    maze = Maze("S" + "\n".join(rows)[1:-1] + "G")
    q, _ = q_learning(maze)
    path = list(episode(maze, {cell: greedy(row) for cell, row in q.items()}, random.Random(0)))
    assert (maze.cells[path[-1][3]], len(path)) == ("G", moves)


def test_one_seed_gives_one_table():
    world = tabular_q.from_gymnasium("FrozenLake-v1")
    assert q_learning(world, episodes=100, seed=3) == q_learning(world, episodes=100, seed=3)


@pytest.mark.parametrize("logged", [False, True])
def test_four_rooms_have_the_known_answer(logged):
    world = from_function(rooms, MOVES, ROOMS, steps=20_000)
    if logged:
        q = value_iteration(Model(tabular_q.collect(world, 1000)), 0.5)
    else:
        q, _ = q_learning(world, gamma=0.5)
    assert [greedy(q[room]) for room in ROOMS[:3]] == ["down", "right", "up"]
    assert [max(q[room].values()) for room in ROOMS] == pytest.approx([0.75, 3.5, 9, -2], abs=1e-3)


@pytest.mark.parametrize(("ends", "value"), [(False, 2), (True, 1)])
def test_a_time_out_bootstraps_and_an_end_on_the_last_step_does_not(ends, value):
    world = from_function(lambda s, a: (s, 1, ends), ["go"], ["here"], time_limit=1)
    q, _ = q_learning(world, gamma=0.5, alpha=1, episodes=60)
    assert q["here"]["go"] == pytest.approx(value)


def test_a_distant_prize_is_found_although_the_first_action_leads_away_from_it():
    def corridor(state, step):
        return max(0, state + step), float(state + step == 15), state + step == 15

    q, _ = q_learning(from_function(corridor, [-1, 1], [0], steps=20_000))
    assert {state: greedy(row) for state, row in q.items()} == dict.fromkeys(range(15), 1)


def test_a_rate_above_one_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        q_learning(from_maze("SG"), alpha=2)
    with pytest.raises(ValueError, match="from 0 to 1"):
        value_iteration(Model([("a", "go", 1, "b")]), 99)


@pytest.mark.parametrize("outcome", ["next", ("s", "one"), (["s"], 1), ("s", float("nan")), None])
def test_a_function_that_returns_something_else_is_told_what_to_return(outcome):
    with pytest.raises(InputError, match="hashable state, a finite reward"):
        q_learning(from_function(lambda s, a: outcome, ["go"], ["s"]))


@pytest.mark.parametrize(
    "text",
    [
        "\r\n  S.#  \r\n\r\n  #.G\r\n",
        "s.#\n# g",
        "S . #\n# . G",
        " S  .  #\n #  .  G",
        "S,.,#,\n,,,\n#,.,G,",
        "S, ., #\n#, ., G",
        "S;.;#\n#;.;G",
        "S\t.\t#\n#\t.\tG",
        "| S | . | # |\n| # | . | G |",
    ],
)
def test_a_maze_as_people_type_it_reads_like_the_clean_one(text):
    assert Maze(text).rows == ["S.#", "#.G"]


def test_a_maze_whose_floor_is_spaces_may_lose_those_at_the_end_of_a_line():
    assert Maze("S\n## G").rows == ["S...", "##.G"]


@pytest.mark.parametrize("text", ["S   #\n#   G", "S,,#\n#,,G", "S . .\n#   G", "S,.,.\n#,G"])
def test_a_gap_that_could_be_floor_or_a_separator_is_refused(text):
    with pytest.raises(InputError, match="every floor cell"):
        Maze(text)


def test_a_bar_that_is_named_as_a_wall_is_no_separator():
    assert Maze("S|.\n.|G\n.|.\n...", marks={"wall": "|"}).rows == ["S#.", ".#G", ".#.", "..."]
