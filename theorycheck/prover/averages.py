"""The facts about a sum.

They come from reasoning at a *generic* index, and then averaging each fact about that index under the sum's
weights.
"""

import itertools
from collections.abc import Hashable
from fractions import Fraction

from theorycheck.prover import rules, scalars
from theorycheck.prover.extremes import Extremes
from theorycheck.prover.families import Family, Weight, is_kernel, is_plain, is_simple, next_state
from theorycheck.prover.ledger import Fact
from theorycheck.prover.pool import EVERYTHING, EXTREMES, PLAIN, Pool
from theorycheck.prover.scalars import Applied, Condition, named
from theorycheck.prover.sites import Place, context, depth, is_ball, reads
from theorycheck.prover.tensors import Entry, Normalised, Sum, law_over, length, normalised, total
from theorycheck.prover.terms import (
    ONE,
    ZERO,
    Atom,
    Poly,
    Variable,
    inner_atoms,
    is_positive,
    product,
    spend,
    variable,
)


class Averages:
    """Adds the facts about sums to a pool."""

    def __init__(self, pool: Pool, extremes: Extremes) -> None:
        self.pool, self.extremes = pool, extremes
        self.families: dict[Hashable, Family] = {}
        self._norms: dict[Atom, tuple[Family, Poly]] = {}
        self._flows: list[tuple[Entry, Variable]] = []
        pool.watchers.append(self._pad_norms)

    def average_all(self) -> None:
        """Average each fact so far under each weight so far."""
        self._average_flows()
        for family in list(self.families.values()):
            self._average(family)

    def _family(self, axis: Poly, places: frozenset[Place], under_kernel: bool) -> Family:
        key = axis, places, under_kernel
        if key not in self.families:
            index = next_state(axis) if under_kernel else variable("generic", places, axis)
            self.families[key] = family = Family(index, under_kernel)
            if not under_kernel:
                index.depth = 1 + max((depth(term) for _, term in places), default=0)
                self.pool.of_index[index] = family
        return self.families[key]

    def open(self, atom: Sum) -> None:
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
            and (self.pool.is_complete or (not laws and not context(body) and self.pool.reach > PLAIN))
        ):
            self.pool.add(rules.at_least_each_term(atom))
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
            self.pool.add_all(self.pool.sites.add_site(law, without_last=family.under_kernel))
            for index in law.parts[:-1]:
                self.pool.see(index)
            family.has_logarithms |= isinstance(law.function, Normalised) and law.open
            if law.function.equations and len(law.parts) == 1:
                self._flows.append((law, family.index))

    def _open_plain_sum(self, atom: Sum, index: Variable) -> None:
        body = atom.parts[0]
        if any(map(is_kernel, inner_atoms([body]))) and context(body) and self.pool.reach < EVERYTHING:
            return
        if (
            all(named(factor, "exp") or factor.open for factor in body.atoms())
            and self.pool.reach < EVERYTHING
        ):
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
        if (
            norm in self.pool.in_goal
            or any(v.role == "generic" for v in norm.free)
            or self.pool.reach == EVERYTHING
        ):
            for side in (here, -here):
                poly = scalars.absolute(here) + side
                family.weights.setdefault(poly, Weight(poly, "Hölder", family.index))
        if all(is_positive(product(monomial), or_zero=True) for monomial in difference.terms):
            sizes = Poly({monomial: abs(c) for monomial, c in difference.terms.items()})
            self.pool.add(Fact(total([index], sizes) - norm.poly, ">=", "the triangle inequality"))
        if norm in self.pool.wanted or self.pool.reach == EVERYTHING:
            self.pool.add(rules.as_signed_sum(norm, difference))
        if not family.under_kernel and (not context(difference) or self.pool.reach == EVERYTHING):
            self._open_plain_sum(norm, index)
        for fact in self.pool.ground + [
            fact for other in self.pool.of_index.values() for fact in other.facts
        ]:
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
                self.pool.parameters |= dict.fromkeys(bound.atoms())
                for side in (difference, -difference):
                    poly = scalars.absolute(difference) + side + room * family.laws()[0]
                    family.weights.setdefault(poly, Weight(poly, "Hölder", family.index, fact.uses))

    def note_logarithm(self, mass: Sum) -> None:
        """The logarithm of a total is known through the distribution that it normalises."""
        [index], [body] = mass.indices, mass.parts
        family = self._family(length(index), context(body), under_kernel=False)
        if family.index not in mass.free:
            weight = normalised(family.index, body.replaced({index: family.index.poly}))
            if not any(scalars.log(law) == scalars.log(weight) for law in family.laws() if is_positive(law)):
                self._add_law(family, weight)

    def _note_averaged(self, family: Family, inside: Poly) -> None:
        if not family.under_kernel:
            self.pool.see(inside)
        for monomial in inside.terms:
            self.pool.see(product(pair for pair in monomial if family.index not in pair[0].free))
            function = product(pair for pair in monomial if family.index in pair[0].free)
            if function == ONE or function in family.averaged:
                continue
            family.has_logarithms |= any(named(atom, "log") for atom in function.atoms())
            self.extremes.wants_magnitudes |= any(named(atom, "abs") for atom in function.atoms())
            others, family.averaged[function] = list(family.averaged), None
            if family.under_kernel:
                self._add_nature(function, family.index)
            if self.pool.reach >= EXTREMES and is_simple(function, family.index):
                for other in (ZERO, *(other for other in others if is_simple(other, family.index))):
                    self.extremes.add(family.index, function - other)
                    self.extremes.add(family.index, other - function)

    def _add_nature(self, function: Poly, index: Variable) -> None:
        facts = list(rules.by_nature(function.atom)) if function.atom else []
        if is_positive(function, or_zero=True):
            facts.append(Fact(function, ">=", "its sign"))
        if type(function.atom) is Applied:
            facts += [fact for fact in rules.of_function(function.atom) if not fact.guards]
        for fact in facts:
            if self.pool.is_new((fact.poly, index)):
                self.pool.add_at_next_state(fact, length(index))

    def _average_flows(self) -> None:
        """An occupancy's equation, summed against each function of the state that is averaged anywhere."""
        for law, index in list(self._flows):
            equation = next(rules.by_definition(law))
            for family in list(self.families.values()):
                for function in list(family.averaged) if family.index.axis == index.axis else ():
                    test = function.replaced({family.index: index.poly})
                    if is_plain(test, index) and self.pool.is_new((law, test)):
                        self.pool.add(Fact(total([index], equation.poly * test), "==", equation.why))

    def _average(self, family: Family) -> None:
        facts = family.facts
        if family.under_kernel:
            offered = self.pool.at_next_state.get(length(family.index), [])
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
                    self.pool.add(Fact(poly, sign, fact.why, (), guards, uses, (fact, weight)), opened=False)
        if family.has_logarithms and not family.under_kernel:
            for law in family.laws():
                if self.pool.is_new(("entropy", law)):
                    self.pool.add_all(rules.entropy(family.index, law))
            for law, other in itertools.permutations(family.laws(), 2):
                if is_positive(other) and self.pool.is_new(("gibbs", law, other)):
                    self.pool.add(rules.gibbs(family.index, law, other))
                    self.pool.add(rules.below_chi_square(family.index, law, other), opened=False)
