import random
import sys
from collections import defaultdict

import gymnasium as gym
import pytest

import tabular_q
from plumbing.errors import InputError
from plumbing.tabular.command import expected_return
from plumbing.tabular.mazes import Maze
from plumbing.tabular.models import Row
from tabular_q import Model, from_function, greedy, q_learning, read_table, value_iteration

DOORS = {"s1 down": "s2", "s2 up": "s1", "s2 right": "s3", "s3 left": "s2", "s3 up": "s4"}
MOVES, ROOMS = ["up", "down", "left", "right"], ["s1", "s2", "s3", "s4"]
CLEAN = "state,action,reward,next_state\n007,NA,1.5,..X.B\n..X.B,go,-2,007\n007,stop,0,end\n"


def rooms(state, action):
    next_state = DOORS.get(f"{state} {action}", state)
    return next_state, 10 if next_state == "s4" != state else -1


def reference(rows, gamma, sweeps=200):
    """Value iteration as a textbook writes it: loops, and no arrays."""
    outcomes, q = defaultdict(list), {}
    for row in rows:
        outcomes[row[0], row[1]].append(Row(*row))
    for _ in range(sweeps):
        value = {}
        for (state, _), estimate in q.items():
            value[state] = max(estimate, value.get(state, estimate))
        for pair, group in outcomes.items():
            total = sum(
                r.weight * (r.reward + gamma * (not r.terminated) * value.get(r.next_state, 0))
                for r in group
            )
            q[pair] = total / sum(r.weight for r in group)
    return q


def flat(q):
    return {(state, action): value for state, row in q.items() for action, value in row.items()}


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["tabular_q.py", *map(str, args)])
        tabular_q.main()
        return capsys.readouterr().out

    return run


def test_the_default_maze_gets_its_shortest_path(command):
    output = command()
    assert "reaches the goal after 16 moves" in output
    assert "0.0% below the best possible" in output


@pytest.mark.parametrize("slip", [0, 0.2])
def test_the_maze_table_agrees_with_value_iteration(slip):
    world = tabular_q.from_maze(tabular_q.MAZE, slip)
    exact = reference(world.model, 1)
    assert flat(value_iteration(Model(world.model), 1)) == pytest.approx(exact, abs=1e-4)
    learned, _ = q_learning(world)
    best = max(exact[(1, 1), action] for action in world.actions((1, 1)))
    assert max(learned[1, 1].values()) == pytest.approx(best, rel=0.15 if slip else 0)


def test_a_pit_beside_the_start_is_worse_than_the_longest_path():
    q, _ = q_learning(tabular_q.from_maze("XS" + "." * 40 + "G"))
    assert greedy(q[0, 1]) == "right"


@pytest.mark.parametrize(
    ("name", "steps"),
    [("FrozenLake-v1", 200_000), ("CliffWalking-v1", 40_000), ("Taxi-v4", 150_000)],
)
def test_gymnasium_tasks_come_close_to_the_optimum(name, steps):
    world = tabular_q.from_gymnasium(name)
    world.steps = steps
    policy = {state: greedy(row) for state, row in q_learning(world)[0].items()}
    best = expected_return(world, value_iteration)
    assert expected_return(world, value_iteration, policy) == pytest.approx(best, rel=0.05)


def test_the_exact_return_agrees_with_playing():
    world, env = tabular_q.from_gymnasium("FrozenLake-v1"), gym.make("FrozenLake-v1")
    policy = {s: greedy(row) for s, row in value_iteration(Model(world.model), 0.99).items()}
    wins = 0
    for seed in range(400):
        state, over = env.reset(seed=seed)[0], False
        while not over:
            state, reward, terminated, truncated, _ = env.step(policy[state])
            wins, over = wins + reward, terminated or truncated
    assert wins / 400 == pytest.approx(expected_return(world, value_iteration, policy), abs=0.06)


def test_one_seed_gives_one_table():
    world = tabular_q.from_gymnasium("FrozenLake-v1")
    assert q_learning(world, episodes=300, seed=3) == q_learning(world, episodes=300, seed=3)


@pytest.mark.parametrize("logged", [False, True])
def test_four_rooms_have_the_known_answer(logged):
    world = from_function(rooms, MOVES, ROOMS)
    if logged:
        q = value_iteration(Model(tabular_q.collect(world, 1000)), 0.5)
    else:
        q, _ = q_learning(world, gamma=0.5)
    assert [greedy(q[room]) for room in ROOMS[:3]] == ["down", "right", "up"]
    assert q["s3"]["up"] == pytest.approx(9)
    rules = [(s, a, *reversed(rooms(s, a))) for s in ROOMS for a in MOVES]
    assert flat(q) == pytest.approx(reference(rules, 0.5), abs=1e-3)


@pytest.mark.parametrize(("ends", "value"), [(False, 2), (True, 1)])
def test_a_time_out_bootstraps_and_an_end_on_the_last_step_does_not(ends, value):
    world = from_function(lambda s, a: (s, 1, ends), ["go"], ["here"], time_limit=1)
    q, _ = q_learning(world, gamma=0.5, alpha=1, episodes=60)
    assert q["here"]["go"] == pytest.approx(value)


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_table_matches_the_reference_in_any_order(seed):
    rng = random.Random(seed)
    rows = [
        (
            rng.randrange(9),
            rng.choice("abc"),
            rng.gauss(-1, 2),
            rng.randrange(11),
            rng.random() < 0.1,
        )
        for _ in range(60)
    ]
    q = value_iteration(Model(rows), 0.8)
    assert flat(q) == pytest.approx(reference(rows, 0.8), abs=1e-6)
    assert q == value_iteration(Model(rng.sample(rows, len(rows))), 0.8)


