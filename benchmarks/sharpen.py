"""How often `tc.sharpen` finds a known sharp factor, and how soon. Times are warm CPU seconds.

    python benchmarks/sharpen.py [formulas] [others] [abstraction] [iteration] [--seeds N] [--only NAME …]

``formulas`` are the lemmas of ``lemmas.py`` with their factor taken out. ``others`` are further ones, over
other variables too. A formula that differs from the known one is counted as wrong.
"""

import argparse
import statistics
import time

import numpy as np
import sympy
from hard_lemmas import LISTED as HARD
from lemmas import MDPS, improved, loss, sup

import theorycheck as tc
from theorycheck import spaces

FORMULAS, OTHERS = [], []
POLICY, Q_TABLE, VALUES = spaces.policies(), spaces.q_functions(), spaces.value_functions()
KERNEL, START = spaces.kernels(), spaces.distributions()


def factor(group, formula, over="gamma", mdp=MDPS, **inputs):
    def add(function):
        group.append((tc.claim(**({"mdp": mdp} if mdp else {}), **inputs)(function), over, formula))

    return add


def backup(mdp, V):
    return mdp.r + mdp.gamma * mdp.P @ V


def distance(p, q):
    """The largest ℓ₁ distance between matching rows."""
    return abs(p - q).sum(-1).max()


@factor(FORMULAS, "2/(1 - gamma)", Q=Q_TABLE)
def greedy_loss(mdp, Q):
    return tc.le(loss(mdp, Q.argmax(1)), sup(Q - tc.solve(mdp).Q))


@factor(FORMULAS, "gamma/(2*(1 - gamma)**2)", P=KERNEL, pi=POLICY)
def simulation(mdp, P, pi):
    gap = sup(tc.evaluate(mdp, pi).V - tc.evaluate(tc.MDP(P, mdp.r, mdp.gamma), pi).V)
    return tc.le(gap, distance(mdp.P, P))


@factor(FORMULAS, "gamma", pi=POLICY)
def improvement_step(mdp, pi):
    return tc.le(loss(mdp, improved(mdp, pi, 1)), loss(mdp, pi))


@factor(FORMULAS, "gamma/(1 - gamma)", pi=POLICY, other=POLICY, rho=START)
def occupancy_shift(mdp, pi, other, rho):
    d, shifted = tc.occupancy(mdp, pi, rho).sum(1), tc.occupancy(mdp, other, rho).sum(1)
    return tc.le(abs(d - shifted).sum(), d @ abs(pi - other).sum(1))


@factor(FORMULAS, "1/(1 - gamma)", share=spaces.reals(0, 1))
def shorter_horizon(mdp, share):
    short = share * mdp.gamma
    return tc.le(loss(mdp, tc.solve(tc.MDP(mdp.P, mdp.r, short)).policy), (mdp.gamma - short) / (1 - short))


@factor(FORMULAS, "gamma**3", pi=POLICY)
def three_improvement_steps(mdp, pi):
    return tc.le(loss(mdp, improved(mdp, pi, 3)), loss(mdp, pi))


@factor(FORMULAS, "2*gamma/(1 - gamma)", V=VALUES)
def lookahead_loss(mdp, V):
    return tc.le(loss(mdp, backup(mdp, V).argmax(1)), sup(V - tc.solve(mdp).V))


@factor(FORMULAS, "gamma/(1 - gamma)**2", P=KERNEL)
def planning_in_a_wrong_model(mdp, P):
    return tc.le(loss(mdp, tc.solve(tc.MDP(P, mdp.r, mdp.gamma)).policy), distance(mdp.P, P))


@factor(FORMULAS, "2*gamma**2/(1 - gamma)", Q=Q_TABLE)
def greedy_after_two_backups(mdp, Q):
    return tc.le(loss(mdp, tc.bellman(mdp, tc.bellman(mdp, Q)).argmax(1)), sup(Q - tc.solve(mdp).Q))


@factor(FORMULAS, "2*gamma/(1 - gamma)**2", pi=POLICY, other=POLICY, rho=START)
def trust_region(mdp, pi, other, rho):
    old, new = tc.evaluate(mdp, pi), tc.evaluate(mdp, other)
    advantage, d = (other * old.Q).sum(1) - old.V, tc.occupancy(mdp, pi, rho).sum(1)
    error = abs(rho @ (new.V - old.V) - mdp.h * d @ advantage)
    return tc.le(error, sup(advantage) * d @ abs(pi - other).sum(1) / 2)


@factor(FORMULAS, "1/(2*(1 - gamma)**2)", pi=POLICY, other=POLICY)
def nearby_policies(mdp, pi, other):
    tc.assume(distance(pi, other) <= 0.01)
    return tc.le(sup(tc.evaluate(mdp, pi).V - tc.evaluate(mdp, other).V), distance(pi, other))


