"""How `grader batch` grows with the class: time, memory, and the opening of the class page.

Needs the `test` extra and chromium. The largest default class takes about ten minutes on two cores.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil
from measure import duration, hardware, table
from workloads import batch, download_of

SAMPLE_EVERY_S = 0.1
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def tree_pss():
    """Bytes in use by this process's descendants, with each shared page divided among its sharers."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def with_peak(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        running, peak = pool.submit(function, *arguments), 0
        while wait([running], SAMPLE_EVERY_S).not_done:
            peak = max(peak, tree_pss())
        return running.result(), peak


def opening_s(path):
    """From asking a running browser for the page until its script has run and it is painted."""
    from browser import DESKTOP, chromium

    seconds = []
    with chromium() as browser:
        for _ in range(3):
            with browser.new_context(viewport=DESKTOP) as context:
                page = context.new_page()
                began = time.perf_counter()
                page.goto(path.as_uri())
                page.evaluate(PAINTED)
                seconds.append(time.perf_counter() - began)
                page.locator("#count", has_text="1 to").wait_for()
    return statistics.median(seconds)


def row(students):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        cost, peak = with_peak(batch, download_of(folder, students), students, out)
        page = out / "index.html"
        megabytes = [f"{peak / 1e6:.0f} MB", f"{page.stat().st_size / 1e6:.2f} MB"]
        times = [cost.wall_s, *cost.per(students)]
        return [f"{students:,}", *map(duration, times), *megabytes, duration(opening_s(page))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[300, 3_000, 30_000], metavar="STUDENTS")
    sizes = parser.parse_args().sizes
    print(hardware())
    table(
        "A D2L download with its gradebook, on every core",
        ["Students", "Wall", "Wall each", "CPU each", "Peak PSS", "Class page", "Opens in"],
        map(row, sizes),
    )


if __name__ == "__main__":
    main()
