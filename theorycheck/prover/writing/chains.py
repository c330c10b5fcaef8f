"""Setting out a certificate as chains of inequalities.

Each line is the one before plus a multiple of some facts, in exact arithmetic, so the order of the facts can
make a chain hard to read but never wrong. The facts about the index at which a maximum is attained make a
chain of their own, which bounds that maximum. The main chain uses those bounds.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from theorycheck.prover.certificates import Certificate
from theorycheck.prover.families import Weight
from theorycheck.prover.ledger import Fact
from theorycheck.prover.ratios import Ratio
from theorycheck.prover.rules import ATTAINED, BOUNDED, SIGN
from theorycheck.prover.scalars import Applied, Condition, named
from theorycheck.prover.tensors import Entry, Maximum, Sum, Witness, is_steps
from theorycheck.prover.terms import Atom, Monomial, Poly, inner_atoms, product
from theorycheck.prover.writing.rows import (
    Row,
    Signs,
    Unwritable,
    are_equal,
    from_ring,
    negated,
    scaled,
    summed,
)


@dataclass(frozen=True, eq=False)
class Move:
    """Adding ``row``, which is 0 if ``is_equality`` and otherwise at least 0.

    It follows from the ``facts`` and the ``lemmas``. With neither, it is plain from the parameters alone.
    """

    row: Row
    is_equality: bool
    facts: tuple[Fact, ...] = ()
    lemmas: tuple["Chain", ...] = ()


@dataclass(eq=False)
class Chain:
    """``start``, and each move with what it leads to.

    Where the start comes back at the end, as in M ≤ 1 + γM, ``solved`` is the bound that this gives for it.
    """

    start: Row
    lines: list[tuple[Move, Row]] = field(default_factory=list)
    solved: Row | None = None

    @property
    def end(self) -> Row:
        return self.lines[-1][1] if self.lines else self.start

    @property
    def is_equality(self) -> bool:
        return all(move.is_equality for move, _ in self.lines)


def origin(fact: Fact) -> tuple[Fact, list[Weight]]:
    """The fact that was averaged to give this one, and the weights, from the innermost out."""
    weights = []
    while fact.source is not None:
        fact, weight = fact.source
        weights.append(weight)
    return fact, weights[::-1]


def is_by_form(fact: Fact) -> bool:
    """Whether a fact says only what its atom's form does, such as that a norm is not negative."""
    return fact.source is None and fact.why in (SIGN, "its range")


def maximum_of(fact: Fact) -> Entry | None:
    """The maximum that a fact says is attained, or bounds an entry."""
    fact = origin(fact)[0]
    if fact.why not in (ATTAINED, BOUNDED):
        return None
    found = [atom for atom in fact.poly.atoms() if type(atom) is Entry and isinstance(atom.function, Maximum)]
    return max(found, key=_nesting, default=None)


def _nesting(atom: Atom) -> int:
    if type(atom) is not Entry or not isinstance(atom.function, Maximum):
        return 0
    return 1 + max(map(_nesting, inner_atoms([atom.function.body])), default=0)


def chains(certificate: Certificate, denial: Fact, start: Poly, signs: Signs) -> list[Chain]:
    """Chains, the last of which shows that ``start`` is at most ``start − denial.poly``."""
    parameters = signs.parameters
    zero, constant = parameters.number(0), Ratio(certificate.constant, parameters.one)
    weight, slack, ranges, moves = zero, -constant, list[Fact](), list[Move]()
    for step in certificate.steps:
        factor = Ratio(step.weight * step.scale, parameters.one)
        row = scaled(parameters.coefficients(step.fact.poly), factor)
        if step.fact is denial or (step.fact.poly, step.fact.uses) == (denial.poly, denial.uses):
            weight = weight + factor
        elif parameters.is_fixed(step.fact.poly) and not step.fact.guards:
            slack, ranges = slack + row.get((), zero), [*ranges, step.fact]
        else:
            moves.append(_Weighted(row, step.fact.sign == "==", (step.fact,), weights=(factor,)))
        for guard in step.fact.guards:
            if parameters.is_fixed(guard.poly):
                signs.require(guard)
    for polynomial in certificate.vanishing:
        for side in (polynomial, -polynomial):
            signs.require(Condition(from_ring(side, parameters)))
    if not weight:
        raise Unwritable
    first = parameters.coefficients(start)
    lemmas, moves = _lemmas(moves, first, signs)
    unit = _unit(first, moves, signs) or weight
    main = _chain(first, moves, unit, signs)
    main = _by_a_lemma(main, lemmas, signs) or main
    share = weight / unit
    signs.require_factor(share)
    signs.require_factor(unit / weight)
    excess = parameters.coefficients(denial.poly)
    end = summed([first, scaled(excess, -share)])
    if rest := summed([end, negated(main.end)]):
        if slack:
            signs.require_factor(slack / unit)
        main.lines.append((Move(rest, not slack, tuple(f for f in ranges if not is_by_form(f))), end))
    if not are_equal(share, parameters.number(1)):
        main.solved = summed([first, negated(excess)])
    used = dict.fromkeys(lemma for move, _ in main.lines for lemma in move.lemmas)
    return [*reversed(used), main]  # what is used last is what the others rest on


