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

Assertion = tuple[str, str]
"""A reason, which may be empty, and a formula."""

_QUESTION = 3_000  # effort, to learn whether a question needs its integers


def smtlib(derivations: Iterable[tuple[str, Derivation]]) -> str:
    """The questions for some derivations, each under its title. Every one stands alone."""
    questions = []
    for title, derivation in derivations:
        script = smt.Script(integers=derivation.integers)
        assertions = list(_covering(derivation, script))
        if _has_integers(script) and _holds_for_reals(derivation):
            script.integers = False
        questions.append(_question(title, script, assertions))
        for tree in derivation.trees:
            assert derivation.parameters is not None
            script = smt.Script()  # a sum of facts is a contradiction among the reals
            questions.append(_question(title, script, list(_sums(tree, derivation.parameters, script))))
    return "(reset)\n".join(questions)


def _has_integers(script: smt.Script) -> bool:
    return script.integers and any(atom and atom.whole for atom in script.variables.values())


def _holds_for_reals(derivation: Derivation) -> bool:
    script = smt.Script()
    formulas = [formula for _, formula in _covering(derivation, script)]
    return smt.Solver(script, formulas).is_possible(range(len(formulas)), _QUESTION) is False


def _question(title: str, script: smt.Script, assertions: list[Assertion]) -> str:
    # A solver picks its method by the logic, and has a complete one only where there are no integers.
    logic = f"(set-logic {'QF_NIRA' if _has_integers(script) else 'QF_NRA'})"
    lines = [f"{_comment(why)}(assert {formula})" for why, formula in assertions]
    return "\n".join([logic, _comment(title).rstrip(), *script.preamble(), *lines, "(check-sat)", ""])


def _covering(derivation: Derivation, script: smt.Script) -> Iterator[Assertion]:
    """The facts about the parameters, at values that lie in the region of no tree."""
    for fact in derivation.facts:
        yield fact.why, script.fact(fact)
    if (parameters := derivation.parameters) is not None:
        for atom in parameters.atoms:
            script.atom(atom)
        yield from (("", f"(not {region(tree, parameters, script)})") for tree in derivation.trees)


def _comment(text: str) -> str:
    return f"; {' '.join(text.encode('ascii', 'replace').decode().split())}\n" if text else ""


def _sums(tree: Tree, parameters: Parameters, script: smt.Script) -> Iterator[Assertion]:
    """A tree's facts, in its region. Each has a hint that is always true: w, x ≥ 0 give wx ≥ 0."""
    for atom in parameters.atoms:
        script.atom(atom)
    yield "", region(tree, parameters, script)
    for step in (step for leaf in leaves(tree) for step in leaf.steps):
        fact, weight, term = step.fact, smt.ring_polynomial(step.weight), _cleared(step, parameters, script)
        guards = [f"(> {smt.ring_polynomial(step.scale)} 0.0)", *map(script.condition, fact.guards)]
        yield fact.why, smt.guarded(guards, term, fact.sign)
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


def _hints(fact: Fact, weight: str, term: str) -> Iterator[Assertion]:
    for sign in {"==": ["=="], ">=": [">="], ">": [">=", ">"]}[fact.sign]:
        premises = [smt.guarded([], term, sign)] + ([] if sign == "==" else [smt.guarded([], weight, sign)])
        yield "", smt.guarded(premises, f"(* {weight} {term})", sign)
