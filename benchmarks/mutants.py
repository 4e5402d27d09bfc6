"""Prove the assignment's grader: change each graded function in every small way, and grade it.

A mutant must fail at its own step, or be listed in HARMLESS with the reason that it is right.

    python -m benchmarks.mutants
"""

import ast
import pkgutil
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from inspect import getsource
from itertools import combinations
from textwrap import dedent
from typing import Any, NamedTuple

from exercises.course.steps import STEPS
from exercises.course.verdicts import Verdict, judge
from exercises.handout import record

STEP_OF = {f"{step.module}.{name}": step for step in STEPS for name in step.functions}
OPERATORS: list[list[Any]] = [
    [ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod],
    [ast.MatMult, ast.Mult],
    [ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq],
    [ast.And, ast.Or],
]
MIXED_UP = [  # each name may be written for any other in its group
    "max min argmax sum mean",
    "any all",
    "values keys",
    "append appendleft",
    "reversed list",
    "sqrt square abs",
    "zeros ones",
    "W b x d_W d_b",
    "mean square params grads",
    "beta1 beta2 lr",
    "added capacity",
    "state next_state action reward discount",
    "network target_network",
    "steps transitions episodes updates",
    "warmup batch_size update_every gamma",
    "greedy values",
    "score length",
    "y spread",
]

# Why a change leaves the function right, and patterns that match "function: line: old -> new".
HARMLESS = {
    "the two statements do not depend on each other": [
        r"episode: (state = next_state|rewards.append.*|row, \w+ = .*): moved up",
        r"Linear.backward: self.d_b .*: moved up",
        r"Adam.step: (self.\w+ \*= |mean_share, ).*: moved up",
        r"Replay.add: self.added .*: moved up",
        r"join: discount = .*: moved up",
        r"learn: d_q = .*: moved up",
        r"train: (episode_over = True|discount = .*|loss = None|state = next_state): moved up",
        r"train: (agent.transitions \+= 1|agent.updates \+= 1|yield .*): moved up",
        r"LayerNorm.backward: through_spread .*: moved up",
    ],
    "nothing else holds that number or array, so it need not change in place": [
        r": (row\[action\]|self.(steps|mean|square|added)|agent.\w+) (.)= .*: -> \1 = \1 \3 ",
    ],
    "a random number is next to never exactly epsilon": [r"< (self.)?epsilon -> .* <= "],
    "a product is the same in either order": [r"-> td_target\(reward, next_value, gamma\)"],
    "ReLU has no slope at 0, so either side's will do": [r"-> self.x >= 0"],
    "the two arrays have the same size, and both hold floats": [
        r"(mse|huber): share.*: error -> (prediction|target) in error.size$",
        r"learn: rows = .*: q -> targets$",
        r"learn: d_q = .*: q -> (d_predictions|targets) in q.dtype$",
        r"td_loss: .*: q -> (actions|targets)$",
    ],
    "the conversion changes only the type's name": [
        r": (float|int|bool|np.asarray)\((?!agent.rng)(.*)\) -> \2$"
    ],
    "any tiny number keeps the divisor from 0": [r"1e-08 -> 1.5"],
    "`tidy` is given, and changes only the speed": [r"Adam.step: tidy\(self\): "],
    "both always have five fields": [
        r"Replay.add: .*(-> zip\(self.columns, transition\)|True -> False)"
    ],
    "any wide range of seeds will do": [r"env.reset.*: (2 -> 3|31 -> [34]|2 \*\* 31 -> 31 \*\* 2)"],
    "that action is never used": [r"sarsa_episode: next_action = .*-> None if False"],
    "the square hides the sign": [r"td_loss: .* - targets -> targets - "],
}


class Mutant(NamedTuple):
    name: str
    change: str
    source: str

    @property
    def excuse(self) -> str | None:
        text = f"{self.name}: {self.change}"
        reasons = (why for why in HARMLESS if any(re.search(p, text) for p in HARMLESS[why]))
        return next(reasons, None)


def resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"exercises.{name}" if name.startswith("extras") else name)


def definition(name: str) -> ast.FunctionDef:
    """A graded function, without its docstring."""
    function = ast.parse(dedent(getsource(resolve(name)))).body[0]
    assert isinstance(function, ast.FunctionDef)
    del function.body[: bool(ast.get_docstring(function))]
    return function


def mutants(name: str) -> list[Mutant]:
    function = definition(name)
    variables = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            variables.add(node.id)
    found = {ast.unparse(function): ""}
    for change, body in edits(function.body, sorted(variables - {"self", "_"})):
        found.setdefault(ast.unparse(altered(function, body=body)), change)
    return [Mutant(name, change, source) for source, change in found.items() if change]


