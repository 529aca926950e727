"""The workers' Docker image: a base, the packages that it lacks, and no file of any assignment."""

import hashlib
import io
import json
import os
import re
import sys
import tarfile
import tempfile
from pathlib import Path

from docker import APIClient
from docker.errors import APIError, ImageNotFound

from grader.sandbox import Unavailable
from grader.sandbox.packages import requirements
from grader.settings import Settings

DEFAULT_BASE = "python:3.12-slim"
REPOSITORY = "grader-worker"
FOLDER = "/opt/grader-worker"
PACKAGE = Path(__file__).parent.parent
SOURCES = [
    *("__init__.py", "errors.py", "settings.py", "worker/**/*.py"),
    *(f"sandbox/{name}.py" for name in ("__init__", "forked", "interpreter", "relay")),
]
INSTALL = """
import importlib.util, json, subprocess, sys
if sys.version_info < (3, 10):
    sys.exit("workers need Python 3.10 or later")
missing = [wanted for name, wanted in json.loads(sys.argv[1]).items() if not importlib.util.find_spec(name)]
if missing:
    sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", "-q", "--no-cache-dir", *missing]))
"""
# Slim images come without bytecode, and a read-only container would compile every import anew.
COMPILE = """
import compileall, os, re
compileall.compile_dir(os.path.dirname(os.__file__), rx=re.compile("-packages|/test"), quiet=2)
"""


def worker_image(engine: APIClient, settings: Settings) -> str:
    """The image's tag, which follows its content. It is built if the engine lacks it."""
    chosen = settings.image or os.environ.get("GRADER_IMAGE")
    if settings.python and not chosen:
        raise Unavailable("a container cannot use this machine's --python; name an --image that holds it")
    base, python = chosen or DEFAULT_BASE, settings.python or "python3"
    packages = json.dumps(requirements(settings.allow))
    if not _find(engine, base):
        print(f"grader: Downloading the Docker image {base}, once.", file=sys.stderr)
        _pull(engine, base)
    recipe = f"""
        FROM {_find(engine, base)}
        USER 0
        WORKDIR {FOLDER}
        RUN {json.dumps([python, "-c", COMPILE + INSTALL, packages])}
        COPY grader grader
        RUN {json.dumps([python, "-m", "compileall", "-q", "."])}
        ENTRYPOINT {json.dumps([python, "-m", "grader.sandbox.relay"])}
        HEALTHCHECK NONE
    """
    context = _context(recipe)
    tag = f"{REPOSITORY}:{hashlib.sha256(context).hexdigest()[:16]}"
    if not _find(engine, tag):
        _build(engine, tag, context, base)
    return tag


def _pull(engine: APIClient, base: str) -> None:
    """The engine reports a failure in its answer's status or, once it has begun, in the stream."""
    try:
        errors = [event["error"] for event in engine.pull(base, stream=True, decode=True) if "error" in event]
    except APIError as error:
        errors = [error.explanation or str(error)]
    if errors:
        raise Unavailable(f"the image {base} could not be downloaded: {errors[0]}")


def _find(engine: APIClient, image: str) -> str | None:
    """The id of an image that the engine has."""
    try:
        return str(engine.inspect_image(image)["Id"])  # type: ignore[no-untyped-call]
    except ImageNotFound:
        return None


def _context(recipe: str) -> bytes:
    """A tar with no dates or owners, so that the same files give the same bytes."""
    paths = sorted(path for pattern in SOURCES for path in PACKAGE.glob(pattern))
    files = {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in paths}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in {"Dockerfile": recipe.encode(), **files}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _build(engine: APIClient, tag: str, context: bytes, base: str) -> None:
    from filelock import FileLock

    user = hashlib.sha256(os.fsencode(os.path.expanduser("~"))).hexdigest()[:8]
    with FileLock(Path(tempfile.gettempdir(), f"{REPOSITORY}-{user}.lock")):
        if _find(engine, tag):  # another process of the same batch was first
            return
        print(f"grader: Building the Docker sandbox's image from {base}, once.", file=sys.stderr)
        said = ""
        for event in engine.build(
            fileobj=io.BytesIO(context),
            custom_context=True,
            tag=tag,
            forcerm=True,
            decode=True,
            network_mode=os.environ.get("GRADER_BUILD_NETWORK"),
        ):
            if "error" in event:
                # The engine colours what a step writes to stderr, which says more than its own error does.
                complaints = re.findall(r"\x1b\[91m(.*?)\x1b\[0m", said, re.DOTALL)
                lines = "".join(complaints).splitlines() or [event["error"]]
                cause = [line for line in lines if line.strip() and not line.startswith("[notice]")][-1:]
                raise Unavailable(f"its image could not be built from {base}: {''.join(cause)}")
            said += event.get("stream", "")
