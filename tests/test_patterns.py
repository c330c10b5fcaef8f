"""Regular cases and edges: the two ways in which the search sets many entries at once."""

import numpy as np

from theorycheck import spaces
from theorycheck.engine.edges import follow_edge
from theorycheck.engine.patterns import Pattern
from theorycheck.spaces.domain import Domain
from theorycheck.spaces.families import sample


def test_a_pattern_stands_for_a_case_inside_the_spaces():
    domain = Domain(
        {
            "mdp": spaces.finite_horizon_mdps(states=7, actions=2, horizon=5),
            "pi": spaces.policies(deterministic=True, steps=True),
            "rho": spaces.distributions(least=0.1),
            "V": spaces.arrays("H+1", "S", values=(0, "H")),
            "Q": spaces.q_functions(),
            "counts": spaces.datasets(most=9),
        }
    )
    layout, rng = domain.largest().layout, np.random.default_rng(0)
    for _ in range(20):
        pattern = Pattern(layout, rng)
        point = pattern.expand(sample(pattern.short, rng))
        assert pattern.short.size < layout.size / 2
        np.testing.assert_allclose(domain.point(point.inputs()).x, point.x, atol=1e-12)


def test_an_edge_is_followed_to_its_highest_corner():
    """A cost counts while Σ ±e_k covers it. With every |e_k| equal, cost / max|e| is 8."""
    domain = Domain({"cost": spaces.reals(0, 10), "e": spaces.arrays(8, values=(-1, 1))})
    signs = np.array([1, -1, -1, 1, 1, 1, -1, 1])

    def score(point):
        cost, e = point.x[1], point.x[2:]
        return cost / (8 * abs(e).max()) - 1 if cost < signs @ e else -1.0

    start = domain.point({"cost": 0.1, "e": [0.5, 0, 0, 0, 0, 0, 0, 0]})
    assert follow_edge(score, start, score(start), np.random.default_rng(0), np.inf)[1] > -0.002
