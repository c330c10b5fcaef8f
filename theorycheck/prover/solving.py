"""Deriving a contradiction from the facts about one goal, for every value of the parameters."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from theorycheck.prover import smt
from theorycheck.prover.certificates import Certificate, certify, suggest
from theorycheck.prover.facts import Facts
from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters, Sample
from theorycheck.prover.rules import is_attained
from theorycheck.prover.scalars import Applied, Condition, Enclosed, named
from theorycheck.prover.tensors import Entry, Maximum, Sum, is_steps
from theorycheck.prover.terms import Atom, Group, Monomial, Variable, inner_atoms, spend

_MOST_SAMPLES = 16
_MOST_SPLITS = 10
_SMALL_QUESTION = 3_000  # effort, for a question about the parameters alone
_LINEAR_QUESTION = 60_000
_NONLINEAR_QUESTION = 100_000
_MOST_NONLINEAR_FACTS = 400
# Values with no relation to each other, so that a proof at them is likely to be one at any.
_GENERIC = [Fraction(n, 997) for n in (873, 311, 541, 229, 677, 137, 419, 757)]
_GENERIC_WHOLE = [7, 3, 5, 2, 11, 4]


@dataclass(frozen=True)
class Split:
    """A proof by cases: one where a condition holds, and one where it does not."""

    condition: Condition
    then: "Tree"
    otherwise: "Tree"


Tree = Certificate | Split


@dataclass(frozen=True)
class Derivation:
    """Why the ``denial`` of a goal is impossible.

    Each of the ``trees`` is a contradiction for some values of the ``parameters``, and by the ``facts`` they
    cover all. With no trees, the facts contradict each other by real arithmetic alone.
    """

    denial: Fact
    facts: Sequence[Fact]
    parameters: Parameters | None = None
    trees: Sequence[Tree] = ()
    integers: bool = True
    """Whether the solver was told which atoms are whole."""

    def used(self) -> list[Fact]:
        """Every fact that it rests on."""
        steps = [step.fact for tree in self.trees for leaf in leaves(tree) for step in leaf.steps]
        return list({id(fact): fact for fact in (*self.facts, *steps)}.values())


def leaves(tree: Tree) -> Iterator[Certificate]:
    if isinstance(tree, Split):
        yield from leaves(tree.then)
        yield from leaves(tree.otherwise)
    else:
        yield tree


def is_scalar(atom: Atom) -> bool:
    """Whether an atom is made of scalar inputs, sizes and constants alone."""
    if type(atom) in (Group, Applied):
        return all(is_scalar(inner) for part in atom.parts for inner in part.atoms())
    return type(atom) in (Variable, Enclosed)


def _is_step(atom: Atom) -> bool:
    return atom.whole and (type(atom) is Variable or (atom.axis is not None and is_steps(atom.axis)))


def choose_parameters(facts: Facts) -> Parameters:
    """Few enough atoms that a proof is likely to be the same for all their values, yet the goal is linear."""
    chosen: dict[Atom, None] = {}

    def choose(atom: Atom) -> None:
        if type(atom) is Group:
            for inner in atom.parts[0].atoms():
                choose(inner)
        else:
            chosen[atom] = None

    for atom in facts.parameters:
        choose(atom)
    for fact in facts.ground:
        for atom in (atom for guard in fact.guards for atom in guard.poly.atoms() if _is_step(atom)):
            choose(atom)
        for monomial in fact.poly.terms:
            if len(monomial) > 1 and not all(is_scalar(atom) or _is_step(atom) for atom, _ in monomial):
                for atom in (atom for atom, _ in monomial if is_scalar(atom) or _is_step(atom)):
                    choose(atom)
    for fact in facts.stated:
        for monomial in fact.poly.terms:
            for atom in (atom for atom, power in monomial if power != 1 and is_scalar(atom)):
                choose(atom)
            left = [atom for atom, _ in monomial if atom not in chosen and type(atom) is not Group]
            for atom in sorted(left, key=_fitness)[1:]:
                choose(atom)
    return Parameters(chosen)


def _fitness(atom: Atom) -> tuple[int, int]:
    """How good a parameter an atom makes: a scalar best, and then a distance between distributions."""
    if is_scalar(atom):
        return 2, -atom.order
    body = atom.function.body if type(atom) is Entry and isinstance(atom.function, Maximum) else atom.poly
    return any(
        type(a) is Sum and any(named(f, "abs") for f in a.parts[0].atoms()) for a in inner_atoms([body])
    ), 0


class _Linear:
    """The facts at one sample, where they are linear."""

    def __init__(self, facts: Sequence[Fact], sample: Sample) -> None:
        self.sample, self.rows = sample, list[tuple[Fact, dict[Monomial, Any], tuple[Condition, ...]]]()
        for fact in facts:
            spend(len(fact.poly.terms) / 4)
            try:
                fixed = [guard for guard in fact.guards if sample.parameters.is_fixed(guard.poly)]
                if all(sample.poly(g.poly) > 0 if g.strict else sample.poly(g.poly) >= 0 for g in fixed):
                    self.rows.append(
                        (fact, sample.linear(fact.poly), tuple(g for g in fact.guards if g not in fixed))
                    )
            except ZeroDivisionError:  # the fact says nothing here
                continue

    def tree(
        self, splits: Sequence[Condition], decided: tuple[Condition, ...] = (), eager: int = 0
    ) -> Tree | None:
        """A contradiction by cases on the ``splits``, in their order.

        The first ``eager`` are surely needed.
        """
        if not (eager and splits) and (certificate := self._certificate(decided)):
            return certificate
        if not splits:
            return None
        test = splits[0]
        then = self.tree(splits[1:], (*decided, test), eager and eager - 1)
        if then is None or not _depends(then, test):
            return then
        otherwise = self.tree(splits[1:], (*decided, test.negated()), eager and eager - 1)
        if otherwise is None or not _depends(otherwise, test.negated()):
            return otherwise
        return Split(test, then, otherwise)

    def _certificate(self, decided: tuple[Condition, ...]) -> Certificate | None:
        usable = [(fact, row) for fact, row, guards in self.rows if all(guard in decided for guard in guards)]
        usable += [(case_fact(test), self.sample.linear(test.poly)) for test in decided]
        found = suggest([fact for fact, _ in usable], [row for _, row in usable])
        return certify([usable[i][0] for i in found], list(found.values()), self.sample) if found else None

    def by_cases(self) -> Tree | None:
        """A contradiction that needs cases which z3 picks."""
        script, columns = smt.Script(), dict[Monomial, str]()

        def linear(row: dict[Monomial, Any]) -> str:
            terms = [
                f"(* {smt.number(c)} {columns.setdefault(m, f'c{len(columns)}')})" if m else smt.number(c)
                for m, c in row.items()
            ]
            return smt.applied("+", terms, "0.0")

        def test(guard: Condition) -> str:
            return smt.guarded([], linear(self.sample.linear(guard.poly)), ">" if guard.strict else ">=")

        formulas = [smt.guarded(list(map(test, guards)), linear(row), f.sign) for f, row, guards in self.rows]
        script.variables = dict.fromkeys(columns.values())
        solver = smt.Solver(script, formulas, pace=smt.LINEAR)
        if (core := solver.core(_LINEAR_QUESTION)) is None:
            return None
        core = solver.reduced(core, [i for i in core if self.rows[i][2]], _SMALL_QUESTION)
        guards = (guard for i in core for guard in self.rows[i][2])
        splits = list(dict.fromkeys(guard.negated() if guard.strict else guard for guard in guards))
        if len(splits) > _MOST_SPLITS:
            return None
        self.rows = [self.rows[i] for i in core]
        return self.tree(splits)


def case_fact(test: Condition) -> Fact:
    """The condition of a case, as a fact that holds only in it."""
    return Fact(test.poly, ">" if test.strict else ">=", "this case", guards=(test,))


def _depends(tree: Tree, test: Condition) -> bool:
    return any(test in step.fact.guards for leaf in leaves(tree) for step in leaf.steps)


def _signs(denial: Fact) -> list[Condition]:
    """The signs of what the goal takes the absolute value of, on its smaller side."""
    found = []
    for monomial, c in denial.poly.terms.items():
        for atom, _ in monomial if c > 0 else ():
            inner = [atom]
            if type(atom) is Entry and isinstance(atom.function, Maximum):
                inner = [
                    a for m, k in is_attained(atom, atom.function).poly.terms.items() for a, _ in m if k > 0
                ]
            found += [Condition(a.parts[0]) for a in inner if named(a, "abs")]
    return list(dict.fromkeys(found))[:3]


def region(tree: Tree, parameters: Parameters, script: smt.Script) -> str:
    """The values of the parameters at which a tree is a contradiction."""
    parts = []
    for leaf in leaves(tree):
        parts += [f"(= {smt.ring_polynomial(polynomial)} 0.0)" for polynomial in leaf.vanishing]
        for step in leaf.steps:
            parts.append(f"(> {smt.ring_polynomial(step.scale)} 0.0)")
            parts += [
                script.condition(guard) for guard in step.fact.guards if parameters.is_fixed(guard.poly)
            ]
            if step.fact.sign != "==":
                parts.append(f"(>= {smt.ring_polynomial(step.weight)} 0.0)")
        strict = [
            f"(> {smt.ring_polynomial(step.weight)} 0.0)" for step in leaf.steps if step.fact.sign == ">"
        ]
        constant = smt.ring_polynomial(leaf.constant)
        parts.append(f"(or (< {constant} 0.0) (and (= {constant} 0.0) {smt.applied('or', strict, 'false')}))")
    return smt.all_of(parts)


def linearly(facts: Facts) -> Derivation | None:
    """A derivation by sums of facts, with cases where they are needed."""
    parameters = choose_parameters(facts)
    polys = ((fact, [fact.poly, *(guard.poly for guard in fact.guards)]) for fact in facts.ground)
    known = [fact for fact, parts in polys if all(map(parameters.is_fixed, parts))]
    has_cases = any(named(atom, "max", "if", "same") for atom in facts.atoms) or facts.is_complete
    trees: list[Tree] = []
    for _ in range(_MOST_SAMPLES):
        script = smt.Script(integers=True)
        for atom in parameters.atoms:
            script.atom(atom)
        formulas = [
            *map(script.fact, known),
            *(f"(not {region(tree, parameters, script)})" for tree in trees),
        ]
        wishes = _wishes(parameters, script, len(trees))
        solver = smt.Solver(script, formulas + wishes)
        uncovered = solver.is_possible(range(len(formulas)), _SMALL_QUESTION)
        if uncovered is None:
            return None
        if not uncovered:
            optional = sorted(range(len(known)), key=lambda i: not known[i].uses)
            needed = solver.reduced(
                range(len(formulas)), [i for i in optional if known[i].uses], _SMALL_QUESTION
            )
            return Derivation(facts.denial, [known[i] for i in needed if i < len(known)], parameters, trees)
        linear = _Linear(facts.ground, _sample(solver, parameters, len(formulas)))
        signs = _signs(facts.denial)
        tree = linear.tree(signs, eager=len(signs)) or (linear.by_cases() if has_cases else None)
        if tree is None:
            return None
        trees.append(tree)
    return None


def _wishes(parameters: Parameters, script: smt.Script, turn: int) -> list[str]:
    """For each parameter in turn, the values that it had best take: a generic one, or at least not 0."""
    wishes = []
    for place, atom in enumerate(parameters.atoms, 3 * turn):
        value = _GENERIC_WHOLE[place % len(_GENERIC_WHOLE)] if atom.whole else _GENERIC[place % len(_GENERIC)]
        name = script.atom(atom)
        wishes += [
            f"(= {name} {smt.number(value)})",
            f"(= {name} {smt.number(Fraction(value, 256))})",
            f"(not (= {name} 0.0))",
        ]
    return wishes


def _sample(solver: smt.Solver, parameters: Parameters, required: int) -> Sample:
    """Values that no tree covers yet, as generic as can be had. The solver has just found some."""
    values, kept = {atom: solver.value(atom) for atom in parameters.atoms}, list(range(required))
    firsts = range(required, len(solver.formulas), 3)
    if solver.is_possible([*kept, *firsts], _SMALL_QUESTION):
        return Sample(parameters, {atom: solver.value(atom) for atom in parameters.atoms})
    for first in firsts:
        for wish in range(first, first + 3):
            if solver.is_possible([*kept, wish], _SMALL_QUESTION):
                kept.append(wish)
                values = {atom: solver.value(atom) for atom in parameters.atoms}
                break
    return Sample(parameters, values)


def by_real_arithmetic(facts: Facts) -> Derivation | None:
    """A contradiction that z3 finds with nothing fixed, which it does only among few facts."""
    relevant = _connected(facts.ground, facts.denial)
    if len(relevant) > _MOST_NONLINEAR_FACTS:
        return None
    is_indexed = any(
        type(atom) is Entry and atom.whole for atom in facts.atoms if atom.axis and atom.axis.number
    )
    script = smt.Script(integers=is_indexed)
    formulas = list(map(script.fact, relevant))
    solver = smt.Solver(script, formulas)
    if (core := solver.core(_NONLINEAR_QUESTION / 4)) is None:
        if solver.found_solution:
            return None
        script = smt.Script()  # z3's complete method, which is slower, and knows no integers
        solver, core = (
            smt.Solver(script, list(map(script.fact, relevant)), "QF_NRA"),
            list(range(len(relevant))),
        )
        if solver.is_possible(core, _NONLINEAR_QUESTION) is not False:
            return None
    needed = solver.reduced(core, sorted(core, key=lambda i: not relevant[i].is_declared), _SMALL_QUESTION)
    return Derivation(facts.denial, [relevant[i] for i in needed], integers=script.integers)


def _connected(facts: Sequence[Fact], denial: Fact) -> list[Fact]:
    """The facts without those that hold an atom of their own, and so can always be met."""
    kept = list(facts)
    while True:
        atoms = [inner_scalars(fact) for fact in kept]
        counts: dict[Atom, int] = {}
        for atom in itertools.chain(*atoms):
            counts[atom] = counts.get(atom, 0) + 1
        spend(len(kept))
        rest = [
            f
            for f in kept
            if f is denial
            or not any(len(m) == 1 and m[0][1] == 1 and counts.get(m[0][0]) == 1 for m in f.poly.terms)
        ]
        if len(rest) == len(kept):
            return kept
        kept = rest


def inner_scalars(fact: Fact) -> set[Atom]:
    """The variables that a fact has for a solver."""
    found = {atom for poly in (fact.poly, *(guard.poly for guard in fact.guards)) for atom in poly.atoms()}
    return found | set(inner_atoms(atom.poly for atom in found if type(atom) is Group))
