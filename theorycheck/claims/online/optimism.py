"""Optimism: in real runs of UCB-VI, and on the good event."""

import numpy as np

import theorycheck.spaces as spaces
from theorycheck.algorithms.online import ucb_vi
from theorycheck.algorithms.optimism import (
    safe_alpha,
    ucb_vi_backup,
    ucb_vi_bonus,
    ucb_vi_estimate,
    ucb_vi_plan,
)
from theorycheck.algorithms.planning import Solution, evaluate, occupancy, solve
from theorycheck.claims.online.setting import coin, rare_coins
from theorycheck.engine.claims import Variant, claim
from theorycheck.engine.relations import Chance, Relation, assume, eq, ge, le, whp
from theorycheck.engine.seeds import next_seed
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.notation import Formula, itself
from theorycheck.validation import Array

_SMALL = spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4), stationary=True)
_RARE_COINS = spaces.records(
    rare_coins, H=spaces.integers(4, 10), rarity=spaces.reals(0.002, 0.02), p=spaces.reals(0.5, 0.9)
)


@claim(
    "online.optimism",
    mdp=spaces.finite_horizon_mdps(states=(2, 8), actions=(1, 2), horizon=(2, 10), stationary=True),
    cap=spaces.choices(False, True),
    source="Lecture, optimism lemma",
    assumptions=[
        r"$\alpha = \frac{1}{2} \log(SAH^2K/\delta)$; the lecture gives no formula",
        r"$K = 500$ episodes, and $\delta = 0.1$",
        r"$\hat Q \ge H$ at pairs never tried",
    ],
    remark="The lecture's lemma takes “with high probability” from the bonus lemma, which its proof cites.",
    variants=[
        Variant("no bonus", scale=0),
        Variant("a thirtieth of the bonus", scale=1 / 30),
        Variant("a fifth of the bonus, on models with rare coins", scale=0.2, mdp=_RARE_COINS),
    ],
    examples=[
        {"mdp": mdp, "cap": cap}
        for mdp in (coin(0.5), rare_coins(4, 0.006, 0.8), rare_coins(10, 0.006, 0.8))
        for cap in (False, True)
    ],
    cases=40,
)
def optimism(mdp: FiniteHorizonMDP, cap: bool, scale: float = 1) -> Chance:
    r"""UCB-VI is optimistic in every episode, with high probability

    With probability at least $1 - \delta$, a run of UCB-VI has $\hat V_t^i(s) \ge V_t^*(s)$ at every episode
    $i$, step $t$ and state $s$, whether or not $\hat Q$ is capped at $H$. The argument has two steps: the
    bonus covers the errors (online.good-event), and then the plan is optimistic (online.optimism-on-event).
    These are real runs. The hardest small model that we know is among them, and it needs over a fifth of
    the bonus (online.optimism-margin). A case counts only if a move from the start is random, and most
    episodes begin with $\hat V_0(s_0) < H$.
    """
    assume(le(mdp.P[0, 0].max(axis=-1).min(), 0.95))
    K, delta = 500, 0.1
    alpha = scale**2 * safe_alpha(mdp.S, mdp.A, mdp.H, K, delta)

    def runs(rng: np.random.Generator, n: int) -> Relation:
        run = ucb_vi(mdp, episodes=K, trials=n, seed=next_seed(rng), alpha=alpha, cap=cap, every=K)
        return ge(run.margin, 0, informative=run.below_cap.mean() > K / 2, label="least V̂ − V*")

    return whp(runs, delta=delta, batched=True)


