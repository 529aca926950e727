"""A fair, sandboxed autograder for numpy assignments."""
