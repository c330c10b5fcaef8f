"""Audits of planners and policy evaluators, discounted and finite-horizon.

The reference is a direct linear solve inside policy iteration, or backward induction. Before a subject is
accused, the reference is computed again in rationals.
"""

import dataclasses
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
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.undiscounted import is_undiscounted
from theorycheck.spaces.library import as_range
from theorycheck.validation import Array, as_real

Returns = str | Sequence[str]
Options = dict[str, Any]

_PROMISES = {
    "values": "values within ε of {V}",
    "q": "a table within ε of {Q}",
    "shifted-values": "values within ε of {V} plus one constant",
    "policy": "a policy whose value is within ε of {V} in every state",
}


def planner(fn: Function, *, returns: Returns = "values", loops: str | None = None, **options: Any) -> Result:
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
        loops: With ``gamma=1``, what a policy that never ends may do: with "none" every policy ends, and
            "costly" lets one lose for ever. "free" (the default) also lets one loop for free if no reward
            is negative, and "any" whatever the rewards.
        **options: The promise, the layout, the domain and the budget. `Settings` lists them. ``gamma=1``
            gives undiscounted episodic tasks, and a range that reaches 1 gives those for half of the cases.
    """
    keywords = {"returns": returns, "loops": loops, **options}
    discounted, total = _by_discount(options)
    if total is None and loops is not None and not options.get("only"):
        raise InputError("loops describes undiscounted tasks, so it needs gamma=1 or a range that reaches 1")
    runs = []
    if discounted is not None:
        settings = Settings.of(discounted)
        runs.append((_role("planner", returns, settings), settings))
    if total is not None:
        from theorycheck.audit.task_draws import LOOPS
        from theorycheck.audit.total_reward import TotalRewardRole

        outputs, kinds = outputs_of(returns, list(_PROMISES)), np.atleast_1d(returns).tolist()
        settings, loops = Settings.of(total), choice(loops, "loops", (*LOOPS, None)) or "free"
        runs.append((TotalRewardRole(kinds, outputs, loops, settings, _statement(returns, None)), settings))
    results: list[Result] = []
    for role, settings in runs:
        results.append(role.run(fn, settings, keywords))
        if results[-1].verdict not in ("held", "inconclusive"):
            break
    return results[0] if len(results) == 1 else _together(*results)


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


def _by_discount(options: Options) -> tuple[Options | None, Options | None]:
    """The options for the discounted cases and for those with γ = 1. Either is None if there are none."""
    given = Settings.gamma if options.get("gamma") is None else options["gamma"]
    lo, hi = as_range(given, "gamma", lambda gamma, name: as_real(gamma, name, 0, 1))
    total = {**options, "gamma": None}
    discounted = options if hi < 1 else {**options, "gamma": (lo, max(lo, Settings.gamma[1]))}
    settings = Settings.of(total)
    if settings.only:  # whatever the range, as with the sizes
        tasks = [case for case in settings.only if is_undiscounted(case.get("mdp"))]
        models = [case for case in settings.only if not is_undiscounted(case.get("mdp"))]
        discounted = {**(discounted if lo < 1 else total), "only": models}
        return discounted if models else None, {**total, "only": tasks} if tasks else None
    if hi < 1:
        return discounted, None
    if lo == 1:
        return None, total
    half = {"cases": (settings.cases + 1) // 2, "seconds": settings.seconds and settings.seconds / 2}
    return discounted | half, total | half


def _together(discounted: Result, total: Result) -> Result:
    """One result for a range of γ that reaches 1. It is that of the part that did worse."""
    counts: dict[str, Any] = {
        "cases": discounted.cases + total.cases,
        "informative": discounted.informative + total.informative,
        "seconds": round(discounted.seconds + total.seconds, 3),
    }
    if total.verdict != "held" or discounted.verdict != "held":
        return dataclasses.replace(total if total.verdict != "held" else discounted, **counts)
    return dataclasses.replace(
        total,
        **counts,
        reason=f"With a discount, {discounted.reason}. With none, {total.reason}",
        domain=f"{discounted.domain}; and with no discount: {total.domain}",
        tightness=max(discounted.tightness or 0, total.tightness or 0),
    )


def _audit(name: str, fn: Function, returns: Returns, options: Options, **kind: Any) -> Result:
    settings = Settings.of(options)
    return _role(name, returns, settings, **kind).run(fn, settings, {"returns": returns, **kind, **options})


def _statement(returns: Returns, policy: str | None) -> str:
    targets = {"V": "V^π", "Q": "Q^π"} if policy else {"V": "V*", "Q": "Q*"}
    return "returns " + " and ".join(_PROMISES[r].format(**targets) for r in np.atleast_1d(returns))


def _role(
    name: str, returns: Returns, settings: Settings, policy: str | None = None, stationary: bool | None = None
) -> ModelRole:
    outputs = outputs_of(returns, [promise for promise in _PROMISES if not (policy and promise == "policy")])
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

    return ModelRole(
        name,
        Outputs(*outputs),
        **inputs,
        statement=_statement(returns, policy),
        parameters=parameters,
        draw=_draw(settings, stationary, policy, wagers=_OUTPUTS["policy"] in outputs),
        stationary=stationary,
        by_programming=discounted and not policy,
        diagnose=diagnose,
    )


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
