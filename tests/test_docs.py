"""The manual must describe the product as it is."""

import importlib.util
import pkgutil
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
MODULES = "tabular_q|nn|replay|lander|refinements|sweep|examples"
HANDED_ON = dict.fromkeys(["examples.atari", "examples.actor_critic"], "lander.py")
HANDED_ON["examples.variants"] = "sweep.py"


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.S), ids=len)
def test_the_snippet_runs(code):
    if re.search("figures|film", code) and not importlib.util.find_spec("matplotlib"):
        pytest.skip("needs the plot extra")
    exec(code, {"__name__": "__main__"})


def test_every_function_that_is_named_exists():
    names = set(re.findall(rf"`((?:{MODULES})(?:\.\w+)+)`", TEXT))
    assert len(names) > 15
    for name in names:
        assert (ROOT / name).exists() or pkgutil.resolve_name(name)


def test_every_flag_that_is_named_exists(monkeypatch, capsys):
    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    def known(program):
        with pytest.raises(SystemExit):
            importlib.import_module(program.removesuffix(".py")).main()
        return flags(capsys.readouterr().out)

    monkeypatch.setattr(sys, "argv", ["program", "--help"])
    offered = {program: known(program) for program in ("lander.py", "sweep.py", "tabular_q.py")}
    for program, arguments in re.findall(r"python (\w+\.py)([^`\n]*)", TEXT):
        assert "--agent" in arguments or flags(arguments) <= offered.get(program, set())
    for module, arguments in re.findall(r"python -m ([\w.]+)([^`\n]*)", TEXT):
        if module in HANDED_ON:
            assert flags(arguments) <= offered[HANDED_ON[module]]
            continue
        source = Path(importlib.util.find_spec(module).origin)
        source = source.with_name("__main__.py") if source.stem == "__init__" else source
        assert all(f'"{flag}"' in source.read_text() for flag in flags(arguments))
    loose = {flag for span in re.findall(r"`(--[^`]*)`", TEXT) for flag in flags(span)}
    assert loose <= set().union(*offered.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_the_two_lists_of_requirements_agree():
    for line in (ROOT / "requirements.txt").read_text().splitlines():
        assert f'"{line}"' in (ROOT / "pyproject.toml").read_text()
