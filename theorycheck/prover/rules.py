"""The facts that hold of one atom, whatever the claim."""

from collections.abc import Iterator
from fractions import Fraction

from flint import arb, fmpq

from theorycheck.prover import scalars
from theorycheck.prover.ledger import Fact
from theorycheck.prover.scalars import Applied, Condition, named
from theorycheck.prover.tensors import Entry, Maximum, Normalised, Sum, is_endless, length, total, within
from theorycheck.prover.terms import (
    ONE,
    ZERO,
    Atom,
    Group,
    Number,
    Poly,
    Variable,
    added,
    is_positive,
    is_whole,
    product,
    variable,
)

BOUNDED, ATTAINED, SIGN = "no entry exceeds the maximum", "the maximum is attained", "its sign"
"""The reasons that a written proof puts in its own words."""

_DIGITS = 10**15  # of an irrational constant


def by_nature(atom: Atom) -> Iterator[Fact]:
    """The bounds that an atom has by what it is."""
    if type(atom) is Group and not is_positive(atom.parts[0]):
        return  # a divisor may be 0 here: under a guard, an equation is also read a step before its first
    is_law = type(atom) is Entry and atom.function.law
    if atom.least is not None and (atom.axis is None or is_positive(atom.axis)):
        why = "a probability is not negative" if is_law else SIGN
        yield Fact(atom.poly - atom.least, ">" if atom.open and atom.most is None else ">=", why)
    if atom.most is not None:
        yield Fact(atom.most - atom.poly, ">" if atom.open else ">=", "its range")
    if is_law:
        yield Fact(1 - atom.poly, ">=", "a probability is at most 1")
    if atom.axis is not None and type(atom) is not Variable:
        yield Fact(
            atom.axis - 1 - atom.poly, ">=", "an index lies on its axis", guards=(Condition(atom.axis - 1),)
        )


def by_definition(entry: Entry) -> Iterator[Fact]:
    """The equations of an entry's function, at its indices."""
    for pattern, fact in entry.function.equations:
        values: dict[Variable, Poly] = {}
        guards: list[Condition] | None = []
        for wanted, index in zip(pattern, entry.parts, strict=True):
            shift = wanted.terms.get((), 0)
            slot = (wanted - shift).atom
            if type(slot) is Variable and slot in fact.indices:
                values[slot], more = index - shift, within(index - shift, slot.axis)
            else:
                more = [Condition(index - wanted), Condition(wanted - index)]
            guards = None if guards is None or more is None else guards + more
        if guards is not None:
            yield Fact(fact.poly.replaced(values), fact.sign, fact.why, guards=tuple(guards))
            there = entry.function(*(wanted.replaced(values) for wanted in pattern))
            yield Fact(entry.poly - there, "==", "the two steps are one", guards=tuple(guards))


def bounds_every_entry(entry: Entry, function: Maximum) -> Iterator[Fact]:
    """A maximum is at least each entry, and a maximum of |x| at least x and −x."""
    indices = tuple(variable("any", place, length(index)) for place, index in enumerate(function.indices))
    body = function.at(entry.parts, [index.poly for index in indices])
    is_norm = body.atom is not None and named(body.atom, "abs")
    for value in (body.atom.parts[0], -body.atom.parts[0]) if body.atom and is_norm else (body,):
        yield Fact(entry.poly - value, ">=", BOUNDED, indices)


def bounds_every_magnitude(entry: Entry, function: Maximum) -> Iterator[Fact]:
    """A maximum of |x| is at least each |x| itself, which matters only where that is averaged."""
    indices = tuple(variable("any", place, length(index)) for place, index in enumerate(function.indices))
    body = function.at(entry.parts, [index.poly for index in indices])
    if named(body.atom, "abs"):
        yield Fact(entry.poly - body, ">=", "no entry exceeds the maximum", indices)


def is_attained(entry: Entry, function: Maximum) -> Fact:
    """A maximum equals its entry at the witnesses."""
    at_witnesses = function.at(entry.parts, [witness(*entry.parts) for witness in function.witnesses])
    guards = tuple(Condition(length(index) - 1) for index in function.indices)
    return Fact(at_witnesses - entry.poly, "==", ATTAINED, guards=guards)


