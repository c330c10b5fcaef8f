"""The spaces as ordinary Hypothesis strategies, for anyone's ``@given``.

Each takes the arguments of the space of the same name. Use `inputs` for values that must share sizes,
and for a mapped space. The fields of `records` are spaces.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from hypothesis.strategies import SearchStrategy

from theorycheck import spaces
from theorycheck.spaces.domain import Domain, Point
from theorycheck.spaces.drawing import points

Arguments = ParamSpec("Arguments")


def inputs(**named: spaces.Space) -> SearchStrategy[dict[str, Any]]:
    """Dictionaries of values sharing sizes and γ: ``inputs(mdp=spaces.mdps(), pi=spaces.policies())``."""
    return points(Domain(named)).map(Point.inputs)


def _strategy(space: Callable[Arguments, spaces.Space]) -> Callable[Arguments, SearchStrategy[Any]]:
    @functools.wraps(space)
    def strategy(*args: Arguments.args, **options: Arguments.kwargs) -> SearchStrategy[Any]:
        return inputs(value=space(*args, **options)).map(lambda case: case["value"])

    return strategy


mdps = _strategy(spaces.mdps)
finite_horizon_mdps = _strategy(spaces.finite_horizon_mdps)
policies = _strategy(spaces.policies)
q_functions = _strategy(spaces.q_functions)
value_functions = _strategy(spaces.value_functions)
rewards = _strategy(spaces.rewards)
kernels = _strategy(spaces.kernels)
distributions = _strategy(spaces.distributions)
datasets = _strategy(spaces.datasets)
arrays = _strategy(spaces.arrays)
simplices = _strategy(spaces.simplices)
reals = _strategy(spaces.reals)
integers = _strategy(spaces.integers)
records = _strategy(spaces.records)
