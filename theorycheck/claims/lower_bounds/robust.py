"""Minimax lower bounds for distributionally robust learning."""

from collections.abc import Iterator

from theorycheck.claims.lower_bounds.shared import OVERDRAWN, TOLD, WASTEFUL
from theorycheck.engine.claims import Run, Variant, experiment
from theorycheck.engine.rates import Findings, pooled
from theorycheck.instances.robust import RobustPair
from theorycheck.sweeps.findings import attained, curve, sample_constant, scaling
from theorycheck.sweeps.sequential import adaptively


@experiment(
    "robust.tv-lower",
    source="Tutorial, after Theorem 7.2; the floors are ours",
    assumptions=["S, A ≥ 2", "σ ≤ ⅔", "ε is small against the robust value", "δ ≤ ⅛"],
    variants=[
        OVERDRAWN,
        WASTEFUL,
        Variant("h³ for constant σ", theory={"exact floor in h": 3}),
        Variant("1/σ² for 1/σ", theory={"exact floor in σ": -2}),
    ],
)
def tv_lower(run: Run, draws: float = 1) -> Findings:
    r"""Robustness in total variation makes learning easier

    Let each of $S$ states hide one better action among $A$, and
    $n = h^2 / (\max\{1-\gamma, \sigma\}\,\varepsilon^2)$. To return a policy whose robust value is
    $\varepsilon$-optimal, with equally many samples of every pair, any learner needs of order $n$ of each.
    The plug-in planner attains that floor. One that samples adaptively, and errs with probability $\delta$,
    needs of order $S (A + \log(S/\delta))\,n$ in all, and a sequential test takes no more.
    """

    def parts() -> Iterator[Findings]:
        several = RobustPair(0.95, 0.1, 0.3, K=4, L=3)
        yield attained(curve(run, several, "plug-in", "4 states, 3 actions", draws=draws))
        yield attained(scaling(run, "tv-horizon"))
        yield attained(scaling(run, "tv-small-radius", ", σ ≪ 1−γ"))
        yield attained(scaling(run, "tv-radius"))
        yield attained(scaling(run, "tv-accuracy"))
        yield from adaptively(run, RobustPair(0.95, 0.1, 0.3).coins, "S")
        yield sample_constant("n·σε²/h² at error ⅛", RobustPair(0.99, 0.1, 0.3), 0.3 * 0.1**2 / 100**2)

    return pooled(parts(), f"The slope in σ is measured where 1−γ ≪ σ ≪ 1; it is steeper near σ = 1. {TOLD}")


@experiment(
    "robust.chi2-lower",
    source="Our statement, on a reconstruction of the instance of Shi, Li, Wei, Chen, Geist and Chi (2023)",
    assumptions=["S, A ≥ 2", "σ ≫ 1−γ", "ε ≪ h", "δ ≤ ⅛"],
    variants=[
        OVERDRAWN,
        Variant("h³, as without robustness", theory={"plug-in in h": 3}),
        Variant("easier as σ grows, as in total variation", theory={"exact floor in σ": -1}),
    ],
)
def chi2_lower(run: Run, draws: float = 1) -> Findings:
    r"""Robustness in χ² divergence makes learning harder

    Let each of $S$ states hide one better action among $A$, and $n = \sigma h^4 / \varepsilon^2$. To return a
    policy whose robust value is $\varepsilon$-optimal, with equally many samples of every pair, any learner
    needs of order $n$ of each, as the plug-in planner does. One that samples adaptively, and errs with
    probability $\delta$, needs of order $S (A + \log(S/\delta))\,n$ in all, and a sequential test takes no
    more.
    """

    def parts() -> Iterator[Findings]:
        several, pair = RobustPair(0.9, 0.1, 0.1, "chi2", K=4, L=3), RobustPair(0.95, 0.1, 1, "chi2")
        yield curve(run, several, "plug-in", "4 states, 3 actions", draws=draws)
        yield scaling(run, "chi2-horizon", trials=4000)
        yield scaling(run, "chi2-radius")
        yield scaling(run, "chi2-accuracy")
        yield from adaptively(run, pair.coins, "S")
        yield sample_constant("n·ε²/(σh⁴) at error ⅛", pair, 0.1**2 / 20**4)

    return pooled(
        parts(),
        "The plug-in planner stays a little above the floor, since actions tie when the adversary can cancel "
        f"both. {TOLD}",
    )
