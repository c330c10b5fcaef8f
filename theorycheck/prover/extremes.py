"""The facts about a maximum, and the further maxima that are worth naming."""

from theorycheck.prover import rules
from theorycheck.prover.ledger import Fact
from theorycheck.prover.pool import EVERYTHING, Pool
from theorycheck.prover.sites import reads
from theorycheck.prover.tensors import (
    Entry,
    Function,
    Maximum,
    Sum,
    counts_iterations,
    is_endless,
    is_steps,
    law_over,
    length,
    maximum,
)
from theorycheck.prover.terms import ONE, ZERO, Atom, Poly, Variable, is_positive, product, variable


class Extremes:
    """Adds the facts about maxima to a pool. Only outside an induction are they compounded over steps."""

    def __init__(self, pool: Pool, in_induction: bool) -> None:
        self.pool = pool
        self.wants_magnitudes = pool.reach == EVERYTHING
        self._of_magnitudes: list[Fact] = []  # M ≥ |x|, kept back until some |x| is averaged
        self._compounds = not in_induction and any(step.number is None for step in pool.unfolded)
        self._drops: dict[Function, list[tuple[Poly, Poly]]] = {}
        self._rates = list(dict.fromkeys(base for base, _ in pool.powers))

    def open(self, entry: Entry, function: Maximum) -> None:
        # An index is never asked to lie before the end of an endless axis, so no maximum over one bounds it.
        if function not in self.pool.changes and not any(is_endless(length(i)) for i in function.indices):
            self.pool.add_all(rules.bounds_every_entry(entry, function))
            self._of_magnitudes += rules.bounds_every_magnitude(entry, function)
        # A maximum over all states needs its witness only where the goal needs it to be small.
        is_overall = all(map(is_steps, function.axes))
        if not is_overall or entry in self.pool.wanted or (self.pool.is_complete and not entry.parts):
            self.pool.attain(entry.poly)
        for rate, drop in self._drops.get(function, ()):
            if counts_iterations(function.axes[0]):
                self.pool.add(rules.compounded(entry, function, rate, drop))
            else:
                self.pool.add(rules.telescoped(entry, function, drop))

    def add_magnitudes(self) -> None:
        while self.wants_magnitudes and self._of_magnitudes:
            self.pool.add(self._of_magnitudes.pop(0))

    def add_combinations(self, goal: Poly) -> None:
        """Where a goal averages three or more functions under one law, their combination has extremes too."""
        combined: dict[tuple[Variable, Atom], Poly] = {}
        for monomial, c in goal.terms.items():
            for atom, power in monomial:
                if type(atom) is Sum and power == 1 and len(atom.indices) == 1:
                    [index], [body] = atom.indices, atom.parts
                    factor = product(pair for pair in monomial if pair[0] is not atom) * c
                    for law in (a for a in body.atoms() if law_over(a, index) and len(a.parts) == 1):
                        combined[index, law] = combined.get((index, law), ZERO) + factor * body * law.poly**-1
        for (index, _), body in combined.items():
            if len({atom for atom in body.atoms() if index in atom.free}) >= 3:
                self.pool.attain(maximum([index], body))

    def add(self, index: Variable, body: Poly) -> None:
        """The maximum of a function of the state. At a step, it has a witness only if the goal is near."""
        steps = [(axis, term) for axis, term in reads(body) if is_steps(axis)]
        is_near = all(term in self.pool.stated_steps or term.number is not None for _, term in steps)
        axes = [axis for axis, _ in steps if axis is not None]
        is_one_step = len({term for _, term in steps}) == 1 and all(
            type(atom) is Entry for atom in body.atoms()
        )
        if is_one_step and axes and not counts_iterations(axes[0]):
            axis, term = axes[0], steps[0][1]
            is_near = term in self.pool.stated_steps or term == axis - 1
            top = self._extreme_by_step(index, body, axis, term)
        elif is_one_step and axes and is_endless(axes[0]) and self._compounds:
            [endless] = (v for v in axes[0].free if v.role == "endless")
            top = self._extreme_by_step(index, body, endless.poly, steps[0][1])
        elif not steps or any(counts_iterations(axis) for axis, _ in steps):
            top = maximum([index], body)
        else:
            return
        self.pool.see(top)
        if is_near:
            self.pool.stated_steps |= {term for _, term in steps}
            self.pool.attain(top)

    def _extreme_by_step(self, index: Variable, body: Poly, axis: Poly, term: Poly) -> Poly:
        """The maximum as a function M of the step, at the step ``term``.

        M is bounded by its value at one end, and by its worst change in one step. That change has a witness,
        so this is an induction whose hypothesis nobody has to guess.
        """
        step, general = variable("slot", "step", axis), ZERO
        for monomial, c in body.terms.items():
            part = ONE * c
            for atom, power in monomial:
                assert type(atom) is Entry
                pairs = zip(atom.function.axes, atom.parts, strict=True)
                part = part * atom.function(*(step.poly if is_steps(n) else x for n, x in pairs)) ** power
            general = general + part
        top = maximum([index], general)
        [entry] = top.atoms()
        assert type(entry) is Entry
        M, u = entry.function, variable("slot", "step", axis - 1)
        if entry.parts == (step.poly,) and M not in self._drops and is_positive(axis - 1):
            if counts_iterations(axis):
                changes, end, later = (
                    {rate: M(u.poly + 1) - rate * M(u.poly) for rate in self._rates},
                    ZERO,
                    1,
                )
            else:
                changes, end, later = {ONE: M(u.poly) - M(u.poly + 1)}, axis - 1, 0
            self._drops[M] = [(rate, maximum([u], change)) for rate, change in changes.items()]
            for _, drop in self._drops[M]:
                [largest] = drop.atoms()
                assert type(largest) is Entry and isinstance(largest.function, Maximum)
                self.pool.changes.add(largest.function)
                self.pool.unfolded.add(worst := largest.function.witnesses[0]() + later)
                for poly in (drop, M(worst), M(end)):
                    self.pool.attain(poly)
        return top.replaced({step: term})
