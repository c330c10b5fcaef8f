"""What the lower bounds share. Of the two wrong learners, one beats the floor and one fails to attain it."""

from theorycheck.engine.claims import Variant

OVERDRAWN = Variant("a learner that reads four times its budget", draws=4)
WASTEFUL = Variant("a learner that ignores three quarters of its samples", draws=1 / 4)

TOLD = "The sequential test is told the two probabilities that it must tell apart, which no real learner is."
