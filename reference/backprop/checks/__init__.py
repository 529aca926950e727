"""The rubric of the backprop assignment: 31 checks, 100 points."""

from . import dropout, functions, network, regularization, rig

PARTS = [functions, rig, network, regularization, dropout]
