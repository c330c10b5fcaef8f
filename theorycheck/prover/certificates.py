"""Finding a sum of facts that is a contradiction: by a linear programme at one value of the parameters, and
then exactly, as a function of them.

The programme only suggests which facts to add. The sum is formed again in exact polynomial arithmetic.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import highspy
import numpy as np

from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Parameters, Ratio, Sample
from theorycheck.prover.terms import Monomial, spend

_SUPPORT = 1e-9  # a smaller multiplier, beside the largest, is the solver's rounding
_RANGE_COST = 30  # a proof that needs no declared range reaches further, so is worth some more steps
_MOST_ITERATIONS = 20_000


@dataclass(frozen=True)
class Step:
    """``weight`` times ``scale`` times a fact. Both are polynomials in the parameters.

    ``scale`` is positive, and clears the fact's denominators.
    """

    fact: Fact
    weight: Any
    scale: Any


@dataclass(frozen=True)
class Certificate:
    """Steps whose sum is ``constant``, wherever each of ``vanishing`` is 0.

    That is a contradiction wherever the weight of each inequality is not negative, and either the constant is
    negative, or it is 0 and some strict inequality has a positive weight.
    """

    steps: Sequence[Step]
    constant: Any
    vanishing: Sequence[Any]


def suggest(facts: Sequence[Fact], rows: Sequence[dict[Monomial, Any]]) -> dict[int, float] | None:
    """Multipliers, by the position of each fact, that make a contradiction of few of them. None if none do.

    ``rows`` are the facts with the parameters fixed.
    """
    places: dict[Monomial | None, int] = {(): 0, None: 1}  # the constant term, and the normalisation
    starts, indices, values, costs, owners = [0], [], [], [], []
    for position, (fact, row) in enumerate(zip(facts, rows, strict=True)):
        entries = [(places.setdefault(m, len(places)), float(c)) for m, c in row.items() if c]
        entries.append((1, (fact.sign == ">") - float(row.get((), 0))))
        for sign in (1, -1) if fact.sign == "==" else (1,):
            indices += [place for place, _ in entries]
            values += [sign * value for _, value in entries]
            starts.append(len(indices))
            costs.append(_cost(fact))
            owners.append((position, sign))
    spend(20 + len(indices) / 4)
    lp = highspy.HighsLp()
    lp.num_col_, lp.num_row_ = len(costs), len(places)
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = (
        np.array(costs),
        np.zeros(len(costs)),
        np.full(len(costs), np.inf),
    )
    lower, upper = np.zeros(len(places)), np.zeros(len(places))
    lower[:2], upper[1] = (-np.inf, 1), 1
    lp.row_lower_, lp.row_upper_ = lower, upper
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = starts, indices, values
    solver = highspy.Highs()
    for option, value in {
        "output_flag": False,
        "solver": "simplex",
        "simplex_iteration_limit": _MOST_ITERATIONS,
    }.items():
        solver.setOptionValue(option, value)
    solver.passModel(lp)
    solver.run()
    spend(max(solver.getInfo().simplex_iteration_count, 0))
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    solution = solver.getSolution().col_value
    least = _SUPPORT * max(solution)
    return {position: sign * x for (position, sign), x in zip(owners, solution, strict=True) if x > least}


def _cost(fact: Fact) -> float:
    if fact.is_declared:
        return _RANGE_COST
    return 1.0 + 0.01 * len(fact.poly.terms)


def certify(facts: Sequence[Fact], guesses: Sequence[float], sample: Sample) -> Certificate | None:
    """The sum of these facts as a function of the parameters, if it is a contradiction at the sample."""
    parameters = sample.parameters
    cleared = [cleared_of_denominators(fact, sample) for fact in facts]
    equations: dict[Monomial, dict[int, Ratio]] = {}
    for position, (_, row) in enumerate(cleared):
        for monomial, polynomial in row.items():
            equations.setdefault(monomial, {})[position] = Ratio(polynomial, parameters.one)
    constants = equations.pop((), {})
    guesses = [
        x / float(parameters.at(scale, sample.values)) for x, (scale, _) in zip(guesses, cleared, strict=True)
    ]
    weights = _null_vector([*equations.values(), constants], guesses, sample)
    sums: dict[Monomial, Any] = {}
    for weight, (_, row) in zip(weights, cleared, strict=True):
        for monomial, polynomial in row.items():
            sums[monomial] = sums.get(monomial, 0) + weight * polynomial
    constant = sums.pop((), parameters.one * 0)
    steps = [
        Step(f, w, scale) for f, w, (scale, _) in zip(facts, weights, cleared, strict=True) if not w.is_zero()
    ]
    found = Certificate(
        steps, constant, [polynomial for polynomial in sums.values() if not polynomial.is_zero()]
    )
    return found if _holds_at(found, sample) else None


def cleared_of_denominators(fact: Fact, sample: Sample) -> tuple[Any, dict[Monomial, Any]]:
    """A polynomial that is positive at the sample, and the fact's coefficients multiplied by it."""
    coefficients = sample.parameters.coefficients(fact.poly)
    scale = _common_denominator(list(coefficients.values()), sample)
    return scale, {monomial: ratio.top * (scale / ratio.bottom) for monomial, ratio in coefficients.items()}


