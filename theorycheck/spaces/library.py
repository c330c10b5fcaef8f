"""The spaces that a claim's inputs are drawn from.

The inputs of one claim share S, A, H and γ, so a range given to any of them binds all. A size or a
discount is a number or a pair ``(lo, hi)``, both ends included. An axis, or an end of a range of values, may
follow the sizes: ``"S+1"``, ``"2*S"``, ``"S*A"``, ``"H-1"``.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.kernels.moves import BOX, INTEGER, SIMPLEX, VERTEX
from theorycheck.mdp.description import Axes, Described, describe
from theorycheck.mdp.model import MDP, FiniteHorizonMDP, over_steps
from theorycheck.spaces.formulas import formula
from theorycheck.spaces.space import Block, Parts, Sizes, Space, spelt
from theorycheck.validation import Array, as_count, as_discount, as_real, floats, is_exact

Size = int | tuple[int, int] | None
Range = float | tuple[float, float]
Values = float | str | tuple[float | str, float | str]


def mdps(
    *, states: Size = None, actions: Size = None, gamma: Range | None = None, rewards: Range = (0, 1)
) -> Space:
    """Discounted models. By default 1 to 6 states, 1 to 4 actions, and γ from 0 to 0.9999.

    Args:
        states, actions: S and A, each a number or a pair ``(lo, hi)``.
        gamma: γ, a number or a pair.
        rewards: The range ``(lo, hi)`` of every reward.
    """

    def build(arrays: Sequence[Array], sizes: Sizes, gamma: Any) -> MDP:
        P, r = arrays
        return MDP.trusted(P=P, r=r, gamma=gamma, S=sizes["S"], A=sizes["A"], allowed=None, exact=is_exact(P))

    blocks = _model_blocks(("S", "A"), rewards)
    sizes = _sizes(S=states, A=actions)
    what = f"MDPs with rewards {spelt(blocks[1].lo, blocks[1].hi)}"
    return Space(what, blocks, build, lambda m: ((m.P, m.r), {}, m.gamma), sizes, _gamma(gamma), True)


def finite_horizon_mdps(
    *,
    states: Size = None,
    actions: Size = None,
    horizon: Size = None,
    rewards: Range = (0, 1),
    stationary: bool = False,
) -> Space:
    """Episodic models that start in state 0. By default the horizon is 1 to 5.

    Args:
        states, actions, horizon: S, A and H, each a number or a pair ``(lo, hi)``.
        rewards: The range ``(lo, hi)`` of every reward.
        stationary: Whether all steps share one ``P[s, a, s']`` and one ``r[s, a]``.
    """

    def build(arrays: Sequence[Array], sizes: Sizes, _: Any) -> FiniteHorizonMDP:
        (P, r), S, A, H = arrays, sizes["S"], sizes["A"], sizes["H"]
        rho = 0 * P.ravel()[:S] + (np.arange(int(S)) == 0)
        rho.flags.writeable = False
        P, r = over_steps(P, H, 3), over_steps(r, H, 2)
        return FiniteHorizonMDP.trusted(P=P, r=r, H=H, rho=rho, S=S, A=A, allowed=None, exact=is_exact(P))

    def split(model: FiniteHorizonMDP) -> Parts:
        if model.rho[0] != 1 or (stationary and not model.stationary):
            raise InputError(f"the model must start in state 0{' and be stationary' if stationary else ''}")
        return (model.P[0], model.r[0]) if stationary else (model.P, model.r), {"H": model.H}, None

    blocks = _model_blocks(("S", "A") if stationary else ("H", "S", "A"), rewards)
    what = f"finite-horizon MDPs with rewards {spelt(blocks[1].lo, blocks[1].hi)}"
    if stationary:
        what = f"stationary {what}"
    return Space(what, blocks, build, split, _sizes(S=states, A=actions, H=horizon))


def policies(
    *,
    states: Size = None,
    actions: Size = None,
    deterministic: bool = False,
    least: float = 0,
    steps: bool = False,
) -> Space:
    """Policies, as probabilities ``[s, a]``.

    Args:
        states, actions: S and A, each a number or a pair ``(lo, hi)``.
        deterministic: Give integer actions ``[s]`` instead.
        least: The least probability of any action, for a policy that is not deterministic.
        steps: Add a leading axis, for the step of a finite horizon.
    """
    axes = ("H", "S", "A") if steps else ("S", "A")
    if not deterministic:
        return simplices(*axes, least=least, S=states, A=actions)
    return Space(
        "deterministic policies",
        (Block(VERTEX, axes),),
        lambda arrays, *_: floats(arrays[0]).argmax(axis=-1),
        lambda policy: ((policy,), {}, None),
        _sizes(S=states, A=actions),
    )


def q_functions(
    *, states: Size = None, actions: Size = None, gamma: Range | None = None, values: Values | None = None
) -> Space:
    """Tables ``[s, a]``, by default with entries from 0 to the horizon (1/(1−γ), or H).

    Args:
        states, actions: S and A, each a number or a pair ``(lo, hi)``.
        gamma: γ, a number or a pair. It sets the default top of the range.
        values: The range ``(lo, hi)`` of every entry. An end may follow the sizes, as ``"H"`` does.
    """
    return _table("Q tables", _values(("S", "A"), values), _gamma(gamma), S=states, A=actions)


def value_functions(
    *, states: Size = None, gamma: Range | None = None, values: Values | None = None
) -> Space:
    """Vectors ``[s]``, by default with entries from 0 to the horizon (1/(1−γ), or H).

    Args:
        states: S, a number or a pair ``(lo, hi)``.
        gamma: γ, a number or a pair. It sets the default top of the range.
        values: The range ``(lo, hi)`` of every entry. An end may follow the sizes, as ``"H"`` does.
    """
    return _table("value functions", _values(("S",), values), _gamma(gamma), S=states)


def rewards(*, states: Size = None, actions: Size = None, values: Values = (0, 1)) -> Space:
    """Reward tables ``[s, a]``.

    Args:
        states, actions: S and A, each a number or a pair ``(lo, hi)``.
        values: The range ``(lo, hi)`` of every entry. An end may follow the sizes, as ``"H"`` does.
    """
    return arrays("S", "A", values=values, S=states, A=actions)


def kernels(*, states: Size = None, actions: Size = None, least: float = 0) -> Space:
    """Transition kernels ``[s, a, s']``.

    Args:
        states, actions: S and A, each a number or a pair ``(lo, hi)``.
        least: The least probability of any entry.
    """
    return simplices("S", "A", "S", least=least, S=states, A=actions)


def distributions(*, states: Size = None, least: float = 0) -> Space:
    """Distributions ``[s]`` over states.

    Args:
        states: S, a number or a pair ``(lo, hi)``.
        least: The least probability of any entry.
    """
    return simplices("S", least=least, S=states)


def datasets(*, states: Size = None, actions: Size = None, most: int = 1000) -> Space:
    """Offline data as integer counts ``[s, a, s']``. Pairs may be unvisited.

    Args:
        states, actions: S and A, each a number or a pair ``(lo, hi)``.
        most: The largest count.
    """
    return arrays("S", "A", "S", values=(0, most), whole=True, S=states, A=actions)


def arrays(*axes: str | int, values: Values = (0, 1), whole: bool = False, **sizes: Size) -> Space:
    """Any array of reals: ``arrays("S", "d", values=(-1, 1), d=(1, 3))``.

    Args:
        axes: Each a length, the name of a shared size, or a formula such as ``"S+1"``.
        values: The range ``(lo, hi)`` of every entry. An end may follow the sizes, as ``"H"`` does.
        whole: Give integers instead.
        sizes: A number or a pair for any size that is named, such as ``d=(1, 3)``.
    """
    block = _ranged(INTEGER if whole else BOX, axes, values)
    return _table("integers" if whole else "reals", block, None, **sizes)


def simplices(*axes: str | int, least: float = 0, **sizes: Size) -> Space:
    """Any array whose last axis holds distributions.

    Args:
        axes: Each a length, the name of a shared size, or a formula such as ``"S+1"``.
        least: The least probability of any entry.
        sizes: A number or a pair for any size that is named, such as ``d=(1, 3)``.
    """
    if not axes:
        raise InputError("simplices needs at least one axis")
    block = Block(SIMPLEX, tuple(map(_axis, axes)), as_real(least, "least", 0, 1))
    return _table("distributions", block, None, **sizes)


def reals(lo: float | str, hi: float | str) -> Space:
    """One real number.

    Args:
        lo, hi: The ends, both included. One may follow the sizes, as in ``reals(0, "H")``.
    """
    return arrays(values=(lo, hi))


def integers(lo: int | str, hi: int | str) -> Space:
    """One integer.

    Args:
        lo, hi: The ends, both included. One may follow the sizes: ``integers(0, "S-1")`` is a state.
    """
    return arrays(values=(lo, hi), whole=True)


def choices(*options: str | float) -> Space:
    """One of a few options.

    Args:
        options: Strings or numbers. The first is the simplest.
    """
    if not options or not all(isinstance(option, str | int | float) for option in options):
        raise InputError("choices takes one or more strings or numbers, as in choices('tv', 'kl')")

    def build(arrays: Sequence[Array], *_: Any) -> Any:
        return _as_exact_as(arrays[0], options[int(floats(arrays[0]))])

    blocks = (Block(INTEGER, (), 0, len(options) - 1),)
    return Space(
        f"one of {list(options)}", blocks, build, lambda x: ((options.index(x),), {}, None), given=True
    )


def discounts(lo: float = 0, hi: float = 0.9999) -> Space:
    """The shared γ itself, for a claim with no model. For a second discount use `reals`.

    Args:
        lo, hi: The ends of its range, both included.
    """
    return Space("the discount", (), lambda _, __, g: g, lambda g: ((), {}, g), {}, _gamma((lo, hi)), True)


def sizes(axis: str, lo: int, hi: int) -> Space:
    """A shared size itself, as an integer.

    Args:
        axis: Its name, such as ``"S"``, ``"A"`` or ``"H"``.
        lo, hi: The ends of its range, both included.
    """
    if not (isinstance(axis, str) and axis.isidentifier()):
        raise InputError(f"sizes takes the name of one size, such as 'S', not {axis!r}")
    ranges = _sizes(**{axis: (lo, hi)})
    return Space(f"the size {axis}", (), lambda _, n, __: n[axis], lambda n: ((), {axis: n}, None), ranges)


def fixed(value: Any) -> Space:
    """Just one value. A model also fixes the sizes and γ of the claim's other inputs.

    Args:
        value: It is stored with each case: an object by its attributes, and a function by its name.
    """
    try:
        describe(value)
    except InputError as error:
        raise InputError(f"fixed: {error}; make it a keyword of the claim's function instead") from None
    ranges, gamma = {}, None
    if isinstance(value, Described):
        model = value.description()
        ranges, gamma = _sizes(**model.sizes), _gamma(model.fields.get("gamma"))

    def build(_: Sequence[Array], __: Sizes, gamma: Any) -> Any:
        return _as_exact_as(gamma, value.copy() if isinstance(value, np.ndarray) else value)

    what = f"only {value!r}" if type(value) in (bool, int, float, str) else "one given value"
    return Space(what, (), build, lambda _: ((), {}, None), ranges, gamma, gamma is not None, True)


def _as_exact_as(example: Any, value: Any) -> Any:
    if not is_exact(example):
        return value
    from theorycheck.exact.data import exact_data

    return exact_data(value)


def _table(description: str, block: Block, gamma: tuple[float, float] | None, **sizes: Size) -> Space:
    if block.axes:
        description += f" [{', '.join(map(str, block.axes))}]"
    if block.kind != SIMPLEX:
        ends = spelt(block.lo_size or block.lo, block.hi_size or block.hi)
        description += " from 0 to the horizon" if block.scaled else f" {ends}"
    elif block.lo:
        description += f" with every probability at least {block.lo:.15g}"
    if unknown := sizes.keys() - block.size_names:
        raise InputError(f"{min(unknown)} is given a size, but is not one of the axes {block.axes}")

    def build(arrays: Sequence[Array], *_: Any) -> Any:
        if block.kind != INTEGER:
            return arrays[0].copy() if block.axes else arrays[0].item()
        whole = np.asarray(floats(arrays[0])).astype(np.int64)
        return _as_exact_as(arrays[0], whole if block.axes else whole.item())

    return Space(description, (block,), build, lambda value: ((value,), {}, None), _sizes(**sizes), gamma)


def _model_blocks(pairs: Axes, rewards: Range) -> tuple[Block, Block]:
    return Block(SIMPLEX, (*pairs, "S"), name="P"), Block(BOX, pairs, *as_range(rewards, "rewards"), name="r")


def _values(axes: Axes, values: Values | None) -> Block:
    return Block(BOX, axes, scaled=True) if values is None else _ranged(BOX, axes, values)


def _ranged(kind: int, axes: Axes, values: Values) -> Block:
    """A block of reals or integers, whose ends are numbers or formulas."""
    axes, check = tuple(map(_axis, axes)), _whole if kind == INTEGER else as_real
    ends = tuple(values) if isinstance(values, tuple | list) else (values, values)
    if len(ends) != 2 or not any(isinstance(end, str) for end in ends):
        return Block(kind, axes, *as_range(values, "values", check))
    (lo, lo_size), (hi, hi_size) = (
        (outer, formula(end).text) if isinstance(end, str) else (check(end, "values"), "")
        for end, outer in zip(ends, (-math.inf, math.inf), strict=True)
    )
    return Block(kind, axes, lo, hi, lo_size=lo_size, hi_size=hi_size)


def _axis(axis: str | int) -> str | int:
    if not isinstance(axis, str):
        return as_count(axis, "the length of an axis", 1)
    try:
        length = formula(axis)
    except InputError as error:
        raise InputError(f"an axis is a name, a formula or a length, and {error}") from None
    if min(length.signs.values()) < 0:
        raise InputError(f"an axis may subtract a number but not a size, as {axis!r} does")
    return length.text


def as_range(bounds: Any, name: str, check: Any = as_real) -> tuple[Any, Any]:
    """A number or a pair as ``(lo, hi)``, each end validated by ``check``."""
    pair = tuple(bounds) if isinstance(bounds, tuple | list) else (bounds, bounds)
    if len(pair) != 2:
        raise InputError(f"{name} must be a number or a pair (lo, hi), not {bounds!r}")
    lo, hi = (check(bound, name) for bound in pair)
    if lo > hi:
        raise InputError(f"{name} is an empty range: {lo:g} is above {hi:g}")
    return lo, hi


def _whole(n: Any, name: str) -> int:
    return as_count(as_real(n, name, -(2**53), 2**53), name, -(2**53))


def _gamma(gamma: Range | None) -> tuple[float, float] | None:
    return None if gamma is None else as_range(gamma, "gamma", lambda g, _: as_discount(g))


def _sizes(**sizes: Size) -> dict[str, tuple[int, int] | None]:
    names = {"S": "states", "A": "actions", "H": "horizon"}
    return {
        axis: None
        if size is None
        else as_range(size, names.get(axis, axis), lambda n, name: as_count(n, name, 1))
        for axis, size in sizes.items()
    }