@dataclass(frozen=True, eq=False)
class _Weighted(Move):
    """A move as the certificate has it, with the ``weights`` of its facts or of its lemma."""

    weights: tuple[Ratio, ...] = ()


def _lemmas(moves: list[Move], start: Row, signs: Signs) -> tuple[list[Chain], list[Move]]:
    """A chain for each maximum over states but the start's, and the other moves with those results."""
    owners: dict[Atom, Move] = {}
    for move in moves:
        [fact], top = move.facts, maximum_of(move.facts[0])
        if top is None or fact.why != ATTAINED or fact.source is not None or not _is_overall(top):
            continue
        if ((top, 1),) in move.row and signs.is_positive(-move.row[(top, 1),]):
            owners[top] = move
    groups: dict[Atom | None, list[Move]] = {}
    for move in moves:
        mentioned = [top for top, own in owners.items() if own is move] or [
            top for top in _witnessed(move.facts[0].poly) if top in owners
        ]
        owner = max(mentioned, key=lambda atom: atom.order, default=None)
        is_main = owner is None or list(start) == [((owner, 1),)]
        groups.setdefault(None if is_main else owner, []).append(move)
    lemmas, rest = [], groups.pop(None, [])
    rest += [groups.pop(top)[0] for top in list(groups) if len(groups[top]) == 1]  # too short to stand alone
    for owner, group in groups.items():
        assert owner is not None
        key: Monomial = ((owner, 1),)
        one, unit = signs.parameters.number(1), -owners[owner].row[key]
        lemma = _chain({key: one}, group, unit, signs)
        gain = summed([lemma.end, {key: -one}])
        if key in lemma.end and key in gain and signs.is_positive(share := -gain[key]):
            signs.require_factor(one / share)
            lemma.solved = summed([scaled(gain, one / share), {key: one}])
            gain, unit = scaled(gain, one / share), unit * share
        lemmas.append(lemma)
        rest.append(_Weighted(scaled(gain, unit), lemma.is_equality, lemmas=(lemma,), weights=(unit,)))
    return lemmas, rest


def _by_a_lemma(main: Chain, lemmas: Sequence[Chain], signs: Signs) -> Chain | None:
    """A shorter main chain, where it only repeats at one index the steps that bound some maximum."""
    own = [row for move, row in itertools.takewhile(lambda line: not line[0].lemmas, main.lines)]
    later = [move for move, _ in main.lines[len(own) :]]
    for lemma in lemmas:
        if len(own) < 3 or summed([own[-1], negated(lemma.end)]):
            continue
        [[(top, _)]], opening = lemma.start, main.lines[0][0]
        root = maximum_of(opening.facts[0]) if opening.facts else None
        if root is None or type(top) is not Entry or not isinstance(top.function, Maximum):
            continue
        assert isinstance(root.function, Maximum)
        if [i.axis for i in root.function.indices] != [i.axis for i in top.function.indices]:
            continue
        entry = top.function.at(top.parts, [witness(*root.parts) for witness in root.function.witnesses])
        if summed([own[0], negated(signs.parameters.coefficients(entry))]):
            continue
        bound = Fact(top.poly - entry, ">=", BOUNDED)
        again = Move(summed([lemma.end, negated(lemma.start)]), lemma.is_equality, lemmas=(lemma,))
        same = [move for move in later if move.lemmas == (lemma,)]
        moves = [opening, Move(signs.parameters.coefficients(bound.poly), False, (bound,))]
        moves += [replace(_joined([again, *same]), lemmas=(lemma,)), *(m for m in later if m not in same)]
        shorter = Chain(main.start)
        for move in moves:
            shorter.lines.append((move, summed([shorter.end, move.row])))
        return shorter
    return None


def _is_overall(top: Entry) -> bool:
    """Whether a maximum depends on no state or action."""
    return all(map(is_steps, top.function.axes))


def _witnessed(poly: Poly) -> list[Atom]:
    """The maxima whose witnesses a polynomial mentions."""
    witnesses = [a for a in inner_atoms([poly]) if type(a) is Entry and isinstance(a.function, Witness)]
    return [atom for a in witnesses for atom in a.function.maximum(*a.parts).atoms()]  # type: ignore[attr-defined]