@claim(
    "online.optimism-on-event",
    mdp=_SMALL,
    P_hat=spaces.simplices("S", "A", "S"),
    spare=spaces.arrays("S", "A", values=(0, 0.01)),
    source="Lecture, optimism lemma",
    variants=[Variant("no bonus", cover=0), Variant("half of the bonus that is needed", cover=0.5)],
    provable=True,
    cases=500,
)
def optimism_on_event(mdp: FiniteHorizonMDP, P_hat: Array, spare: Array, cover: float = 1) -> Relation:
    r"""On the good event, any estimate with its bonus is optimistic

    Let $\hat Q_t = r + b + \hat P \hat V_{t+1}$, for any estimate $\hat P$. If $b \ge (P - \hat P) V_{t+1}^*$
    at every step and pair, then $\hat V_t(s) \ge V_t^*(s)$ for all $t$ and $s$. Every such bonus is the
    largest of these errors, and something to spare. For counts that leave a pair untried, see
    online.plan-optimism.
    """
    best = solve(mdp).V
    error = ((mdp.P - P_hat) * best[1:, None, None]).sum(axis=-1).max(axis=0)
    V = ucb_vi_backup(mdp, P_hat, cover * error + spare).V
    return ge(V, best, informative=(error > 0).any())


@claim(
    "online.plan-optimism",
    mdp=_SMALL,
    counts=spaces.datasets(most=50),
    alpha=spaces.reals(0, 2),
    source="Lecture, optimism lemma",
    assumptions=[r"$\hat Q \ge H$ at pairs never tried"],
    variants=[
        Variant("half of the bonus that is needed", cover=0.5),
        Variant("Q̂ = 0 at pairs never tried", unvisited=0),
    ],
    cases=500,
)
def plan_optimism(
    mdp: FiniteHorizonMDP, counts: Array, alpha: float, cover: float = 1, unvisited: float | None = None
) -> Relation:
    r"""On the good event, UCB-VI's plan from counts is optimistic

    Whatever the counts, if $H \sqrt{\alpha / N(s,a)} \ge (P - \hat P)(s,a) V_{t+1}^*$ at every step and every
    pair with $N(s,a) > 0$, then $\hat V_t(s) \ge V_t^*(s)$ for all $t$ and $s$. Where the drawn $\alpha$ is
    too small for that, it is raised to the least that will do.
    """
    H, best = mdp.H, solve(mdp).V
    error = np.maximum((mdp.P[0] - ucb_vi_estimate(counts)) @ best.T, 0).max(axis=-1)
    needed = (counts.sum(axis=-1) * (cover * error / H) ** 2).max()
    V = ucb_vi_plan(mdp, counts, alpha=max(alpha, needed), unvisited=unvisited).V
    return ge(V[:H], best[:H], informative=best[0, 0] > 0 and V[0, 0] < H)


@claim(
    "online.greedy-optimism",
    Q=spaces.q_functions(states=(1, 2), values=(-1, 1)),
    Q_hat=spaces.q_functions(values=(-1, 1)),
    source="Lecture, the exercise after the optimism lemma",
    variants=[Variant("the converse", order=reversed)],
    provable=True,
    cases=1000,
)
def greedy_optimism(Q: Array, Q_hat: Array, order: Formula = itself) -> Relation:
    r"""Optimism passes from Q to V

    If $\hat Q(s,a) \ge Q^*(s,a)$ for every action, then $\max_a \hat Q(s,a) \ge \max_a Q^*(s,a)$.
    """
    differ = (Q_hat.argmax(axis=1) != Q.argmax(axis=1)).any()
    steps = ge(Q_hat, Q), ge(Q_hat.max(axis=1), Q.max(axis=1), informative=differ)
    premise, conclusion = order(steps)
    assume(premise)
    return conclusion


