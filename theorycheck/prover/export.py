"""A proof as an SMT-LIB script, in which any solver must answer ``unsat`` to every question.

The script takes the instantiated facts as given, each with its reason. It checks that they contradict the
denial of each goal, for every value of the parameters.
"""

from collections.abc import Iterable, Iterator

from theorycheck.prover import smt
from theorycheck.prover.certificates import Step
from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters
from theorycheck.prover.solving import Derivation, Tree, leaves, region


def smtlib(derivations: Iterable[tuple[str, Derivation]]) -> str:
    """The questions for some derivations, each under its title. Every one stands alone."""
    questions = []
    for title, derivation in derivations:
        script = smt.Script(integers=derivation.integers)
        questions.append(_question(title, script, list(_covering(derivation, script))))
        for tree in derivation.trees:
            assert derivation.parameters is not None
            script = smt.Script()  # a sum of facts is a contradiction among the reals
            questions.append(_question(title, script, list(_sums(tree, derivation.parameters, script))))
    return "(reset)\n".join(questions)


def _question(title: str, script: smt.Script, assertions: list[str]) -> str:
    # A solver picks its method by the logic, and has a complete one only where there are no integers.
    has_integers = script.integers and any(atom and atom.whole for atom in script.variables.values())
    logic = f"(set-logic {'QF_NIRA' if has_integers else 'QF_NRA'})"
    return _comment(title) + "\n".join([logic, *script.preamble(), *assertions, "(check-sat)", ""])


def _covering(derivation: Derivation, script: smt.Script) -> Iterator[str]:
    """The facts about the parameters, at values that lie in the region of no tree."""
    for fact in derivation.facts:
        yield f"{_comment(fact.why)}(assert {script.fact(fact)})"
    if (parameters := derivation.parameters) is not None:
        for atom in parameters.atoms:
            script.atom(atom)
        yield from (f"(assert (not {region(tree, parameters, script)}))" for tree in derivation.trees)


def _comment(text: str) -> str:
    return f"; {' '.join(text.encode('ascii', 'replace').decode().split())}\n"


def _sums(tree: Tree, parameters: Parameters, script: smt.Script) -> Iterator[str]:
    """A tree's facts, in its region. Each has a hint that is always true: w, x ≥ 0 give wx ≥ 0."""
    for atom in parameters.atoms:
        script.atom(atom)
    yield f"(assert {region(tree, parameters, script)})"
    for step in (step for leaf in leaves(tree) for step in leaf.steps):
        fact, weight, term = step.fact, smt.ring_polynomial(step.weight), _cleared(step, parameters, script)
        guards = [f"(> {smt.ring_polynomial(step.scale)} 0.0)", *map(script.condition, fact.guards)]
        yield f"{_comment(fact.why)}(assert {smt.guarded(guards, term, fact.sign)})"
        yield from _hints(fact, weight, term)


def _cleared(step: Step, parameters: Parameters, script: smt.Script) -> str:
    terms = [
        smt.applied(
            "*",
            [smt.ring_polynomial(ratio.top * (step.scale / ratio.bottom)), *script.monomial(monomial)],
            "1.0",
        )
        for monomial, ratio in parameters.coefficients(step.fact.poly).items()
    ]
    return smt.applied("+", terms, "0.0")


def _hints(fact: Fact, weight: str, term: str) -> Iterator[str]:
    for sign in {"==": ["=="], ">=": [">="], ">": [">=", ">"]}[fact.sign]:
        premises = [smt.guarded([], term, sign)] + ([] if sign == "==" else [smt.guarded([], weight, sign)])
        yield f"(assert {smt.guarded(premises, f'(* {weight} {term})', sign)})"
