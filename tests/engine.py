"""A real Docker engine for tests, and small ways to use it."""

import io
import json
import os
import tarfile
from contextlib import closing

import docker
import pytest

from grader.sandbox.image import DEFAULT_BASE

BASE = os.environ.get("GRADER_IMAGE", DEFAULT_BASE)
LANDLOCK_CALLS = ["landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"]
NO_LANDLOCK = "seccomp=" + json.dumps(
    {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": LANDLOCK_CALLS, "action": "SCMP_ACT_ERRNO"}]}
)


@pytest.fixture(scope="session")
def engine():
    """Only an engine that DOCKER_HOST names, since these tests fill it with images."""
    if "DOCKER_HOST" not in os.environ:
        give_up = pytest.fail if os.environ.get("GRADER_TESTS_NEED_DOCKER") else pytest.skip
        give_up("no Docker engine: set DOCKER_HOST, or run the tests under .ci/with-docker")
    with closing(docker.from_env(timeout=300)) as client:
        yield client


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
    return buffer.getvalue()


def build(engine, folder, **options):
    """The id of the image that a folder's Dockerfile gives on the tests' base."""
    network = os.environ.get("GRADER_BUILD_NETWORK")
    try:
        image, _ = engine.images.build(
            path=str(folder), buildargs={"BASE": BASE}, network_mode=network, forcerm=True, **options
        )
    except docker.errors.BuildError as error:
        pytest.fail("".join(event.get("stream", "") for event in error.build_log)[-3000:] + str(error))
    return image.id


def run(engine, image, command, files=None, fetch=None, **options):
    """The exit code and output of a container with no network, and the text that it left at `fetch`."""
    container = engine.containers.create(image, command, network_mode="none", **options)
    try:
        container.put_archive("/", tar_of(files or {}))
        container.start()
        outcome = container.wait()["StatusCode"], container.logs().decode()
        if not fetch:
            return outcome
        with tarfile.open(fileobj=io.BytesIO(b"".join(container.get_archive(fetch)[0]))) as archive:
            return *outcome, archive.extractfile(archive.next()).read().decode()
    finally:
        container.remove(force=True)
