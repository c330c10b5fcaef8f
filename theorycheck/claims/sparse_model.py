"""What `verify --mdp` checks on a sparse or undiscounted model, which the catalogue's spaces cannot hold."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import Solution, bellman, evaluate, occupancy
from theorycheck.algorithms.sparse.scales import scale_of, term_sizes
from theorycheck.engine.claims import Claim, claim
from theorycheck.engine.relations import Relation, le
from theorycheck.exact.markers import floats_only
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.notation import sup
from theorycheck.validation import Array

_DRAWS = 3  # of random tables and policies, each of which has an entry for every pair
_ACCURACY = 1e-9  # a hundred times what the solvers promise, as a share of the largest value
_ROUNDING = 1e-14  # of one backup, as a share of its terms


def claims_about(mdp: SparseMDP, best: Solution) -> list[Claim]:
    """Checks of this model's ``best`` solution, and of the lemmas that tie its values together."""
    in_floats = floats_only("the model is sparse")
    drawn = {"draw": spaces.integers(1, _DRAWS), "cases": _DRAWS}

    def random_policy(rng: np.random.Generator) -> Array:
        weights = mdp.offered * rng.exponential(size=mdp.r.shape)
        return weights / weights.sum(axis=1, keepdims=True)

    @claim("model.bellman-equation", source="Tutorial, (6)")
    @in_floats
    def bellman_equation() -> Relation:
        r"""The values found solve Bellman's equation

        $|\max_a (r + \gamma PV) - V| \le 10^{-9} c$ in each state. Here $c$ is $\|V\|_\infty$, or less if
        that would hide a reward, but at least the size of the state's own terms.
        """
        V, states = best.V, np.arange(mdp.S)
        Q = np.where(mdp.offered, mdp.r + mdp.gamma * (mdp.transitions @ V).reshape(mdp.r.shape), -np.inf)
        sizes = np.maximum(term_sizes(mdp, V)[states, Q.argmax(axis=1)], scale_of(mdp, V))
        error = np.abs(Q.max(axis=1) - V)
        worst = np.argmax(error - _ACCURACY * sizes)
        return le(error[worst], _ACCURACY * sizes[worst])

    @claim("model.optimal-policy", source="Tutorial, (3)–(6)")
    @in_floats
    def optimal_policy() -> Relation:
        r"""The policy found earns those values

        $\|V^\pi - V\|_\infty \le 10^{-9} \|V\|_\infty$, with $V^\pi$ from the policy's own linear equations.
        """
        return le(sup(evaluate(mdp, best.policy).V - best.V), _ACCURACY * sup(best.V))

    @claim("model.bellman-contraction", **drawn, source="Tutorial, (13)")
    @in_floats
    def contraction(draw: int) -> Relation:
        r"""The Bellman operator moves two tables no further apart than γ times their distance

        $\|TQ_1 - TQ_2\|_\infty \le \gamma \|Q_1 - Q_2\|_\infty$ up to rounding, for random tables whose
        gap is nearly even.
        """
        rng, size = np.random.default_rng(draw), max(sup(mdp.r), 1)
        Q, gap = size * rng.random(mdp.r.shape), size * (1 + rng.random(mdp.r.shape) / 1000)
        moved = bellman(mdp, Q + gap)[mdp.offered] - bellman(mdp, Q)[mdp.offered]
        return le(sup(moved), mdp.gamma * sup(gap) + _ROUNDING * size)

    @claim("model.performance-difference", **drawn)
    @in_floats
    def performance_difference(draw: int) -> list[Relation]:
        r"""A policy loses the gaps of the actions that it takes

        For random $\pi$ and $\rho$: $V^\pi \le V^*$, and
        $V^*(\rho) - V^\pi(\rho) = h \sum_{s,a} d^\pi(s,a) (V^*(s) - Q^*(s,a))$,
        both to $\max(10^{-9}, 10^{-14} h)$ of the values.
        """
        rng = np.random.default_rng(draw)
        pi, rho = random_policy(rng), rng.dirichlet(np.ones(mdp.S))
        V, gaps = evaluate(mdp, pi).V, np.where(mdp.offered, best.V[:, None] - best.Q, 0)
        loss = mdp.h * np.sum(occupancy(mdp, pi, rho) * gaps)
        error = max(_ACCURACY, _ROUNDING * mdp.h) * max(sup(V), sup(best.V))
        return [
            le(np.max(V - best.V), error, label="no better"),
            le(abs(rho @ (best.V - V) - loss), error, label="the loss"),
        ]

    # With γ = 1 there is no occupancy, and a random policy may have no total.
    return [
        bellman_equation,
        optimal_policy,
        contraction,
        *([performance_difference] if mdp.gamma < 1 else []),
    ]
