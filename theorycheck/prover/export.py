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
    """The questions for some derivations, each under its title."""
    lines = ["(set-logic ALL)"]
    for title, derivation in derivations:
        parameters, script = derivation.parameters, smt.Script(integers=derivation.integers)
        questions = [[f"{_comment(fact.why)}(assert {script.fact(fact)})" for fact in derivation.facts]]
        if parameters is not None:
            for atom in parameters.atoms:
                script.atom(atom)
            questions[0] += [
                f"(assert (not {region(tree, parameters, script)}))" for tree in derivation.trees
            ]
            questions += [list(_sums(tree, parameters, script)) for tree in derivation.trees]
        lines += [_comment(title).rstrip(), "(push 1)", *script.preamble()]
        for question in questions:
            lines += ["(push 1)", *question, "(check-sat)", "(pop 1)"]
        lines.append("(pop 1)")
    return "\n".join([*lines, ""])


def _comment(text: str) -> str:
    return f"; {' '.join(text.encode('ascii', 'replace').decode().split())}\n"


def _sums(tree: Tree, parameters: Parameters, script: smt.Script) -> Iterator[str]:
    """A tree's facts, in its region. Each has a hint that is always true: w, x ≥ 0 give wx ≥ 0."""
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
