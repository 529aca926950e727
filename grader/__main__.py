"""`python -m grader`."""

import os
import sys

# `-m` puts the working folder first on the path, where a student's random.py would run unconfined.
if sys.path[0] == os.getcwd():
    del sys.path[0]

from grader.cli import console

sys.exit(console())
