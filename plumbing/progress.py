"""One line that updates in place in a terminal or a notebook, and a few plain lines elsewhere."""

import shutil
import sys
import time


class Progress:
    def __init__(self, total: float, done: float = 0, quiet: bool = False) -> None:
        self.total, self.first, self.shown, self.quiet = total, done, done, quiet
        self.live = sys.stdout.isatty() or "ipykernel" in sys.modules
        self.began = self.shown_at = time.monotonic()

    def due(self, done: float) -> bool:
        """Cheap enough to ask at every step, which building the text is not."""
        waited, tenth = time.monotonic() - self.shown_at, self.total / 10
        return waited > 0.1 if self.live else done // tenth > self.shown // tenth or waited > 10

    def show(self, done: float, text: str, instead_of_time: str = "") -> None:
        """`instead_of_time` says what is going on while `done` stands still."""
        instead_of_time *= done == self.shown
        self.shown, self.shown_at = done, time.monotonic()
        pace = (self.shown_at - self.began) / max(done - self.first, 1e-9)
        minutes, seconds = divmod(round(pace * max(self.total - done, 0)), 60)
        self.say(f"{text}  {instead_of_time or f'{minutes}:{seconds:02} left'}", stays=False)

    def say(self, text: str, stays: bool = True) -> None:
        if self.live and not self.quiet:
            width = shutil.get_terminal_size().columns - 1
            line = text.ljust(width) + "\n" if stays else text[:width].ljust(width) + "\r"
            print(line, end="", flush=True)
        elif not self.quiet:
            print(text, flush=True)
