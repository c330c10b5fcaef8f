"""Audits of planners and policy evaluators, discounted and finite-horizon.

The reference is a direct linear solve inside policy iteration, or backward induction. Before a subject is
accused, the reference is computed again in rationals.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from theorycheck import spaces
from theorycheck.algorithms.planning import Values, evaluate, solve
from theorycheck.algorithms.tables import Model, as_policy
from theorycheck.audit.draws import distributions, models, within
from theorycheck.audit.findings import Draw, Finding, Inputs, Random, Trial
from theorycheck.audit.misreadings import stopping_early
from theorycheck.audit.model_roles import ModelRole, model_space, value_rounding
from theorycheck.audit.outputs import Output, Outputs
from theorycheck.audit.settings import Settings, choice
from theorycheck.audit.subject import Function
from theorycheck.audit.wagers import with_wagers
from theorycheck.engine.results import Result
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array

Returns = str | Sequence[str]

_PROMISES = {
    "values": "values within ε of {V}",
    "q": "a table within ε of {Q}",
    "shifted-values": "values within ε of {V} plus one constant",
    "policy": "a policy whose value is within ε of {V} in every state",
}


def planner(fn: Function, *, returns: Returns = "values", **options: Any) -> Result:
    """Audit ``fn(P, r, gamma)``, which promises to be within ``epsilon`` of optimal in every state.

    >>> from theorycheck import audit
    >>> def myopic(P, r, gamma):
    ...     return r.argmax(axis=1)
    >>> audit.planner(myopic, returns="policy").verdict
    'refuted'
    >>> audit.planner(myopic, returns="policy", gamma=0, cases=50).verdict
    'held'

    Args:
        fn: Takes transitions ``P[s, a, s']``, rewards ``r[s, a]`` and the discount.
        returns: "values" ``[s]``, "q" ``[s, a]``, "shifted-values" (up to a constant) or "policy" (actions
            ``[s]`` or probabilities ``[s, a]``, judged by their value), or a tuple of these.
        **options: The promise, the layout, the domain and the budget. `Settings` lists them.
    """
    return _audit("planner", fn, returns, options)


def finite_planner(
    fn: Function, *, returns: Returns = "values", stationary: bool = True, **options: Any
) -> Result:
    """Audit ``fn(P, r, H)``, which plans for H steps.

    Args:
        fn: Takes transitions ``P[s, a, s']``, rewards ``r[s, a]`` and the horizon.
        returns: As for `planner`, with a leading axis for the step. Values are ``[t, s]``, with or without
            the zero row for t = H, or V₀ alone.
        stationary: If false, ``P`` is ``[t, s, a, s']`` and ``r`` is ``[t, s, a]``.
        **options: As for `planner`.
    """
    return _audit(
        "finite_planner", fn, returns, options, stationary=choice(stationary, "stationary", (True, False))
    )


def evaluator(
    fn: Function, *, returns: Returns = "values", policy: str = "stochastic", **options: Any
) -> Result:
    """Audit ``fn(P, r, gamma, policy)``, which finds the value of a policy.

    Args:
        fn: Takes transitions ``P[s, a, s']``, rewards ``r[s, a]``, the discount and the policy.
        returns: "values" ``[s]``, "q" ``[s, a]`` or "shifted-values", or a tuple of these.
        policy: "stochastic" for probabilities ``[s, a]``, or "deterministic" for actions ``[s]``.
        **options: As for `planner`.
    """
    return _audit("evaluator", fn, returns, options, policy=_policy_kind(policy))


def finite_evaluator(
    fn: Function,
    *,
    returns: Returns = "values",
    policy: str = "stochastic",
    stationary: bool = True,
    **options: Any,
) -> Result:
    """Audit ``fn(P, r, H, policy)``, which finds the value of a policy over H steps.

    Args:
        fn: Takes transitions ``P[s, a, s']``, rewards ``r[s, a]``, the horizon and the policy.
        returns: As for `evaluator`, in the shapes of `finite_planner`.
        policy: "stochastic" for probabilities ``[t, s, a]``, or "deterministic" for actions ``[t, s]``.
        stationary: If false, ``P`` is ``[t, s, a, s']`` and ``r`` is ``[t, s, a]``.
        **options: As for `planner`.
    """
    stationary = choice(stationary, "stationary", (True, False))
    return _audit(
        "finite_evaluator", fn, returns, options, policy=_policy_kind(policy), stationary=stationary
    )


def outputs_of(returns: Returns, kinds: Sequence[str]) -> tuple[Output, ...]:
    """The outputs that ``returns`` names, each of which must be among ``kinds``."""
    names = returns if isinstance(returns, list | tuple) and returns else [returns]
    return tuple(_OUTPUTS[choice(name, "returns", kinds)] for name in names)


def _audit(name: str, fn: Function, returns: Returns, options: dict[str, Any], **kind: Any) -> Result:
    settings, policy, stationary = Settings.of(options), kind.get("policy"), kind.get("stationary")
    outputs = outputs_of(returns, [promise for promise in _PROMISES if not (policy and promise == "policy")])
    targets = {"V": "V^π", "Q": "Q^π"} if policy else {"V": "V*", "Q": "Q*"}
    promised = " and ".join(_PROMISES[r].format(**targets) for r in np.atleast_1d(returns))
    discounted = stationary is None
    inputs, parameters = (
        {"mdp": model_space(settings, stationary)},
        ["P", "r", "gamma" if discounted else "H"],
    )
    if policy:
        inputs["policy"] = spaces.policies(deterministic=policy == "deterministic", steps=not discounted)
        parameters.append("policy")

    def diagnose(case: Inputs, finding: Finding) -> Iterator[str]:
        if discounted and outputs[finding.output] is not _OUTPUTS["shifted-values"]:
            yield from stopping_early(case, finding)

    role = ModelRole(
        name,
        Outputs(*outputs),
        **inputs,
        statement=f"returns {promised}",
        parameters=parameters,
        draw=_draw(settings, stationary, policy, wagers=_OUTPUTS["policy"] in outputs),
        stationary=stationary,
        by_programming=discounted and not policy,
        diagnose=diagnose,
    )
    return role.run(fn, settings, {"returns": returns, **kind, **options})


def _policy_kind(policy: str) -> str:
    return str(choice(policy, "policy", ("stochastic", "deterministic")))


def _draw(settings: Settings, stationary: bool | None, policy: str | None, wagers: bool) -> Draw:
    def draw(rng: Random) -> Iterator[Trial]:
        for i, (mdp, extreme) in enumerate(models(settings, rng)):
            model = mdp if stationary is None else episodic(mdp, stationary, settings, rng)
            # Half of the cases keep their shape and signs, to which other faults are tied.
            if wagers and (i % 2 or extreme or mdp.gamma >= 0.99):
                model = with_wagers(model, settings, rng)
            inputs: dict[str, Any] = {"mdp": model}
            if policy:
                inputs["policy"] = _policy(model, policy, settings, rng)
            yield Trial(inputs, extreme)

    return draw


def episodic(mdp: MDP, stationary: bool, settings: Settings, rng: Random) -> FiniteHorizonMDP:
    """A finite-horizon model from a discounted one, whose effective horizon suggests H."""
    H = rng.choice([round(mdp.h), round(mdp.h), mdp.S + 1, mdp.S, int(rng.integers(1, 7))])
    H = within(min(H, max(2, 600_000 // mdp.P.size)), settings.horizon, rng)
    if stationary:
        return FiniteHorizonMDP(mdp.P, mdp.r, H)
    P = [mdp.P[:, rng.permutation(mdp.A)][..., rng.permutation(mdp.S)] for _ in range(H)]
    return FiniteHorizonMDP(P, [rng.permuted(mdp.r, axis=int(rng.integers(2))) for _ in range(H)], H)


def _policy(model: Model, kind: str, settings: Settings, rng: Random) -> Array:
    shape = model.r.shape
    actions = rng.integers(model.A, size=shape[:-1])
    if kind == "deterministic":
        return actions
    spread = distributions(rng, *shape, sparse=rng.random() < 0.3)
    weight = rng.choice([1, 1, 1, 0, max(settings.rarest, 1e-7)])
    return weight * spread + (1 - weight) * np.eye(model.A)[actions]


def _truth(inputs: Inputs) -> Values:
    return evaluate(inputs["mdp"], inputs["policy"]) if "policy" in inputs else solve(inputs["mdp"])


def _value_shapes(inputs: Inputs) -> list[tuple[int, ...]]:
    mdp = inputs["mdp"]
    return [(mdp.S,)] if isinstance(mdp, MDP) else [(mdp.H + 1, mdp.S), (mdp.H, mdp.S), (mdp.S,)]


def _q_shapes(inputs: Inputs) -> list[tuple[int, ...]]:
    mdp = inputs["mdp"]
    return [mdp.r.shape] if isinstance(mdp, MDP) else [mdp.r.shape, (mdp.H + 1, mdp.S, mdp.A)]


def _values(inputs: Inputs, V: Array) -> tuple[Array, Array]:
    true = _truth(inputs).V
    return V, true[0] if V.ndim < true.ndim else true[: len(V)]


def _shifted_values(inputs: Inputs, V: Array) -> tuple[Array, Array]:
    V, true = _values(inputs, V)
    offsets = V - true
    return V - (offsets.max(axis=-1, keepdims=True) + offsets.min(axis=-1, keepdims=True)) / 2, true


def _q(inputs: Inputs, Q: Array) -> tuple[Array, Array]:
    true = _truth(inputs).Q
    return Q[: len(true)], true


def _read_policy(inputs: Inputs, policy: Array) -> Array:
    mdp = inputs["mdp"]
    whole = policy.ndim < mdp.r.ndim and (policy == np.floor(policy)).all() and (np.abs(policy) < 2**62).all()
    return as_policy(mdp, policy.astype(np.int64) if whole else policy, "its policy")


_OUTPUTS = {
    "values": Output("V", _value_shapes, _values, value_rounding),
    "shifted-values": Output("V, after the best shift", _value_shapes, _shifted_values, value_rounding),
    "q": Output("Q", _q_shapes, _q, value_rounding),
    "policy": Output(
        "the value of its policy",
        lambda inputs: [inputs["mdp"].r.shape[:-1], inputs["mdp"].r.shape],
        lambda inputs, pi: (evaluate(inputs["mdp"], pi).V, solve(inputs["mdp"]).V),
        value_rounding,
        _read_policy,
        by_value=True,
    ),
}
