"""The classes that the benchmarks grade, and the product's commands as users type them."""

import shutil
import sys
import tempfile
import zipfile
from itertools import cycle, islice
from pathlib import Path

from measure import run

from grader.authoring.catalogue import load_catalogue

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "examples"), str(ROOT / "tests")]

import sample_class  # noqa: E402

GRADER = Path(sys.executable).with_name("grader")
NATIVE = ["--sandbox", "native"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def new_folder(parent):
    return Path(tempfile.mkdtemp(dir=parent))


def distinct(texts, count):
    """`count` texts, no two alike, so that nothing could be graded once for two students."""
    return [f"{text}\n# Copy {number}.\n" for number, text in enumerate(islice(cycle(texts), count))]


def correct_class(assignment, count):
    catalogue = load_catalogue(assignment)
    scripts = [variant.source for variant in catalogue.variants if not variant.submission.cells]
    return distinct([catalogue.solution, *scripts], count)


def folder_of(parent, texts, suffix=".py"):
    folder = new_folder(parent)
    for number, text in enumerate(texts):
        write(folder / f"s{number:05}{suffix}", text)
    return folder


def download_of(parent, students, **options):
    """The arguments of `grader batch` for a sample class: a D2L zip, its gradebook and a course file."""
    files = sample_class.write_class(new_folder(parent), students, **options)
    return [
        files.download,
        "--gradebook",
        files.gradebook,
        "--column",
        sample_class.COLUMN,
        "--course",
        files.course,
    ]


def batch(arguments, students, out, sandbox="native", rerun=False):
    """The Cost of a batch, which must leave both reports for every student. Only a rerun finds results in `out`."""
    if not rerun and out.exists():
        shutil.rmtree(out)
    command = [GRADER, "batch", *arguments, "--out", out, "--sandbox", sandbox]
    cost = run(command, codes=(0, 1), says=f"{students:,} unchanged" if rerun else "")
    for suffix in ("json", "html"):
        if (written := len(list(out.glob(f"reports/*.{suffix}")))) < students:
            sys.exit(f"The batch wrote {written} {suffix} reports for {students} students.")
    return cost


def unzipped_kit(parent, assignment, text):
    """The folder of a student who has unzipped the kit and written `text` over the template."""
    folder = new_folder(parent)
    run([GRADER, "kit", "--assignment", assignment.id, "--out", folder / "kit.zip"])
    with zipfile.ZipFile(folder / "kit.zip") as archive:
        archive.extractall(folder)
    return write(min(folder.rglob(assignment.filename), key=lambda path: len(path.parts)), text).parent
