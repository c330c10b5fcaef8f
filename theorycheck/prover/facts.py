"""Instantiating facts on demand, from the atoms of a goal outwards.

A *witness* is an index at which a maximum is attained, and `sites` says where else facts are instantiated.
A sum is handled by reasoning at a *generic* index, and then averaging each fact about that index under the
sum's weights. Only true facts are ever made, so nothing here can make a proof wrong, only miss one.
"""

import itertools
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import replace
from fractions import Fraction

from theorycheck.prover import rules, scalars
from theorycheck.prover.families import (
    Family,
    Weight,
    generics_of,
    is_kernel,
    is_plain,
    is_simple,
    next_state,
)
from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import Applied, Condition, named
from theorycheck.prover.sites import Place, Sites, context, depth, is_ball, reads, steps_in
from theorycheck.prover.tensors import (
    Entry,
    Function,
    Maximum,
    Normalised,
    Sum,
    Witness,
    counts_iterations,
    is_endless,
    is_steps,
    law_over,
    length,
    maximum,
    normalised,
    total,
)
from theorycheck.prover.terms import (
    ONE,
    ZERO,
    Atom,
    Poly,
    Variable,
    inner_atoms,
    is_positive,
    is_whole,
    product,
    spend,
    variable,
)

PLAIN, EXTREMES, EVERYTHING = range(3)
"""How far to go: the statement's own maxima; also those of each averaged function and of their differences;
and also every witness, and plain sums at every site."""

HYPOTHESIS = "the induction hypothesis"