def _common_denominator(ratios: Sequence[Ratio], sample: Sample) -> Any:
    scale = sample.parameters.one
    for ratio in ratios:
        scale = scale * (ratio.bottom / scale.gcd(ratio.bottom))
    return scale if sample.parameters.at(scale, sample.values) > 0 else -scale


def _null_vector(equations: list[dict[int, Ratio]], guesses: Sequence[float], sample: Sample) -> list[Any]:
    """Polynomials that solve the equations, by elimination on pivots that do not vanish at the sample.

    The last equation is used only if the others leave the solution open.
    """
    parameters: Parameters = sample.parameters
    solved: dict[
        int, dict[int, Ratio]
    ] = {}  # each pivot as a combination of the unknowns that are still free
    for equation in [*sorted(equations[:-1], key=len), equations[-1]]:
        if len(solved) == len(guesses) - 1:
            break
        row = _substituted(equation, solved)
        usable = [j for j, ratio in row.items() if parameters.at(ratio.top, sample.values) != 0]
        if usable:
            pivot = min(usable, key=lambda j: len(row[j].top) + len(row[j].bottom))
            factor = -row.pop(pivot)
            value = {j: ratio / factor for j, ratio in row.items()}
            solved = {j: _substituted(other, {pivot: value}) for j, other in solved.items()} | {pivot: value}
    free = [j for j in range(len(guesses)) if j not in solved]
    unit = abs(guesses[free[0]])
    ratios = {j: parameters.number(Fraction(guesses[j] / unit).limit_denominator(10**6)) for j in free}
    for j, combination in solved.items():
        ratios[j] = sum((ratio * ratios[k] for k, ratio in combination.items()), parameters.number(0))
    scale = _common_denominator(list(ratios.values()), sample)
    return [ratios[j].top * (scale / ratios[j].bottom) for j in range(len(guesses))]


def _substituted(row: dict[int, Ratio], solved: dict[int, dict[int, Ratio]]) -> dict[int, Ratio]:
    if solved.keys().isdisjoint(row):
        return dict(row)
    found: dict[int, Ratio] = {}
    for j, ratio in row.items():
        for k, term in (
            ((k, ratio * other) for k, other in solved[j].items()) if j in solved else [(j, ratio)]
        ):
            found[k] = found[k] + term if k in found else term
    return {j: ratio for j, ratio in found.items() if ratio}


def _holds_at(certificate: Certificate, sample: Sample) -> bool:
    def at(polynomial: Any) -> Any:
        return sample.parameters.at(polynomial, sample.values)

    if any(at(polynomial) != 0 for polynomial in certificate.vanishing):
        return False
    if any(at(step.weight) < 0 for step in certificate.steps if step.fact.sign != "=="):
        return False
    strict = any(at(step.weight) > 0 for step in certificate.steps if step.fact.sign == ">")
    return bool(at(certificate.constant) < 0 or (at(certificate.constant) == 0 and strict))
