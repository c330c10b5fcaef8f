"""Instantiating facts on demand, from the atoms of a goal outwards.

A *witness* is an index at which a maximum is attained, and `sites` says where else facts are instantiated.
A sum is handled by reasoning at a *generic* index, and then averaging each fact about that index under the
sum's weights. Only true facts are ever made, so nothing here can make a proof wrong, only miss one.
"""

import itertools
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction

from theorycheck.prover import rules, scalars
from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import Applied, named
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
    remembered,
    spend,
    variable,
)

PLAIN, EXTREMES, EVERYTHING = range(3)
"""How far to go: the statement's own maxima; also those of each averaged function and of their differences;
and also every witness, and plain sums at every site."""

HYPOTHESIS = "the induction hypothesis"

_MOST_PAIRED = 5  # of the exponentials, or the logarithms, in one goal


@dataclass(frozen=True)
class Weight:
    """Weights that are not negative.

    ``kind`` is "mean", "sum" or "Hölder"; ``uses`` is what their sign needs.
    """

    poly: Poly
    kind: str
    index: Variable
    uses: frozenset[str] = frozenset()


@dataclass
class Family:
    """The weights over one generic index, and the facts about that index.

    Under the rows of a kernel nothing is unfolded, or there would be no end: a fact is then averaged only if
    all that it mentions is among the ``averaged`` functions.
    """

    index: Variable
    under_kernel: bool
    weights: dict[Poly, Weight] = field(default_factory=dict)
    facts: list[Fact] = field(default_factory=list)
    averaged: dict[Poly, None] = field(default_factory=dict)
    done: set[Hashable] = field(default_factory=set)
    has_logarithms: bool = False

    def laws(self) -> list[Poly]:
        return [weight.poly for weight in self.weights.values() if weight.kind == "mean"]


def _generics(fact: Fact) -> list[Variable]:
    free = fact.poly.free.union(*(guard.poly.free for guard in fact.guards))
    return [v for v in free if v.role == "generic"]


