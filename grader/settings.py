"""What to grade against, and where to run student code."""

from typing import NamedTuple


class Settings(NamedTuple):
    assignment: str = "backprop"  # a bundled id, or the path of an assignment folder
    sandbox: str = "auto"  # auto, native, docker or none
    python: str | None = None  # the interpreter for workers, if not this one
    allow: tuple[str, ...] = ()  # packages that students may import besides numpy
    image: str | None = None  # the base image of the Docker sandbox
    # For a container that holds no other secret: lets the native sandbox do without Landlock, by running
    # workers as a user who cannot enter these paths.
    private: tuple[str, ...] | None = None
