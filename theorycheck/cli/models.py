"""The model that ``--mdp`` names: what the report says of it, and which claims it gets."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the first worker starts before anything heavy is imported
    from theorycheck.algorithms.planning import Solution
    from theorycheck.engine.claims import Claim
    from theorycheck.mdp.model import MDP
    from theorycheck.mdp.sparse import SparseMDP


def described(
    source: str, gamma: float | None, outcome: str | None, log: Path | None
) -> tuple["MDP", "Solution", dict[str, Any]]:
    """The user's model, its solution, and their description for the report."""
    from theorycheck.algorithms.planning import solve
    from theorycheck.errors import Endless
    from theorycheck.mdp.logs import count_log
    from theorycheck.mdp.sparse import pair_laws
    from theorycheck.mdp.storage import read_model

    named = read_model(source, gamma, outcome=outcome)
    mdp = named.mdp
    try:
        best = solve(mdp)
    except Endless as error:
        raise Endless(error.cause, [named.states[int(s)] for s in error.cycle]) from None
    # Where nothing is left to earn: Gymnasium's terminal states lead on to the sink.
    goes_on = (pair_laws(mdp) @ ~named.terminal).reshape(mdp.r.shape)
    over = ((goes_on == 0) & (mdp.r == 0)).all(axis=1)
    description = {
        "name": source,
        "S": mdp.S,
        "A": mdp.A,
        "gamma": mdp.gamma,
        "notes": list(named.notes),
        "states": list(named.states),
        "actions": list(named.actions),
        "V": best.V.tolist(),
        "policy": best.policy.tolist(),
        "terminal": over.nonzero()[0].tolist(),
        "sink": named.sink,
        "start": None if named.start is None or named.start.max() < 1 else int(named.start.argmax()),
        "coverage": None,
    }
    if log:
        from theorycheck.algorithms.coverage import coverage  # which loads SciPy's sparse solvers

        description["coverage"] = dataclasses.asdict(coverage(named, count_log(log, named)))
    return mdp, best, description


def claims_if_sparse(mdp: "MDP", best: "Solution", patterns: list[str]) -> Callable[[], list["Claim"]] | None:
    """What loads a sparse model's own claims. The catalogue's need its dense table, and must be asked for."""
    from theorycheck.mdp.sparse import SparseMDP

    if not isinstance(mdp, SparseMDP):
        return None
    if any(pattern.split(".")[0] != "model" for pattern in patterns):
        mdp.check_ordinary()
        return None
    return functools.partial(_selected, mdp, best, patterns)


def _selected(mdp: "SparseMDP", best: "Solution", patterns: list[str]) -> list["Claim"]:
    from theorycheck.claims import select
    from theorycheck.claims.sparse_model import claims_about

    return select(claims_about(mdp, best), patterns)
