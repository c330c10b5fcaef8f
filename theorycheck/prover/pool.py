"""The facts that have been gathered for one goal, and the atoms in them that are still to be looked into."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from theorycheck.prover import rules
from theorycheck.prover.families import Family, generics_of, next_state
from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import named
from theorycheck.prover.sites import Sites, steps_in
from theorycheck.prover.tensors import Entry, Function, Maximum, length
from theorycheck.prover.terms import ONE, Atom, Poly, Variable, inner_atoms, is_whole, product, spend

PLAIN, EXTREMES, EVERYTHING = range(3)
"""How far to go: the statement's own maxima; also those of each averaged function and of their differences;
and also every witness, and plain sums at every site."""

HYPOTHESIS = "the induction hypothesis"


class Pool:
    """``ground`` are the facts with no index left open, which a solver can use.

    ``parameters`` are atoms that multiply others in them, and so should be fixed to make them linear.
    """

    def __init__(self, assumed: list[Fact], denial: Fact, reach: int) -> None:
        self.reach, self.denial = reach, denial
        self.ground: list[Fact] = []
        self.parameters: dict[Atom, None] = {}
        self.queue: deque[Atom] = deque()
        self._known: set[Hashable] = set()
        self.powers = [atom.parts for atom in inner_atoms([denial.poly]) if named(atom, "pow")]
        self.unfolded = set(steps_in(denial.poly))  # the steps whose equations may reach for another step
        self.unfolded |= {exponent for _, exponent in self.powers if is_whole(exponent)}
        self.stated_steps = self.unfolded.union(*(steps_in(fact.poly) for fact in assumed))
        self.sites = Sites(self.stated_steps)
        self.in_goal = set(denial.poly.atoms())
        premises = (fact for fact in (denial, *assumed) if fact.why != HYPOTHESIS)
        self.wanted = {a for fact in premises for m, c in fact.poly.terms.items() for a, _ in m if c > 0}
        self.changes: set[Function] = set()  # the maxima that are the worst change in one step
        self.of_index: dict[Variable, Family] = {}
        self.at_next_state: dict[Poly, list[tuple[Fact, frozenset[Poly]]]] = {}
        self.watchers: list[Callable[[Fact], None]] = []  # each is shown every fact that is opened

    @property
    def is_complete(self) -> bool:
        return self.reach == EVERYTHING

    def is_new(self, key: Hashable) -> bool:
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
        if not self.is_new((fact.poly, fact.sign, fact.guards, fact.indices)):
            return
        if fact.indices:
            self._add_universal(fact)
            return
        if opened:
            for poly in (fact.poly, *(guard.poly for guard in fact.guards)):
                self.see(poly)
            for watcher in self.watchers:
                watcher(fact)
        if generics := generics_of(fact):
            innermost = max(generics, key=lambda v: v.order)
            if innermost in self.of_index and not any(innermost in guard.poly.free for guard in fact.guards):
                self.of_index[innermost].facts.append(fact)
        else:
            self.ground.append(fact)

    def add_all(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self.add(fact)

    def see(self, poly: Poly) -> None:
        for monomial in poly.terms:
            for atom, _ in monomial:
                if self.is_new(atom):
                    self.queue.append(atom)

    def attain(self, poly: Poly) -> None:
        for atom in poly.atoms():
            if type(atom) is Entry and isinstance(atom.function, Maximum) and self.is_new(("attained", atom)):
                fact = rules.is_attained(atom, atom.function)
                if atom in self.in_goal and atom in self.wanted:
                    self.unfolded |= steps_in(fact.poly)
                    self.stated_steps |= steps_in(fact.poly)
                elif atom.function not in self.changes and atom in self.wanted:
                    self.stated_steps |= steps_in(fact.poly)
                if atom in self.wanted:  # max over states of max over actions is as wanted as one over both
                    self.wanted |= {a for m, c in fact.poly.terms.items() for a, _ in m if c > 0}
                self.add(fact)

    def _add_universal(self, fact: Fact) -> None:
        self.add_all(self.sites.add_universal(fact))
        [index, *others] = fact.indices
        if not others and not any(index in guard.poly.free for guard in fact.guards):
            at_next = fact.replaced({index: next_state(length(index)).poly})
            self.add_at_next_state(replace(at_next, indices=()), length(index))

    def add_at_next_state(self, fact: Fact, axis: Poly) -> None:
        index = next_state(axis)
        parts = (product(pair for pair in monomial if index in pair[0].free) for monomial in fact.poly.terms)
        self.at_next_state.setdefault(axis, []).append((fact, frozenset(parts) - {ONE}))
