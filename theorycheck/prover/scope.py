"""How far a proof reaches, and which of the claim's assumptions it never used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from theorycheck.kernels.moves import SIMPLEX
from theorycheck.prover.attempt import Reading, choice_blocks
from theorycheck.prover.ceilings import counts_entries, crowds_entries, has_ceiling
from theorycheck.prover.goals import Argument
from theorycheck.prover.ledger import BRANCH
from theorycheck.prover.recurrences import functions_in
from theorycheck.prover.tensors import Function
from theorycheck.prover.terms import Variable
from theorycheck.prover.tracing import Path, Subject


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
    proofs = [argument for _, argument in arguments(readings)]
    for argument in proofs:
        used = used.union(
            argument.uses, *(fact.uses for fact in argument.derivation.used()) if argument.derivation else ()
        )
    free = [axis for axis in domain.ranges if axis not in given]
    symbols, read = readings[0].paths[0].symbols, _read(paths, used)
    # A claim may put a horizon or a discount of its own in place of the model's.
    varied = [axis for axis in free if axis != "H" or symbols.lengths[axis] in read]
    reach = [f"every {_listed(varied)}"] if varied else []
    reach += [f"{axis} {_span(*domain.ranges[axis])}" for axis in domain.ranges if axis in given]
    counted = [b for b in readings[0].given if isinstance(b, int) and b not in choice_blocks(claim)]
    reach += [f"{symbols.words[b]} {_span(domain.blocks[b].lo, domain.blocks[b].hi)}" for b in counted]
    numbers = {b: options for b, options in symbols.options.items() if all(map(_is_number, options))}
    reach += [f"{symbols.words[b]} in {{{', '.join(map(str, options))}}}" for b, options in numbers.items()]
    if any(part.carries_gamma for part in models):
        reach.append(f"γ = {domain.blocks[0].hi:.15g}")
    elif domain.has_gamma and symbols.blocks[0] in read:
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
    has_fixed |= any(isinstance(part.constant, np.ndarray | list | tuple) for part in models)
    has_counts = any(all(isinstance(n, int) and n >= 0 for n in options) for options in numbers.values())
    is_bounded = counted or has_fixed or has_counts or _needs_a_ceiling(paths, proofs, used - {BRANCH})
    every_size = len(free) == len(domain.ranges) and not is_bounded
    return Scope(text, every_size, [words for words in stated if words not in used])


def _read(paths: Sequence[Path], used: set[str]) -> set[Variable]:
    """The variables that the relations depend on, or the branches, or the assumptions that are ``used``."""
    polys = [fact.poly for path in paths for fact in path.ledger.assumed if fact.uses & {*used, BRANCH}]
    for relation in (relation for path in paths for relation in path.relations or ()):
        polys += [*relation.lhs.polys(), *relation.rhs.polys()]
    polys += [axis for function in functions_in(polys) for axis in function.axes if axis is not None]
    return {variable for poly in polys for variable in poly.free}


def _is_number(option: object) -> bool:
    return not isinstance(option, str | bool)


def _needs_a_ceiling(paths: Sequence[Path], proofs: Sequence[Argument], used: set[str]) -> bool:
    """Whether the ranges and assumptions that are ``used``, or a branch that claims nothing, bound a size."""
    if any(used & path.ledger.size_bounds for path in paths):
        return True
    facts = [fact for path in paths for fact in path.ledger.assumed if fact.uses & used]
    declared = [fact.poly for fact in facts if fact.is_declared]
    assumed = [fact.poly for fact in facts if not fact.is_declared]
    assumed += [fork.negated().poly for path in paths if not path.relations for fork in path.ledger.forks]
    if has_ceiling(assumed, declared) or crowds_entries(assumed, declared):
        return True
    return any(counts_entries(assumed, proof) for proof in proofs)


def _span(lo: float, hi: float) -> str:
    return f"= {lo:.15g}" if lo == hi else f"from {lo:.15g} to {hi:.15g}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
