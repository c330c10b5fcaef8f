"""The wrong learners of a lower bound. One beats the floor, and the other fails to attain it."""

from theorycheck.engine.claims import Variant

OVERDRAWN = Variant("a learner that reads four times its budget", draws=4)
WASTEFUL = Variant("a learner that ignores three quarters of its samples", draws=1 / 4)
