"""Edit a chapter's source by the names of its functions, and leave every other line as it is."""

import ast


def find(source: str, name: str) -> ast.FunctionDef:
    """`name` is a function, or a method such as `Linear.backward`."""
    node: ast.Module | ast.ClassDef | ast.FunctionDef = ast.parse(source)
    for part in name.split("."):
        inside = {n.name: n for n in node.body if isinstance(n, ast.ClassDef | ast.FunctionDef)}
        if part not in inside:
            break
        node = inside[part]
    else:
        if isinstance(node, ast.FunctionDef):
            return node
    raise LookupError(name)


def replace_body(source: str, name: str, body: str) -> str:
    """Keep the signature and the docstring. The old body's comments go with it."""
    function, lines = find(source, name), source.split("\n")
    first = function.body[0]
    if ast.get_docstring(function):
        start = first.end_lineno
    else:
        start = first.lineno - 1
        while lines[start - 1].lstrip().startswith("#"):
            start -= 1
    lines[start : function.end_lineno] = [" " * first.col_offset + x for x in body.split("\n")]
    return "\n".join(lines)


def without_entry_points(source: str) -> str:
    """Cut a chapter's closing `if __name__`, and what it has only for the sake of plumbing/."""
    nodes, lines = ast.parse(source).body, source.split("\n")
    while isinstance(nodes[-1], ast.If) or "plumbing" in ast.unparse(nodes[-1]):
        nodes.pop()
    del lines[nodes[-1].end_lineno :]
    for node in reversed(nodes):
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("importlib"):
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines) + "\n"
