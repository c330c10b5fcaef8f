"""What the generative and robust families come down to: finding the coins of higher bias."""

import math
from dataclasses import dataclass

from theorycheck.instances.floors import any_copy_error, best_arm_error, kl, two_point_error
from theorycheck.validation import as_real


@dataclass(frozen=True)
class Coins:
    """Independent ``groups`` of ``arms`` coins. A sample of an uncertain pair is one toss of its coin.

    In each group one coin has bias ``hi`` and the others ``lo``. A lone coin has either bias, with even odds.
    A learner is wrong unless it gets every group right.
    """

    lo: float
    hi: float
    groups: int = 1
    arms: int = 1

    def floor(self, n: int) -> float:
        """The least average error after ``n`` tosses of every coin."""
        if self.arms == 1:
            return any_copy_error(two_point_error(n, self.lo, self.hi), self.groups)
        return any_copy_error(best_arm_error(n, self.lo, self.hi, self.arms), self.groups)

    def adaptive_floor(self, delta: float) -> float:
        """A floor on the mean tosses in all, for a learner that chooses each toss and when to stop.

        It is the larger of two bounds on a group's tosses. Both use that the divergence between the laws of
        an answer, under two hypotheses, is at most that of the tosses on which they differ.

        - The true answer has probability 1 − δ. Under the m hypotheses that differ from it in one group, it
          has probability δ/m on average.
        - Stopped at 1/u times its mean tosses, the learner errs at most u more often. If no coin of the group
          were better, it would toss an average coin a share 1/arms of the time, and name it as rarely.

        Args:
            delta: The learner's average error, in (0, ½).
        """
        delta = as_real(delta, "delta", 0, 0.5, open_lo=True, open_hi=True)
        if self.hi == 1:  # one toss can rule a hypothesis out, so the divergence is infinite
            return 0.0
        up, down = kl(self.lo, self.hi), kl(self.hi, self.lo)
        neighbours = self.groups * max(self.arms - 1, 1)
        to_be_sure = kl(1 - delta, delta / neighbours) / max(up, down)
        if self.arms == 1:
            return self.groups * to_be_sure
        u = (
            1 - delta - 1 / self.arms
        ) / math.e  # any u up to e times this is valid, and this is near the best
        to_search = u * self.arms * kl(1 / self.arms, 1 - delta - u) / up
        return self.groups * max(to_be_sure, to_search)
