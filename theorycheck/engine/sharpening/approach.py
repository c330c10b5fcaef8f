"""Bringing the cases up to a bound that has been proved, to see whether it is sharp."""

import itertools
from collections.abc import Sequence

from theorycheck.engine.sharpening.guessing import Factor
from theorycheck.engine.sharpening.seeking import Found, Seeker, better
from theorycheck.engine.sharpening.witnesses import Witness, witness
from theorycheck.exact.number import rational

NEARLY = 1e-3
"""A formula is given only if a certified ratio is within this share of it at every setting."""

_ROUGHLY = 0.9  # of the bound, at the ends of a range, where floats resolve a limit poorly
_FINE = 1e-4  # of the usual tolerance, which would hold a climb back from a limit; a replay decides anyway
_MOST_FOR_A_WITNESS = 3000  # cases in one try; another start does more than a longer try
_FRESH_TRIES = 3  # the best case may be one of many that are as good, but have no simple numbers
_FIRST_WITNESSES = 3  # settings that are tried for the first witness
_REACH = 20  # times the loss: a start that is further from the bound will not climb to it
_LOSSES = (1e-2, 1e-4)  # room to round to simple numbers, and then little enough to keep a limit exact
_ROUNDING = 1e-12


class Approach:
    """Improves the ``best`` case at each setting, and adds to the ``known`` witnesses, both in place."""

    def __init__(
        self,
        seeker: Seeker,
        settings: Sequence[float],
        bound: Factor,
        best: list[Found | None],
        known: dict[int, Witness],
    ) -> None:
        self.seeker, self.settings, self.best, self.known = seeker, settings, best, known
        self.bound = bound
        exact = [rational(value) for value in settings]
        self.targets = {i: target for i, value in enumerate(exact) if (target := bound.at(value))}
        # Where a setting is a simple fraction, the numbers of a witness are likely to be too.
        self.places = sorted(self.targets, key=lambda i: exact[i].denominator)

    def reaches(self, latest: Sequence[Found | None], cases: float) -> bool:
        """Whether some setting has a witness, and every other nearly so. ``latest`` has more starts."""
        cases, self.seeker.scale = min(cases, _MOST_FOR_A_WITNESS), _FINE
        self._first_witness(latest, cases)
        for i in self.places:
            if self.known and i not in self.known:
                self._from_a_neighbour(i, cases)
        self.seeker.scale = 1.0
        if max(map(self._share, self.places)) > 1 + _ROUNDING:
            raise AssertionError("an exact case exceeds a bound that was proved; please report this")
        return bool(self.known) and all(i in self.known or self._share(i) >= 1 - NEARLY for i in self.places)

    def falls_short_at(self, value: float, cases: float) -> bool:
        """Whether the nearest cases stay well below the bound, at a value that is no setting."""
        setting, shown = (
            min(own, key=lambda i: abs(self.settings[i] - value)) for own in (self.places, self.known)
        )
        found = None
        for start in filter(None, [self.best[setting], self.known[shown].found]):
            found = self.seeker.carried(start, value, found, min(cases, _MOST_FOR_A_WITNESS) / 2)
            if found and found.ratio >= _ROUGHLY * self.bound.at(rational(value)):
                return False
        return found is not None  # the claim may assume this value away

    def _first_witness(self, latest: Sequence[Found | None], cases: float) -> None:
        for i in self.places[:_FIRST_WITNESSES]:
            if not self.known:
                self._witness(i, [self.best[i], latest[i]], cases)
        simplest = self.places[0]
        value = self.settings[simplest]
        for _ in range(_FRESH_TRIES):
            if not self.known and (fresh := self.seeker.searched(value, None, cases)):
                self._witness(simplest, [self.seeker.refined(fresh, value, fresh, cases)], cases)

    def _from_a_neighbour(self, i: int, cases: float) -> None:
        nearest = self.known[min(self.known, key=lambda j: abs(i - j))].found
        carried = self.seeker.carried(nearest, self.settings[i], None, cases / 2)
        self._keep(i, carried)
        for start in (carried, self.best[i]):
            if start and self._share(i) < 1 - NEARLY / 10:
                self._keep(i, self.seeker.refined(start, self.settings[i], None, 2 * cases))
        self._witness(i, [carried, self.best[i]], cases / 2)

    def _witness(self, i: int, starts: list[Found | None], cases: float) -> None:
        distinct, target = {id(start): start for start in starts if start}.values(), self.targets[i]
        for start, loss in itertools.product(distinct, _LOSSES):
            if start.ratio < (1 - _REACH * loss) * target:
                continue
            if shown := witness(self.seeker, start, self.settings[i], target, loss, cases):
                self.known[i] = shown
                self._keep(i, shown.found)
                return

    def _keep(self, i: int, found: Found | None) -> None:
        self.best[i] = better(self.best[i], found)

    def _share(self, i: int) -> float:
        return found.ratio / float(self.targets[i]) if (found := self.best[i]) else 0.0
