"""The rubric of the rbm assignment: 30 checks, 100 points."""

from . import dbn, dropout, evidence, machine

PARTS = [machine, dbn, evidence, dropout.CHECKS]