@claim(
    "online.regret-decomposition",
    mdp=_SMALL,
    counts=spaces.datasets(most=20),
    alpha=spaces.reals(0, 2),
    source="Lecture, regret in the RL setting",
    assumptions=[r"At a pair never tried, $\hat P = 0$ and $\hat r + b = H$"],
    variants=[Variant("V* in place of V̂ in the sum", ahead=lambda planned, best: best)],
    cases=400,
)
def regret_decomposition(
    mdp: FiniteHorizonMDP, counts: Array, alpha: float, ahead: Formula = lambda planned, best: planned
) -> list[Relation]:
    r"""An episode's regret is at most the errors along its path

    For the greedy policy $\pi$ of UCB-VI,
    $\hat V_0 - V_0^\pi = E_\pi \sum_t [\hat r - r + b + (\hat P - P) \hat V_{t+1}]$.
    Under optimism, this bounds $V_0^* - V_0^\pi$.
    """
    N, best = counts.sum(axis=-1), solve(mdp).V
    plan = ucb_vi_plan(mdp, counts, alpha=alpha, unvisited=mdp.H)
    value, d = evaluate(mdp, plan.policy).V[0, 0], occupancy(mdp, plan.policy)
    boost = np.where(N > 0, ucb_vi_bonus(N, mdp.H, alpha), mdp.H - mdp.r[0])
    error, V = ucb_vi_estimate(counts) - mdp.P[0], ahead(plan.V, best)
    total = sum((d[t] * (boost + error @ V[t + 1])).sum() for t in range(mdp.H))
    identity = eq(plan.V[0, 0] - value, total, informative=mdp.H > 1 and N[0].all(), label="identity")
    if plan.V[0, 0] < best[0, 0]:
        return [identity]
    return [identity, le(best[0, 0] - value, total, informative=value < best[0, 0], label="under optimism")]


@claim(
    "online.value-gap",
    mdp=spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4)),
    P_hat=spaces.simplices("H", "S", "A", "S"),
    bonus=spaces.arrays("H", "S", "A", values=(0, 2)),
    source="Lecture, regret in the RL setting",
    variants=[Variant("V* in place of V̂ in the errors", ahead=lambda mdp, plan: solve(mdp).V)],
    provable=True,
    cases=400,
)
def value_gap(
    mdp: FiniteHorizonMDP, P_hat: Array, bonus: Array, ahead: Formula = lambda mdp, plan: plan.V
) -> Relation:
    r"""A plan overrates its policy by the value of its errors

    For any estimate and bonus, let $\pi$ be greedy for the plan. At every step and state, $\hat V - V^\pi$ is
    the true value of $\pi$ when step $t$ pays $b_t + (\hat P_t - P_t) \hat V_{t+1}$.
    """
    plan = ucb_vi_backup(mdp, P_hat, bonus)
    errors = bonus + ((P_hat - mdp.P) * ahead(mdp, plan)[1:, None, None]).sum(axis=-1)
    total = evaluate(FiniteHorizonMDP(mdp.P, errors, mdp.H), plan.policy).V
    return eq(plan.V - evaluate(mdp, plan.policy).V, total, informative=mdp.S > 1 and mdp.H > 1)


def _capped_backup(mdp: FiniteHorizonMDP, P_hat: Array, bonus: Array) -> Solution:
    return ucb_vi_backup(mdp, P_hat, bonus, cap=True)


@claim(
    "online.ucbvi-optimism",
    mdp=spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4)),
    P_hat=spaces.simplices("H", "S", "A", "S"),
    spare=spaces.arrays("H", "S", "A", values=(0, 2)),
    source="Tutorial, (39)",
    variants=[
        Variant("half of the bonus that is needed", cover=0.5),
        Variant("no cap", backup=ucb_vi_backup),
    ],
    provable=True,
    cases=1000,
)
def ucbvi_optimism(
    mdp: FiniteHorizonMDP, P_hat: Array, spare: Array, cover: float = 1, backup: Formula = _capped_backup
) -> list[Relation]:
    r"""Any bonus that covers the error of V* keeps the capped backup optimistic

    If $b_t \ge 0$ and $b_t \ge (P_t - \hat P_t) V_{t+1}^*$ at every step and pair, then the backup
    $Q_t = \min\{r_t + \hat P_t V_{t+1} + b_t, H\}$ has $Q_t^* \le Q_t \le H$. The check builds each such
    bonus from the true $P$. The bonuses that UCBVI and MVP compute from data are in online.bonus-step.
    """
    best = solve(mdp)
    needed = np.maximum(((mdp.P - P_hat) * best.V[1:, None, None]).sum(axis=-1), 0)
    Q = backup(mdp, P_hat, cover * needed + spare).Q
    return [
        ge(
            Q,
            best.Q,
            informative={"bonus needed, below the cap": (needed > 0) & (Q < mdp.H)},
            label="optimism",
        ),
        le(Q, mdp.H, informative={"at the cap": Q >= mdp.H}, label="cap"),
    ]
