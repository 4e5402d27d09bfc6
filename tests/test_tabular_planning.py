"""Value iteration, against loops that use no arrays and no stopping rule."""

import random
from collections import defaultdict

import pytest

from plumbing.errors import InputError
from tabular_q import Model, greedy, value_iteration


def plain_loop(rows, gamma, sweeps):
    outcomes, values = defaultdict(list), defaultdict(float)
    for state, action, *outcome in rows:
        outcomes[state, action].append(outcome)
    for _ in range(sweeps):
        q = defaultdict(dict)
        for (state, action), group in outcomes.items():
            targets = [r + (0 if end else gamma * values[s2]) for r, s2, end in group]
            q[state][action] = sum(targets) / len(targets)
        old, values = values, defaultdict(float, {s: max(row.values()) for s, row in q.items()})
        if all(values[state] == old[state] for state in q):
            break
    return q


def flat(q):
    return {(state, action): value for state, row in q.items() for action, value in row.items()}


def random_table(rng, gamma):
    """Free waits, loops, dead ends, and rewards from a millionth to a billion."""
    size, rows = rng.randint(2, 6), []
    for state in range(size):
        if rng.random() < 0.5:
            rows.append((state, "wait", 0.0, state, False))
        for action in rng.choices("abc", k=rng.randint(1, 5)):
            reward = rng.choice([0, 0, 1, -1]) * 10 ** rng.uniform(-6, 9)
            next_state, ends = rng.randrange(size + 1), rng.random() < 0.2
            rows.append((state, action, reward, next_state, ends))
            if gamma == 1 and reward:  # no loop may pay or cost for ever
                rows.append((state, action, 0.0, next_state, True))
    return rows


def earnings(rows, q, gamma):
    followed = [row for row in rows if row[1] == greedy(q[row[0]])]
    return {s: max(row.values()) for s, row in plain_loop(followed, gamma, 4000).items()}


@pytest.mark.parametrize("gamma", [0, 0.5, 0.9, 0.99, 1])
def test_random_tables_get_the_plain_loops_values_and_a_policy_that_earns_them(gamma):
    rng = random.Random(gamma)
    for _ in range(15):
        rows = random_table(rng, gamma)
        exact = plain_loop(rows, gamma, 8000)
        try:
            q = Model(rng.sample(rows, len(rows))).solve(gamma, 10_000)
        except ValueError:  # only where the plain loop's answer is one that no policy earns
            patient = earnings(rows, plain_loop(rows, 1 - 1e-4, 200_000), 1)
            assert gamma == 1
            assert any(max(exact[s].values()) > patient[s] for s in exact)
            continue
        assert flat(q) == pytest.approx(flat(exact), rel=1e-6, abs=1e-12)
        values = {state: max(row.values()) for state, row in q.items()}
        assert earnings(rows, q, gamma) == pytest.approx(values, rel=1e-6, abs=1e-12)


def corridor(length, prize=1.0, shaping=0.0):
    rows = [(s, "right", shaping + prize * (s == length - 1), s + 1) for s in range(length)]
    return rows + [(s, "left", -shaping * (s > 0), max(0, s - 1)) for s in range(length)]


@pytest.mark.parametrize(
    ("rows", "gamma", "value"),
    [
        (corridor(5, 0.1) + [(s, "never", -1e9, s) for s in range(5)], 0.99, 0.1 * 0.99**4),
        (corridor(200), 0.5, 0.5**199),
        (corridor(5), 1, 1),
        (corridor(5, shaping=1), 1, 6),
    ],
    ids=["a huge penalty", "a faint trail", "free waiting", "a loop that cancels out"],
)
def test_the_prize_at_the_end_of_a_corridor_is_fetched(rows, gamma, value):
    q = value_iteration(Model(rows), gamma)
    assert {greedy(row) for row in q.values()} == {"right"}
    assert q[0]["right"] == pytest.approx(value, rel=1e-9, abs=0)


def test_a_prize_that_is_won_slowly_but_surely_is_worth_the_prize_and_no_more():
    rows = [("a", "go", 1, "end"), *4 * [("a", "go", 0, "b")], *2 * [("b", "go", 0, "a")]]
    rows += [("b", "go", 0, "b"), ("a", "wait", 0, "a"), ("b", "wait", 0, "b")]
    assert value_iteration(Model(rows), 1)["a"]["go"] == pytest.approx(1, rel=1e-9)


def test_a_wait_that_is_logged_many_times_still_loses_to_progress():
    q = value_iteration(Model([*70_000 * [("s", "a", 0, "s")], ("s", "go", 0.1, "end")]), 1)
    assert greedy(q["s"]) == "go"


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "go", 1, "a")],
        [("a", "wait", 0, "a"), ("a", "borrow", 1, "b"), ("b", "repay", -2, "end")],
    ],
    ids=["endless pay", "a debt that is always put off"],
)
def test_at_gamma_1_a_value_that_no_policy_earns_is_refused(rows):
    with pytest.raises(ValueError, match="Lower gamma"):
        Model(rows).solve(1, 1000)


def test_a_large_table_is_right_to_six_digits():
    rows = [(s, "go", 1, (s + 1) % 12_000) for s in range(12_000)]
    assert value_iteration(Model(rows), 0.99)[0]["go"] == pytest.approx(100, rel=1.1e-6)


def test_the_order_of_the_rows_does_not_decide_a_tie():
    rows = [("s", "b", 1, "end"), ("s", "a", 1, "end")]
    assert [greedy(value_iteration(Model(r), 0.9)["s"]) for r in (rows, rows[::-1])] == ["a", "a"]


def test_rows_need_no_model_and_may_say_how_often_they_occur():
    rows = [("s", "bet", 10, "rich", True, 1), ("s", "bet", -2, "poor", True, 3)]
    assert value_iteration([*rows, ("s", "never", 9, "s", True, 0)], 0.9) == {"s": {"bet": 1}}


def test_a_dictionary_that_is_done_by_a_time_out_goes_on():
    row = {"s": "a", "a": "go", "r": 1, "sp": "a", "done": True, "truncated": True}
    assert value_iteration([row], 0.5)["a"]["go"] == pytest.approx(2)


def test_rows_may_be_dictionaries():
    row = {"State": "a", "Action": "go", "Reward": -3, "NextState": "a", "done": True, "note": None}
    assert value_iteration(Model([row]), 0.9) == {"a": {"go": -3}}


@pytest.mark.parametrize(
    "row",
    [
        *[("a", "b", 1), ("a", "b", "x", "c"), ("a", "b", 1e999, "c"), ("a", "b", 1, "c", "no")],
        *[{}, {"s": 0, "a": 0, "sp": 1, "done": 1}, ("a", "b", 1, "c", False, False)],
    ],
)
def test_a_bad_row_is_named(row):
    with pytest.raises(InputError, match="row 2"):
        Model([("a", "b", 1, "c"), row])


@pytest.mark.parametrize("twins", [("caf\xe9", "cafe\u0301"), ("1", "1.0"), ("1.0", "1")])
def test_labels_that_look_alike_never_become_two_states(twins):
    one, other = twins
    assert value_iteration(Model([(one, "go", 1, other)]), 0.5)[one]["go"] == pytest.approx(2)
    with pytest.raises(InputError, match="Write them alike"):
        Model([(one, "go", 1, "end"), (other, "go", 1, "end")])


def test_boards_that_differ_only_in_their_spaces_are_never_taken_for_one():
    with pytest.raises(InputError, match="look alike"):
        Model([("X  ", "shift", 1, " X ")])
