"""The web service: uploads in the browser, and scores returned to an LMS over LTI 1.3."""

from importlib.util import find_spec

from grader.errors import UnusableInput


def require_extra() -> None:
    """Call before importing any module of this package."""
    if not all(map(find_spec, ("flask", "waitress", "pylti1p3", "jwt", "cryptography"))):
        raise UnusableInput(
            'The web service needs the server extra: run `pip install ".[server]"` in a clone.'
        )
