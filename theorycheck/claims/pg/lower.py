"""Lower bounds for policy gradient: Theorem 6.3, and the bound for NPG quoted after Theorem 6.4."""

import functools
import itertools
from typing import Any

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.policy_gradient import npg, softmax_pg
from theorycheck.claims.pg import proofs
from theorycheck.claims.pg.shared import E3, TWO_ARMS, gaps
from theorycheck.engine.claims import Proof, Run, Variant, claim, experiment
from theorycheck.engine.rates import Estimate, Findings, Plot, Series, compare, fit_exponent, fit_slope
from theorycheck.engine.relations import Relation, assume, eq, ge, le
from theorycheck.instances.npg_bandit import NPGBandit
from theorycheck.instances.softmax_chain import SoftmaxChain
from theorycheck.mdp.model import MDP
from theorycheck.notation import Formula, horizon

_ETA = 10.0  # the step of softmax PG on the small chain
_TRAP = 0.04  # the chance p of falling back along it


@functools.cache  # a broken variant shares the measurements that it does not change
def _iterations(m: int, p: float, natural: bool = False) -> float:
    chain = SoftmaxChain.small(m, p)
    return chain.run(steps=10**8, eta=1 - chain.gamma if natural else _ETA, natural=natural).T


@functools.cache
def _flow_error(m: int) -> float:
    """How far the gradient flow's time is from that of real iterations, as a share."""
    return abs(SoftmaxChain.small(m, _TRAP).flow().T / _ETA / _iterations(m, _TRAP) - 1)