def telescoped(entry: Entry, function: Maximum, largest_drop: Poly) -> Fact:
    """M(t) ≤ M(last) + (last − t)·``largest_drop``, where that is the largest M(u) − M(u + 1)."""
    [t], last = entry.parts, length(function.arguments[0]) - 1
    bound = function(last) + (last - t) * largest_drop - entry.poly
    return Fact(bound, ">=", "summing over the remaining steps", guards=(Condition(t), Condition(last - t)))


def compounded(entry: Entry, function: Maximum, rate: Poly, largest_gain: Poly) -> Fact:
    """M(k) ≤ bᵏ·M(0) + (1 − bᵏ)/(1 − b)·``largest_gain``, where that is the largest M(j + 1) − b·M(j)."""
    [k] = entry.parts
    shrunk = scalars.power(rate, k)
    bound = (1 - rate) * (shrunk * function(ZERO) - entry.poly) + (1 - shrunk) * largest_gain
    guards = [Condition(k), Condition(rate), Condition(1 - rate, True)]
    # The endless axis is as long as the inputs need, but a witness on it may be at its very end.
    if room := [atom.axis - 1 - atom.poly for atom in k.atoms() if atom.axis and is_endless(atom.axis)]:
        guards.append(Condition(length(function.arguments[0]) - 1 - k - added(room)))
    return Fact(bound, ">=", "summing over the iterations", guards=tuple(guards))


def at_least_each_term(atom: Sum) -> Fact:
    """A sum of terms that are not negative is at least each of them."""
    [index] = atom.indices
    each = variable("any", 0, length(index))
    return Fact(
        atom.poly - atom.parts[0].replaced({index: each.poly}), ">=", "a sum is at least each term", (each,)
    )


def logarithm_of_root(root: Atom) -> Fact:
    [x] = root.parts
    return Fact(
        scalars.log(x) - 2 * scalars.log(root.poly),
        "==",
        "the logarithm of a root",
        guards=(Condition(x, True),),
    )


def of_function(atom: Applied) -> Iterator[Fact]:
    """What is known of |x|, a maximum of two, a choice by cases, a root, exp, log or a power."""
    y, x = atom.poly, atom.parts[0]
    if atom.name == "abs":
        yield from (Fact(y - side, ">=", "$x \\le |x|$") for side in (x, -x))
        yield from _by_cases(Condition(x), y, x, -x, "this case")
        if len(x.terms) > 1 and all(is_positive(product(m), or_zero=True) for m in x.terms):
            yield Fact(Poly({m: abs(c) for m, c in x.terms.items()}) - y, ">=", "the triangle inequality")
    elif atom.name == "max":
        yield from (Fact(y - side, ">=", "the larger of two is at least each") for side in atom.parts)
        yield from _by_cases(Condition(x - atom.parts[1]), y, x, atom.parts[1], "this case")
    elif atom.name == "if":
        yield from _by_cases(Condition(x), y, atom.parts[1], atom.parts[2], "this case")
    elif atom.name == "same":
        yield from _by_cases(Condition(-scalars.absolute(x - atom.parts[1])), y, ONE, ZERO, "this case")
    elif atom.name == "sign":
        yield from _by_cases(Condition(x), y, ONE, -ONE, "this case")
    elif atom.name == "sqrt":
        yield Fact(y * y - x, "==", "the definition of the root", guards=(Condition(x),))
    elif atom.name == "exp":
        yield from of_exponential(y, x)
    elif atom.name == "log":
        yield from _of_logarithm(y, x)
    elif atom.name == "pow":
        yield from _of_power(y, x, atom.parts[1])
    if (
        atom.name in ("sqrt", "exp", "log")
        and (value := x.number) is not None
        and (value > 0 or atom.name == "exp")
    ):
        yield from _enclosure(y, atom.name, value)


