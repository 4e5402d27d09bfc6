"""The assignment. `python -m exercises.handout DIR` writes it: see docs/teaching.md."""
