"""The trusted side: holds the cases, expected values and points, and never runs student code."""