def _is_kernel(atom: Atom) -> bool:
    """Whether an entry is one of a distribution over the next state, given this one."""
    if type(atom) is not Entry or not atom.function.law:
        return False
    return atom.function.axes[-1] in atom.function.axes[:-1]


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
        self._takes_logarithms = True
        self._compounds = not any(fact.why == HYPOTHESIS for fact in assumed) and any(
            s.number is None for s in self._unfolded
        )
        self._drops: dict[Function, list[tuple[Poly, Poly]]] = {}
        self._rates = list(dict.fromkeys(base for base, _ in powers))
        self._of_magnitudes: list[Fact] = []  # M ≥ |x|, kept back until some |x| is averaged
        self._wants_magnitudes = reach == EVERYTHING
        self._families: dict[Hashable, Family] = {}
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
        """Where a goal averages three or more functions under one distribution, their combination is a function too."""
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
                self._attain(maximum([index], body))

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
            for family in list(self._families.values()):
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
        if generics := _generics(fact):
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
                and self._takes_logarithms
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
            self._attain(function.maximum(*entry.parts))
        elif isinstance(function, Maximum):
            self._open_maximum(entry, function)
        elif isinstance(function, Normalised):
            self.add(rules.of_normalised(entry, function))
        elif not (function.law and _generics(Fact(entry.poly))) or self.is_complete:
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
            self._attain(entry.poly)
        for rate, drop in self._drops.get(function, ()):
            if counts_iterations(function.axes[0]):
                self.add(rules.compounded(entry, rate, drop))
            else:
                self.add(rules.telescoped(entry, function, drop))

    def _attain(self, poly: Poly) -> None:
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
            at_next = fact.replaced({index: _next(length(index)).poly})
            self._add_at_next_state(replace(at_next, indices=()), length(index))

    # Sums

    def _family(self, axis: Poly, places: frozenset[Place], under_kernel: bool) -> Family:
        key = axis, places, under_kernel
        if key not in self._families:
            index = _next(axis) if under_kernel else variable("generic", places, axis)
            self._families[key] = family = Family(index, under_kernel)
            if not under_kernel:
                index.depth = 1 + max((depth(term) for _, term in places), default=0)
                self._of_index[index] = family
        return self._families[key]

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
        family = self._family(length(index), context(law.poly), _is_kernel(law))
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
        if any(map(_is_kernel, inner_atoms([body]))) and context(body) and self.reach < EVERYTHING:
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
        family = self._family(length(index), context(difference), any(map(_is_kernel, laws)))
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
            if self.reach >= EXTREMES and _is_simple(function, family.index):
                for other in (ZERO, *(other for other in others if _is_simple(other, family.index))):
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
        index = _next(axis)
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
            self._attain(top)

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
                    self._attain(poly)
        return top.replaced({step: term})

    def _average_flows(self) -> None:
        """An occupancy's equation, summed against each function of the state that is averaged anywhere."""
        for law, index in list(self._flows):
            [equation] = rules.by_definition(law)
            for family in list(self._families.values()):
                for function in list(family.averaged) if family.index.axis == index.axis else ():
                    test = function.replaced({family.index: index.poly})
                    if _is_plain(test, index) and self._is_new((law, test)):
                        self.add(Fact(total([index], equation.poly * test), "==", equation.why))

    def _average(self, family: Family) -> None:
        facts = family.facts
        if family.under_kernel:
            offered = self._next_state.get(length(family.index), [])
            spend(len(offered) / 20)
            facts = [fact for fact, parts in offered if parts and parts <= family.averaged.keys()]
        for weight in list(family.weights.values()):
            for fact in list(facts):
                if (key := (id(fact), id(weight))) not in family.done:
                    family.done.add(key)
                    poly = total([family.index], weight.poly * fact.poly)
                    sign = "==" if fact.sign == "==" else ">="
                    uses = fact.uses | weight.uses
                    self.add(Fact(poly, sign, fact.why, (), fact.guards, uses, (fact, weight)), opened=False)
        if family.has_logarithms and not family.under_kernel:
            for law in family.laws():
                if self._is_new(("entropy", law)):
                    self.add_all(rules.entropy(family.index, law))
            for law, other in itertools.permutations(family.laws(), 2):
                if is_positive(other) and self._is_new(("gibbs", law, other)):
                    self.add(rules.gibbs(family.index, law, other))
                    self.add(rules.below_chi_square(family.index, law, other), opened=False)

    def add_products(self) -> None:
        """Facts that only real arithmetic can use: of variances, inner products, and pairs of exp or log."""
        self._takes_logarithms = (
            False  # Jensen's inequality makes logarithms of sums, which would have no end
        )
        for family in list(self._families.values()):
            squares = [f for f in family.averaged if all(power % 2 == 0 for _, power in next(iter(f.terms)))]
            roots = [product((atom, power // 2) for atom, power in next(iter(f.terms))) for f in squares]
            for law, function in itertools.product(family.laws(), list(family.averaged)):
                self.add_all(rules.jensen(family.index, law, function))
            for weight in [w for w in family.weights.values() if w.kind != "Hölder"]:
                for x in roots:
                    least, most = -maximum([family.index], -x), maximum([family.index], x)
                    self.add(rules.between_extremes(family.index, weight.poly, x, least, most))
                    self._attain(least + most)
                for x, y in itertools.combinations([*roots, ONE], 2):
                    self.add(rules.cauchy_schwarz(family.index, weight.poly, x, y))
        for atom in [] if any(type(atom) is Entry for atom in self.atoms) else list(self.atoms):
            if type(atom) is Applied and atom.name == "pow":
                self.add_all(rules.of_power_as_exponential(atom))
        self.close()
        monomials = (monomial for fact in self.stated for monomial in fact.poly.terms)
        exponentials = dict.fromkeys(product(pair for pair in m if named(pair[0], "exp")) for m in monomials)
        exponentials |= dict.fromkeys(atom.poly for atom in self.atoms if named(atom, "exp"))
        pairs = {"exp": [(y, scalars.log(y)) for y in exponentials if y != ONE]}
        pairs["log"] = [(atom.poly, atom.parts[0]) for atom in self.atoms if named(atom, "log")]
        for atom in [atom for atom in self.atoms if named(atom, "sqrt")]:
            if any(x == atom.parts[0] for _, x in pairs["log"]):
                self.add(rules.logarithm_of_root(atom))
        for y, x in pairs["exp"]:
            self.add_all(rules.of_exponential(y, x))
        for name, points in pairs.items():
            for first, second in itertools.combinations(points[:_MOST_PAIRED], 2):
                self.add_all(rules.of_pair(name, first, second))
        self.close()


def _next(axis: Poly) -> Variable:
    """The generic next state, which all kernels on an axis share."""
    return variable("generic", "next", axis)


def _is_plain(function: Poly, index: Variable) -> bool:
    """Whether a function depends on no other state or action than this index, and holds no sum or weight."""

    def check() -> bool:
        if any(type(atom) is Sum or (type(atom) is Entry and atom.function.law) for atom in function.atoms()):
            return False
        others = [v for v in function.free if v.role == "generic" and v is not index]
        return not others and not context(function, index)

    return remembered(("plain", function, index), check)


def _is_simple(function: Poly, index: Variable) -> bool:
    """Whether the extremes of a function are worth a witness."""
    return _is_plain(function, index) and not any(named(atom, "sign") for atom in function.atoms())
