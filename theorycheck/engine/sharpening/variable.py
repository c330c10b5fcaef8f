"""What a factor is a function of: γ, a size or a scalar input, and the settings at which it is measured."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from theorycheck import spaces
from theorycheck.engine.claims import Claim
from theorycheck.errors import InputError
from theorycheck.kernels.moves import BOX, INTEGER, SIMPLEX
from theorycheck.spaces.domain import Point
from theorycheck.spaces.space import Space, spelt
from theorycheck.validation import as_real

_USUAL_DISCOUNTS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)  # nearer to 1, floats resolve a limit poorly
_SETTINGS = 6  # enough to tell simple formulas apart
_MOST_WHOLE = 8  # a shorter range of integers is taken in full
_MOST_COPIES = 400  # ways to grow one case


@dataclass(frozen=True)
class Variable:
    """``name`` is what a formula calls it. A scalar input is the ``block`` of that number in a case."""

    name: str
    kind: Literal["discount", "size", "input"]
    lo: float
    hi: float
    whole: bool = False
    block: int = 0

    @property
    def is_discount(self) -> bool:
        """Whether growth is measured against 1/(1 − it), as it is for a number that the user calls gamma."""
        return self.kind == "discount" or (self.name == "gamma" and 0 <= self.lo <= self.hi < 1)

    @property
    def symbol(self) -> str:
        return "γ" if self.is_discount else self.name

    def scale(self, value: float) -> float:
        """The quantity that an exponent is a power of."""
        return 1 / (1 - value) if self.is_discount else value

    @property
    def scale_name(self) -> str:
        return "1/(1−γ)" if self.is_discount else self.name

    def pinned(self, claim: Claim, value: float) -> dict[str, Space]:
        """The claim's spaces at one setting. Their cases are laid out as the claim's own are."""
        if self.kind == "input":
            return {**claim.spaces, self.name: spaces.arrays(values=value, whole=self.whole)}
        name, space = next(iter(claim.spaces.items()))
        if self.kind == "discount":
            return {**claim.spaces, name: dataclasses.replace(space, gamma=(value, value))}
        sizes = {**space.sizes, self.name: (int(value), int(value))}
        return {**claim.spaces, name: dataclasses.replace(space, sizes=sizes)}

    def as_space(self) -> Space:
        """An input through which a function sees γ or the size."""
        if self.kind == "discount":
            return spaces.discounts(self.lo, self.hi)
        return spaces.sizes(self.name, int(self.lo), int(self.hi))

    def moved(self, point: Point, value: float, rng: np.random.Generator) -> list[Point]:
        """Guesses at what a case becomes at another setting."""
        if self.kind == "size":
            return _resized(point, self.name, int(value), rng)
        layout, x = point
        place = layout.slices[self.block].start
        before, after = self.scale(x[place]), self.scale(value)
        growth = after / before if before * after > 0 else 1.0
        return [layout.confined(y) for y in _rescaled(point, place, value, growth)]


def variable_of(claim: Claim, over: Any) -> Variable:
    """What ``over`` names. Raises `InputError` unless that is a number which varies."""
    known = _variables(claim)
    varying = [name for name, variable in known.items() if variable.lo < variable.hi]
    choice = f"give one of {', '.join(map(repr, varying))}" if varying else "no number of this claim varies"
    if not isinstance(over, str):
        raise InputError(f'over is one name, as in over="gamma", not {over!r}')
    if over in varying:
        return known[over]
    if over in known:
        why = f"its spaces fix {over} {spelt(known[over].lo, known[over].hi)}"
    elif over in claim.spaces:
        why = f"{over} is not a single number from spaces.reals or spaces.integers with fixed ends"
    elif over in claim.keywords:
        why = f"{over} is a keyword, and must be an input with a space such as spaces.integers(1, 8)"
    else:
        why = "it has no discount, size or input of that name"
    raise InputError(f"cannot sharpen {claim.id} over {over!r}: {why}; {choice}")


def _variables(claim: Claim) -> dict[str, Variable]:
    """Everything that ``over`` may name. An input's name comes before a size's."""
    domain = claim.domain
    shared = {axis: Variable(axis, "size", lo, hi, whole=True) for axis, (lo, hi) in domain.ranges.items()}
    if domain.has_gamma:
        shared["gamma"] = Variable("gamma", "discount", domain.blocks[0].lo, domain.blocks[0].hi)
    found, b = dict(shared), 1
    for name, space in claim.spaces.items():
        is_plain = not (space.given or space.recipe)
        if is_plain and not space.blocks:  # the shared γ, or a shared size
            found[name] = shared["gamma" if space.carries_gamma else next(iter(space.sizes))]
        elif is_plain and len(space.blocks) == 1 and not (space.blocks[0].axes or space.blocks[0].limits):
            block = space.blocks[0]
            found[name] = Variable(name, "input", block.lo, block.hi, block.kind == INTEGER, b)
        b += len(space.blocks)
    return found


def settings_of(variable: Variable, at: Any) -> list[float]:
    """The settings that the user gave, in order, or else some that span the declared range."""
    if at is None:
        return _whole_settings(variable) if variable.whole else _inside(variable, _real_settings(variable))
    if not isinstance(at, Iterable) or isinstance(at, str):
        raise InputError(f"at is a list of values of {variable.name}, not {at!r}")
    values = sorted({as_real(value, "each value in at") for value in at})
    if len(values) < 2:
        raise InputError(f"at needs at least two different values of {variable.name}")
    for value in values:
        if not variable.lo <= value <= variable.hi:
            declared = spelt(variable.lo, variable.hi)
            raise InputError(f"{variable.name} = {value:g} is outside the claim's range, {declared}")
        if variable.whole and value != int(value):
            raise InputError(f"{variable.name} is a whole number, which {value:g} is not")
    return [int(value) for value in values] if variable.whole else _inside(variable, values)


def ends_beyond(variable: Variable, settings: Sequence[float]) -> list[float]:
    """Values at or near the ends of the declared range, where the settings stop short of them."""
    low = _short(variable.lo + (settings[0] - variable.lo) / 10, 15)
    ends = [] if variable.whole else _inside(variable, [low, variable.hi])
    return [end for end in ends if not settings[0] <= end <= settings[-1]]


def _inside(variable: Variable, values: list[float]) -> list[float]:
    """The values as an exact replay reads them: it moves an end that may have been rounded inwards."""
    from theorycheck.exact.ranges import inner_end

    lo, hi = inner_end(variable.lo, 1).floats(), inner_end(variable.hi, -1).floats()
    return sorted({min(max(value, lo), hi) for value in values}) if lo < hi else values


def _whole_settings(variable: Variable) -> list[float]:
    lo, hi = int(variable.lo), int(variable.hi)
    if hi - lo < _MOST_WHOLE:
        return list(range(lo, hi + 1))
    spread = (
        np.geomspace(max(lo, 1), hi, _MOST_WHOLE) if hi > _MOST_WHOLE else np.linspace(lo, hi, _MOST_WHOLE)
    )
    return sorted({lo, hi, *(round(x) for x in spread.tolist())})


def _real_settings(variable: Variable) -> list[float]:
    lo, hi = variable.lo, variable.hi
    if variable.is_discount:
        values = {gamma for gamma in (lo, *_USUAL_DISCOUNTS) if lo <= gamma <= hi and gamma > 0}
        if hi < _USUAL_DISCOUNTS[-1] or len(values) < _SETTINGS:
            values.add(hi)
    else:
        values = {lo, hi} - {0}  # at 0 most bounds say nothing, and no logarithm can be taken
    if len(values) < 2:
        values.add(_short(max(values, key=abs) / 10))
    while len(values) < _SETTINGS:
        middle = max(_middle(variable, *pair) for pair in itertools.pairwise(sorted(values)))[1]
        if middle in values:  # the range has no more floats
            break
        values.add(middle)
    return sorted(values)


def _middle(variable: Variable, lo: float, hi: float) -> tuple[float, float]:
    """The width of a gap as it is plotted, and a short decimal near its middle."""
    if variable.is_discount:
        width, middle = math.log((1 - lo) / (1 - hi)), 1 - math.sqrt((1 - lo) * (1 - hi))
    elif variable.lo >= 0:
        width, middle = math.log(hi / lo), math.sqrt(lo * hi)
    else:
        width, middle = hi - lo, (lo + hi) / 2
    return width, short_decimal(middle, min(middle - lo, hi - middle) / 2)


def short_decimal(x: float, within: float) -> float:
    """The number with the fewest digits that is this near to ``x``."""
    return next(y for digits in range(1, 18) if abs((y := _short(x, digits)) - x) <= within)


def _short(x: float, digits: int = 1) -> float:
    return float(f"{x:.{digits}g}")


def _rescaled(point: Point, place: int, value: float, growth: float) -> Iterator[np.ndarray]:
    """The case at a new value, with each kind of number either kept or following the scale.

    Values often grow with the horizon, while the rare probabilities and the errors of a worst case shrink.
    """
    layout, x = point
    blocks = list(zip(layout.domain.blocks, layout.slices, strict=True))[1:]
    for values, rare, others in itertools.product((1, growth), (1, 1 / growth), (1, growth, 1 / growth)):
        y = x.copy()
        for block, cut in blocks:
            if block.kind == SIMPLEX:
                y[cut] *= np.where(y[cut] < 0.5, rare, 1)
            elif block.kind == BOX:
                y[cut] *= values if block.scaled else others
        y[place] = value
        yield y


def _resized(point: Point, axis: str, size: int, rng: np.random.Generator) -> list[Point]:
    """The case with one index repeated or some dropped, and then the same along each other axis.

    A worst case with one more step often needs one more state too.
    """
    sizes, ranges = point.layout.sizes, point.layout.domain.ranges
    change = size - sizes[axis]
    firsts = [point.resized(axis, kept) for kept in _indices(sizes[axis], size)]
    seconds = [
        (first, other, kept)
        for other, (lo, hi) in ranges.items()
        if other != axis and (length := min(max(sizes[other] + change, lo), hi)) != sizes[other]
        for first in firsts
        for kept in _indices(sizes[other], length)
    ]
    chosen = [seconds[i] for i in rng.permutation(len(seconds))[:_MOST_COPIES]]
    return firsts + [first.resized(other, kept) for first, other, kept in chosen]


def _indices(old: int, new: int) -> list[Sequence[int]]:
    """Ways to make an axis of one length from the indices of another."""
    places = sorted({round(i) for i in np.linspace(0, min(old, new + 1) - 1, 2 * _MOST_WHOLE).tolist()})
    if new < old:
        return [[*range(i), *range(i + old - new, old)] for i in places]
    repeated = [[*range(i), *[i] * (new - old), *range(i, old)] for i in places]
    # A worst case may also go in a cycle, or swing between two entries, which goes on at either end.
    more, swing = new - old, min(old, 2)
    before = [*(i % swing for i in range(-more, 0)), *range(old)]
    after = [*range(old), *(old - swing + i % swing for i in range(more))]
    return [*repeated, before, after, [i % old for i in range(new)]]