def _unit(start: Row, moves: Sequence[Move], signs: Signs) -> Ratio | None:
    """What to divide the weights by, so that one move replaces the whole of the start."""
    if len(start) != 1 or () in start:
        return None
    [(monomial, ratio)] = start.items()
    shares = [-move.row[monomial] / ratio for move in moves if monomial in move.row]
    shares = [share for share in shares if signs.is_positive(share)]
    return shares[0] if len(shares) == 1 else None


def _chain(start: Row, weighted: Sequence[Move], unit: Ratio, signs: Signs) -> Chain:
    moves = []
    for move in weighted:
        assert isinstance(move, _Weighted)
        [weight] = move.weights
        (signs.require_defined if move.is_equality else signs.require_factor)(weight / unit)
        row = scaled(move.row, signs.parameters.number(1) / unit)
        moves.append(Move(row, move.is_equality, move.facts, move.lemmas))
    moves, chain, last = _through_maxima(_by_hoelder(moves)), Chain(start), None
    while moves:
        move = min(moves, key=lambda move: _awkwardness(chain.end, move, last))
        moves.remove(move)
        row, last = summed([chain.end, move.row]), move
        if chain.lines and _is_one_line(chain.lines[-1][0], move):
            move = _joined([chain.lines.pop()[0], move])
        chain.lines.append((move, row))
    return chain


def _joined(moves: Sequence[Move]) -> Move:
    return Move(
        summed(move.row for move in moves),
        all(move.is_equality for move in moves),
        tuple(fact for move in moves for fact in move.facts),
        tuple(lemma for move in moves for lemma in move.lemmas),
    )


def _by_hoelder(moves: Sequence[Move]) -> list[Move]:
    """One move for all the facts that are weighted by the parts of one difference."""
    groups: dict[object, list[Move]] = {}
    for move in moves:
        weights = [weight for fact in move.facts for weight in origin(fact)[1] if weight.kind == "Hölder"]
        norms = tuple(atom for weight in weights for atom in weight.poly.atoms() if named(atom, "abs"))
        groups.setdefault(norms[0] if norms else move, []).append(move)
    return [_joined(group) for group in groups.values()]


def _through_maxima(moves: list[Move]) -> list[Move]:
    """f(a) ≤ max f = f(b) as one move, where that maximum comes up nowhere else."""
    for bound in list(moves):
        if [fact.why for fact in bound.facts] != [BOUNDED]:
            continue
        top = maximum_of(bound.facts[0])
        attained = [move for move in moves if [fact.why for fact in move.facts] == [ATTAINED]]
        for other in attained:
            if top and maximum_of(other.facts[0]) is top and not _is_overall(top):
                both = _joined([bound, other])
                if len(both.row) <= len(bound.row) + len(other.row) - 2:
                    moves = [both if move is bound else move for move in moves if move is not other]
                    moves[moves.index(both)] = replace(both, facts=(*other.facts, *bound.facts))
                    break
    return moves


def _size(row: Row) -> int:
    atoms = (atom for monomial in row for atom, _ in monomial if type(atom) is Applied)
    inner = sum(len(part.terms) for atom in atoms for part in atom.parts)
    return inner + sum(1 + _sums(monomial) for monomial in row)


def _sums(monomial: Monomial) -> int:
    return sum(len(atom.indices) for atom in product(monomial).atoms() if type(atom) is Sum)


def _awkwardness(row: Row, move: Move, last: Move | None) -> tuple[bool, bool, bool, bool, int]:
    """Best is a move that replaces a whole term, goes on as the last did, and leaves least to read."""
    shared = [monomial for monomial in move.row if monomial and monomial in row]
    replaces = any(not row[monomial] + move.row[monomial] for monomial in shared)
    goes_on = last is not None and last.is_equality and move.is_equality and _reasons(last) == _reasons(move)
    return not replaces, not shared, bool(move.lemmas), not goes_on, _size(summed([row, move.row]))


def _reasons(move: Move) -> set[str]:
    return {fact.why for fact in move.facts}


def _is_one_line(before: Move, move: Move) -> bool:
    """Whether a reader can take in two moves at once."""
    if before.lemmas or move.lemmas:
        return bool(before.lemmas and move.lemmas) and not any(
            monomial in before.row for monomial in move.row if monomial
        )
    kinds = [{weight.kind for fact in m.facts for weight in origin(fact)[1]} for m in (before, move)]
    if "Hölder" in kinds[0] | kinds[1]:
        return False
    if _reasons(before) == _reasons(move) and (move.is_equality or kinds[0] == kinds[1]):
        return _reasons(move) != {ATTAINED} and (move.is_equality or before.row.keys().isdisjoint(move.row))
    if not (before.is_equality and move.is_equality):
        return False
    opens = any(_is_overall(top) for fact in before.facts if (top := maximum_of(fact)))
    if opens or _reasons(move) == {"this case"}:
        return _reasons(move) == {"this case"}
    return len(before.facts) == 1 and not any(map(_sums, summed([before.row, move.row])))