@functools.cache
def _exponents_up_the_chain(H: int) -> tuple[Estimate, ...]:
    """Under the proof's conditions, the exponent in S of the time that states 4, 6, …, H take to learn."""
    chains = [SoftmaxChain.paper_form(0.99, H, 0.01 / 2016, m, m // 10**5, 10 * m) for m in (10**13, 10**14)]
    sizes, times = [chain.S for chain in chains], np.array([chain.flow().thresholds for chain in chains])
    return tuple(
        fit_slope(sizes, times[:, s - 1], f"the flow's exponent in S at state {s}")
        for s in range(4, H + 1, 2)
    )


@experiment(
    "pg.softmax-lower",
    source="Tutorial, Theorem 6.3, on a reconstruction of the instance of Li, Wei, Chi and Chen (2023)",
    assumptions=["a uniform first policy and a uniform ρ", "a small step size"],
    remark=r"Theorem 6.3 says that for $\gamma > 0.96$ and $S \ge c_3 h^6$, with $h = 1/(1-\gamma)$, some "
    r"MDP makes softmax PG take $(c_1/\eta)\, S^{2^{c_2 h}}$ iterations. No run reaches that. It names no "
    "first policy or step size, so those above are ours.",
    variants=[
        Variant("NPG in place of softmax PG", natural=True),
        Variant("the blow-up without the trap", p=0.0),
        Variant("the exponent doubles every two states", growth=2),
    ],
)
def softmax_lower(run: Run, natural: bool = False, p: float = _TRAP, growth: float = 1.4) -> Findings:
    r"""Softmax policy gradient slows faster than the number of states grows

    Count the iterations to reach $\|V^* - V^{(t)}\|_\infty \le 0.15$ on a chain with a trap. With
    $\gamma = 0.995$ and $\eta = 10$, real iterations grow at least like $S^{1.5}$ between the two largest
    sizes. Without the trap they grow like $S$, and NPG's do not grow. With $\gamma = 0.99$ and over $10^{14}$
    states, the exponent of $S$ in the gradient flow's time grows 1.4-fold or more with every two states of
    the chain. The theorem gives neither 1.5 nor 1.4: they are our marks for superlinear and for geometric.
    """
    boosters = (100, 300, 1000, 3000, 10_000) if run.thorough else (100, 300, 1000, 3000)
    S = [SoftmaxChain.small(m).S for m in boosters]
    real = [_iterations(m, p, natural) for m in boosters]
    control = [_iterations(m, 0.0) for m in boosters]
    with_npg = [_iterations(m, p, natural=True) for m in boosters]
    tiny = SoftmaxChain.small(2, p)
    errors = (solve(tiny.mdp()).V - softmax_pg(tiny.mdp(), steps=500, eta=_ETA).V).max(axis=1)
    along = _exponents_up_the_chain(14 if run.thorough else 10)
    growths = [upper.estimate / lower.estimate for lower, upper in itertools.pairwise(along)]
    steepest = fit_slope(
        S[-2:], real[-2:], f"real iterations' exponent in S, from {S[-2]:,} to {S[-1]:,} states"
    )
    return Findings(
        [fit_exponent("the control in S", S[2:], control[2:], 1), fit_exponent("NPG in S", S, with_npg, 0)],
        [
            compare(steepest.name, steepest.estimate, ">=", 1.5),
            compare(
                "lumped T against full", tiny.run(steps=500, eta=_ETA).T, "==", int(np.argmax(errors <= 0.15))
            ),
            compare("relative error of the flow against iterations", _flow_error(boosters[-1]), "<=", 0.05),
            compare("least growth of the flow's exponent over two states", min(growths), ">=", growth),
        ],
        [fit_slope(S, real, "real iterations' exponent in S, over all sizes"), *along],
        [
            Plot(
                "Real iterations to an error of 0.15",
                "states S",
                "iterations",
                [
                    Series("softmax PG", S, real),
                    Series("the control, with no trap", S, control),
                    Series("NPG", S, with_npg),
                ],
            )
        ],
        trials=3 * len(S) + 5,
        not_shown="The theorem's constants are not tested, and h is not varied. The instance is a "
        "reconstruction, and real iterations are run only on a variant of it outside the proof's conditions. "
        "The gradient flow is that of the lumped model, and is the limit of small steps.",
    )


@claim(
    "pg.npg-one-state",
    mdp=spaces.mdps(states=1, actions=(2, 8), gamma=(0, 0.99)),
    eta=spaces.reals(0.001, 2),
    T=spaces.integers(1, 50),
    source="Tutorial, after Theorem 6.4",
    assumptions=["one state", "a uniform first policy"],
    erratum=E3,
    variants=[
        Variant("a run with steps of 2η", pace=2),
        Variant("no factor h in the exponent", h=lambda mdp: 1),
        Variant("every MDP", mdp=spaces.mdps(states=(2, 3), actions=(2, 3), gamma=(0, 0.9))),
    ],
    cases=800,
)
def npg_one_state(mdp: MDP, eta: float, T: int, pace: float = 1, h: Formula = horizon) -> Relation:
    r"""On one state, NPG converges no faster than geometrically

    Let $h = 1/(1-\gamma)$, and $\Delta$ be the gap between the best and the next best $Q^*(s,a)$. Then
    $V^* - V^{(T)} \ge \frac{h\Delta}{A} \exp(-\eta h \Delta T)$.
    """
    best = solve(mdp)
    delta = (best.V - np.sort(best.Q, axis=1)[:, -2]).min()
    bound = mdp.h * delta / mdp.A * np.exp(-eta * h(mdp) * delta * T)
    gap = (best.V - npg(mdp, steps=T, eta=pace * eta).V[-1]).max()
    return ge(gap, bound, informative=bound > 1e-6 * mdp.h)


printed_one_state = npg_one_state.as_printed(
    "errata.e3-npg-lower",
    r"""The lower bound for NPG, as printed

    $V^* - V^{(T)} \ge \frac{\Delta}{(1-\gamma) A} \exp(-\eta \Delta T)$.
    """,
    h=lambda mdp: 1,
    examples=[{"mdp": TWO_ARMS, "eta": 1, "T": 1}],
)


@experiment(
    "pg.npg-lower",
    source="Tutorial, after Theorem 6.4, on a reconstruction of the instance of Khodadadian et al. (2021)",
    assumptions=["one state", "a uniform first policy"],
    erratum=E3,
    variants=[
        Variant("a run with steps of 2η", pace=2),
        Variant("1/T² is possible", theory={"worst gap in T": -2}),
        Variant("the worst gap grows with h", theory={"worst gap in h": 1}),
        Variant("no factor h in the exponent", step=lambda eta, h: eta / h),
        Variant("a floor set twice as high", factor=2),
    ],
)
def npg_lower(run: Run, pace: float = 1, step: Formula = lambda eta, h: eta, factor: float = 1) -> Findings:
    r"""The 1/T rate of natural policy gradient cannot be improved

    Let $h = 1/(1-\gamma)$, and one of $A$ arms pay $\Delta$. Then
    $V^* - V^{(T)} \ge \frac{h\Delta}{A} \exp(-\eta h \Delta T)$. The worst $\Delta$ leaves a gap of exactly
    $\omega/(\eta T)$, where $\omega$ is Lambert's $W$ at $(A-1)/e$.
    """
    eta, T, horizons = 0.1, 4 ** np.arange(3, 11 if run.thorough else 8), np.array([2, 10, 100, 1000])

    def measured(bandit: NPGBandit, steps: int) -> float:
        return gaps(bandit.mdp(), npg(bandit.mdp(), steps=steps, eta=pace * eta, every=steps))[-1]

    def worst(h: float, steps: int) -> float:
        return measured(NPGBandit.worst(1 - 1 / h, 4, steps=steps, eta=eta), steps)

    omega, curve = NPGBandit(0.9, 4, 1.0).omega, np.array([worst(10, steps) for steps in T.tolist()])
    grid = itertools.product([0.5, 0.9], [2, 4, 64], [0.001, 0.01, 0.1], [1, 10, 100])
    cases = [(NPGBandit(gamma, A, delta), steps) for gamma, A, delta, steps in grid]
    found = np.array([measured(bandit, steps) for bandit, steps in cases])
    floors = [factor * bandit.floor(steps=steps, eta=step(eta, bandit.h)) for bandit, steps in cases]
    ceilings = [bandit.omega / (eta * steps) for bandit, steps in cases]
    return Findings(
        [
            fit_exponent("worst gap in T", T, curve, -1, spacing=0.5),
            fit_exponent("worst gap in h", horizons, [worst(h, 64) for h in horizons], 0),
        ],
        [
            compare("least gap over the floor", (found / floors).min(), ">=", 1),
            compare("greatest gap over ω/(ηT)", (found / ceilings).max(), "<=", 1),
            *(
                compare(f"worst gap at T = {t}", y, "==", omega / (eta * t))
                for t, y in zip(T, curve, strict=True)
            ),
        ],
        [Estimate("ηT·gap at the worst Δ, with 4 arms", *np.percentile(eta * T * curve, [50, 0, 100]))],
        [
            Plot(
                "NPG on the worst bandit for each T",
                "iterations T",
                "gap",
                [
                    Series("NPG", T, curve),
                    Series("ω/(ηT)", T, omega / (eta * T), style="line"),
                    Series("the floor's peak, 1/(AeηT)", T, 1 / (4 * np.exp(1) * eta * T), style="bound"),
                    Series("Theorem 6.4", T, (np.log(4) / eta + 10**2) / T, style="bound"),
                ],
            )
        ],
        trials=len(T) + len(horizons) + len(cases),
        not_shown="The bandit changes with T, and the step is constant. This matches the term log A/η of "
        "Theorem 6.4; it says nothing of the term h².",
    )


def _one_arm(A: Any) -> Any:
    return 1 / A


@claim(
    "pg.npg-lower-peak",
    gamma=spaces.discounts(0, 0.99),
    A=spaces.integers(2, 100),
    eta=spaces.reals(0.01, 2),
    T=spaces.integers(1, 100),
    delta=spaces.reals(0.001, 1),
    source="Tutorial, after Theorem 6.4",
    assumptions=[r"$\eta T \ge 1-\gamma$, so that the peak has $\Delta \le 1$"],
    erratum=E3,
    variants=[Variant("no factor 1/A", share=lambda A: 1)],
    proof=Proof("all positive h, A, η and T", proofs.npg_lower_peak),
    cases=600,
)
def npg_lower_peak(
    gamma: float, A: int, eta: float, T: int, delta: float, share: Formula = _one_arm
) -> list[Relation]:
    r"""The lower bound for NPG peaks at 1/(AeηT)

    With $h = 1/(1-\gamma)$, the bound $\frac{h\Delta}{A} \exp(-\eta h \Delta T)$ is greatest at
    $\Delta = 1/(\eta h T)$, where it equals $1/(A e \eta T)$.
    """
    worst, peak = (1 - gamma) / (eta * T), share(A) / (np.exp(1) * eta * T)
    assume(le(worst, 1))
    return [
        eq(NPGBandit(gamma, A, worst).floor(steps=T, eta=eta), peak, label="at the peak"),
        le(NPGBandit(gamma, A, delta).floor(steps=T, eta=eta), peak, label="elsewhere"),
    ]


@claim(
    "errata.e3-npg-lower-peak",
    gamma=spaces.discounts(0, 0.99),
    A=spaces.integers(2, 100),
    eta=spaces.reals(0.01, 2),
    T=spaces.integers(1, 100),
    source="Tutorial, after Theorem 6.4",
    expected="refuted",
    erratum=E3,
    examples=[{"gamma": 0.5, "A": 2, "eta": 1, "T": 1}],
    cases=1500,
)
def printed_peak(gamma: float, A: int, eta: float, T: int) -> Relation:
    r"""The peak of the lower bound for NPG, as printed

    At $\Delta = 1/(\eta T)$, the bound $\frac{\Delta}{(1-\gamma) A} \exp(-\eta \Delta T)$ equals
    $1/((1-\gamma) e \eta T)$.
    """
    delta = 1 / (eta * T)
    return eq(delta / ((1 - gamma) * A) * np.exp(-eta * delta * T), 1 / ((1 - gamma) * np.exp(1) * eta * T))