def _by_cases(test: Condition, y: Poly, then: Poly, otherwise: Poly, why: str) -> Iterator[Fact]:
    yield Fact(y - then, "==", why, guards=(test,))
    yield Fact(y - otherwise, "==", why, guards=(test.negated(),))


def of_exponential(y: Poly, x: Poly) -> Iterator[Fact]:
    """Bounds on y = eˣ by its Taylor polynomials."""
    square = 1 + x + x * x * Fraction(1, 2)
    yield Fact(y - 1 - x, ">=", "$e^x \\ge 1 + x$")
    yield Fact(1 - y * (1 - x), ">=", "$e^{-x} \\ge 1 - x$")
    why = "$e^x$ against $1 + x + x^2/2$"
    yield Fact(y - square, ">=", why, guards=(Condition(x),))
    yield Fact(square - y, ">=", why, guards=(Condition(-x),))
    yield Fact(1 - y * (square - 2 * x), ">=", why, guards=(Condition(-x),))
    yield Fact(1 + x + x * x - y, ">=", "$e^x \\le 1 + x + x^2$ up to $x = 1$", guards=(Condition(1 - x),))


def _of_logarithm(y: Poly, x: Poly) -> Iterator[Fact]:
    positive, above = Condition(x, True), Condition(x - 1)
    yield Fact(x - 1 - y, ">=", "$\\log x \\le x - 1$", guards=(positive,))
    yield Fact(x * y - x + 1, ">=", "$\\log x \\ge 1 - 1/x$", guards=(positive,))
    lower, upper = (x + 1) * y - 2 * (x - 1), (x - 1) * (x + 5) - (4 * x + 2) * y
    why = "$\\log x$ against $2(x - 1)/(x + 1)$"
    yield Fact(lower, ">=", why, guards=(above,))
    yield Fact(-lower, ">=", why, guards=(positive, Condition(1 - x)))
    yield Fact(upper, ">=", "$\\log x \\le (x - 1)(x + 5)/(4x + 2)$", guards=(positive,))


def _of_power(y: Poly, base: Poly, exponent: Poly) -> Iterator[Fact]:
    signed, natural = Condition(base), Condition(exponent)
    yield Fact(1 - y, ">=", "a power of at most 1", guards=(signed, Condition(1 - base), natural))
    yield Fact(y - 1, ">=", "a power of at least 1", guards=(Condition(base - 1), natural))
    yield Fact(y, ">", "a power of a positive number", guards=(Condition(base, True),))
    if (missing := -exponent.terms.get((), 0)) > 0 and missing.denominator == 1:
        whole = scalars.power(base, exponent + missing)
        yield Fact(y * base ** int(missing) - whole, "==", "a law of powers", guards=(signed, natural))
    bernoulli = y - 1 - exponent * (base - 1)
    yield Fact(
        bernoulli,
        ">=",
        "Bernoulli's inequality",
        guards=(signed, natural if is_whole(exponent) else Condition(exponent - 1)),
    )
    yield Fact(-bernoulli, ">=", "Bernoulli's inequality", guards=(signed, natural, Condition(1 - exponent)))


def of_power_as_exponential(atom: Applied) -> Iterator[Fact]:
    """A power against exp and log. Those bring more atoms, so this waits until nothing else has worked."""
    base, exponent = atom.parts
    yield Fact(
        scalars.exp(exponent * (base - 1)) - atom.poly,
        ">=",
        "$x \\le e^{x - 1}$",
        guards=(Condition(base), Condition(exponent)),
    )
    yield Fact(
        scalars.exp(exponent * scalars.log(base)) - atom.poly,
        "==",
        "the definition of a power",
        guards=(Condition(base, True),),
    )


def _enclosure(y: Poly, name: str, x: Number) -> Iterator[Fact]:
    ball = getattr(arb(fmpq(x.numerator, x.denominator)), name)() * _DIGITS
    if ball.is_finite() and abs(ball) < _DIGITS**3:
        middle = int(ball.mid().floor().unique_fmpz())
        yield Fact(y - Fraction(middle - 1, _DIGITS), ">=", "its value")
        yield Fact(Fraction(middle + 2, _DIGITS) - y, ">=", "its value")


