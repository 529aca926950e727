"""From a submission's text to a loaded module: repair it, choose what graded code needs, and run that."""
