"""Input spaces: what a claim ranges over, how its cases are drawn, and how they are varied."""

from theorycheck.spaces.composite import records
from theorycheck.spaces.library import (
    arrays,
    choices,
    datasets,
    discounts,
    distributions,
    finite_horizon_mdps,
    fixed,
    integers,
    kernels,
    mdps,
    policies,
    q_functions,
    reals,
    rewards,
    simplices,
    sizes,
    value_functions,
)
from theorycheck.spaces.space import Space

__all__ = [
    "Space", "arrays", "choices", "datasets", "discounts", "distributions", "finite_horizon_mdps", "fixed",
    "integers", "kernels", "mdps", "policies", "q_functions", "reals", "records", "rewards", "simplices",
    "sizes", "value_functions",
]  # fmt: skip