def of_pair(name: str, first: tuple[Poly, Poly], second: tuple[Poly, Poly]) -> Iterator[Fact]:
    """exp lies above its tangents and log below, which also makes both rise. Each pair is (f(x), x)."""
    for (y, x), (v, u) in ((first, second), (second, first)):
        if name == "exp":
            yield Fact(y - v * (1 + x - u), ">=", "exp lies above its tangents")
        else:
            guards = Condition(x, True), Condition(u, True)
            yield Fact(x - u - u * (y - v), ">=", "log lies below its tangents", guards=guards)


def jensen(index: Variable, law: Poly, body: Poly) -> Iterator[Fact]:
    """Jensen's inequality for the mean of a square, a root, an exponential or a logarithm."""
    [monomial] = body.terms
    body = product(monomial)
    why = "Jensen's inequality"

    def mean(x: Poly) -> Poly:
        return total([index], law * x)

    if monomial and all(power % 2 == 0 for _, power in monomial):
        yield Fact(mean(body) - mean(product((atom, power // 2) for atom, power in monomial)) ** 2, ">=", why)
    if monomial and all(named(atom, "exp") for atom, _ in monomial):
        yield Fact(mean(body) - scalars.exp(mean(scalars.log(body))), ">=", why)
    if (
        body.atom is not None
        and named(body.atom, "sqrt")
        and is_positive(x := body.atom.parts[0], or_zero=True)
    ):
        yield Fact(scalars.root(mean(x)) - mean(body), ">=", why)
    if body.atom is not None and named(body.atom, "log") and is_positive(x := body.atom.parts[0]):
        yield Fact(scalars.log(mean(x)) - mean(body), ">=", why)


def between_extremes(index: Variable, law: Poly, x: Poly, least: Poly, most: Poly) -> Fact:
    """E (most − x)(x − least) ≥ 0, which bounds a variance by the range."""
    return Fact(total([index], law * (most - x) * (x - least)), ">=", "each value lies between the extremes")


def cauchy_schwarz(index: Variable, weight: Poly, x: Poly, y: Poly) -> Fact:
    xx, yy, xy = (total([index], weight * u * v) for u, v in ((x, x), (y, y), (x, y)))
    return Fact(xx * yy - xy * xy, ">=", "the Cauchy–Schwarz inequality")


def entropy(index: Variable, law: Poly) -> Iterator[Fact]:
    """An entropy lies between 0 and the logarithm of the number of outcomes."""
    negative = total([index], law * scalars.log(law))
    yield Fact(-negative, ">=", "an entropy is not negative")
    yield Fact(negative + scalars.log(length(index)), ">=", "an entropy is at most the log of the outcomes")
    if is_positive(law):
        any_index = variable("any", 0, length(index))
        yield Fact(
            -scalars.log(law).replaced({index: any_index.poly}),
            ">=",
            "the log of a probability is at most 0",
            (any_index,),
        )


def gibbs(index: Variable, law: Poly, positive_law: Poly) -> Fact:
    gap = scalars.log(law) - scalars.log(positive_law)
    return Fact(total([index], law * gap), ">=", "a Kullback–Leibler divergence is not negative")


def below_chi_square(index: Variable, law: Poly, positive_law: Poly) -> Fact:
    gap = law * positive_law**-1 - 1 - scalars.log(law) + scalars.log(positive_law)
    return Fact(total([index], law * gap), ">=", "$\\log x \\le x - 1$")


def of_normalised(entry: Entry, function: Normalised) -> Fact:
    mass = function.mass(*entry.parts[:-1])
    gap = entry.poly * mass - function.weight(*entry.parts)
    return Fact(gap, "==", "the weights are normalised", guards=(Condition(mass, True),))


def as_signed_sum(norm: Sum, difference: Poly) -> Fact:
    """Σ|x| = Σ sign(x)·x, which turns a norm into an average of something bounded."""
    return Fact(
        total(norm.indices, scalars.sign_of(difference) * difference) - norm.poly,
        "==",
        "$|x| = x \\operatorname{sign} x$",
    )
