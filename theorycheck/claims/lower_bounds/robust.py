"""Minimax lower bounds for distributionally robust learning."""

import math

from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import Exponent, Findings
from theorycheck.instances.robust import RobustPair
from theorycheck.sweeps.findings import (
    FIXED_SAMPLES,
    attained,
    curve,
    pooled,
    sample_constant,
    scaling,
    total_samples,
)

_AROUND = (0.25, 1, 4)
_NOT_SHOWN = (
    f"{FIXED_SAMPLES} The factor SA is the exact floor's, on independent copies with more actions; it is "
    "simulated with 4 states and 3 actions."
)


@experiment(
    "robust.tv-lower",
    source="Tutorial, after Theorem 7.2",
    assumptions=["S, A ≥ 2", "σ ≤ ⅔", "ε is small against the robust value"],
    variants=[
        Variant("h³ for constant σ", theory={"exact floor in h": 3}),
        Variant("h² for every σ", theory={"plug-in in h, σ ≪ 1−γ": 2}),
        Variant("1/σ² for 1/σ", theory={"exact floor in σ": -2}),
        Variant("a floor half as high again", floor=1.5),
    ],
)
def tv_lower(run: Run, floor: float = 1.0) -> Findings:
    r"""Robustness in total variation makes learning easier

    With $h = 1/(1-\gamma)$, every algorithm needs of order
    $SA\,h^2 / (\max\{1-\gamma, \sigma\}\,\varepsilon^2)$ samples, on some MDP, to return a policy whose
    robust value is $\varepsilon$-optimal.
    """
    exact = Findings(
        [_pairs(0.3, "tv")],
        constants=[sample_constant("n·σε²/h² at error ⅛", RobustPair(0.99, 0.1, 0.3), 0.3 * 0.1**2 / 100**2)],
    )
    return pooled(
        attained(scaling(run, "tv-horizon")),
        attained(scaling(run, "tv-small-radius", ", σ ≪ 1−γ")),
        attained(scaling(run, "tv-radius")),
        attained(scaling(run, "tv-accuracy")),
        attained(curve(run, RobustPair(0.95, 0.1, 0.3, K=4, L=3), "plug-in", "4 states, 3 actions", _AROUND)),
        exact,
        floor=floor,
        not_shown=f"{_NOT_SHOWN} The slope in σ is measured where 1−γ ≪ σ ≪ 1; it is steeper near σ = 1.",
    )


@experiment(
    "robust.chi2-lower",
    source="Our statement, on a reconstruction of the instance of Shi, Li, Wei, Chen, Geist and Chi (2023)",
    assumptions=["S, A ≥ 2", "σ ≫ 1−γ", "ε ≪ h"],
    variants=[
        Variant("h³, as without robustness", theory={"plug-in in h": 3}),
        Variant("easier as σ grows, as in total variation", theory={"exact floor in σ": -1}),
        Variant("a floor half as high again", floor=1.5),
    ],
)
def chi2_lower(run: Run, floor: float = 1.0) -> Findings:
    r"""Robustness in χ² divergence makes learning harder

    With $h = 1/(1-\gamma)$, every algorithm needs of order $SA\,\sigma h^4 / \varepsilon^2$ samples, on some
    MDP, to return a policy whose robust value is $\varepsilon$-optimal.
    """
    pair = RobustPair(0.95, 0.1, 1, "chi2")
    exact = Findings(
        [_pairs(0.1, "chi2")], constants=[sample_constant("n·ε²/(σh⁴) at error ⅛", pair, 0.1**2 / 20**4)]
    )
    return pooled(
        scaling(run, "chi2-horizon", trials=4000),
        scaling(run, "chi2-radius"),
        scaling(run, "chi2-accuracy"),
        curve(run, RobustPair(0.9, 0.1, 0.1, "chi2", K=4, L=3), "plug-in", "4 states, 3 actions", _AROUND),
        exact,
        floor=floor,
        not_shown=f"{_NOT_SHOWN} The plug-in planner stays a little above the floor, since actions tie when "
        "the adversary can cancel both.",
    )


def _pairs(sigma: float, divergence: str) -> Exponent:
    """The growth in SA, on families with as many actions as states."""
    return total_samples(
        "exact floor in SA, all pairs",
        (10**4, 10**6, 10**8),
        lambda pairs: RobustPair(0.9, 0.1, sigma, divergence, K=math.isqrt(pairs), L=math.isqrt(pairs)),
    )