@factor(FORMULAS, "2*gamma/(1 - gamma)", V=VALUES)
def bellman_residual(mdp, V):
    Q = backup(mdp, V)
    return tc.le(loss(mdp, Q.argmax(1)), sup(Q.max(1) - V))


@factor(FORMULAS, "gamma**2", pi=spaces.policies(deterministic=True))
def two_improvement_steps(mdp, pi):
    return tc.le(loss(mdp, improved(mdp, pi, 2)), loss(mdp, pi))


@factor(FORMULAS, "2/(1 - gamma)", r=spaces.rewards())
def planning_with_wrong_rewards(mdp, r):
    return tc.le(loss(mdp, tc.solve(tc.MDP(mdp.P, r, mdp.gamma)).policy), sup(mdp.r - r))


@factor(FORMULAS, "gamma/(1 - gamma)", P=KERNEL, pi=POLICY, rho=START)
def occupancy_under_two_kernels(mdp, P, pi, rho):
    d, other = tc.occupancy(mdp, pi, rho), tc.occupancy(tc.MDP(P, mdp.r, mdp.gamma), pi, rho)
    return tc.le(abs(d - other).sum(), (d * abs(mdp.P - P).sum(2)).sum())


@factor(FORMULAS, "2*gamma**3/(1 - gamma)", V=VALUES)
def lookahead_after_three_backups(mdp, V):
    Q = backup(mdp, backup(mdp, backup(mdp, V).max(1)).max(1))
    return tc.le(loss(mdp, Q.argmax(1)), sup(V - tc.solve(mdp).V))


@factor(FORMULAS, "1/(1 - gamma)", P=KERNEL, r=spaces.rewards())
def optimal_values_of_two_models(mdp, P, r):
    V = tc.solve(mdp).V
    measure = sup(mdp.r - r) + mdp.gamma * distance(mdp.P, P) * np.ptp(V) / 2
    return tc.le(tc.solve(tc.MDP(P, r, mdp.gamma)).V - V, measure)


@factor(FORMULAS, "gamma/(1 - gamma)", Q=Q_TABLE)
def span_stopping_rule(mdp, Q):
    TQ = tc.bellman(mdp, Q)
    return tc.le(loss(mdp, TQ.argmax(1)), np.ptp(TQ.max(1) - Q.max(1)))


@factor(FORMULAS, "gamma/(8*(1 - gamma))", pi=POLICY, other=POLICY)
def even_mixture_of_policies(mdp, pi, other):
    V, W = tc.evaluate(mdp, pi).V, tc.evaluate(mdp, other).V
    defect = sup(tc.evaluate(mdp, (pi + other) / 2).V - (V + W) / 2)
    return tc.le(defect, distance(pi, other) * np.ptp(V - W))


ANY_MDP, EPISODES = spaces.mdps(), spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 6))


@factor(OTHERS, "gamma/(1 - gamma)", mdp=ANY_MDP, V=VALUES)
def error_after_a_backup(mdp, V):
    W = backup(mdp, V).max(1)
    return tc.le(sup(W - tc.solve(mdp).V), sup(W - V))


@factor(OTHERS, "1 + gamma", mdp=ANY_MDP, V=VALUES)
def residual_from_error(mdp, V):
    return tc.le(sup(backup(mdp, V).max(1) - V), sup(V - tc.solve(mdp).V))


@factor(OTHERS, "2*gamma/(1 - gamma)", mdp=ANY_MDP, Q=Q_TABLE)
def greedy_loss_in_q(mdp, Q):
    best = tc.solve(mdp).Q
    return tc.le(sup(best - tc.evaluate(mdp, Q.argmax(1)).Q), sup(Q - best))


@factor(OTHERS, "2/(1 - gamma)", mdp=ANY_MDP, Q=Q_TABLE)
def residual_of_q(mdp, Q):
    return tc.le(loss(mdp, Q.argmax(1)), sup(tc.bellman(mdp, Q) - Q))


@factor(OTHERS, "1/(1 - gamma)", mdp=ANY_MDP, pi=POLICY)
def largest_advantage(mdp, pi):
    own = tc.evaluate(mdp, pi)
    return tc.le(loss(mdp, pi), sup(own.Q.max(1) - own.V))


@factor(OTHERS, "1/(1 - gamma)", mdp=ANY_MDP, Q=Q_TABLE)
def optimistic_greedy_loss(mdp, Q):
    best = tc.solve(mdp).Q
    tc.assume(tc.ge(Q, best))
    return tc.le(loss(mdp, Q.argmax(1)), sup(Q - best))


@factor(OTHERS, "gamma/(2*(1 - gamma)**2)", mdp=ANY_MDP, P=KERNEL)
def optimal_q_of_two_kernels(mdp, P):
    return tc.le(sup(tc.solve(mdp).Q - tc.solve(tc.MDP(P, mdp.r, mdp.gamma)).Q), distance(mdp.P, P))


