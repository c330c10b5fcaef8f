"""Claims of known truth.

A true claim is a law with its holes filled. A false one is such a claim with one slip, and is kept only
when the reference finds a point at which it fails.
"""

import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

import domains
import laws
from draft import HOLE, Draft
from reference import Reference

WEIGHTS = {**dict.fromkeys(laws.FAMILIES, 3), "mdps": 5, "opaque calls": 1, "exhaustive": 4, "chance": 1}
WHOLE = laws.INTEGERS + laws.INTEGER_ARRAYS + laws.NARROW
FINITE = [
    law
    for law in laws.REALS + laws.ARRAYS + laws.KEYS + laws.LOOPS + 2 * WHOLE
    if set(HOLE.findall(law)) <= set("xyzuvtgnijkUDd")  # the holes that can be filled from n and g alone
]
POINTS = 8


class LabelError(Exception):
    """The reference contradicts a label: the fault is the generator's, not the checker's."""


@dataclass
class Sample:
    """``slip`` says how a false claim was made false, and is empty for a true one."""

    family: str
    slip: str
    source: str
    reference: Reference

    def points(self, rng: random.Random, count: int, corners: bool) -> Iterator[domains.Point]:
        if self.family == "exhaustive":
            return domains.every_point(self.reference.domains)
        return (domains.draw(self.reference.domains, rng, corners and i % 2 == 1) for i in range(count))

    def failing_share(self) -> float:
        """The share of the whole space on which the claim fails. What is assumed away does not fail."""
        if self.family == "chance":
            return 1.0 if self.slip else 0.0  # its failure rate is the same everywhere
        failures = [
            self.reference.fails(point) for point in self.points(random.Random(0), 300, corners=False)
        ]
        return sum(failures) / len(failures)


def generate(seed: int, index: int) -> Sample:
    """The claim with this index, which depends on no other."""
    rng = random.Random(f"{seed}/{index}")
    (family,) = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
    true = rng.random() < 0.5
    if family == "chance":
        return _chance(rng, true)
    while True:
        sample = _deterministic(rng, family, true)
        fails = any(sample.reference.fails(point) for point in sample.points(rng, POINTS, corners=True))
        if true and fails:
            raise LabelError(f"this should be true:\n{sample.source}")
        if true or fails:
            return sample


def _split(relation: str) -> list[str]:
    return re.split(" ([≤≡]) ", relation)


def _written(rng: random.Random, small: str, sign: str, large: str) -> str:
    label = rng.choice(["", "", f', label="step {rng.randrange(10**6)}"'])
    if rng.random() < 0.5:
        return f"tc.{'le' if sign == '≤' else 'eq'}({small}, {large}{label})"
    return f"tc.{'ge' if sign == '≤' else 'eq'}({large}, {small}{label})"


def _sides(draft: Draft, law: str) -> tuple[str, str, str]:
    small, sign, large = _split(draft.fill(law, draft.rng.randint(0, 3)))
    if sign == "≡" and draft.rng.random() < 0.4:  # half of an identity is a bound that is always attained
        sign = "≤"
        small, large = draft.rng.sample([small, large], 2)
    return draft.local("lhs", small), sign, draft.local("rhs", large)


def _deterministic(rng: random.Random, family: str, true: bool) -> Sample:
    draft = Draft(rng, finite=family == "exhaustive", mild=family == "everyday calls")
    choices = FINITE if draft.finite else laws.FAMILIES[family]
    law = rng.choice(choices)
    small, sign, large = _sides(draft, law)

    # The sides' order of magnitude, so that a slip or an offset can be stated relative to it.
    plain = Reference(draft.source(f"tc.le({small}, {large})"))
    size = max(plain.magnitude(domains.draw(plain.domains, rng)) for _ in range(2))
    order = round(math.log10(size)) if size > 1e-50 else draft.exponent
    # A float32 side is judged at its own precision, so only a slip well above that makes it false.
    digits = rng.choice([1, 2] if family == "float32" else [1, 1, 2, 4, 6, 8, 10])

    slip = ""
    if not true:
        slip, small, sign, large = _slip(draft, law, (small, sign, large), order, digits)
    elif law not in WHOLE and rng.random() < 0.25:
        large = f"{draft.parameter('1.0', '0.9')} * {large}"

    # NumPy refuses to combine its integers with a huge one, and ∞ − ∞ has no meaning.
    if law not in laws.INTEGER_ARRAYS + laws.NARROW + laws.INFINITE:
        form = rng.random()
        if form < 0.25:
            small, large = rng.choice([(f"{small} - ({large})", "0"), ("0", f"{large} - {small}")])
        elif form < 0.4 and family != "float32":
            lift = order + rng.randint(0, 10 - digits)  # the slip stays above 10⁻¹⁰ of the lifted sides
            offset = f"10**{abs(lift)}" if law in WHOLE else f"1e{lift}"
            small, large = f"{small} + {offset}", f"{large} + {offset}"

    relations = [_written(rng, small, sign, large)]
    while len(relations) < 3 and rng.random() < 0.15:
        relations.append(_written(rng, *_sides(draft, rng.choice(choices))))
    rng.shuffle(relations)
    source = draft.source(relations[0] if len(relations) == 1 else f"[{', '.join(relations)}]")
    return Sample(family, slip, source, Reference(source))


