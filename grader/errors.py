"""The ways in which a command ends without a score. Each message is a sentence for the user."""


class GraderError(Exception):
    exit_code = 3


class UnusableInput(GraderError):
    """A file or option that the user gave cannot be used."""

    exit_code = 2


class NothingToGrade(UnusableInput):
    """The files are readable, but none of them defines anything that the assignment asks for."""


class AuthoringError(GraderError):
    """The assignment folder is wrong. The message names the file and, where there is one, the line."""

    exit_code = 2


class GraderFault(GraderError):
    """The grader or its sandbox failed. This never becomes a score."""