@factor(OTHERS, "gamma", mdp=ANY_MDP, V=VALUES, W=VALUES)
def span_contraction(mdp, V, W):
    return tc.le(np.ptp(backup(mdp, V).max(1) - backup(mdp, W).max(1)), np.ptp(V - W))


@factor(OTHERS, "gamma/(2 - gamma)", mdp=ANY_MDP, V=VALUES, pi=POLICY)
def lambda_return(mdp, V, pi):
    """With λ = ½. The correction is the value of the temporal differences at the discount γλ."""
    differences = tc.MDP(mdp.P, backup(mdp, V) - V[:, None], mdp.gamma / 2)
    true = tc.evaluate(mdp, pi).V
    return tc.le(sup(V + tc.evaluate(differences, pi).V - true), sup(V - true))


@factor(OTHERS, "1 - alpha/10", "alpha", spaces.mdps(gamma=0.9), V=VALUES, alpha=spaces.reals(0, 1))
def damped_backup(mdp, V, alpha):
    best = tc.solve(mdp).V
    return tc.le(sup((1 - alpha) * V + alpha * backup(mdp, V).max(1) - best), sup(V - best))


@factor(OTHERS, "2*H", "H", EPISODES, r=spaces.arrays("H", "S", "A"))
def episodic_planning_with_wrong_rewards(mdp, r):
    policy = tc.solve(tc.FiniteHorizonMDP(mdp.P, r, mdp.H)).policy
    return tc.le(tc.solve(mdp).V[0] - tc.evaluate(mdp, policy).V[0], sup(mdp.r - r))


@factor(OTHERS, "H*(H - 1)/4", "H", EPISODES, P=spaces.simplices("H", "S", "A", "S"))
def episodic_simulation(mdp, P):
    other = tc.FiniteHorizonMDP(P, mdp.r, mdp.H)
    return tc.le(sup(tc.solve(mdp).V[0] - tc.solve(other).V[0]), distance(mdp.P, P))


@tc.claim(
    mdp=spaces.mdps(states=(2, 10), actions=2, gamma=0.9),
    errors=spaces.arrays("K", "S", values=(-1, 1), K=(1, 8)),
)
def approximate_value_iteration(mdp, errors):
    V = tc.solve(mdp).V
    for error in errors:
        V = backup(mdp, V).max(1) + error
    return tc.le(loss(mdp, backup(mdp, V).argmax(1)), sup(errors))


def timed(claim, over, seeds):
    """The result and the CPU seconds at each seed."""
    for seed in range(seeds):
        start = time.process_time()
        found = tc.sharpen(claim, over=over, seed=seed)
        yield found, time.process_time() - start


def formulas(group, seeds):
    print("| Lemma | Known factor | Found | Wrong | Median | Slowest |\n|---|---|---|---|---|---|")
    for claim, over, known in group:
        results, times = zip(*timed(claim, over, seeds), strict=True)
        names = {over: sympy.Symbol(over)}
        given = [found.formula for found in results if found.formula]
        right = sum(sympy.simplify(sympy.sympify(f"{text} - ({known})", names)) == 0 for text in given)
        counts = f"{right} of {seeds} | {len(given) - right}"
        seconds = f"{statistics.median(times):.1f} s | {max(times):.1f} s"
        print(f"| `{claim.id}` | `{known}` | {counts} | {seconds} |", flush=True)


def abstraction(seeds):
    for found, seconds in timed(HARD["abstraction"].claim.changed(power=0), "gamma", seeds):
        exponent = f"{found.exponents[0].estimate:.3f}" if found.exponents else "none"
        print(f"abstraction, seed {found.seed}: exponent {exponent}, in {seconds:.1f} s", flush=True)


def iteration(seeds):
    for found, seconds in timed(approximate_value_iteration, "K", seeds):
        shares = [s.ratio / (2 * (0.9 - 0.9 ** (s.value + 1)) / 0.1**2) for s in found.settings]
        state = "converged" if found.converged else "not converged"
        print(f"K from 1 to 8, seed {found.seed}:", *(f"{share:.3f}" for share in shares), end=" ")
        print(f"of the optimum, {state}, in {seconds:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["formulas", "others", "abstraction", "iteration"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    tc.sharpen(FORMULAS[2][0], over="gamma")  # imports and compiles
    for name, group in (("formulas", FORMULAS), ("others", OTHERS)):
        if name in options.parts:
            formulas([row for row in group if not options.only or row[0].id in options.only], options.seeds)
    for part in (abstraction, iteration):
        if part.__name__ in options.parts:
            part(options.seeds)


if __name__ == "__main__":
    main()