class Facts:
    """The facts for one goal. ``ground`` are those with no index left open, which a solver can use.

    ``parameters`` are atoms that multiply others in them, and so should be fixed to make them linear.
    """

    def __init__(self, assumed: list[Fact], denial: Fact, reach: int) -> None:
        self.reach, self.denial = reach, denial
        self.ground: list[Fact] = []
        self.parameters: dict[Atom, None] = {}
        self._queue: deque[Atom] = deque()
        self._known: set[Hashable] = set()
        self._unfolded = set(steps_in(denial.poly))  # the steps whose equations may reach for another step
        powers = [atom.parts for atom in inner_atoms([denial.poly]) if named(atom, "pow")]
        self._unfolded |= {exponent for _, exponent in powers if is_whole(exponent)}
        self._stated_steps = self._unfolded.union(*(steps_in(fact.poly) for fact in assumed))
        self._sites = Sites(self._stated_steps)
        self.takes_logarithms = True
        self._compounds = not any(fact.why == HYPOTHESIS for fact in assumed) and any(
            s.number is None for s in self._unfolded
        )
        self._drops: dict[Function, list[tuple[Poly, Poly]]] = {}
        self._rates = list(dict.fromkeys(base for base, _ in powers))
        self._of_magnitudes: list[Fact] = []  # M ≥ |x|, kept back until some |x| is averaged
        self._wants_magnitudes = reach == EVERYTHING
        self.families: dict[Hashable, Family] = {}
        self._of_index: dict[Variable, Family] = {}
        self._next_state: dict[Poly, list[tuple[Fact, frozenset[Poly]]]] = {}
        self._norms: dict[Atom, tuple[Family, Poly]] = {}
        self._flows: list[tuple[Entry, Variable]] = []
        self.atoms: list[Atom] = []
        self._in_goal = set(denial.poly.atoms())
        premises = (fact for fact in (denial, *assumed) if fact.why != HYPOTHESIS)
        self._wanted = {a for fact in premises for m, c in fact.poly.terms.items() for a, _ in m if c > 0}
        self.stated = [fact for fact in (denial, *assumed) if not fact.indices]
        for fact in (denial, *assumed):
            self.add(fact)
        if reach >= EXTREMES:
            self._add_combinations(denial.poly)
        self.close()

    def _add_combinations(self, goal: Poly) -> None:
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
                self.attain(maximum([index], body))

    @property
    def is_complete(self) -> bool:
        return self.reach == EVERYTHING

    def close(self) -> None:
        """Go on until nothing is new."""
        count = -1
        while count != len(self._known):
            count = len(self._known)
            while self._queue:
                self._open(self._queue.popleft())
            while self._wants_magnitudes and self._of_magnitudes:
                self.add(self._of_magnitudes.pop(0))
            self._average_flows()
            for family in list(self.families.values()):
                self._average(family)

    def _is_new(self, key: Hashable) -> bool:
        new = key not in self._known
        self._known.add(key)
        return new

    def add(self, fact: Fact, opened: bool = True) -> None:
        """Take a fact in. Unless it is ``opened``, its atoms bring no further facts."""
        spend(3)
        if fact.guards:
            if any(guard.truth is False for guard in fact.guards):
                return
            fact = replace(fact, guards=tuple(guard for guard in fact.guards if guard.truth is None))
        value = fact.poly.number
        if value is not None and (
            value == 0 if fact.sign == "==" else value > 0 or (fact.sign, value) == (">=", 0)
        ):
            return
        if not self._is_new((fact.poly, fact.sign, fact.guards, fact.indices)):
            return
        if fact.indices:
            self._add_universal(fact)
            return
        if opened:
            for poly in (fact.poly, *(guard.poly for guard in fact.guards)):
                self._see(poly)
            self._pad_norms(fact)
        if generics := generics_of(fact):
            innermost = max(generics, key=lambda v: v.order)
            if innermost in self._of_index and not any(innermost in guard.poly.free for guard in fact.guards):
                self._of_index[innermost].facts.append(fact)
        else:
            self.ground.append(fact)

    def add_all(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self.add(fact)

    def _see(self, poly: Poly) -> None:
        for monomial in poly.terms:
            for atom, _ in monomial:
                if self._is_new(atom):
                    self._queue.append(atom)

    def _open(self, atom: Atom) -> None:
        """Add the facts about one atom."""
        self.atoms.append(atom)
        if type(atom) is Entry:
            self._open_entry(atom)
        elif type(atom) is Sum:
            self._open_sum(atom)
        else:
            for part in atom.parts:
                self._see(part)
        if type(atom) is Applied:
            self.add_all(rules.of_function(atom))
            inner = atom.parts[0].atom
            if (
                atom.name == "log"
                and type(inner) is Sum
                and len(inner.indices) == 1
                and inner.open
                and self.takes_logarithms
            ):
                self._note_logarithm(inner)
        is_index = atom.axis is not None and not is_steps(atom.axis) and atom.axis.number is None
        if not is_index or atom in self._in_goal or self.reach == EVERYTHING:
            self.add_all(rules.by_nature(atom))

    # Entries, sites, and facts about every index

    def _open_entry(self, entry: Entry) -> None:
        function = entry.function
        for index in entry.parts:
            self._see(index)
        self.add_all(self._sites.add_site(entry))
        if isinstance(function, Witness):
            self.attain(function.maximum(*entry.parts))
        elif isinstance(function, Maximum):
            self._open_maximum(entry, function)
        elif isinstance(function, Normalised):
            self.add(rules.of_normalised(entry, function))
        elif not (function.law and generics_of(Fact(entry.poly))) or self.is_complete:
            here, may_move = steps_in(entry.poly), self._may_move(entry)
            self.add_all(f for f in rules.by_definition(entry) if may_move or steps_in(f.poly) <= here)

    def _may_move(self, entry: Entry) -> bool:
        """Whether an entry's equations may bring in another step.

        A numbered iteration leads back to its start.
        """
        pairs = zip(entry.function.axes, entry.parts, strict=True)
        return all(
            step in self._unfolded or (counts_iterations(axis) and step.number is not None)
            for axis, step in pairs
            if is_steps(axis)
        )

    def _open_maximum(self, entry: Entry, function: Maximum) -> None:
        if ("drop", function) not in self._known:
            self.add_all(rules.bounds_every_entry(entry, function))
            self._of_magnitudes += rules.bounds_every_magnitude(entry, function)
        # A maximum over all states needs its witness only where the goal needs it to be small.
        is_overall = all(map(is_steps, function.axes))
        if not is_overall or entry in self._wanted or (self.is_complete and not entry.parts):
            self.attain(entry.poly)
        for rate, drop in self._drops.get(function, ()):
            if counts_iterations(function.axes[0]):
                self.add(rules.compounded(entry, rate, drop))
            else:
                self.add(rules.telescoped(entry, function, drop))

    def attain(self, poly: Poly) -> None:
        for atom in poly.atoms():
            if (
                type(atom) is Entry
                and isinstance(atom.function, Maximum)
                and self._is_new(("attained", atom))
            ):
                fact = rules.is_attained(atom, atom.function)
                if atom in self._in_goal and atom in self._wanted:
                    self._unfolded |= steps_in(fact.poly)
                    self._stated_steps |= steps_in(fact.poly)
                elif ("drop", atom.function) not in self._known and atom in self._wanted:
                    self._stated_steps |= steps_in(fact.poly)
                if atom in self._wanted:  # max over states of max over actions is as wanted as one over both
                    self._wanted |= {a for m, c in fact.poly.terms.items() for a, _ in m if c > 0}
                self.add(fact)

    def _add_universal(self, fact: Fact) -> None:
        self.add_all(self._sites.add_universal(fact))
        [index, *others] = fact.indices
        if not others and not any(index in guard.poly.free for guard in fact.guards):
            at_next = fact.replaced({index: next_state(length(index)).poly})
            self._add_at_next_state(replace(at_next, indices=()), length(index))

    # Sums

    def _family(self, axis: Poly, places: frozenset[Place], under_kernel: bool) -> Family:
        key = axis, places, under_kernel
        if key not in self.families:
            index = next_state(axis) if under_kernel else variable("generic", places, axis)
            self.families[key] = family = Family(index, under_kernel)
            if not under_kernel:
                index.depth = 1 + max((depth(term) for _, term in places), default=0)
                self._of_index[index] = family
        return self.families[key]

    def _open_sum(self, atom: Sum) -> None:
        [body] = atom.parts
        [monomial] = body.terms
        laws = [
            (index, factor)
            for index in atom.indices
            for factor, power in monomial
            if power > 0 and law_over(factor, index) and len(factor.free.intersection(atom.indices)) == 1
        ]
        if (
            len(atom.indices) == 1
            and atom.least == 0
            and (self.is_complete or (not laws and not context(body) and self.reach > PLAIN))
        ):
            self.add(rules.at_least_each_term(atom))
        for index, law in laws:
            self._open_mean(atom, index, law)
        if len(atom.indices) == 1 and body.atom is not None and named(body.atom, "abs"):
            self._open_norm(atom, body.atom.parts[0])
        elif not laws:
            self._open_plain_sum(atom, atom.indices[0])

    def _inside(self, atom: Sum, index: Variable, family: Family, without: Poly) -> Poly:
        """What a sum adds up along one index, at the family's generic index and without the weight."""
        rest = (atom.parts[0] * without**-1).replaced({index: family.index.poly})
        return total([other for other in atom.indices if other is not index], rest)

    def _open_mean(self, atom: Sum, index: Variable, law: Atom) -> None:
        assert type(law) is Entry
        family = self._family(length(index), context(law.poly), is_kernel(law))
        if family.index in atom.free:
            return
        weight = law.poly.replaced({index: family.index.poly})
        self._add_law(family, weight)
        inside = self._inside(atom, index, family, law.poly)
        self._note_averaged(family, inside)

    def _add_law(self, family: Family, weight: Poly) -> None:
        law = weight.atom
        if weight not in family.weights and type(law) is Entry:
            family.weights[weight] = Weight(weight, "mean", family.index)
            self.add_all(self._sites.add_site(law, without_last=family.under_kernel))
            for index in law.parts[:-1]:
                self._see(index)
            family.has_logarithms |= isinstance(law.function, Normalised) and law.open
            if law.function.equations and len(law.parts) == 1:
                self._flows.append((law, family.index))

    def _open_plain_sum(self, atom: Sum, index: Variable) -> None:
        body = atom.parts[0]
        if any(map(is_kernel, inner_atoms([body]))) and context(body) and self.reach < EVERYTHING:
            return
        if all(named(factor, "exp") or factor.open for factor in body.atoms()) and self.reach < EVERYTHING:
            return  # the total of some weights, which their distribution speaks for
        family = self._family(length(index), context(body), under_kernel=False)
        if family.index not in atom.free:
            family.weights.setdefault(ONE, Weight(ONE, "sum", family.index))
            self._note_averaged(family, self._inside(atom, index, family, ONE))

    def _open_norm(self, norm: Sum, difference: Poly) -> None:
        """Σ|x|. The positive and the negative part of x are weights, which is Hölder's inequality."""
        [index] = norm.indices
        laws = [atom for atom in difference.atoms() if law_over(atom, index)]
        family = self._family(length(index), context(difference), any(map(is_kernel, laws)))
        if family.index in norm.free:
            return
        here = difference.replaced({index: family.index.poly})
        self._norms[norm] = family, here
        for law in laws:
            self._add_law(family, law.poly.replaced({index: family.index.poly}))
        if norm in self._in_goal or any(v.role == "generic" for v in norm.free) or self.reach == EVERYTHING:
            for side in (here, -here):
                poly = scalars.absolute(here) + side
                family.weights.setdefault(poly, Weight(poly, "Hölder", family.index))
        if all(is_positive(product(monomial), or_zero=True) for monomial in difference.terms):
            sizes = Poly({monomial: abs(c) for monomial, c in difference.terms.items()})
            self.add(Fact(total([index], sizes) - norm.poly, ">=", "the triangle inequality"))
        if norm in self._wanted or self.reach == EVERYTHING:
            self.add(rules.as_signed_sum(norm, difference))
        if not family.under_kernel and (not context(difference) or self.reach == EVERYTHING):
            self._open_plain_sum(norm, index)
        for fact in self.ground + [fact for other in self._of_index.values() for fact in other.facts]:
            if ((norm, 1),) in fact.poly.terms:
                self._pad_norms(fact)

    def _pad_norms(self, fact: Fact) -> None:
        """Where Σ|p − q| ≤ D, top both parts of p − q up to the mass D.

        Their averages are then linear in D.
        """
        for monomial, c in fact.poly.terms.items():
            if c < 0 and len(monomial) == 1 and monomial[0][1] == 1 and monomial[0][0] in self._norms:
                norm = monomial[0][0]
                family, difference = self._norms[norm]
                room = fact.poly * (-1 / Fraction(c))
                bound = room + norm.poly
                if (
                    fact.guards
                    or not family.laws()
                    or context(bound)
                    or any(is_ball(a) for a, _ in reads(bound))
                ):
                    continue
                if (bound.number or 0) >= 2:  # no more than any two distributions differ by
                    continue
                self.parameters |= dict.fromkeys(bound.atoms())
                for side in (difference, -difference):
                    poly = scalars.absolute(difference) + side + room * family.laws()[0]
                    family.weights.setdefault(poly, Weight(poly, "Hölder", family.index, fact.uses))

    def _note_logarithm(self, mass: Sum) -> None:
        """The logarithm of a total is known through the distribution that it normalises."""
        [index], [body] = mass.indices, mass.parts
        family = self._family(length(index), context(body), under_kernel=False)
        if family.index not in mass.free:
            weight = normalised(family.index, body.replaced({index: family.index.poly}))
            if not any(scalars.log(law) == scalars.log(weight) for law in family.laws() if is_positive(law)):
                self._add_law(family, weight)

    def _note_averaged(self, family: Family, inside: Poly) -> None:
        if not family.under_kernel:
            self._see(inside)
        for monomial in inside.terms:
            self._see(product(pair for pair in monomial if family.index not in pair[0].free))
            function = product(pair for pair in monomial if family.index in pair[0].free)
            if function == ONE or function in family.averaged:
                continue
            family.has_logarithms |= any(named(atom, "log") for atom in function.atoms())
            self._wants_magnitudes |= any(named(atom, "abs") for atom in function.atoms())
            others, family.averaged[function] = list(family.averaged), None
            if family.under_kernel:
                self._add_nature(function, family.index)
            if self.reach >= EXTREMES and is_simple(function, family.index):
                for other in (ZERO, *(other for other in others if is_simple(other, family.index))):
                    self._add_extreme(family.index, function - other)
                    self._add_extreme(family.index, other - function)

    def _add_nature(self, function: Poly, index: Variable) -> None:
        facts = list(rules.by_nature(function.atom)) if function.atom else []
        if is_positive(function, or_zero=True):
            facts.append(Fact(function, ">=", "its sign"))
        if type(function.atom) is Applied:
            facts += [fact for fact in rules.of_function(function.atom) if not fact.guards]
        for fact in facts:
            if self._is_new((fact.poly, index)):
                self._add_at_next_state(fact, length(index))

    def _add_at_next_state(self, fact: Fact, axis: Poly) -> None:
        index = next_state(axis)
        parts = (product(pair for pair in monomial if index in pair[0].free) for monomial in fact.poly.terms)
        self._next_state.setdefault(axis, []).append((fact, frozenset(parts) - {ONE}))

    def _add_extreme(self, index: Variable, body: Poly) -> None:
        """The maximum of a function of the state. At a step, it has a witness only if the goal is near."""
        steps = [(axis, term) for axis, term in reads(body) if is_steps(axis)]
        is_near = all(term in self._stated_steps or term.number is not None for _, term in steps)
        axes = [axis for axis, _ in steps if axis is not None]
        is_one_step = len({term for _, term in steps}) == 1 and all(
            type(atom) is Entry for atom in body.atoms()
        )
        if is_one_step and axes and not counts_iterations(axes[0]):
            axis, term = axes[0], steps[0][1]
            is_near = term in self._stated_steps or term == axis - 1
            top = self._extreme_by_step(index, body, axis, term)
        elif is_one_step and axes and is_endless(axes[0]) and self._compounds:
            [endless] = (v for v in axes[0].free if v.role == "endless")
            top = self._extreme_by_step(index, body, endless.poly, steps[0][1])
        elif not steps or any(counts_iterations(axis) for axis, _ in steps):
            top = maximum([index], body)
        else:
            return
        self._see(top)
        if is_near:
            self._stated_steps |= {term for _, term in steps}
            self.attain(top)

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
                self._known.add(("drop", largest.function))
                self._unfolded.add(worst := largest.function.witnesses[0]() + later)
                for poly in (drop, M(worst), M(end)):
                    self.attain(poly)
        return top.replaced({step: term})

    def _average_flows(self) -> None:
        """An occupancy's equation, summed against each function of the state that is averaged anywhere."""
        for law, index in list(self._flows):
            equation = next(rules.by_definition(law))
            for family in list(self.families.values()):
                for function in list(family.averaged) if family.index.axis == index.axis else ():
                    test = function.replaced({family.index: index.poly})
                    if is_plain(test, index) and self._is_new((law, test)):
                        self.add(Fact(total([index], equation.poly * test), "==", equation.why))

    def _average(self, family: Family) -> None:
        facts = family.facts
        if family.under_kernel:
            offered = self._next_state.get(length(family.index), [])
            spend(len(offered) / 20)
            facts = [fact for fact, parts in offered if parts and parts <= family.averaged.keys()]
        has_entries = Condition(length(family.index) - 1)  # no sum needs this guard, as an empty one is 0
        for weight in list(family.weights.values()):
            for fact in list(facts):
                if (key := (id(fact), id(weight))) not in family.done:
                    family.done.add(key)
                    poly = total([family.index], weight.poly * fact.poly)
                    sign = "==" if fact.sign == "==" else ">="
                    guards = tuple(guard for guard in fact.guards if guard != has_entries)
                    uses = fact.uses | weight.uses
                    self.add(Fact(poly, sign, fact.why, (), guards, uses, (fact, weight)), opened=False)
        if family.has_logarithms and not family.under_kernel:
            for law in family.laws():
                if self._is_new(("entropy", law)):
                    self.add_all(rules.entropy(family.index, law))
            for law, other in itertools.permutations(family.laws(), 2):
                if is_positive(other) and self._is_new(("gibbs", law, other)):
                    self.add(rules.gibbs(family.index, law, other))
                    self.add(rules.below_chi_square(family.index, law, other), opened=False)
