"""The best factor over all the settings: sweeps until they agree, and a formula where one can be proved."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

from theorycheck.engine.results import Result
from theorycheck.engine.sharpening.guessing import Factor, guesses
from theorycheck.engine.sharpening.ratios import larger_side
from theorycheck.engine.sharpening.seeking import Found, Seeker, carry_along, sweep
from theorycheck.engine.sharpening.theorem import proved, with_formula
from theorycheck.engine.sharpening.witnesses import Witness, witness
from theorycheck.exact.number import rational

AGREE = 0.02
"""A sweep that comes within this share of the best ratio has found it too."""

NEARLY = 1e-3
"""A formula is given only if a certified ratio is within this share of it at every setting."""

LEAST_SETTINGS = 4
"""With fewer, too many formulas fit."""

_LEAST_SWEEPS = 3  # two may well stop on the same lesser peak
_SWEEPS_AFTER_A_PROOF = 5  # the bound is then known, and only a witness is lacking
_GROWTH = 1.4  # each sweep is longer than the last, as a short one has not been enough
_MOST_PROOFS = 3
_LOST = 1e-12  # a measure this small is where floats end, and the ratio may go on growing
_ROUNDING = 1e-12
_PARTLY = 0.003  # a guess that some settings have yet to reach must fit the others more closely
_LAGGING = 2  # settings
_FINE = 1e-4  # of the usual tolerance, which would hold a climb back from a limit; a replay decides anyway
_MOST_FOR_A_WITNESS = 3000  # cases in one try; another start does more than a longer try
_FRESH_TRIES = 3  # the best case may be one of many that are as good, but have no simple numbers
_FIRST_WITNESSES = 3  # settings that are tried for the first witness
_REACH = 20  # times the loss: a start that is further from the bound will not climb to it
_LOSSES = (1e-2, 1e-4)  # room to round to simple numbers, and then little enough to keep a limit exact


class Curve:
    """``best`` has the case with the largest ratio at each setting.

    ``fitting`` has the guesses that fit them, and ``proofs`` the prover's result for each that it was given.
    One that is proved for every size, and that the cases reach, is the ``formula``.
    """

    def __init__(self, seeker: Seeker, settings: Sequence[float]) -> None:
        self.seeker, self.settings = seeker, settings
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
                self._keep(i, found)
            if self.sweeps:
                for order in (places, places[::-1]):
                    carry_along(self.seeker, self.settings, self.best, cases / 4, order)
            self.sweeps.append(row)
            bound = self._bound()
            if bound and self._is_sharp(bound, min(cases, _MOST_FOR_A_WITNESS)):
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

    def _keep(self, i: int, found: Found | None) -> None:
        if found and ((best := self.best[i]) is None or found.ratio > best.ratio):
            self.best[i] = found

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
        """Whether the cases reach a proved bound. A witness is likeliest where the setting is simple."""
        known = self.witnesses.setdefault(bound, {})
        exact = [rational(value) for value in self.settings]
        targets = {i: target for i, value in enumerate(exact) if (target := bound.at(value))}
        places = sorted(targets, key=lambda i: exact[i].denominator)

        def share(i: int) -> float:
            return 1.0 if i in known else self._ratio(i) / float(targets[i])

        self.seeker.scale = _FINE
        for i in places[:_FIRST_WITNESSES]:
            if not known:
                self._witness(i, targets[i], known, [self.best[i], self.sweeps[-1][i]], cases)
        for i in places[:1] * _FRESH_TRIES:
            if not known:
                fresh = self.seeker.searched(self.settings[i], None, cases)
                fresh = fresh and self.seeker.refined(fresh, self.settings[i], fresh, cases)
                self._witness(i, targets[i], known, [fresh], cases)
        for i in places:
            if known and i not in known:
                nearest = known[min(known, key=lambda j: abs(i - j))].found
                carried = self.seeker.carried(nearest, self.settings[i], None, cases / 2)
                self._keep(i, carried)
                for start in (carried, self.best[i]):
                    if start and share(i) < 1 - NEARLY / 10:
                        self._keep(i, self.seeker.refined(start, self.settings[i], None, 2 * cases))
                self._witness(i, targets[i], known, [carried, self.best[i]], cases / 2)
        self.seeker.scale = 1.0
        if any(self._ratio(i) > targets[i] * (1 + _ROUNDING) for i in places):
            raise AssertionError("an exact case exceeds a bound that was proved; please report this")
        return bool(known) and min(map(share, places)) >= 1 - NEARLY

    def _ratio(self, i: int) -> float:
        return found.ratio if (found := self.best[i]) else 0.0

    def _witness(
        self, i: int, target: Fraction, known: dict[int, Witness], starts: list[Found | None], cases: float
    ) -> None:
        """Add to the ``known`` witnesses one for this setting, if a start leads to any."""
        distinct = {id(start): start for start in starts if start}.values()
        for start, loss in itertools.product(distinct, _LOSSES):
            if start.ratio < (1 - _REACH * loss) * target:
                continue
            if shown := witness(self.seeker, start, self.settings[i], target, loss, cases):
                known[i] = shown
                self._keep(i, shown.found)
                return
