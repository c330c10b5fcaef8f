"""Audits of single steps: Bellman, robust and pessimistic backups, policy gradients, NPG and the DPO loss.

Equation numbers are those of Chi, Chen and Wei.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.algorithms import offline, planning, policy_gradient, robust
from theorycheck.audit.draws import distributions, models
from theorycheck.audit.findings import ROUNDING, Draw, Inputs, Random, Trial
from theorycheck.audit.model_roles import (
    ANY_SIZE,
    ModelRole,
    TableRole,
    count_space,
    model_space,
    value_rounding,
)
from theorycheck.audit.roles import Role
from theorycheck.audit.settings import Settings, choice
from theorycheck.audit.subject import Function
from theorycheck.engine.results import Result
from theorycheck.mdp.model import MDP
from theorycheck.oracles import gradients
from theorycheck.validation import Array, as_real

_OPERANDS: dict[str, Any] = {
    "Q": spaces.q_functions(values=ANY_SIZE),
    "V": spaces.value_functions(values=ANY_SIZE),
}


def bellman(fn: Function, *, on: str = "q", **options: Any) -> Result:
    """Audit one backup (11), ``fn(P, r, gamma, Q)`` → TQ.

    >>> from theorycheck import audit
    >>> audit.bellman(lambda P, r, gamma, Q: r + gamma * P @ Q.max(axis=1), cases=50).verdict
    'held'

    Args:
        fn: Takes transitions ``P[s, a, s']``, rewards ``r[s, a]``, the discount and the table to back up.
        on: "q" if that table and the answer are ``[s, a]``, or "values" if they are ``[s]``.
        **options: As for `planner`.
    """
    settings, name = Settings.of(options, epsilon=1e-9), _operand(on)
    role = ModelRole(
        "bellman",
        _backup(name, lambda x, Q: planning.bellman(x["mdp"], Q)),
        mdp=model_space(settings),
        **{name: _OPERANDS[name]},
        statement=f"returns the Bellman backup of {name}, within ε",
        parameters=("P", "r", "gamma", name),
        returns=f"T{name}",
        draw=with_models(settings, lambda mdp, rng: {"mdp": mdp, name: _table(mdp, name, rng)}),
        rounding=_backup_rounding(name, ROUNDING),
        mistakes=lambda x: _other_reductions(x, name),
    )
    return role.run(fn, settings, {"on": on, **options})


def robust_bellman(fn: Function, *, on: str = "q", divergence: str = "tv", **options: Any) -> Result:
    """Audit one robust backup (68), ``fn(P, r, gamma, Q, sigma)``.

    Args:
        fn: Takes the arguments of `bellman`, and the radius of the ball around each row of ``P``.
        on: "q" if the table and the answer are ``[s, a]``, or "values" if they are ``[s]``.
        divergence: The ball: "tv", "chi2" or "kl".
        **options: As for `planner`.
    """
    settings, name = Settings.of(options, rarest=1e-5), _operand(on)
    choice(divergence, "divergence", ("tv", "chi2", "kl"))
    radii, widest = ([], 1.0) if divergence == "tv" else ([1.5, 4], ANY_SIZE[1])

    def draw(mdp: MDP, rng: Random) -> Inputs:
        sigma = rng.choice([0.5, 0.1, 0.25, 0, 1, 0.001, 0.9, round(rng.random(), 3), *radii])
        return {"mdp": mdp, name: _table(mdp, name, rng), "sigma": float(sigma)}

    def mistakes(x: Inputs) -> Iterator[tuple[str, Inputs]]:
        yield "the radius is ignored", {**x, "sigma": 0.0}
        yield "the radius is halved, as for a ball in L1 distance", {**x, "sigma": x["sigma"] / 2}
        yield "the radius is doubled", {**x, "sigma": min(2 * x["sigma"], widest)}

    def backup(x: Inputs, Q: Array) -> Array:
        return robust.robust_bellman(x["mdp"], Q, x["sigma"], divergence)

    role = ModelRole(
        "robust_bellman",
        _backup(name, backup),
        mdp=model_space(settings),
        **{name: _OPERANDS[name]},
        sigma=spaces.reals(0, widest),
        statement=f"returns the robust backup of {name} over a {divergence} ball, within ε",
        parameters=("P", "r", "gamma", name, "sigma"),
        returns=f"T{name}",
        draw=with_models(settings, draw),
        # The other balls need a square root of a variance or a search, which costs half of the digits.
        rounding=_backup_rounding(name, 8 * ROUNDING if divergence == "tv" else ROUNDING**0.5),
        by_programming=True,
        mistakes=mistakes,
    )
    return role.run(fn, settings, {"on": on, "divergence": divergence, **options})


def pessimistic_bellman(fn: Function, **options: Any) -> Result:
    """Audit VI-LCB's backup (48) with the penalty (49), ``fn(counts, r, gamma, Q, c_b, delta)`` → TQ.

    Args:
        fn: Takes ``counts[s, a, s']``, which include zeros and reach every branch of (49); ``r[s, a]`` in
            [0, 1]; the discount; ``Q[s, a]`` in [0, 1/(1−γ)]; the penalty's constant; and the chance of
            failure.
        **options: As for `planner`.
    """
    settings = Settings.of(options, epsilon=1e-9, rewards=(0, 1))
    for bound in settings.rewards:
        as_real(bound, "the rewards of VI-LCB", 0, 1)
    constants, deltas = (144.0, 1.0, 0.1), (0.1, 0.5, 0.001)  # the paper's c_b, and two that let data show

    def draw(mdp: MDP, rng: Random) -> Inputs:
        visits = 10 ** rng.integers(rng.choice([0, 4]), 10, mdp.r.shape)
        visits[rng.random(mdp.r.shape) >= 0.9] = 0
        if not visits.any():
            visits.flat[0] = 1
        Q = mdp.h * np.round(rng.random((mdp.S, 1)) ** rng.choice([1, 0.1]) * rng.random(mdp.r.shape), 6)
        return {
            "counts": rng.multinomial(visits, mdp.P),
            "r": mdp.r,
            "gamma": mdp.gamma,
            "Q": Q,
            "c_b": float(rng.choice(constants)),
            "delta": float(rng.choice(deltas)),
        }

    def reference(counts: Array, r: Array, gamma: float, Q: Array, c_b: float, delta: float) -> Array:
        return offline.pessimistic_bellman(counts, r, gamma, Q, c_b=c_b, delta=delta).Q

    role = TableRole(
        "pessimistic_bellman",
        reference,
        counts=count_space(settings, "S", "A", "S"),
        r=spaces.rewards(values=settings.rewards),
        gamma=spaces.discounts(*settings.gamma),
        Q=spaces.q_functions(),
        c_b=spaces.choices(*constants),
        delta=spaces.choices(*deltas),
        statement="returns max{r + γP̂V − b(V), 0} with the Bernstein penalty of VI-LCB, within ε",
        kernel="counts",
        rewards="r",
        returns="TQ",
        draw=with_models(settings, draw),
        rounding=lambda x, _: 8 * ROUNDING / (1 - x["gamma"]),
        mistakes=lambda x: [("the penalty is missing", {**x, "c_b": 0.0})],
    )
    return role.run(fn, settings, options)


def gradient(fn: Function, *, parameters: str = "softmax", **options: Any) -> Result:
    """Audit ∇V(ρ), ``fn(P, r, gamma, theta, rho)``, against complex-step differentiation of the linear solve.

    Args:
        fn: Takes ``P[s, a, s']``, ``r[s, a]``, the discount, ``theta[s, a]`` and the start ``rho[s]``, and
            returns the gradient ``[s, a]``.
        parameters: "softmax" if ``theta`` holds logits, or "direct" if it is the policy itself.
        **options: As for `planner`.
    """
    settings = Settings.of(options, states=(1, 64), actions=(1, 64))
    softmax = choice(parameters, "parameters", ("softmax", "direct")) == "softmax"
    name = "theta" if softmax else "policy"

    def draw(mdp: MDP, rng: Random) -> Inputs:
        logits = rng.normal(size=mdp.r.shape).round(2) * rng.choice([1, 1, 0, 10]) + rng.choice(
            [0, 0, 800, -800]
        )
        point = logits if softmax else distributions(rng, mdp.S, mdp.A, sparse=rng.random() < 0.3)
        return {"mdp": mdp, name: point, "rho": distributions(rng, mdp.S, sparse=rng.random() < 0.5)}

    def reference(**x: Any) -> Array:
        if not softmax:
            return gradients.gradient_in_policy(x["mdp"], x["policy"], x["rho"])
        pi = gradients.tilt(1, x["theta"] - x["theta"].max(axis=1, keepdims=True))  # type: ignore[arg-type]
        return gradients.gradient_in_logits(x["mdp"], pi, x["rho"])

    def rounding(x: Inputs, _: Array) -> float:
        mdp = x["mdp"]  # a logit's own rounding changes its probability in proportion to its size
        largest = mdp.h**2 * np.abs(mdp.r).max()
        return value_rounding(x, largest) + ROUNDING * largest * np.abs(x[name]).max()

    def mistakes(x: Inputs) -> Iterator[tuple[str, Inputs]]:
        mdp = x["mdp"]
        yield "the factor 1/(1−γ) is missing", {**x, "mdp": mdp.replace(r=mdp.r / mdp.h)}
        yield "rho is taken to be uniform", {**x, "rho": np.full(mdp.S, 1 / mdp.S)}

    point: dict[str, Any] = {name: spaces.arrays("S", "A", values=ANY_SIZE) if softmax else spaces.policies()}
    role = ModelRole(
        "gradient",
        reference,
        mdp=model_space(settings),
        **point,
        rho=spaces.distributions(),
        statement=f"returns the gradient of V(ρ) in the {parameters} parameters, within ε",
        parameters=("P", "r", "gamma", name, "rho"),
        returns="the gradient",
        draw=with_models(settings, draw, largest=20_000),
        rounding=rounding,
        mistakes=mistakes,
    )
    return role.run(fn, settings, {"parameters": parameters, **options})


def npg_step(fn: Function, **options: Any) -> Result:
    """Audit one step (60) of NPG: ``fn(P, r, gamma, policy, eta)`` ∝ π·exp(ηQ^π/(1−γ)).

    Args:
        fn: Takes ``P[s, a, s']``, ``r[s, a]``, the discount, ``policy[s, a]`` with no zeros and the step
            size, and returns the next policy ``[s, a]``.
        **options: As for `planner`.
    """
    settings = Settings.of(options)

    def draw(mdp: MDP, rng: Random) -> Inputs:
        policy = distributions(rng, mdp.S, mdp.A)
        if rng.random() < 0.25:  # late in a run, when some actions have all but died out
            policy = (1 - 1e-9) * distributions(rng, mdp.S, mdp.A, sparse=True) + 1e-9 * policy
        Q = planning.evaluate(mdp, policy).Q
        # A step that moves the policy without saturating it, unless that would magnify rounding.
        reach = max(np.ptp(Q, axis=1).max(), 1e-4 * np.abs(Q).max(), 1e-4 * np.abs(mdp.r).max()) or 1
        return {
            "mdp": mdp,
            "policy": policy,
            "eta": float(f"{rng.choice([1, 0.1, 5, 50]) / mdp.h / reach:.0e}"),
        }

    def rounding(x: Inputs, _: Array) -> float:
        mdp = x["mdp"]
        return float(ROUNDING + x["eta"] * mdp.h * value_rounding(x, planning.evaluate(mdp, x["policy"]).Q))

    role = ModelRole(
        "npg_step",
        lambda mdp, policy, eta: policy_gradient.npg_step(mdp, policy, eta),
        mdp=model_space(settings),
        policy=spaces.policies(least=1e-15),
        eta=spaces.reals(0, ANY_SIZE[1]),
        statement="returns the policy proportional to π·exp(ηQ^π/(1−γ)), within ε",
        parameters=("P", "r", "gamma", "policy", "eta"),
        returns="the next policy",
        draw=with_models(settings, draw),
        rounding=rounding,
        mistakes=lambda x: [("the factor 1/(1−γ) is missing", {**x, "eta": x["eta"] / x["mdp"].h})],
    )
    return role.run(fn, settings, options)


def dpo_loss(fn: Function, *, reduction: str = "mean", **options: Any) -> Result:
    """Audit the loss (85), ``fn(chosen, rejected, ref_chosen, ref_rejected, beta)``.

    Args:
        fn: Takes four arrays ``[n]`` of log-probabilities, with an entry for each comparison, and β.
        reduction: "mean" or "sum" of the losses −log σ(β·margin), or "none" for all of them ``[n]``.
        **options: The promise and the budget, as for `planner`.
    """
    settings, names = Settings.of(options, epsilon=1e-9), ("chosen", "rejected", "ref_chosen", "ref_rejected")
    choice(reduction, "reduction", ("mean", "sum", "none"))

    betas = (0.1, 0.5, 1.0, 0.01, 5.0)

    def draw(rng: Random) -> Iterator[Trial]:
        for i in range(settings.cases):
            n = rng.choice([1, 2, 3, 8, 33, 300][: 1 + i // 10])
            logs = -rng.random((4, n)).round(4) * rng.choice([1, 10, 100, 3000][: 1 + i // 5])
            logs[2:] = logs[:2] if rng.random() < 0.1 else logs[2:]
            yield Trial({**dict(zip(names, logs, strict=True)), "beta": float(rng.choice(betas))})

    def reference(**x: Any) -> Any:
        margin = x["chosen"] - x["ref_chosen"] - x["rejected"] + x["ref_rejected"]
        losses = np.logaddexp(0 * margin, -x["beta"] * margin)
        return losses if reduction == "none" else losses.sum() / (len(losses) if reduction == "mean" else 1)

    def rounding(x: Inputs, _: Array) -> float:
        return float(ROUNDING * sum((1 + x["beta"] * np.abs(x[name])).sum() for name in names))

    def mistakes(x: Inputs) -> Iterator[tuple[str, Inputs]]:
        yield "the reference policy is ignored", {**x, "ref_chosen": x["ref_rejected"]}
        yield "beta is ignored", {**x, "beta": 1.0}
        yield "it divides by beta", {**x, "beta": 1 / x["beta"]}
        yield "chosen and rejected are swapped", {**x, "beta": -x["beta"]}

    role = Role(
        "dpo_loss",
        reference,
        **dict.fromkeys(names, spaces.arrays("n", values=(-3000, 0), n=(1, 300))),
        beta=spaces.choices(*betas),
        statement="returns −log σ(β·(chosen − ref_chosen − rejected + ref_rejected)), within ε",
        returns="the loss",
        draw=draw,
        rounding=rounding,
        mistakes=mistakes,
    )
    return role.run(fn, settings, {"reduction": reduction, **options})


def with_models(settings: Settings, inputs: Callable[[MDP, Random], Inputs], largest: float = np.inf) -> Draw:
    """One case for each model of the domain. Extremes with more than ``largest`` entries are left out."""

    def draw(rng: Random) -> Iterator[Trial]:
        for mdp, extreme in models(settings, rng):
            if not (extreme and mdp.P.size > largest):
                yield Trial(inputs(mdp, rng), extreme)

    return draw


def _operand(on: str) -> str:
    return "Q" if choice(on, "on", ("q", "values")) == "q" else "V"


def _table(mdp: MDP, name: str, rng: Random) -> Array:
    """Values on the scale of the model's: of one sign or both, spread out, tied, or close together."""
    shape = mdp.r.shape if name == "Q" else (mdp.S,)
    unit = [
        rng.random(shape).round(7),
        rng.integers(3, size=shape),
        1 + 1e-3 * rng.integers(999, size=shape) / 10,
    ]
    sign = rng.choice([1, -1], [(), shape][rng.integers(2)])
    size = 10.0 ** np.ceil(np.log10(max(np.abs(mdp.r).max() * mdp.h, 1)))
    return np.asarray(size * sign * unit[rng.choice([0, 0, 1, 2])])


def _backup(name: str, backup: Callable[[Inputs, Array], Array]) -> Function:
    def reference(**x: Any) -> Array:
        if name == "Q":
            return backup(x, x["Q"])
        return backup(x, np.repeat(x["V"][:, None], x["mdp"].A, axis=1)).max(axis=1)

    return reference


def _backup_rounding(name: str, precision: float) -> Callable[[Inputs, Array], float]:
    def rounding(x: Inputs, _: Array) -> float:
        return float(precision * (1 + x["mdp"].S ** 0.5) * (np.abs(x["mdp"].r).max() + np.abs(x[name]).max()))

    return rounding


def _other_reductions(x: Inputs, name: str) -> Iterator[tuple[str, Inputs]]:
    if name == "Q":
        for word, reduce in (("minimum", np.min), ("mean", np.mean)):
            flat = reduce(x["Q"], axis=1, keepdims=True) + 0 * x["Q"]
            yield f"it takes the {word} over actions, not the maximum", {**x, "Q": flat}
