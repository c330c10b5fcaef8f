"""The best factor over all the settings: sweeps until they agree, and a formula where one can be proved."""

import math
from collections.abc import Sequence

from theorycheck.engine.results import Result
from theorycheck.engine.sharpening.approach import Approach
from theorycheck.engine.sharpening.guessing import Factor, guesses
from theorycheck.engine.sharpening.ratios import larger_side
from theorycheck.engine.sharpening.seeking import Found, Seeker, better, carry_along, sweep
from theorycheck.engine.sharpening.theorem import proved, with_formula
from theorycheck.engine.sharpening.witnesses import Witness

AGREE = 0.02
"""A sweep that comes within this share of the best ratio has found it too."""

LEAST_SETTINGS = 4
"""With fewer, too many formulas fit."""

_LEAST_SWEEPS = 3  # two may well stop on the same lesser peak
_SWEEPS_AFTER_A_PROOF = 5  # the bound is then known, and only a witness is lacking
_GROWTH = 1.4  # each sweep is longer than the last, as a short one has not been enough
_MOST_PROOFS = 3
_LOST = 1e-12  # a measure this small is where floats end, and the ratio may go on growing
_PARTLY = 0.003  # a guess that some settings have yet to reach must fit the others more closely
_LAGGING = 2  # settings


class Curve:
    """``best`` has the case with the largest ratio at each setting.

    ``fitting`` has the guesses that fit them, and ``proofs`` the prover's result for each that it was given.
    One that is proved for every size, and that the cases reach, is the ``formula``. They must also come
    near it at the ``ends``, which lie outside the settings. ``short`` has those at which they did not.
    """

    def __init__(self, seeker: Seeker, settings: Sequence[float], ends: Sequence[float]) -> None:
        self.seeker, self.settings, self.ends = seeker, settings, ends
        self.short: list[float] = []
        self.best: list[Found | None] = [None] * len(settings)
        self.sweeps: list[list[Found | None]] = []
        self.fitting: list[Factor] = []
        self.proofs: dict[Factor, Result] = {}
        self.witnesses: dict[Factor, dict[int, Witness]] = {}
        self.formula: Factor | None = None

    def trace(self, cases: float, in_full: bool) -> None:
        """Sweep, with this many cases to a setting at first. ``in_full`` goes on after the sweeps agree."""
        places = range(len(self.settings))
        while not (self.sweeps and self.seeker.is_spent):
            row = sweep(self.seeker, self.settings, cases, refine=bool(self.sweeps))  # most need none
            for i, found in enumerate(row):
                self.best[i] = better(self.best[i], found)
            if self.sweeps:
                for order in (places, places[::-1]):
                    carry_along(self.seeker, self.settings, self.best, cases / 4, order)
            self.sweeps.append(row)
            bound = self._bound()
            if bound and self._is_sharp(bound, cases):
                self.formula = bound
                return
            enough = len(self.sweeps) >= (_SWEEPS_AFTER_A_PROOF if bound else _LEAST_SWEEPS)
            if enough and not in_full and all(map(self._is_settled, places)):
                return
            cases *= _GROWTH

    def has_converged(self, i: int) -> bool:
        """Whether a proved bound meets the ratio at a setting, or two independent sweeps have reached it."""
        best = self.best[i]
        if best is None or self.is_lost(i):
            return self.formula is not None
        if self.formula or best.ratio == math.inf:
            return True
        reached = [
            found for row in self.sweeps if (found := row[i]) and found.ratio >= (1 - AGREE) * best.ratio
        ]
        return len(reached) >= 2 and len(self.sweeps) >= _LEAST_SWEEPS

    def is_lost(self, i: int) -> bool:
        """Whether the ratio at a setting grew until the larger side was lost in rounding."""
        best = self.best[i]
        return best is not None and 0 < best.ratio < math.inf and larger_side(best.replay) < _LOST

    def _is_settled(self, i: int) -> bool:
        """Whether more sweeps would add nothing."""
        return self.has_converged(i) or self.is_lost(i) or self.best[i] is None

    def _bound(self) -> Factor | None:
        """The likeliest guess that is proved for every size. A new likeliest one is tried first."""
        ratios = [found.ratio for found in self.best if found and found.certified and found.ratio < math.inf]
        if len(ratios) < len(self.best) or sum(ratio > 0 for ratio in ratios) < LEAST_SETTINGS:
            return None
        self.fitting = guesses(self.settings, ratios, AGREE)
        lagging = min(_LAGGING, sum(ratio > 0 for ratio in ratios) - LEAST_SETTINGS)
        fitting = self.fitting or guesses(self.settings, ratios, _PARTLY, lagging)
        if fitting and fitting[0] not in self.proofs and len(self.proofs) < _MOST_PROOFS:
            claim = with_formula(self.seeker.claim, self.seeker.variable, fitting[0])
            self.proofs[fitting[0]] = proved(claim, self.seeker.probe.before_call)
        return next(
            (guess for guess in fitting if guess in self.proofs and self.proofs[guess].every_size), None
        )

    def _is_sharp(self, bound: Factor, cases: float) -> bool:
        known = self.witnesses.setdefault(bound, {})
        approach = Approach(self.seeker, self.settings, bound, self.best, known)
        if not approach.reaches(self.sweeps[-1], cases):
            return False
        with self.seeker.off_budget():  # finding nothing must not pass for an end that is assumed away
            self.short = [value for value in self.ends if approach.falls_short_at(value, cases)]
        return not self.short
