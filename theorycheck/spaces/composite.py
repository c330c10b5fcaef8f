"""A user's own kind of input, made of other spaces."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.description import RECORD, Fields, name_of
from theorycheck.spaces.space import Parts, Sizes, Space, check_call, recipe, shared
from theorycheck.validation import Array, floats


def records(cls: Callable[..., Any], /, **fields: Space) -> Space:
    """The values ``cls(**fields)``, with each field drawn from its space.

    A case is stored by its fields, and ``examples`` and `replay` take a ``cls`` or a dictionary of them.

    Args:
        cls: A dataclass, a ``NamedTuple``, a plain class or a function.
        fields: A space for each. They share S, A, H and γ with each other and with the claim's other inputs.

    >>> from typing import NamedTuple
    >>> import numpy as np
    >>> from theorycheck import spaces
    >>> class Bandit(NamedTuple):
    ...     means: np.ndarray
    >>> spaces.records(Bandit, means=spaces.arrays("A"))
    Bandit(means: reals [A] from 0 to 1)
    """
    for name, part in fields.items():
        if not isinstance(part, Space):
            raise InputError(f"the field {name} must be a space, such as spaces.fixed(…), not {part!r}")
    check_call(cls, "records", [], fields)
    parts = list(fields.values())
    ends = itertools.pairwise([0, *itertools.accumulate(len(part.blocks) for part in parts)])
    plan = [(name, part.build, *cut) for (name, part), cut in zip(fields.items(), ends, strict=True)]

    def build(arrays: Sequence[Array], sizes: Sizes, gamma: Any) -> Any:
        return cls(**{name: make(arrays[start:stop], sizes, gamma) for name, make, start, stop in plan})

    def split(value: Any) -> Parts:
        if isinstance(value, Mapping | Fields):
            return _joined(fields, value if isinstance(value, Mapping) else vars(value))
        return _read_back(cls, fields, value)

    blocks = tuple(
        dataclasses.replace(block, name=f"{name}.{block.name}" if block.name else name)
        for name, part in fields.items()
        for block in part.blocks
    )
    axes = dict.fromkeys(axis for part in parts for axis in part.sizes)
    return Space(
        f"{name_of(cls)}({', '.join(f'{name}: {part}' for name, part in fields.items())})",
        blocks,
        build,
        split,
        {axis: shared(axis, [part.sizes.get(axis) for part in parts]) for axis in axes},
        shared("gamma", [part.gamma for part in parts]),
        any(part.carries_gamma for part in parts),
        recipe=recipe(RECORD, cls, fields),
    )


def _joined(spaces: Mapping[str, Space], values: Mapping[str, Any]) -> Parts:
    if values.keys() != spaces.keys():
        raise InputError(f"it needs the fields {list(spaces)}, not {list(values)}")
    return joined([space.split(values[name]) for name, space in spaces.items()])


def joined(parts: Sequence[Parts]) -> Parts:
    """The parts of several values as one. They must agree on the sizes and on γ."""
    sizes: dict[str, int] = {}
    for axis, n in (item for _, given, _ in parts for item in given.items()):
        if sizes.setdefault(axis, n) != n:
            raise InputError(f"the inputs of a claim share one {axis}, not {sizes[axis]} and {n}")
    gammas = {gamma for _, _, gamma in parts if gamma is not None}
    if len(gammas) > 1:
        raise InputError(f"the inputs of a claim share one gamma, not {sorted(gammas)}")
    return [array for arrays, _, _ in parts for array in arrays], sizes, gammas.pop() if gammas else None


def _read_back(cls: Callable[..., Any], spaces: Mapping[str, Space], value: Any) -> Parts:
    """The parts of an object, from its attributes, provided that they would make that object again."""
    advice = f"give a dictionary of what the fields {list(spaces)} are made from"
    if any(part.recipe and part.recipe.tag != RECORD for space in spaces.values() for part in space.within()):
        raise InputError(f"a mapped field cannot be read back from the object; {advice}")
    try:
        values = {name: getattr(value, name) for name in spaces}
    except AttributeError as error:
        raise InputError(f"{error}; {advice}") from None
    arrays, sizes, gamma = _joined(spaces, values)
    try:
        again = cls(**{name: x.copy() if isinstance(x, np.ndarray) else x for name, x in values.items()})
        arrays_again, sizes_again, gamma_again = _joined(spaces, {n: getattr(again, n) for n in spaces})
    except Exception as error:
        raise InputError(f"{name_of(cls)} refuses its own attributes ({error!r}); {advice}") from None
    pairs = zip([*arrays, gamma or 0], [*arrays_again, gamma_again or 0], strict=True)
    if sizes != sizes_again or not all(_alike(floats(a), floats(b)) for a, b in pairs):
        raise InputError(f"{name_of(cls)} changes the fields that it is given; {advice}")
    return arrays, sizes, gamma


def _alike(a: Any, b: Any) -> bool:
    """Equal but for rounding, as after a constructor has normalised rows that already sum to 1."""
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-11, atol=1e-14)
