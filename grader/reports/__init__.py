"""Views of a Report: for a terminal, for a student's browser and for the instructor."""
