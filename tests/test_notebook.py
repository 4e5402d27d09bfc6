"""The course report, in a real Jupyter kernel. Left out without the `dev` and `plot` extras."""

from pathlib import Path

import pytest

nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
pytest.importorskip("matplotlib")
ROOT = Path(__file__).parent.parent


def test_the_report_is_stored_without_outputs_and_runs_with_its_pictures_inline(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "examples/report.ipynb", 4)
    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in notebook.cells)
    notebook.cells[1].source = "STEPS, SWEEP_STEPS, SEEDS, GAMES = 1500, 800, 1, 5"
    notebook.cells += [nbformat.v4.new_code_cell(notebook.cells[n].source) for n in (2, -2, -1)]
    nbclient.NotebookClient(notebook, timeout=300).execute()

    outputs = [output for cell in notebook.cells for output in cell.outputs]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert (kinds.count("image/png"), kinds.count("image/gif")) == (7, 1)
    lines = "".join(output.get("text", "") for output in notebook.cells[2].outputs).split("\n")
    assert "left" in "".join(lines)
    assert len(lines) < 7