def _slip(
    draft: Draft, law: str, relation: tuple[str, str, str], order: int, digits: int
) -> tuple[str, str, str, str]:
    """The name of a slip, and the relation with that slip in it."""
    rng, (small, sign, large) = draft.rng, relation
    kinds = ["offset", "offset", "region"] if law in WHOLE else ["factor", "factor", "offset", "region"]
    if " ≤ " in law and law not in laws.INFINITE + laws.FLOAT32:
        kinds += ["reversed", "equality"]
    if law in laws.INTEGER_ARRAYS + laws.NARROW:
        kinds += ["cap"] * 2
    if "tc.assume" in law:
        kinds += ["no assumption"] * 2
    kind = rng.choice(kinds)
    if kind == "reversed":
        return kind, large, sign, small
    if kind == "cap":  # a bound that no wrapped integer can pass
        return kind, small, "≤", "10**10" if law in laws.NARROW else "10**19"
    if kind == "equality":
        return kind, small, "≡", large
    if kind == "no assumption" and " / $x" not in law:  # without its assumption that law divides by zero
        draft.body = [line for line in draft.body if not line.startswith("tc.assume")]
        return kind, small, sign, large
    if kind == "factor":
        factor = rng.choice([f"(1 - 1e-{digits})", "0." + "9" * digits])
        if rng.random() < 0.5:
            factor = draft.parameter(factor, "1.0")
        return f"factor 1e-{digits}", small, sign, f"{factor} * {large}"
    amount, name = ("1", "by 1") if law in WHOLE else (f"1e{order - digits}", f"1e-{digits}")
    if kind != "region":
        return f"offset {name}", small, sign, f"{large} - {amount}"
    regions = (
        ["$n == 29", "$n % 7 == 3", "$n > 64"] if draft.finite else ["$t > 0.7", "$m == 3", "$g in {0.9}"]
    )
    return (
        f"region {name}",
        small,
        sign,
        f"{large} - ({amount} if {draft.fill(rng.choice(regions), 0)} else 0)",
    )


def _chance(rng: random.Random, true: bool) -> Sample:
    draft = Draft(rng)
    delta = rng.choice([0.04, 0.02, 0.01, 0.001])
    ratio = rng.choice([1, 1, 0.5, 0.1] if true else [2, 2, 3, 10])
    batched = delta < 0.01 or rng.random() < 0.7  # single trials are too slow for a small δ
    trial = rng.choice(laws.TRIALS).format(rate=f"{ratio * delta:g}", size="count" if batched else "None")
    relation = _written(rng, *_split(draft.fill(trial, 1)))
    draft.leaf("n")  # a claim needs an input
    draft.body.append(f"def trial({'rng, count' if batched else 'rng'}):\n    return {relation}")
    source = draft.source(f"tc.whp(trial, delta={delta}, batched={batched})")
    reference = Reference(source)
    measured = reference.rate_over_delta(domains.draw(reference.domains, rng))
    if abs(measured - ratio) > 0.005:  # the bisection is good to 0.002
        raise LabelError(f"this fails at {measured} δ, and should at {ratio} δ:\n{source}")
    return Sample("chance", "" if true else f"rate {ratio} δ", source, reference)