def edits(node: Any, variables: list[str], line: str = "") -> Iterator[tuple[str, Any]]:
    """Each copy of a node, or of a list of them, that differs in one place; and what changed."""
    if isinstance(node, list):
        for i, item in enumerate(node):
            for change, new in edits(item, variables, line):
                yield change, [*node[:i], new, *node[i + 1 :]]
            if i and isinstance(item, ast.stmt):
                swapped = [*node[: i - 1], item, node[i - 1], *node[i + 1 :]]
                yield f"{first_line(item)}: moved up", swapped
    elif isinstance(node, ast.AST):
        line = first_line(node) if isinstance(node, ast.stmt) else line
        for new in replacements(node, variables):
            old = "" if isinstance(node, ast.stmt) else f"{first_line(node)} "
            yield f"{line}: {old}-> {first_line(new)}", new
        for field, value in ast.iter_fields(node):
            if field not in ("annotation", "returns"):
                for change, new in edits(value, variables, line):
                    inside = f" in {first_line(node)}" if isinstance(value, ast.Name) else ""
                    yield change + inside, altered(node, **{field: new})


def replacements(node: Any, variables: list[str]) -> Iterator[Any]:
    """The usual small mistakes."""
    if isinstance(node, ast.stmt):
        yield ast.Pass()
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (altered(node, op=other()) for other in others(type(node.op), OPERATORS))
    if isinstance(node, ast.If | ast.IfExp | ast.While):
        for test in (ast.Constant(True), ast.Constant(False), ast.UnaryOp(ast.Not(), node.test)):
            yield altered(node, test=test)
    names = [group.split() for group in MIXED_UP]
    match node:
        case ast.BinOp(left, ast.Add() | ast.Mult(), right):  # their order cannot matter
            yield from (left, right)
        case ast.BinOp(left, _, right):
            yield from (left, right, altered(node, left=right, right=left))
        case ast.BoolOp(_, values):
            yield from values
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Compare(_, [operator], _):
            yield from (altered(node, ops=[other()]) for other in others(type(operator), OPERATORS))
        case ast.AugAssign(target, operator, value):  # forgetful, and not in place
            for result in (value, ast.BinOp(target, operator, value)):
                yield ast.Assign([target], result, lineno=0)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield from map(
                ast.Constant, (value + 1, value - 1, value * 1.5, 0) if value else (1, -1)
            )
        case ast.Name(name, ast.Load()):
            yield from map(ast.Name, others(name, [variables, *names[:7]]))
        case ast.Attribute(owner, name):
            yield from (altered(node, attr=other) for other in others(name, names))
            yield from [owner] * (name == "T")
        case ast.Call(function, arguments, keywords):
            yield from arguments[:1] or [getattr(function, "value", function)]  # not called
            yield from (
                altered(node, keywords=[k for k in keywords if k is not x]) for x in keywords
            )
            for i, j in combinations(range(len(arguments)), 2):
                swapped = list(arguments)
                swapped[i], swapped[j] = swapped[j], swapped[i]
                yield altered(node, args=swapped)


def others(item: Any, groups: list[list[Any]]) -> list[Any]:
    return [other for group in groups if item in group for other in group if other != item]


def altered(node: Any, **fields: Any) -> Any:
    vars(new := copy(node)).update(fields)
    return new


def first_line(node: ast.AST) -> str:
    return ast.unparse(node).split("\n")[0]


@contextmanager
def answering(name: str, source: str) -> Iterator[None]:
    """For a while, let this definition be the chapter's."""
    record()  # on the chapters as they are
    function = resolve(name)
    original, made = function.__code__, dict[str, Any]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(
            compile(source, original.co_filename, "exec"),
            vars(sys.modules[function.__module__]),
            made,
        )
        function.__code__ = made[function.__name__].__code__
        try:
            yield
        finally:
            function.__code__ = original


def grade(name: str, source: str, seconds: float = 1) -> Verdict:
    with answering(name, source):
        return judge(STEP_OF[name], record(), seconds)


def main() -> None:
    counts: Counter[str] = Counter()
    for name in sys.argv[1:] or STEP_OF:
        if name not in STEP_OF:
            sys.exit(f"error: {name} is not graded. Choose from: {', '.join(STEP_OF)}")
        for mutant in mutants(name):
            killed = grade(name, mutant.source).word == "wrong"
            outcome = "killed" if killed else "harmless" if mutant.excuse else "SURVIVED"
            outcome = "KILLED THOUGH HARMLESS" if killed and mutant.excuse else outcome
            counts[outcome] += 1
            if outcome.isupper():
                print(f"{outcome}  {name}  {mutant.change}", flush=True)
    print(f"{counts.total()} mutants: " + ", ".join(f"{n} {word}" for word, n in counts.items()))
    sys.exit(any(outcome.isupper() for outcome in counts))


if __name__ == "__main__":
    main()
