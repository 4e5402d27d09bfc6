"""Programs that take the chapters further. Run one with `python -m examples.NAME`."""
