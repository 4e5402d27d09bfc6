"""What `python tabular_q.py` makes of tables, mazes, environments and flags."""

import csv
import io
import random
import re
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tabular_q
from plumbing.tabular import worlds
from plumbing.tabular.mazes import Maze

CLEAN = "state,action,reward,next_state\n007,NA,1.5,..X.B\n..X.B,go,-2,007\n007,stop,0,end\n"


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command, with `text` in a file named in.txt, and return what it printed."""

    def run(line, text="", encoding="utf-8"):
        Path("in.txt").write_bytes(text.encode(encoding))
        monkeypatch.setattr(sys, "argv", ["tabular_q.py", *line.split()])
        tabular_q.main()
        return capsys.readouterr().out

    return run


def policy(path="out.csv"):
    rows = list(csv.reader(Path(path).read_text(encoding="utf-8").splitlines()))
    return {state: (action, pytest.approx(float(value))) for state, action, value in rows[1:]}


def returns(output):
    """The mean and the error on each line of scores."""
    return [(float(mean), float(error)) for mean, error in re.findall(r"(\S+) \+- (\S+)", output)]


# --- Tables ---------------------------------------------------------------------------------------

WRITERS = {  # the header, then how a row is written
    "pandas": (",state,action,reward,next_state,done", "{n},{s},{a},{r},{float},{end}"),
    "pandas, tabs": ("s\ta\tr\tsp\tterminal", "{s}.0\t{a}\t{r}\t{float}\t{end:.1f}"),
    "write.csv": (
        '"","State","Action","Reward","NextState","Done"',
        '"{n}",{s},"{a}",{r},{R},{END}',
    ),
    "write.csv2": ('"State";"Action";"Reward";"NextState";"Done"', '{s};"{a}";{comma};{R};{END}'),
    "write.table": ('"State" "Action" "Reward" "NextState" "Done"', '{s} "{a}" {r} {R} {END}'),
    "spreadsheet": (
        "\ufeffMy log;;;;;\r\n;;;;;\r\nNext State;STATE;Action;Reward;Terminated;",
        "{cell};{s};{a};{comma};{END};\r",
    ),
    "typed": ("states | actions | rewards | s' | done", "{s} | {a} | {r} | {s2} | {end:d}\n"),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_a_table_gives_one_policy_however_it_was_saved(writer, seed, command):
    rng, states = random.Random(seed), [0, 1, 2, 30, 100_000]
    rows = [
        (s, a, round(rng.gauss(0, 5), 2), rng.choice(states), rng.random() < 0.3)
        for s in states
        for a in ["go on", "NA"] * 2
    ]
    header, form = WRITERS[writer]
    lines = [header]
    for n, (s, a, r, s2, end) in enumerate(rng.sample(rows, len(rows))):
        cells = dict(n=n, s=s, a=a, r=r, s2=s2, end=end, END=str(end).upper())
        cells |= {"float": "" if end else float(s2), "R": "NA" if end else s2}
        cells |= {"cell": "" if end else f"{s2},00", "comma": str(r).replace(".", ",")}
        lines.append(form.format(**cells).replace(",100000,F", ",1e+05,F"))
    command("--table in.txt --gamma 0.9 --out out.csv", "\n".join(lines))
    q = tabular_q.value_iteration(tabular_q.Model(rows), 0.9)
    expected = [(tabular_q.greedy(row), max(row.values())) for row in q.values()]
    assert list(policy().values()) == expected


def test_a_float_finds_its_state_but_leading_zeros_make_another(command):
    text = "state,action,reward,next_state\n007,go,1,7.0\n7,go,10,end\n"
    output = command("--table in.txt --out out.csv", text)
    assert policy() == {"7": ("go", 10), "007": ("go", 10.9)}
    assert "worth 0: 'end'." in output


@pytest.mark.parametrize("name", ["terminated", "done", "Terminal"])
def test_nothing_follows_a_row_that_is_done(name, command):
    text = f"state,action,reward,next_state,{name}\nB,go,10,B,True\nB,wait,1,B,False"
    command("--table in.txt --out out.csv", text)
    assert policy() == {"B": ("wait", 100)}


def test_terminated_outranks_done_and_the_ignored_columns_are_named(command):
    text = "s,a,r,sp,done,terminated,note\nA,go,1,A,True,False,timed out"
    assert "Ignored columns: 'done', 'note'." in command("--table in.txt --out out.csv", text)
    assert policy() == {"A": ("go", 100)}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_flag_that_reads_it(encoding, command):
    text = "State;Action;Reward;NextState\nth\xe9;go;2,5;fin"
    with pytest.raises(SystemExit, match=f"--encoding {encoding}"):
        command("--table in.txt", text, encoding)
    command(f"--table in.txt --encoding {encoding} --out out.csv", text, encoding)
    assert policy() == {"th\xe9": ("go", 2.5)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n" + CLEAN.replace("-2", "oops"), "line 4: the reward is 'oops'"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has 5 cells"),
        (CLEAN.replace("-2", '"1,000"'), "line 3: .* thousands"),
        (CLEAN.replace(",end", ","), "line 4: .* empty"),
        (CLEAN.replace("reward", "prize"), "no column named reward"),
        (CLEAN.replace("next_state", "next_state,State"), "two columns"),
        (CLEAN.replace("go", '"go'), "quotation"),
        ("state,action,reward,next_state,terminated\na,b,1,c,maybe", "line 2: terminated"),
        ("state,action,reward,next_state\n", "no transitions"),
    ],
)
def test_a_bad_table_gets_its_cause(text, message, command):
    with pytest.raises(SystemExit, match=message):
        command("--table in.txt", text)


# --- Output ---------------------------------------------------------------------------------------


def test_the_policy_file_keeps_labels_as_text_and_never_replaces_the_data(command):
    text = "state,action,reward,next_state\n007,=1+1,2,end\n-1,NA,3,end\n"
    command("--table in.txt --out out.csv", text)
    assert Path("out.csv").read_text() == "state,action,value\n-1,NA,3.0\n007,'=1+1,2.0\n"
    with pytest.raises(SystemExit, match="not a policy"):
        command("--table in.txt --out in.txt", text)
    assert Path("in.txt").read_text() == text


def test_a_folder_as_out_gets_a_policy_file(command):
    command("--table in.txt --out .", CLEAN)
    assert policy("policy.csv")["007"] == ("stop", 0)


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_a_link_as_out_stays_a_link(command):
    Path("link.csv").symlink_to("out.csv")
    command("--table in.txt --out link.csv", CLEAN)
    assert Path("link.csv").is_symlink() and policy()["007"] == ("stop", 0)


def test_a_label_and_a_name_that_the_console_cannot_show_do_no_harm(command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    command("--table in.txt --out \u7b56.csv", "s,a,r,sp,\u6ce8\n\u5bb6,go,1,end")
    console.flush()
    assert b"go" in console.buffer.getvalue()
    assert policy("\u7b56.csv") == {"\u5bb6": ("go", 1)}


@pytest.mark.parametrize(
    "line",
    [
        *[
            "--gamma 2",
            "--alpha 0",
            "--epsilon nan",
            "--episodes 0",
            "--env CartPole-v1",
            "nowhere",
        ],
        *["--marks wall=%", "in.txt --marks lava=L", "in.txt --marks wall=% pit=%"],
        *["in.txt --encoding klingon", "--out nowhere/out.csv", "--table in.txt --slip 0.1"],
    ],
)
def test_bad_flags_get_one_line(line, command):
    with pytest.raises(SystemExit, match=r"^error: [^\n]*$"):
        command(line, "SG")


# --- Mazes ----------------------------------------------------------------------------------------


def test_the_default_maze_gets_its_shortest_path(command):
    output = command("")
    assert "reaches the goal after 16 moves" in output
    assert returns(output) == [(-16, 0), (-16, 0)]


@pytest.mark.parametrize("gamma", [1, 0.99])
def test_a_maze_that_outlasts_its_budget_still_gets_its_shortest_path(gamma, command, monkeypatch):
    monkeypatch.setattr(Maze, "steps", property(lambda _: 100, lambda *_: None), raising=False)
    room = "\n".join(["S" + "." * 14, *["..X...X....X...", "." * 15] * 6, "." * 14 + "G"])
    assert "reaches the goal after 27 moves" in command(f"in.txt --gamma {gamma}", room)


def test_a_goal_beyond_the_reach_of_gamma_is_said(command):
    assert "Raise --gamma" in command("in.txt --gamma 0 --episodes 50", "..S..G")


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("%%%%%%\n%P  .%\n%%%%%%", "wall=% start=P goal=."),
        ("A #\n# #\n#B#", "start=A goal=B"),
        ("SFH\nHFG", "floor=F pit=H"),
        ("201\n103", "floor=0 wall=1 start=2 goal=3"),
        ("Sx-\n..|\nXG+", "wall=Xx-|+"),
    ],
)
def test_a_maze_in_other_marks_is_refused_with_the_flag_that_reads_it(text, marks, command):
    with pytest.raises(SystemExit, match="--marks wall=% start=P"):
        command("in.txt", text)
    assert "reaches the goal after 3 moves" in command(
        f"in.txt --episodes 50 --marks {marks}", text
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no start"),
        ("S..", "no goal"),
        ("S#G", "the goal cannot be reached"),
        ("SXG", "cannot be reached"),
        ("S.\n?G", r"line 2, column 1: '\?'"),
        ("SGS", "2 starts"),
        ("S" + "." * 100 + "G", "limit is 101"),
    ],
)
def test_a_bad_maze_gets_its_cause(text, message, command):
    with pytest.raises(SystemExit, match=message):
        command("in.txt", text)


# --- Environments ---------------------------------------------------------------------------------

SEEN = {  # a space, and how a position looks in it
    "dict": (spaces.Dict(at=spaces.Box(0, 3, (1,), int)), lambda at: {"at": np.array([at])}),
    "multi": (spaces.MultiDiscrete([2, 2]), lambda at: np.array(divmod(at, 2))),
    "tuple": (spaces.Tuple([spaces.Discrete(4)] * 2), lambda at: (at, np.int64(at))),
    "plain": (spaces.Discrete(4), int),
}


class Stairs(gym.Env):
    """Climb three steps. Its `P` leaves out the toll, so that it promises 0 and not -3."""

    action_space = spaces.Discrete(2, start=-1)

    def __init__(self, seen="plain", toll=1.0, top=3):
        (self.observation_space, self.see), self.toll, self.top = SEEN[seen], float(toll), top
        self.P = {s: {0: [(1.0, s + 1, 0.0, s == 2)]} for s in range(3)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return self.see(0), {}

    def step(self, action):
        self.at += int(action == 0 or self.top > 3)
        return self.see(min(self.at, 3)), -self.toll, self.at == self.top, False, {}


class Toss(Stairs):
    def step(self, action):
        return 1, float(self.np_random.random() < (0.2, 0.6)[action + 1]), True, False, {}


gym.register("Stairs-v0", Stairs, disable_env_checker=True)
gym.register("Toss-v0", Toss)


@pytest.mark.parametrize("seen", SEEN)
def test_states_may_be_any_arrangement_of_whole_numbers(seen, command):
    output = command(f"--env Stairs-v0 --env-arg seen={seen} --episodes 100 --out out.csv")
    assert returns(output)[0] == (-3, 0)
    assert [action for action, _ in policy().values()] == ["0"] * 3


def test_a_published_model_is_scored_by_playing_and_not_by_its_promise(command):
    assert returns(command("--env Stairs-v0 --episodes 100")) == [(-3, 0), (-3, 0)]


def test_a_game_of_chance_gets_a_measured_return_with_its_error_and_no_row_for_its_end(command):
    mean, error = returns(command("--env Toss-v0 --episodes 3000 --out out.csv"))[0]
    assert error == pytest.approx(1.96 * (0.6 * 0.4 / 10_000) ** 0.5, rel=0.05)
    assert mean == pytest.approx(0.6, abs=2 * error)
    assert list(policy()) == ["0"]


def test_a_long_episode_is_not_cut(command):
    output = command("--env Stairs-v0 --env-arg top=1500 --episodes 2")
    assert returns(output)[0] == (-1500, 0) and "cut" not in output


def test_an_endless_episode_is_cut_and_the_output_says_so(command, monkeypatch):
    monkeypatch.setattr(worlds, "STEP_CAP", 500)
    output = command("--env Stairs-v0 --env-arg top=1000000 --episodes 2")
    assert returns(output)[0] == (-500, 0) and "at 500 steps" in output


def test_the_part_of_an_observation_that_is_not_whole_numbers_is_named():
    with pytest.raises(ValueError, match=r"observation\['speed'\] is Box"):
        worlds.labeller(spaces.Dict(at=spaces.Discrete(2), speed=spaces.Box(0, 1)))


def test_a_reward_that_is_not_a_number_is_named(command):
    with pytest.raises(SystemExit, match="paid nan in state 0"):
        command("--env Stairs-v0 --env-arg toll=nan")


def test_a_goal_that_was_never_found_is_said_and_no_policy_is_written(command):
    with pytest.raises(SystemExit, match="no reward was ever seen"):
        command("--env FrozenLake-v1 --env-arg map_name=8x8 --episodes 5 --out out.csv")
    assert not Path("out.csv").exists()


def test_at_gamma_1_the_policy_for_the_lake_still_crosses_it(command):
    *_, (written, _), (planned, _) = returns(
        command("--env FrozenLake-v1 --gamma 1 --episodes 4000")
    )
    assert written > 0.65 and planned == pytest.approx(0.74, abs=0.04)


@pytest.mark.parametrize(("name", "best"), [("CliffWalking-v1", -13), ("Taxi-v4", 7.9)])
def test_gymnasium_tasks_come_close_to_the_optimum(name, best):
    world = tabular_q.from_gymnasium(name)
    world.steps = 150_000 if best > 0 else 30_000
    q, _ = tabular_q.q_learning(world)
    env, total = gym.make(name, max_episode_steps=200), 0
    for seed in range(300):
        state, over = env.reset(seed=seed)[0], False
        while not over:
            state, reward, terminated, truncated, _ = env.step(tabular_q.greedy(q[state]))
            total, over = total + reward, terminated or truncated
    assert total / 300 == pytest.approx(best, abs=0.6)
