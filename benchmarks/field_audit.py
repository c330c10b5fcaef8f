"""Audit released packages. docs/auditing.md says how to install them, and records the outcome.

Usage: python benchmarks/field_audit.py [WORD], to run the rows whose name contains WORD.
"""

import sys
from functools import partial
from importlib import metadata

import numpy as np

import theorycheck as tc
from theorycheck import audit

EPSILON = 1e-3


def toolbox(solver, field, P, r, gamma):
    import mdptoolbox.mdp

    solved = getattr(mdptoolbox.mdp, solver)(P, r, gamma, epsilon=EPSILON)
    solved.run()
    return getattr(solved, field)


def past_the_crash(solver, field, P, r, gamma):
    """Answers correctly where the toolbox crashes, so that the audit goes on to its other faults."""
    try:
        return toolbox(solver, field, P, r, gamma)
    except (ArithmeticError, ValueError):
        return getattr(tc.solve(tc.from_arrays(P, r, gamma, layout="ASS")), field)


def quantecon(method, P, r, gamma, **options):
    from quantecon.markov import DiscreteDP

    solved = DiscreteDP(r, P, gamma).solve(method, epsilon=EPSILON, **options)
    return solved.v, solved.sigma


def mdpsolver(field, P, r, gamma):
    import mdpsolver

    model = mdpsolver.model()
    model.mdp(discount=gamma, rewards=r.tolist(), tranMatWithZeros=P.tolist())
    model.solve(tolerance=EPSILON, parallel=False)
    return getattr(model, field)()


def rlberry_agent(name, env, **options):
    import rlberry_scool.agents
    from rlberry.spaces import Discrete

    env.observation_space, env.action_space = Discrete(env.observation_space.n), Discrete(env.action_space.n)
    agent = getattr(rlberry_scool.agents, name)(env, copy_env=False, seeder=0, **options)
    agent.set_writer(None)
    return agent


def rlberry_q_learning(env, gamma, steps):
    agent = rlberry_agent("QLAgent", env, gamma=gamma, exploration_type="epsilon", exploration_rate=0.3)
    agent.fit(steps)
    return agent.Q


def rlberry_ucbvi(table, env, H, episodes):
    env.reward_range = (0, 1)
    agent = rlberry_agent("UCBVIAgent", env, horizon=H)
    agent.fit(episodes)
    return np.argmax(getattr(agent, table), axis=2)


def rows():
    """The package, what is audited, and the audit to run."""
    planner = partial(audit.planner, epsilon=EPSILON, timeout=30)
    discounted = partial(
        planner, gamma=(0.01, 0.9999)
    )  # two of the packages document that γ must be positive
    by_action = partial(discounted, layout="ASS")
    both = ("values", "policy")
    return [
        (
            "pymdptoolbox",
            "ValueIteration policy",
            partial(by_action, partial(toolbox, "ValueIteration", "policy"), returns="policy"),
        ),
        (
            "pymdptoolbox",
            "ValueIteration values",
            partial(by_action, partial(past_the_crash, "ValueIteration", "V")),
        ),
        (
            "pymdptoolbox",
            "ValueIterationGS policy",
            partial(by_action, partial(past_the_crash, "ValueIterationGS", "policy"), returns="policy"),
        ),
        ("quantecon", "vi", partial(planner, partial(quantecon, "vi"), returns=both)),
        (
            "quantecon",
            "vi, cap lifted",
            partial(planner, partial(quantecon, "vi", max_iter=10**7), returns=both),
        ),
        ("quantecon", "lp", partial(planner, partial(quantecon, "lp", max_iter=10**7), returns=both)),
        ("quantecon", "mpi", partial(planner, partial(quantecon, "mpi"), returns=both)),
        (
            "quantecon",
            "mpi, cap lifted",
            partial(planner, partial(quantecon, "mpi", max_iter=10**7), returns=both),
        ),
        ("mdpsolver", "policy", partial(discounted, partial(mdpsolver, "getPolicy"), returns="policy")),
        ("mdpsolver", "values", partial(discounted, partial(mdpsolver, "getValueVector"))),
        ("rlberry-scool", "QLAgent", partial(audit.learner, rlberry_q_learning)),
        (
            "rlberry-scool",
            "QLAgent, two states or more",
            partial(audit.learner, rlberry_q_learning, states=(2, 4)),
        ),
        ("rlberry-scool", "UCBVIAgent, played", partial(audit.finite_learner, partial(rlberry_ucbvi, "Q"))),
        (
            "rlberry-scool",
            "UCBVIAgent, recommended",
            partial(audit.finite_learner, partial(rlberry_ucbvi, "Q_policy")),
        ),
    ]


def main():
    for package, name, run in rows():
        title = f"{package} {metadata.version(package)}, {name}"
        if "".join(sys.argv[1:]) in title:
            result = run()
            print(f"{title}: {result.verdict} after {result.cases} cases, {result.seconds:.1f} s")
            for line in (result.reason, result.notes.get("likely cause"), result.counterexample):
                if line:
                    print(f"    {line}", flush=True)


if __name__ == "__main__":
    main()
