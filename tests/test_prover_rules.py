"""Every fact that the prover makes is true, and a fault in a rule does not get past the checks."""

import inspect
import runpy
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import proving
from theorycheck.prover import indexing, rules, tensors, terms
from theorycheck.prover.ledger import Fact
from theorycheck.prover.solutions import Let

check_every_fact = runpy.run_path(str(Path(__file__).with_name("prover_support.py")))["check_every_fact"]

INPUTS = {
    "mdp": spaces.mdps(gamma=(0, 0.9)),
    "episodic": spaces.finite_horizon_mdps(),
    "P": spaces.kernels(),
    "pi": spaces.policies(),
    "plan": spaces.policies(steps=True),
    "Q": spaces.q_functions(),
    "p": spaces.distributions(),
    "q": spaces.distributions(least=0.01),
    "x": spaces.arrays("S", values=(-2, 2)),
    "y": spaces.arrays("S", values=(0, 2)),
    "u": spaces.reals(-3, 3),
    "w": spaces.reals(0, 4),
    "t": spaces.reals(0.125, 4.125),
    "share": spaces.reals(0, 1),
    "k": spaces.integers(0, 4),
}


def claim_of(function):
    return tc.claim(**{name: INPUTS[name] for name in inspect.signature(function).parameters})(function)


def sup(x):
    return abs(x).max()


def on_an_empty_axis(y, u):
    tc.assume(y[1:] <= u + 3)
    return tc.le(y[1:] @ y[1:], u)


def near(x, p, q, share):
    tc.assume(abs(p - q).sum() <= 1 + share)
    return tc.le((p - q) @ x, -1)


# These are false, so that the prover makes every fact that it can.
OF_SCALARS = [
    lambda u, w: tc.le(abs(u) + max(u, w) + np.sign(u) + np.sqrt(w) + abs(w - u * u), -1),
    lambda u, t: tc.le(np.exp(u) + np.exp(-t) + np.exp(u + t) + np.exp(2), -1),
    lambda t, w: tc.le(np.log(t) + np.log(w + 1) + np.log(np.sqrt(t)) + np.log(3) + np.sqrt(2), -9),
    lambda w, share, k: tc.le(w**k + w**share + share**w, -1),
    lambda t, k: tc.le(t ** (k - 1), -1),
]
OF_TABLES = [
    on_an_empty_axis,
    near,
    lambda x, y, p: tc.le(p @ x**2 + p @ (x * y) + p @ y**2 + p @ abs(x - 2 * y) ** 2 + x @ x, -9),
    lambda x, y, p: tc.le(p @ np.exp(x) + p @ np.sqrt(y * y + 1) + p @ np.log(np.exp(x) + 1), -9),
    lambda x, p, q: tc.le(q @ np.log(q) + p @ np.log(q) + np.log(np.exp(x).sum()) + (p * p / q).sum(), -9),
    lambda x, p, q: tc.le(
        abs(p - q).sum() * sup(x) + (x * x).sum() + x[0] * np.eye(len(x))[0, x.argmax()], -9
    ),
    lambda x, k: tc.le(x[k % len(x)] + k % len(x), -9),
    lambda mdp, Q: tc.le(sup(tc.solve(mdp).V - tc.evaluate(mdp, Q.argmax(1)).V), -1),
    lambda mdp, P, pi: tc.le(sup(tc.evaluate(mdp.replace(P=P), pi).V), abs(P - mdp.P).sum(2).max() - 9),
    lambda mdp, pi, p: tc.le((tc.occupancy(mdp, pi, p) * mdp.r).sum(), p @ tc.evaluate(mdp, pi).V - 99),
    lambda mdp, Q, share: tc.le(sup(tc.robust_bellman(mdp, Q, share)), -1),
    lambda mdp, Q, t: tc.le(sup(tc.soft_bellman(mdp, Q, t)), -1),
    lambda mdp, k: tc.le(sup(tc.value_iteration(mdp, steps=k).Q - tc.solve(mdp).Q), mdp.gamma**k - 9),
    lambda episodic, plan: tc.le(tc.solve(episodic).V[0] - tc.evaluate(episodic, plan).V[0], -1),
    lambda episodic, plan: tc.le(tc.solve(episodic).V, tc.evaluate(episodic, plan).V - 1),
]


def test_every_rule_gives_only_true_facts(monkeypatch):
    public = [name for name, x in vars(rules).items() if inspect.isfunction(x) and name[0] != "_"]
    untried = {name for name in public if sys.modules[getattr(rules, name).__module__] is rules}

    def noting(name, rule):
        return lambda *args, **options: (untried.discard(name), rule(*args, **options))[1]

    for name in list(untried):
        monkeypatch.setattr(rules, name, noting(name, getattr(rules, name)))
    for function in OF_SCALARS:
        assert check_every_fact(claim_of(function), count=60)
    for function in OF_TABLES:
        assert check_every_fact(claim_of(function), count=6)
    assert not untried, "add a claim above that leads to these rules"


