"""Which trees of a derivation a reader is shown, and for which values of the parameters."""

from dataclasses import dataclass
from typing import Any

from theorycheck.prover.goals import Argument
from theorycheck.prover.scalars import Condition
from theorycheck.prover.solving import Split, Tree, leaves
from theorycheck.prover.tensors import Entry
from theorycheck.prover.terms import Poly, inner_atoms
from theorycheck.prover.writing.chains import Chain, chains, origin
from theorycheck.prover.writing.rows import Signs, Unwritable


@dataclass
class Region:
    """One tree of a derivation, with its chains by leaf, and the ``conditions`` under which those hold."""

    tree: Tree
    chains: dict[int, list[Chain]]
    conditions: list[Condition]
    signs: Signs

    def boundary(self) -> list[Condition]:
        """The conditions that only keep a parameter off the end of its range, as γ > 0 does."""
        return [c for c in self.conditions if c.strict and self.signs.follows(Condition(c.poly))]

    def equations(self) -> list[Poly]:
        """What is 0 throughout."""
        weak = (c.poly for c in self.conditions if not c.strict)
        return [
            poly
            for poly in weak
            if Condition(-poly) in self.conditions or self.signs.follows(Condition(-poly))
        ]


def start_of(argument: Argument) -> Poly:
    """What the main chain bounds: the side that reads tables, or the largest excess over the entries."""
    assert argument.derivation is not None
    goal, excess = argument.goal, argument.derivation.denial.poly
    if excess == goal.small - goal.large:
        small, large = (
            any(type(a) is Entry for a in inner_atoms([side])) for side in (goal.small, goal.large)
        )
        return -goal.large if large and not small else goal.small
    stated = (goal.small - goal.large).terms
    return Poly({monomial: c for monomial, c in excess.terms.items() if monomial not in stated})


def regions(argument: Argument) -> list[Region]:
    """The trees that a reader is shown: one, if it holds for all parameters but a boundary."""
    derivation = argument.derivation
    assert derivation is not None and derivation.parameters is not None
    found = []
    for tree in derivation.trees:
        signs, written = Signs(derivation.parameters, derivation.facts, tree), {}
        for leaf in leaves(tree):
            try:
                written[id(leaf)] = chains(leaf, derivation.denial, start_of(argument), signs)
            except Unwritable:
                for step in leaf.steps:
                    for guard in filter(lambda g: signs.parameters.is_fixed(g.poly), step.fact.guards):
                        signs.require(guard)
        tests = [c for c in signs.conditions if c.strict or Condition(c.poly, True) not in signs.conditions]
        region = Region(tree, written, tests, signs)
        if len(written) == len(list(leaves(tree))) and len(region.boundary()) == len(region.conditions):
            return [region]
        found.append(region)
    return found


def outline(tree: Tree) -> Any:
    """What two cases share when one mirrors the other: each step's reason, averaging and weight."""
    if isinstance(tree, Split):
        return sorted([outline(tree.then), outline(tree.otherwise)], key=str)
    steps = []
    for step in tree.steps:
        weight = -step.weight if step.weight.leading_coefficient() < 0 else step.weight
        kinds = [average.kind for average in origin(step.fact)[1]]
        steps.append((step.fact.why, kinds, len(step.fact.poly.terms), str(weight)))
    return sorted(steps)
