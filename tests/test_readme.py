"""The README's commands run from an installed wheel, and the manual's links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from installed import installed, wheel  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_commands_work(installed, solution, tmp_path):  # noqa: F811
    sample = [sys.executable, ROOT / "examples/sample_class.py", tmp_path, "--students", "4"]
    subprocess.run(sample, check=True, capture_output=True)
    (tmp_path / "my_work.py").write_text(solution)
    lines = re.findall(r"^grader (.*)", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[0] not in ("serve", "doctor"):  # these two have tests of their own
            done = subprocess.run([installed.grader, *words], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
    assert all((tmp_path / name).exists() for name in ["results/upload.csv", "kit.zip", "autograder.zip"])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(
            r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                f"{page.name}: {name}#{anchor}"
            )
