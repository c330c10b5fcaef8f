"""Facts as SMT-LIB text, and the questions that z3 is asked about them. Its work is bounded by steps."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import z3

from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import Condition
from theorycheck.prover.terms import Atom, Group, Monomial, Number, Poly, effort_left, remembered, spend

# How many of its own steps z3 takes in one unit of our effort. Steps of real arithmetic are slow ones.
LINEAR, NONLINEAR = 80, 10
_BACKSTOP_SECONDS = 20  # z3 does not count the time that it spends on huge numbers
_SIGNS = {">=": ">=", ">": ">", "==": "="}


def number(x: Number) -> str:
    text = f"{abs(x.numerator)}.0" if x.denominator == 1 else f"(/ {abs(x.numerator)}.0 {x.denominator}.0)"
    return f"(- {text})" if x < 0 else text


def applied(operator: str, terms: Sequence[str], neutral: str) -> str:
    return f"({operator} {' '.join(terms)})" if len(terms) > 1 else terms[0] if terms else neutral


def all_of(terms: Iterable[str]) -> str:
    return applied("and", list(dict.fromkeys(terms)), "true")


def ring_polynomial(polynomial: Any) -> str:
    """One of the parameters' polynomials. Their names are those that `Script` gives the same atoms."""
    names = polynomial.context().names()
    terms = []
    for powers, c in zip(polynomial.monoms(), polynomial.coeffs(), strict=True):
        factors = [name for name, power in zip(names, powers, strict=True) for _ in range(int(power))]
        terms.append(applied("*", [number(Fraction(int(c.p), int(c.q))), *factors], "1.0"))
    return applied("+", terms, "0.0")


class Script:
    """Collects the variables of the formulas that it writes. An atom is a real variable, and so is 1/atom.

    With ``integers``, an atom that is whole is declared to be.
    """

    def __init__(self, integers: bool = False) -> None:
        self.integers = integers
        self.variables: dict[str, Atom | None] = {}
        self.axioms: list[str] = []

    def atom(self, atom: Atom) -> str:
        if type(atom) is Group:
            return self.poly(atom.parts[0])
        self.variables[f"x{atom.order}"] = atom
        return f"x{atom.order}"

    def _inverse(self, atom: Atom) -> str:
        name = f"inverse{atom.order}"
        if name not in self.variables:
            self.variables[name] = None
            self.axioms.append(f"(or (= {self.atom(atom)} 0.0) (= (* {name} {self.atom(atom)}) 1.0))")
        return name

    def monomial(self, monomial: Monomial) -> list[str]:
        return [
            self.atom(a) if power > 0 else self._inverse(a)
            for a, power in monomial
            for _ in range(abs(power))
        ]

    def poly(self, poly: Poly) -> str:
        terms = [
            applied("*", [number(c), *self.monomial(monomial)], "1.0") for monomial, c in poly.terms.items()
        ]
        return applied("+", terms, "0.0")

    def condition(self, test: Condition) -> str:
        return f"({'>' if test.strict else '>='} {self.poly(test.poly)} 0.0)"

    def fact(self, fact: Fact) -> str:
        return guarded([self.condition(guard) for guard in fact.guards], self.poly(fact.poly), fact.sign)

    def preamble(self) -> list[str]:
        lines = []
        for name, atom in self.variables.items():
            if self.integers and atom is not None and atom.whole:
                lines += [
                    f"(declare-const whole{name} Int)",
                    f"(define-fun {name} () Real (to_real whole{name}))",
                ]
            else:
                lines.append(f"(declare-const {name} Real)")
        return lines + [f"(assert {axiom})" for axiom in self.axioms]


def guarded(guards: Sequence[str], term: str, sign: str) -> str:
    formula = f"({_SIGNS[sign]} {term} 0.0)"
    return f"(=> {all_of(guards)} {formula})" if guards else formula


def _context() -> Any:
    context = z3.Context()
    # Any thread may drop the last reference to a formula, as by collecting garbage, while z3 is at work.
    z3.Z3_enable_concurrent_dec_ref(context.ref())
    return context


class Solver:
    """Some formulas, of which any can be left out of a question. One z3 context serves a whole attempt."""

    def __init__(
        self, script: Script, formulas: Sequence[str], logic: str = "", pace: int = NONLINEAR
    ) -> None:
        self.context = remembered("z3", _context)
        text = "\n".join([*script.preamble(), *(f"(assert {formula})" for formula in formulas)])
        spend(30 + len(text) / 60)
        parsed = list(z3.parse_smt2_string(text, ctx=self.context))
        self.axioms, self.formulas = parsed[: len(script.axioms)], parsed[len(script.axioms) :]
        self.script, self.logic, self.pace = script, logic, pace
        self.last: Any = None
        self.found_solution = False

    def _run(self, effort: float, kept: Iterable[Any], *assumptions: Any) -> bool | None:
        solver = z3.SolverFor(self.logic, self.context) if self.logic else z3.SimpleSolver(self.context)
        solver.set(
            rlimit=max(int(min(effort, effort_left()) * self.pace), 1),
            timeout=1000 * _BACKSTOP_SECONDS,
        )
        for formula in (*self.axioms, *kept):
            z3.Z3_solver_assert(self.context.ref(), solver.solver, formula.as_ast())
        answer, self.last = solver.check(*assumptions), solver
        counted = solver.statistics()
        total = counted.get_key_value("rlimit count") if "rlimit count" in counted.keys() else 0  # noqa: SIM118
        before = remembered("z3 steps", lambda: [0])
        steps, before[0] = max(total - before[0], 0), max(total, before[0])
        spend(40 + steps / self.pace)
        self.found_solution = answer == z3.sat
        return None if answer == z3.unknown else answer == z3.sat

    def is_possible(self, kept: Iterable[int], effort: float) -> bool | None:
        """Whether these formulas can hold together. None if z3 does not find out within the effort."""
        return self._run(effort, [self.formulas[i] for i in kept])

    def core(self, effort: float) -> list[int] | None:
        """Some formulas that contradict each other, if z3 finds that they all do."""
        switches = [z3.Bool(f"on{i}", self.context) for i in range(len(self.formulas))]
        spend(3 * len(switches))
        if self._run(effort, map(z3.Implies, switches, self.formulas), *switches) is not False:
            return None
        return sorted(int(str(switch)[2:]) for switch in self.last.unsat_core())

    def reduced(self, kept: Sequence[int], optional: Iterable[int], effort: float) -> list[int]:
        """Contradictory formulas, without those of the optional ones that the contradiction does not need."""
        kept, enough = list(kept), max(effort_left() / 2, effort_left() - 5 * effort)
        for i in optional:
            rest = [j for j in kept if j != i]
            if effort_left() - effort > enough and self.is_possible(rest, effort) is False:
                kept = rest
        return kept

    def value(self, atom: Atom) -> Fraction:
        """An atom's value in the last solution, or a rational very near it."""
        whole = self.script.integers and atom.whole
        term = (
            z3.Int(f"wholex{atom.order}", self.context) if whole else z3.Real(f"x{atom.order}", self.context)
        )
        value = self.last.model().eval(term, model_completion=True)
        if whole:
            return Fraction(value.as_long())
        return (value.approx(20) if z3.is_algebraic_value(value) else value).as_fraction()
