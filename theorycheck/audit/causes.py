"""Naming the likely cause of a wrong answer. A cause is given only if it explains every failure at hand."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from theorycheck.audit.draws import has_ties
from theorycheck.audit.roles import POLICY_VALUE, Computation, Finding, Inputs, Role
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array


def likely_cause(role: Computation, failures: Sequence[tuple[Inputs, Finding]]) -> str:
    """The first explanation that fits all of the failures, or nothing."""
    if failures[0][1].label == POLICY_VALUE and len(failures) < 4:
        return ""  # there are few policies, so one or two failures fit many causes
    first, *others = (list(_explanations(role, inputs, finding)) for inputs, finding in failures)
    return next((cause for cause in first if all(cause in other for other in others)), "")


def cause_of_hang(role: Role, inputs: Inputs) -> str:
    """What can be said of a planner that does not return."""
    if role.name == "planner" and has_ties(inputs["mdp"], 1e-12):
        return "actions tie here, so it may be cycling between policies; switch only for a clear gain"
    return ""


def _explanations(role: Computation, inputs: Inputs, finding: Finding) -> Iterator[str]:
    got, expected, allowed = finding.got, finding.expected, finding.allowed
    numeric, size = finding.label != POLICY_VALUE, np.abs(expected).max()
    if numeric and finding.error < 1e-3 * size and (got == got.astype(np.float32)).all():
        yield "it computes in single precision (float32)"
    for cause, altered in (*role.alterations(inputs), *_misreadings(inputs)):
        try:
            # Misread rewards can make every policy optimal, which would explain any.
            if (numeric or "reward" not in cause) and not role.judge(altered, finding.answer).failed:
                yield cause
        except InputError:
            continue
    if not numeric:
        if finding.error < 1e-3 * size:
            yield "it takes a slightly worse action for the best: a tie tolerance, an early stop or float32"
        return
    if "planner" in role.name or "evaluator" in role.name:
        yield from _iteration(inputs, finding)
    for decimals in range(9):
        if np.abs(got - expected).max() <= 10.0**-decimals and (got == got.round(decimals)).all():
            yield "it rounds its answer, or stores it as integers"
            break
    if np.abs(got - expected.clip(got.min(), got.max())).max() <= allowed and np.ptp(got) > 0:
        yield "it clips its answer"
    if got.size > 1 and np.ptp(got - expected) <= max(2 * allowed, 0.01 * finding.error):
        yield "it is off by a constant"
    if finding.error < 1e-6 * size:
        yield "the error is under a millionth of the answer; if it promises only that, pass `relative`"


def _iteration(inputs: Inputs, finding: Finding) -> Iterator[str]:
    """Whether the answer is an iterate of the right backup, started from zero."""
    mdp, got = inputs["mdp"], finding.got
    if not isinstance(mdp, MDP) or mdp.P.size > 10_000 or finding.label not in ("V", "Q"):
        return
    pi = inputs.get("policy")
    pi = np.eye(mdp.A)[pi] if pi is not None and pi.ndim == 1 else pi
    V, precision = np.zeros(mdp.S), 1e-3 * (1 - mdp.gamma) * finding.error + 1e-12 * np.abs(got).max()
    for _ in range(min(int(40 * mdp.h), 20_000)):
        Q = mdp.r + mdp.gamma * (mdp.P @ V)
        V = Q.max(axis=1) if pi is None else (pi * Q).sum(axis=1)
        if np.abs((V if got.ndim == 1 else Q) - got).max() <= precision:
            yield (
                "it stopped early: the answer is an unfinished value iteration. Look for a cap on the "
                "sweeps, a stop on the span (which leaves values off by a constant), "
                "or a threshold that lacks the factor 1−γ"
            )
            return


def _misreadings(inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
    """Common ways to misread a model, each with the model that is then solved."""
    mdp = inputs.get("mdp")
    if mdp is None:
        return
    P, r = mdp.P, mdp.r

    def changed(P: Array = P, r: Array = r, time: Any = None) -> Inputs:
        if isinstance(mdp, MDP):
            return {**inputs, "mdp": MDP(P, r, mdp.gamma if time is None else time)}
        return {**inputs, "mdp": FiniteHorizonMDP(P, r, mdp.H)}

    yield "it assumes that rewards are not negative", changed(r=r.clip(min=0))
    yield "it clips rewards to [−1, 1]", changed(r=r.clip(-1, 1))
    if mdp.A > 1:
        for word, kept in (("last", [*range(mdp.A - 1), 0]), ("first", [1, *range(1, mdp.A)])):
            worse = (np.arange(mdp.A) != kept) * (1 + np.abs(r).max())
            yield f"it ignores the {word} action", changed(P[..., kept, :], r[..., kept] - worse)
    large = np.where((P >= 1e-3) | (P.max(axis=-1, keepdims=True) == P), P, 0)
    yield "it drops small probabilities", changed(large / large.sum(axis=-1, keepdims=True))
    yield "it counts only the likeliest successor", changed(np.eye(mdp.S)[P.argmax(axis=-1)])
    yield "it reads V at the current state, not the next", changed(0 * P + np.eye(mdp.S)[:, None])
    if mdp.S == mdp.A:
        yield "it reads P as [a, s, s']; say layout='ASS'", changed(P.swapaxes(-3, -2))
        yield "it reads r as [a, s]; say reward_layout='AS'", changed(r=r.swapaxes(-2, -1))
    if isinstance(mdp, MDP):
        yield "it discounts the first reward too", changed(r=mdp.gamma * r)
        yield "it scales its answer by 1−γ", changed(r=r / mdp.h)
        for gamma in (0.9, 0.95, 0.99, 0.999):
            yield f"it uses γ = {gamma} in place of the given discount", changed(time=gamma)
    else:
        yield "it uses the first step's tables at every step", changed(P[0], r[0])
