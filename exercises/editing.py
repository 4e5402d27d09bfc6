"""Edit a chapter's source by the names of its parts, and leave every other line as it is."""

import ast
import re
from textwrap import indent
from typing import Any


def find(source: str, name: str) -> Any:
    """`name` is a function or a class, or a method or field such as `Linear.backward`."""
    node: Any = ast.parse(source)
    for part in name.split("."):
        fields = {ast.unparse(n.target): n for n in node.body if isinstance(n, ast.AnnAssign)}
        node = ({getattr(n, "name", ""): n for n in node.body} | fields)[part]
    return node


def splice(source: str, start: int, end: int, text: str, margin: int = 0) -> str:
    """Put `text` in the place of the lines after line `start`, up to line `end`."""
    lines = source.split("\n")
    lines[start:end] = indent(text, " " * margin).splitlines()
    return "\n".join(lines)


def replace_body(source: str, name: str, body: str) -> str:
    """Keep the signature and the docstring. The old body's comments go with it."""
    function = find(source, name)
    first = function.body[0]
    start = first.end_lineno if ast.get_docstring(function) else first.lineno - 1
    while source.split("\n")[start - 1].lstrip().startswith("#"):
        start -= 1
    return splice(source, start, function.end_lineno, body, first.col_offset)


def replace_words(source: str, name: str, words: str) -> str:
    """Keep the docstring's examples, but not their comments, nor one that depends on luck."""
    node = find(source, name)
    first, old = node.body[0], ast.get_docstring(node) or ""
    examples = [re.sub(" +#.*", "", p) for p in old.split("\n\n") if ">>>" in p and "rng" not in p]
    text = "\n\n".join([words, *examples])
    text = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
    end = first.end_lineno if old else first.lineno - 1
    return splice(source, first.lineno - 1, end, text, first.col_offset)


def leave_out(source: str, names: list[str], mentions: str) -> str:
    """Remove these parts, the paragraphs and comments with `mentions`, and idle imports."""
    for name in names:
        node = find(source, name)
        source = splice(source, node.lineno - 1, node.end_lineno, "")
    _, heading, code = source.split('"""', 2)
    heading = "\n\n".join(p for p in heading.split("\n\n") if not re.search(mentions, p))
    code = re.sub(r"(?m)(^ *#.*\n)+", lambda m: "" if re.search(mentions, m[0]) else m[0], code)

    def still_used(line: re.Match[str]) -> str:
        used = [n for n in line[2].split(", ") if len(re.findall(rf"\b{n}\b", code)) > 1]
        return f"{line[1]}{', '.join(used)}\n" if used else ""

    code = re.sub(r"(?m)^(from \S+ import )([\w, ]+)\n", still_used, code)
    code = re.sub(r"\n{3,}( ?)", lambda gap: "\n\n " if gap[1] else "\n\n\n", code)
    return f'"""{heading.rstrip()}\n"""{code.rstrip()}\n'
