"""What `python tabular_q.py` makes of tables, mazes, environments and flags."""

import csv
import io
import random
import re
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tabular_q
from plumbing.tabular import worlds

CLEAN = "state,action,reward,next_state\n007,NA,1.5,..X.B\n..X.B,go,-2,007\n007,stop,0,end\n"


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command, with `text` in a file named in.txt, and return what it printed."""
    monkeypatch.setattr("plumbing.tabular.command.PLAY_STEPS", 3000)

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
def test_a_table_gives_one_policy_however_it_was_saved(writer, command):
    rng, states = random.Random(writer), [0, 1, 2, 30, 100_000]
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
    assert "worth 0: 1, such as 'end'." in output


@pytest.mark.parametrize("name", ["terminated", "done", "Terminal"])
def test_nothing_follows_a_row_that_is_done(name, command):
    text = f"state,action,reward,next_state,{name}\nB,go,10,B,True\nB,wait,1,B,False"
    command("--table in.txt --out out.csv", text)
    assert policy() == {"B": ("wait", 100)}


def test_terminated_outranks_done_and_the_ignored_columns_are_named(command):
    text = "s,a,r,sp,done,terminated,note\nA,go,1,A,True,False,timed out"
    assert "Ignored columns: 'done', 'note'." in command("--table in.txt --out out.csv", text)
    assert policy() == {"A": ("go", 100)}


@pytest.mark.parametrize(
    "names", ["done,truncated", "dones,timeouts", "is_done,TimeLimit.truncated", "Done,Timed out"]
)
def test_a_row_that_is_done_by_a_time_out_is_not_terminal(names, command):
    text = f"s,a,r,sp,{names}\nA,go,1,A,True,True\nA,go,1,A,False,False\nA,quit,5,end,True,False"
    command("--table in.txt --out out.csv", text)
    assert policy() == {"A": ("go", 100)}


def test_a_spreadsheets_own_format_is_refused_with_the_remedy(command):
    with zipfile.ZipFile("log.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(SystemExit, match="Save it as CSV"):
        command("--table log.xlsx")


def test_a_real_end_on_the_last_step_is_terminal(command):
    command("--table in.txt --out out.csv", "s,a,r,sp,terminated,truncated\nA,go,1,A,True,True")
    assert policy() == {"A": ("go", 1)}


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
        (CLEAN.replace("1.5", "1,5"), "line 2: more cells"),
        (CLEAN.replace("-2", '"1,000"'), "line 3: .* thousands"),
        (CLEAN.replace(",end", ","), "line 4: .* empty"),
        (CLEAN.replace("reward", "prize"), "no header with all four"),
        (CLEAN.replace("next_state", "next_state,State"), "two columns"),
        (CLEAN.replace("go", '"go'), "quotation"),
        ("state,action,reward,next_state,terminated\na,b,1,c,maybe", "line 2: 'maybe'"),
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
        *[
            "in.txt --encoding klingon",
            "--episodes 1 --out nowhere/out.csv",
            "--table in.txt --slip 0.1",
        ],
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


@pytest.mark.parametrize("text", ["2.0 0.0\n1.0 0.0\n3.0 0.0", "2,0\n11,0\n3,0"])
def test_cells_of_several_marks_are_refused_and_never_read_as_more_floor(text, command):
    with pytest.raises(SystemExit, match="Give each cell one"):
        command("in.txt --marks wall=1 floor=0, start=2 goal=3", text)


def test_too_little_training_is_said(command):
    assert "more than --episodes 1." in command("--episodes 1")


@pytest.mark.parametrize(("gap", "floor"), [(" ", "0"), (",", "0"), (",", "0,"), ("\t", "0")])
def test_what_separates_a_mazes_cells_is_no_way_through_a_wall(gap, floor, command):
    text = "\n".join(gap.join(row) for row in ["S000", "1110", "G000"])
    output = command(f"in.txt --episodes 50 --marks wall=1 floor={floor}", text)
    assert "reaches the goal after 8 moves" in output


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
        ("", "one start"),
        ("S..", "and a goal"),
        ("S#G", "the goal cannot be reached"),
        ("SXG", "cannot be reached"),
        ("S.\n?G", r"line 2, column 1: '\?'"),
        ("SGS", "exactly one start"),
        ("S" + "." * 100 + "G", "to 101"),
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
    """Climb three steps. Its `P` is out of date, and would have us stand still."""

    action_space = spaces.Discrete(2, start=-1)

    def __init__(self, seen="plain", toll=1.0, top=3):
        (self.observation_space, self.see), self.toll, self.top = SEEN[seen], toll, top
        self.P = {s: {-1: [(1.0, s + 1, 0.0, s == 2)]} for s in range(3)}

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


class Masked(Stairs):
    """Standing still is illegal, and as an untried action it would look free."""

    def info(self):
        return {"action_mask": np.array([0, self.at < 3], np.int8)}

    def reset(self, **arguments):
        return super().reset(**arguments)[0], self.info()

    def step(self, action):
        assert self.info()["action_mask"][action + 1]
        return *super().step(action)[:4], self.info()


class Fickle(Masked):
    def reset(self, **arguments):
        self.rounds = getattr(self, "rounds", 0) + 1
        return super().reset(**arguments)

    def info(self):
        return {"action_mask": np.array([self.rounds % 2, 1], np.int8)}


class Waiting(Stairs):
    """Only the top pays, so at gamma 1 standing still is worth as much as climbing."""

    def step(self, action):
        state, _, top, *rest = super().step(action)
        return state, float(top), top, *rest


def renumbered_lake():
    env = gym.make("FrozenLake-v1", desc=["SFF", "FHF", "HFG"], is_slippery=False)
    return gym.wrappers.TransformObservation(env, lambda state: 8 - state, env.observation_space)


for maker in (Stairs, Toss, Masked, Fickle, Waiting, renumbered_lake):
    gym.register(f"{maker.__name__}-v0", maker, disable_env_checker=True)


@pytest.mark.parametrize("seen", SEEN)
def test_states_may_be_any_arrangement_of_whole_numbers(seen, command):
    output = command(f"--env Stairs-v0 --env-arg seen={seen} --episodes 100 --out out.csv")
    assert returns(output) == [(-3, 0), (-3, 0)]
    assert [action for action, _ in policy().values()] == ["0"] * 3


def test_value_iteration_plans_for_the_environment_as_it_is_wrapped(command):
    assert returns(command("--env renumbered_lake-v0 --episodes 300")) == [(1, 0), (1, 0)]


def test_a_masked_action_is_never_played_and_never_counts_in_a_target(command):
    output = command("--env Masked-v0 --gamma 1 --alpha 1 --episodes 20 --out out.csv")
    assert returns(output) == [(-3, 0), (-3, 0)]
    assert policy() == {"0": ("0", -3), "1": ("0", -2), "2": ("0", -1)}


def test_random_experience_obeys_the_mask():
    assert {row[1] for row in tabular_q.collect(tabular_q.from_gymnasium("Masked-v0"), 50)} == {0}


def test_a_mask_that_the_state_does_not_decide_is_refused(command):
    with pytest.raises(SystemExit, match="mask varies in state 0"):
        command("--env Fickle-v0")


def test_a_game_of_chance_gets_a_measured_return_with_its_error_and_no_row_for_its_end(command):
    mean, error = returns(command("--env Toss-v0 --episodes 1000 --out out.csv"))[0]
    assert error == pytest.approx(1.96 * (0.6 * 0.4 / 3000) ** 0.5, rel=0.05)
    assert mean == pytest.approx(0.6, abs=2 * error)
    assert list(policy()) == ["0"]


@pytest.mark.parametrize(("limit", "total"), [("", -10_000), ("max_episode_steps=50000", -10_001)])
def test_an_episode_is_cut_only_where_no_limit_is_given_and_the_output_says_so(
    limit, total, command, monkeypatch
):
    monkeypatch.setattr("plumbing.tabular.command.FEWEST_EPISODES", 2)
    output = command(f"--env Stairs-v0 --env-arg top=10001 {limit} --episodes 1")
    assert returns(output)[0] == (total, 0)
    assert ("at 10,000 steps" in output) == (not limit)


def test_the_part_of_an_observation_that_is_not_whole_numbers_is_named():
    with pytest.raises(ValueError, match=r"observation\['speed'\] is Box"):
        worlds.labeller(spaces.Dict(at=spaces.Discrete(2), speed=spaces.Box(0, 1)))


def test_a_goal_that_was_never_found_is_said_and_no_policy_is_written(command):
    with pytest.raises(SystemExit, match="no reward was ever seen"):
        command("--env FrozenLake-v1 --env-arg map_name=8x8 --episodes 5 --out out.csv")
    assert not Path("out.csv").exists()


def test_at_gamma_1_the_written_policy_does_not_wait_for_ever(command):
    flags = "--env-arg max_episode_steps=20 --gamma 1 --alpha 1 --episodes 100 --out out.csv"
    assert returns(command(f"--env Waiting-v0 {flags}")) == [(0, 0), (1, 0)]
    assert policy() == dict.fromkeys("012", ("0", 1))


def test_the_cliff_gets_its_best_return(command):
    assert returns(command("--env CliffWalking-v1 --alpha 1 --episodes 200")) == [(-13, 0)] * 2
