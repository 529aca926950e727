"""Progress on stderr: one line that is redrawn in a terminal, and a line now and then in a log."""

import sys
import time

from grader.reports.text import printable


class Progress:
    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._started = self._shown = time.monotonic()
        self._width = 0

    def tell(self, message: str) -> None:
        self.close()
        print(printable(message), file=sys.stderr, flush=True)

    def update(self, done: int, total: int) -> None:
        now = time.monotonic()
        if now - self._shown < (0.1 if self._terminal else 10):
            return
        self._shown = now
        line = (
            f"{done:,} of {total:,} done, about {(now - self._started) * (total - done) / done:,.0f} s left"
        )
        if self._terminal:
            print(f"\r{line:<{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(line)
        else:
            self.tell(line)

    def close(self) -> None:
        """Wipes the redrawn line."""
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0
