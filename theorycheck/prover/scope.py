"""How far a proof reaches, and which of the claim's assumptions it never used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from theorycheck.kernels.moves import SIMPLEX
from theorycheck.prover.attempt import Reading, choice_blocks
from theorycheck.prover.goals import Argument
from theorycheck.prover.ledger import BRANCH
from theorycheck.prover.recurrences import Carried, functions_in
from theorycheck.prover.scalars import named
from theorycheck.prover.tensors import Function
from theorycheck.prover.terms import ZERO, Atom, Group, Monomial, Poly, Variable, is_positive, product
from theorycheck.prover.tracing import Subject


@dataclass(frozen=True)
class Scope:
    text: str
    every_size: bool
    unused: list[str]


def arguments(readings: Sequence[Reading]) -> Iterator[tuple[str, Argument]]:
    """Each argument once, with the title of the first part that it serves."""
    seen = set()
    for part in (part for reading in readings for part in reading.parts):
        for argument in (argument for found in part.arguments for argument in found):
            if id(argument) not in seen:
                seen.add(id(argument))
                yield part.title, argument


def scope(claim: Subject, readings: Sequence[Reading]) -> Scope:
    domain = claim.domain
    paths = [path for reading in readings for path in reading.paths]
    ledgers = [path.ledger for path in paths]
    models = [part for space in domain.spaces.values() for part in space.within() if part.given]
    given = {*readings[0].given, *(axis for part in models for axis in part.sizes)}
    stated = dict.fromkeys(words for ledger in ledgers for fact in ledger.assumed for words in fact.uses)
    stated.pop(BRANCH, None)
    used = {ledger.discarded_by for ledger in ledgers if ledger.discarded_by}
    stated |= dict.fromkeys(sorted(used))
    for _, argument in arguments(readings):
        used = used.union(
            argument.uses, *(fact.uses for fact in argument.derivation.used()) if argument.derivation else ()
        )
    bounds = {words for ledger in ledgers for words in ledger.size_bounds}
    assumptions = (fact for ledger in ledgers for fact in ledger.assumed if not fact.is_declared)
    bounds.update(
        words for fact in assumptions if _bounds_a_size(fact.poly) for words in fact.uses - {BRANCH}
    )
    free = [axis for axis in domain.ranges if axis not in given]
    reach = [f"every {_listed(free)}"] if free else []
    reach += [f"{axis} {_span(*domain.ranges[axis])}" for axis in domain.ranges if axis in given]
    counted = [b for b in readings[0].given if isinstance(b, int) and b not in choice_blocks(claim)]
    symbols = readings[0].paths[0].symbols
    reach += [f"{symbols.words[b]} {_span(domain.blocks[b].lo, domain.blocks[b].hi)}" for b in counted]
    if any(part.carries_gamma for part in models):
        reach.append(f"γ = {domain.blocks[0].hi:g}")
    elif domain.has_gamma:
        reach.append("every γ in [0, 1)")
    needed = [words for words in stated if words in used]
    for b, symbol in symbols.blocks.items():
        if isinstance(symbol, Function) and domain.blocks[b].kind == SIMPLEX and symbol.positive:
            needed.append(f"{symbols.words[b]} > 0")
    needed += [
        f"{words} ≥ 0" for words in symbols.natural if not any(n.startswith(f"{words} ≥") for n in needed)
    ]
    text = "; ".join(reach) or "all inputs"
    if needed:
        text += f"; given only {_listed(needed)}"
    if trusted := list(
        dict.fromkeys(name for reading in readings for path in reading.paths for name in path.trusted)
    ):
        text += f"; with {_listed(trusted)} as printed"
    has_fixed = any(isinstance(axis, int) for block in domain.blocks for axis in block.axes)
    skipped = (fork for path in paths if not path.relations for fork in path.ledger.forks)
    skips_sizes = any(_bounds_a_size(fork.negated().poly) for fork in skipped)
    every_size = len(free) == len(domain.ranges) and not (
        counted or has_fixed or skips_sizes or used & bounds
    )
    return Scope(text, every_size, [words for words in stated if words not in used])


def _bounds_a_size(poly: Poly) -> bool:
    """Whether poly ≥ 0 is about the sizes alone, or may put a ceiling on every size and count in it."""
    if functions := functions_in([poly]):
        return any(type(function) is Carried for function in functions)  # it may count the turns
    if poly.free and all(v.role in ("size", "horizon") for v in poly.free):
        return True
    counts = [v for v in poly.free if v.role in ("size", "horizon", "integer")]
    return bool(counts) and not any(_rises(poly, count) for count in counts)


def _rises(poly: Poly, count: Variable) -> bool:
    """Whether its form shows that a polynomial does not fall as a count grows."""
    coefficients: dict[Monomial, Poly] = {}
    for monomial, c in poly.terms.items():
        if moving := tuple(pair for pair in monomial if count in pair[0].free):
            rest = product(pair for pair in monomial if pair not in moving)
            coefficients[moving] = coefficients.get(moving, ZERO) + rest * c
    for ((atom, power), *others), coefficient in coefficients.items():
        direction = _direction(atom, count)
        if others or not direction or not is_positive(coefficient * direction * power, or_zero=True):
            return False
    return True


def _direction(atom: Atom, count: Variable) -> int:
    """1 if an atom rises with a count, −1 if it falls, and 0 if its form does not tell."""
    if atom is count or (
        (type(atom) is Group or named(atom, "sqrt", "log")) and _rises(atom.parts[0], count)
    ):
        return 1
    if named(atom, "pow"):
        base, exponent = atom.parts
        if count not in base.free and is_positive(1 - base, or_zero=True) and _rises(exponent, count):
            return -1
    return 0


def _span(lo: float, hi: float) -> str:
    return f"= {lo:g}" if lo == hi else f"from {lo:g} to {hi:g}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
