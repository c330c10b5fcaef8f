"""A generic index of a sum, with the weights under which facts about it are averaged."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import named
from theorycheck.prover.sites import context
from theorycheck.prover.tensors import (
    Entry,
    Sum,
)
from theorycheck.prover.terms import (
    Atom,
    Poly,
    Variable,
    remembered,
    variable,
)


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


def generics_of(fact: Fact) -> list[Variable]:
    free = fact.poly.free.union(*(guard.poly.free for guard in fact.guards))
    return [v for v in free if v.role == "generic"]


def is_kernel(atom: Atom) -> bool:
    """Whether an entry is one of a distribution over the next state, given this one."""
    if type(atom) is not Entry or not atom.function.law:
        return False
    return atom.function.axes[-1] in atom.function.axes[:-1]


def next_state(axis: Poly) -> Variable:
    """The generic next state, which all kernels on an axis share."""
    return variable("generic", "next", axis)


def is_plain(function: Poly, index: Variable) -> bool:
    """Whether a function depends on no other state or action than this index, and holds no sum or weight."""

    def check() -> bool:
        if any(type(atom) is Sum or (type(atom) is Entry and atom.function.law) for atom in function.atoms()):
            return False
        others = [v for v in function.free if v.role == "generic" and v is not index]
        return not others and not context(function, index)

    return remembered(("plain", function, index), check)


def is_simple(function: Poly, index: Variable) -> bool:
    """Whether the extremes of a function are worth a witness."""
    return is_plain(function, index) and not any(named(atom, "sign") for atom in function.atoms())
