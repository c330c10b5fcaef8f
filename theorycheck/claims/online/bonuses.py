"""The real bonuses of UCBVI and MVP. They are computed from V̂, while the good event is about V*."""

import math

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.optimism import exploration_bonus, mvp_rule, ucbvi_rule
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Relation, assume, le
from theorycheck.kernels.optimism import Rule
from theorycheck.notation import Formula, itself, variance
from theorycheck.validation import Array


def bernstein_width(v: float, H: float, L: float, n: int) -> float:
    """How far the mean of n draws in [0, H], whose sample variance is v, may fall short."""
    return math.sqrt(2 * v * L / n) + 3 * H * L / n


def _published(learner: str, S: int, A: int, H: int, K: int, delta: float) -> Rule:
    if learner == "mvp":
        return mvp_rule(S, A, H, K, delta=delta)
    return ucbvi_rule(S * H, A, H, K, bonus=learner.removeprefix("ucbvi-"), delta=delta)


@claim(
    "online.bonus-step",
    learner=spaces.choices("ucbvi-bernstein", "ucbvi-hoeffding", "mvp"),
    p=spaces.distributions(states=(2, 4)),
    V=spaces.value_functions(values=(0, 1)),
    rise=spaces.value_functions(values=(0, 1)),
    A=spaces.integers(1, 10),
    H=spaces.integers(1, 50),
    n=spaces.integers(1, 1000),
    copies=spaces.choices(1, 1000),
    delta=spaces.reals(0.001, 0.5),
    source="Tutorial, (39); the bonuses are those of Azar, Osband and Munos, and of Zhang, Chen, Lee and Du",
    assumptions=["the published constants, for $K = 10^6$ episodes", "each step has its own counts"],
    variants=[
        Variant("no bonus", altered=lambda rule: Rule(rule.unvisited)),
        Variant("no 1/n term", altered=lambda rule: rule._replace(linear=0.0)),
        Variant("no variance term", altered=lambda rule: rule._replace(bernstein=0.0)),
    ],
    cases=800,
)
def bonus_step(
    learner: str,
    p: Array,
    V: Array,
    rise: Array,
    A: int,
    H: int,
    n: int,
    copies: int,
    delta: float,
    altered: Formula = itself,
) -> list[Relation]:
    r"""On the good event, the bonuses of UCBVI and MVP carry optimism back one step

    Let $0 \le V^* \le \hat V \le H$, let $w$ be the width of online.bernstein-event, and let $b$ be MVP's
    bonus or either of UCBVI's. Then $\hat P V^* + w(V^*) \le \hat P \hat V + b(\hat V)$. On that event the
    left side is at least $P V^*$, so $Q^* \le \hat Q$ by induction. The reason is that the deviations of
    $V^*$ and $\hat V$ under $\hat P$ obey $(\sigma^* - \hat\sigma)^2 \le H \hat P (\hat V - V^*)$;
    online.bonus-algebra proves the rest. The third term of UCBVI's Bernstein bonus is not needed, and left
    out.
    """
    K, visits = 10**6, n * copies
    best, planned = H * V, H * (V + rise * (1 - V))
    spread, seen, lead = variance(p, best), variance(p, planned), p @ (planned - best)
    width = bernstein_width(spread, H, math.log(3 * len(p) * A * H * K / delta), visits)
    bonus = exploration_bonus(altered(_published(learner, len(p), A, H, K, delta)), [visits], seen)[0]
    return [
        le(width, lead + bonus, informative=spread > 0 and bonus < H, label="one step"),
        le((np.sqrt(spread) - np.sqrt(seen)) ** 2, H * lead, label="deviations"),
    ]


@claim(
    "online.bonus-algebra",
    spread=spaces.reals(0, 5),
    seen=spaces.reals(0, 5),
    lead=spaces.reals(0, 1),
    H=spaces.reals(1, 10),
    u=spaces.reals(0, 1),
    source="Tutorial, §4.3; the argument is ours",
    variants=[
        Variant("the bonus is the width itself", second=3),
        Variant("half of the variance term", first=0.5),
    ],
    provable=True,
    cases=600,
)
def bonus_algebra(
    spread: float, seen: float, lead: float, H: float, u: float, first: float = 1, second: float = 3.5
) -> Relation:
    r"""A Bernstein bonus computed from V̂ pays for the variance of V*

    Let $u = \sqrt{2L/n}$ and $x = \hat P (\hat V - V^*)$. If $(\sigma^* - \hat\sigma)^2 \le Hx$, then
    $\sigma^* u + 3HL/n \le x + \hat\sigma u + 3.5 HL/n$. So any bonus of at least
    $\sqrt{2 \mathrm{Var}_{\hat P}(\hat V) L / n} + 3.5 HL/n$ carries optimism back one step. In place of
    $\sqrt{2}$ and 3.5, UCBVI has $\sqrt{8}$ and $14/3$, and MVP has 51 and 60.
    """
    assume(le((spread - seen) ** 2, H * lead))
    return le(spread * u + 3 * H * u**2 / 2, lead + first * seen * u + second * H * u**2 / 2)


def _larger_term(spread: float, linear: float, shipped: float) -> float:
    return max(spread, linear)


@claim(
    "online.mvp-monotone-bonus",
    p=spaces.distributions(states=(2, 4)),
    V=spaces.value_functions(values=(0, 1)),
    rise=spaces.value_functions(values=(0, 1)),
    H=spaces.integers(1, 10),
    n=spaces.integers(1, 10**6),
    source="Tutorial, §4.3; the formula is from Zhang, Chen, Lee and Du",
    variants=[
        Variant("the variance term alone", bonus=lambda spread, linear, shipped: spread),
        Variant("MVP's own bonus, a sum", bonus=lambda spread, linear, shipped: shipped),
    ],
    cases=1200,
)
def mvp_monotone_bonus(
    p: Array, V: Array, rise: Array, H: int, n: int, bonus: Formula = _larger_term
) -> list[Relation]:
    r"""The bonus behind MVP's optimism is monotone

    With $b(V) = \max\{\frac{20}{3} \sqrt{\mathrm{Var}_{\hat P}(V) L / n}, \frac{400}{9} H L / n\}$, the
    function $\hat P V + b(V)$ does not decrease in $V$ on $[0, H]^S$. The bonus that MVP adds is at least
    $b(V)$; it is a sum of two such terms, and is not itself monotone.
    """
    rule, L = mvp_rule(len(p), 2, H, 1000), math.log(200 * len(p) * 2 * H**2 * 1000**2 / 0.1)

    def terms(U: Array) -> tuple[float, float, Array]:
        v = variance(p, U)
        return 20 * math.sqrt(v * L / n) / 3, 400 * H * L / (9 * n), exploration_bonus(rule, n, v)

    def boosted(U: Array) -> float:
        return p @ U + bonus(*terms(U))

    low, high = H * V, H * (V + rise * (1 - V))
    spread, linear, shipped = terms(low)
    moved = p @ (high - low) > 0
    kinds = {"variance branch": moved and spread > linear, "range branch": moved and spread < linear}
    return [
        le(boosted(low), boosted(high), informative=kinds, label="monotone"),
        le(max(spread, linear), shipped, label="covered by MVP's bonus"),
    ]
