"""Planning in a `SparseMDP`, in memory that is proportional to its transitions."""

from theorycheck.algorithms.sparse.planning import discounted_optimum, q_values, state_occupancy, values
from theorycheck.algorithms.sparse.totals import total_optimum
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array

__all__ = ["optimum", "q_values", "state_occupancy", "values"]


def optimum(mdp: SparseMDP) -> tuple[Array, Array]:
    """V*, and actions that attain it."""
    return total_optimum(mdp) if mdp.gamma == 1 else discounted_optimum(mdp)
