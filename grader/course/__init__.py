"""A class of submissions: who is who, the instructor's rules, and grading them all."""