def changed(rule, change):
    """A rule with each of its facts changed."""

    def faulty(*args):
        found = rule(*args)
        return change(found, *args) if type(found) is Fact else [change(fact, *args) for fact in found]

    return faulty


def reversed_sign(fact, *_):
    return Fact(-fact.poly, fact.sign, fact.why, fact.indices, fact.guards)


def unguarded(fact, *_):
    return Fact(fact.poly, fact.sign, fact.why, fact.indices)


def a_little_stronger(fact, *_):
    return Fact(fact.poly - Fraction(1, 100), fact.sign, fact.why, fact.indices, fact.guards)


FAULTS = {
    "a maximum is a minimum": ("bounds_every_entry", reversed_sign, lambda x: tc.le(x.max(), x[0])),
    "a maximum is too large": (
        "bounds_every_entry",
        a_little_stronger,
        lambda x: tc.le(x[0] + 0.01, x.max()),
    ),
    "Jensen's the wrong way": ("jensen", reversed_sign, lambda x, p: tc.le(p @ x**2, (p @ x) ** 2)),
    "a case is forgotten": ("of_function", unguarded, lambda u: tc.le(abs(u), u)),
    "an equation is off": (
        "by_definition",
        a_little_stronger,
        lambda mdp, pi: tc.ge(tc.evaluate(mdp, pi).V, (pi * tc.evaluate(mdp, pi).Q).sum(1) + 0.005),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_in_a_rule_is_caught(fault, monkeypatch):
    name, change, function = FAULTS[fault]
    monkeypatch.setattr(rules, name, changed(getattr(rules, name), change))
    with pytest.raises(AssertionError):
        check_every_fact(claim_of(function), count=6)
    is_caught_only_by_the_check(claim_of(function), monkeypatch)


def written_twice(x):
    z = x
    z += 1
    return tc.le(x, 2)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "function"),
    [
        (tensors, "law_over", lambda atom, index: index in atom.free, lambda pi: tc.le(pi.sum(0), 1)),
        (indexing, "overwrite", lambda table, new: new, written_twice),
    ],
)
def test_a_planted_fault_in_the_tracer_is_caught(owner, name, fault, function, monkeypatch):
    monkeypatch.setattr(owner, name, fault)
    is_caught_only_by_the_check(claim_of(function), monkeypatch)


def test_a_strict_fact_that_fails_only_at_equality_and_only_with_no_turn_is_caught(monkeypatch):
    def trusting_divisors(atom, by_nature=rules.by_nature):
        return [Fact(atom.poly, ">")] if type(atom) is terms.Group else by_nature(atom)

    @tc.claim(k=spaces.integers(0, 100))
    def last_term(k):
        x = 1.0
        for t in range(k):
            x = -1 / ((t + 1) * (t + 2))
        return tc.le(x, 0)

    monkeypatch.setattr(rules, "by_nature", trusting_divisors)
    is_caught_only_by_the_check(last_term, monkeypatch)


def is_caught_only_by_the_check(claim, monkeypatch):
    result = tc.prove(claim)
    assert result.verdict == "inconclusive" and "thrown away" in result.reason
    monkeypatch.setattr(proving, "check", lambda *_, **__: True)
    assert tc.prove(claim).verdict == "proved"


@pytest.mark.parametrize(("shift", "applies"), [(0, True), (1, True), (2, False)])
def test_a_worst_gain_bounds_only_the_iterations_that_it_ranges_over(shift, applies):
    """With M(k) = k², the worst gain is the last on the axis, and the next one is larger."""
    with terms.session(10**5):
        [endless] = Let().endless().entries()
        states = terms.variable("bound", "s", terms.as_poly(3))
        step, turn = terms.variable("slot", "step", endless), terms.variable("slot", "step", endless - 1)
        M = tensors.maximum([states], tensors.Function("V", (endless, states.axis))(step.poly, states.poly))
        gain = M.atom.function(turn.poly + 1) - M.atom.function(turn.poly) * Fraction(1, 2)
        entry = M.replaced({step: tensors.argmax(turn, gain) + shift}).atom
        fact = rules.compounded(
            entry, entry.function, terms.as_poly(Fraction(1, 2)), tensors.maximum([turn], gain)
        )
        assert [guard.truth for guard in fact.guards] == [True, True, True, applies]