def test_rows_may_be_dictionaries():
    row = {"State": "a", "Action": "go", "Reward": -3, "NextState": "b", "note": None}
    assert value_iteration(Model([row]), 0.9) == {"a": {"go": -3}}


@pytest.mark.parametrize(
    "row", [("a", "b", 1), ("a", "b", "x", "c"), ("a", "b", float("nan"), "c"), {}]
)
def test_a_bad_row_is_named(row):
    with pytest.raises(InputError, match="row 2"):
        Model([("a", "b", 1, "c"), row])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t").replace("1.5", "1,5"),
        CLEAN.replace("1.5", '"1,5"'),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My data, 2026\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("state,action,reward,next_state", "STATE,Action,Reward,Next State"),
        '"","NextState","Reward","Action","State"\n"1","..X.B",1.5,"NA","007"\n'
        '"2","007",-2,"go","..X.B"\n"3","end",0,"stop","007"',
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert [row[:4] for row in read_table(tmp_path / "t.csv")] == [
        ("007", "NA", 1.5, "..X.B"),
        ("..X.B", "go", -2, "007"),
        ("007", "stop", 0, "end"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n" + CLEAN.replace("-2", "oops"), "line 4: the reward is 'oops'"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has 5 cells"),
        (CLEAN.replace("-2", '"1,000"'), "line 3: .* thousands"),
        (CLEAN.replace(",end", ","), "line 4: .* empty"),
        (CLEAN.replace("-2,007", "-2,007 "), "differ only in spaces"),
        (CLEAN.replace("reward", "prize"), "no column named reward"),
        (CLEAN.replace("go", '"go'), "quotation"),
        ("state,action,reward,next_state,terminated\na,b,1,c,maybe", "line 2: terminated"),
        ("state,action,reward,next_state\n", "no transitions"),
        (CLEAN.replace("end", "caf\xe9"), "UTF-8"),
    ],
)
def test_a_bad_table_gets_its_cause(text, message, tmp_path, command):
    (tmp_path / "t.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(SystemExit, match=message):
        command("--table", tmp_path / "t.csv")


def test_the_policy_file_keeps_labels_as_text_and_never_replaces_the_data(tmp_path, command):
    table, out = tmp_path / "t.csv", tmp_path / "policy.csv"
    table.write_text("state,action,reward,next_state\n007,=1+1,2,end\n-1,NA,3,end\n")
    command("--table", table, "--out", out)
    assert out.read_text().splitlines() == ["state,action,value", "-1,NA,3.0", "007,'=1+1,2.0"]
    with pytest.raises(SystemExit, match="not a policy"):
        command("--table", table, "--out", table)


@pytest.mark.parametrize("text", ["\r\n  S.#  \r\n\r\n  #.G\r\n", "s #\n# g"])
def test_a_maze_as_people_type_it_reads_like_the_clean_one(text):
    assert Maze(text).world().model == Maze("S.#\n#.G").world().model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no start"),
        ("S..", "no goal"),
        ("\nS#G", "line 2, column 3: the goal cannot be reached"),
        ("SXG", "cannot be reached"),
        ("S.\n?G", r"line 2, column 1: '\?'"),
        ("SGS", "column 3: a second start"),
        ("S" + "." * 300 + "G", "limit"),
    ],
)
def test_a_bad_maze_gets_its_cause(text, message, tmp_path, command):
    (tmp_path / "maze.txt").write_text(text)
    with pytest.raises(SystemExit, match=message):
        command(tmp_path / "maze.txt")


@pytest.mark.parametrize(
    "args",
    ["--gamma 2", "--alpha 0", "--epsilon nan", "--episodes 0", "--env CartPole-v1", "nowhere.txt"],
)
def test_bad_flags_get_one_line(args, command):
    with pytest.raises(SystemExit, match=r"^error: [^\n]*$"):
        command(*args.split())


def test_a_slowly_settling_table_matches_the_reference_and_an_endless_one_is_refused():
    rng = random.Random(0)
    rows = [(s, a, rng.random(), rng.randrange(4)) for s in range(4) for a in "ab" * 3]
    exact = reference(rows, 0.99, sweeps=2000)
    assert flat(value_iteration(Model(rows), 0.99)) == pytest.approx(exact, rel=1e-7)
    assert flat(value_iteration(Model(rows), 1, 30)) == pytest.approx(reference(rows, 1, 30))
    with pytest.raises(InputError, match="never settle"):
        value_iteration(Model(rows), 1)


def test_a_long_winding_corridor_gets_its_shortest_path():
    walls = ["#" * 18 + ".", "." + "#" * 18]
    rows = ["." * 19 if row % 2 == 0 else walls[row // 2 % 2] for row in range(17)]
    maze = Maze("S" + "\n".join(rows)[1:-1] + "G")
    q, _ = q_learning(maze.world())
    assert len(maze.path({cell: greedy(q[cell]) for cell in maze.floor})) - 1 == 9 * 19 + 8 - 1


def test_a_distant_prize_is_found_although_the_first_action_leads_away_from_it():
    def corridor(state, step):
        return max(0, state + step), float(state + step == 15), state + step == 15

    q, _ = q_learning(from_function(corridor, [-1, 1], [0], steps=20_000))
    assert all(greedy(q[state]) == 1 for state in range(15))


def test_two_spellings_of_one_accent_do_not_become_two_states():
    with pytest.raises(ValueError, match="how an accent is stored"):
        tabular_q.Model([("caf\xe9", "go", 1, "cafe\u0301")])
