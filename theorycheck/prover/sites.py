"""Where a fact about every index is instantiated.

A *site* is a set of indices at which some entry is read, such as a state and an action there. A fact fits a
site that has all the states and actions which the fact itself names, and one of its steps.
"""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from theorycheck.prover.ledger import Fact
from theorycheck.prover.tensors import Entry, Normalised, is_steps, within
from theorycheck.prover.terms import ZERO, Poly, Variable, inner_atoms, remembered, spend

Place = tuple[Hashable, Poly]
"""An index, with the kind of axis that it is on."""

_DEEPEST = 3  # a state, an action at it, and a member of a ball at both
_OPEN = ("summed", "bound", "argument", "any", "slot")


def kind(axis: Poly | None) -> Hashable:
    """Axes that one index can move between: all that count steps, or those of one size. Empty if numbered."""
    return "steps" if axis is None or is_steps(axis) else axis.free


def is_ball(axis: Poly | None) -> bool:
    return axis is not None and any(v.role == "ball" for v in axis.free)


def reads(poly: Poly) -> list[tuple[Poly | None, Poly]]:
    """Each axis and index at which a polynomial reads a table, at any depth."""

    def find() -> Iterator[tuple[Poly | None, Poly]]:
        for atom in inner_atoms([poly]):
            if type(atom) is Entry:
                yield from zip(atom.function.axes, atom.parts, strict=True)
                if isinstance(atom.function, Normalised):
                    yield from reads(atom.function.body)

    return remembered(("reads", poly), lambda: list(dict.fromkeys(find())))


def _is_fixed(index: Poly) -> bool:
    return not any(v.role in _OPEN for v in index.free)


def context(poly: Poly, besides: Variable | None = None) -> frozenset[Place]:
    """The states and actions at which a polynomial is read."""
    return frozenset(
        (kind(axis), index)
        for axis, index in reads(poly)
        if kind(axis)
        and not is_steps(axis)
        and not is_ball(axis)
        and _is_fixed(index)
        and besides not in index.free
    )


def steps_in(poly: Poly) -> frozenset[Poly]:
    """The steps at which a polynomial is read."""
    return frozenset(index for axis, index in reads(poly) if is_steps(axis) and _is_fixed(index))


def depth(index: Poly) -> int:
    """How many indices an index is chosen from, itself included. A step counts for nothing."""
    atom = index.atom
    if atom is None or (atom.axis is not None and is_steps(atom.axis)):
        return 0
    if type(atom) is Variable:
        return atom.depth
    return 1 + max(map(depth, atom.parts), default=0) if type(atom) is Entry else 0


@dataclass(frozen=True)
class _Site:
    places: frozenset[Place]
    terms: dict[Hashable, list[Poly]]
    steps: frozenset[Poly]


@dataclass(frozen=True)
class _Universal:
    fact: Fact
    context: frozenset[Place]
    steps: frozenset[Poly]
    options: tuple[tuple[Hashable, tuple[int, ...]], ...]
    """For each index of the fact: its kind, and what is added to it in the entries that are read."""


class Sites:
    """The sites and the facts about every index so far. Each method yields the instances that are new.

    A site with no step fits a fact at one of the ``stated`` steps, which are those of the goal and premises.
    So does a site at a step of an induction, unless the fact is about a numbered step.
    """

    def __init__(self, stated: set[Poly]) -> None:
        self._stated = stated
        self._known: set[Hashable] = set()
        self._sites: dict[Place | None, list[_Site]] = {None: []}
        self._universals: dict[Place | None, list[_Universal]] = {}

    def add_site(self, entry: Entry, without_last: bool = False) -> Iterator[Fact]:
        pairs = list(zip(entry.function.axes, entry.parts, strict=True))[: -1 if without_last else None]
        places = [(kind(axis), index) for axis, index in pairs if kind(axis)]
        places += [(kind(axis), ZERO) for axis, _ in pairs if is_ball(axis)]  # the centre is a member too
        key = frozenset(places)
        if not places or key in self._known or max(depth(index) for _, index in places) > _DEEPEST:
            return
        self._known.add(key)
        terms: dict[Hashable, list[Poly]] = {}
        for name, index in dict.fromkeys(places):
            terms.setdefault(name, []).append(index)
        inherited = (steps_in(index) for name, index in places if name != "steps")
        site = _Site(key, terms, frozenset(terms.get("steps", ())).union(*inherited))
        for place in (None, *dict.fromkeys(places)):
            self._sites.setdefault(place, []).append(site)
            for universal in list(self._universals.get(place, ())):
                yield from self._instances(universal, site)

    def add_universal(self, fact: Fact) -> Iterator[Fact]:
        options = []
        for index in fact.indices:
            shifts = ((read - index.poly).number for _, read in reads(fact.poly) if index in read.free)
            whole = dict.fromkeys(int(shift) for shift in shifts if shift is not None and shift % 1 == 0)
            options.append((kind(index.axis), tuple(whole) or (0,)))
        universal = _Universal(fact, context(fact.poly), steps_in(fact.poly), tuple(options))
        place = max(universal.context, key=lambda place: [a.order for a in place[1].atoms()], default=None)
        self._universals.setdefault(place, []).append(universal)
        for site in list(self._sites.get(place, ())):
            yield from self._instances(universal, site)

    def _instances(self, universal: _Universal, site: _Site) -> Iterator[Fact]:
        spend(0.1)
        if not universal.context <= site.places:
            return
        if universal.steps and universal.steps.isdisjoint(site.steps or self._stated):
            in_induction = all(any(v.role == "integer" for v in step.free) for step in site.steps)
            if not (in_induction and any(step.free and step in self._stated for step in universal.steps)):
                return
        fact = universal.fact
        # A fact that reads two neighbours would lead from each site to the next, and on for ever.
        options = [
            [
                term - shift if shift else term
                for term in site.terms.get(name, ())
                for shift in shifts
                if len(shifts) == 1 or term in self._stated or term.atom is not None
            ]
            for name, shifts in universal.options
        ]
        for terms in itertools.product(*options):
            if (key := (id(universal), terms)) not in self._known:
                self._known.add(key)
                ranges = [within(term, index.axis) for term, index in zip(terms, fact.indices, strict=True)]
                if None not in ranges:
                    found = fact.replaced(dict(zip(fact.indices, terms, strict=True)))
                    guards = (*found.guards, *(guard for tests in ranges for guard in tests or ()))
                    yield replace(found, indices=(), guards=guards)
