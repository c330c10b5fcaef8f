"""The tracer means what NumPy means, and each defining equation is what its function computes."""

import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import theorycheck as tc
from theorycheck import spaces
from theorycheck.prover import arithmetic, calls, indexing, tensors
from theorycheck.prover.solutions import Let

compare_trace = runpy.run_path(str(Path(__file__).with_name("prover_support.py")))["compare_trace"]

SIZES = {"S": (1, 3), "A": (1, 3)}
INPUTS = {
    "x": spaces.arrays("S", values=(-1, 1), S=SIZES["S"]),
    "y": spaces.arrays("S", values=(1, 3), S=SIZES["S"]),
    "Q": spaces.arrays("S", "A", values=(-1, 1), **SIZES),
    "M": spaces.arrays("S", "S", values=(-1, 1), S=SIZES["S"]),
    "W": spaces.simplices("S", "S", S=SIZES["S"]),
    "P": spaces.simplices("S", "A", "S", **SIZES),
    "p": spaces.simplices("S", S=SIZES["S"]),
    "a": spaces.policies(deterministic=True, states=SIZES["S"], actions=SIZES["A"]),
    "n": spaces.arrays("S", values=(0, 2), whole=True, S=SIZES["S"]),
    "v": spaces.arrays(3, values=(-1, 1)),
    "F": spaces.arrays(2, 3, values=(-1, 1)),
    "c": spaces.reals(-1, 1),
    "t": spaces.reals(1, 3),
    "k": spaces.integers(0, 4),
    "s": spaces.integers(0, "S-1"),
    "S": spaces.sizes("S", *SIZES["S"]),
    "A": spaces.sizes("A", *SIZES["A"]),
    "mdp": spaces.mdps(states=SIZES["S"], actions=SIZES["A"], gamma=(0, 0.9)),
    "episodic": spaces.finite_horizon_mdps(states=SIZES["S"], actions=SIZES["A"], horizon=(1, 3)),
    "pi": spaces.policies(),
    "soft": spaces.policies(least=0.05),
    "plan": spaces.policies(steps=True),
    "sigma": spaces.reals(0, 1),
    "N": spaces.datasets(most=1),
    "wins": spaces.arrays("S", "A", "A", values=(0, 3)),
}
NAMES = {"np": np, "math": math, "scipy": scipy, "tc": tc}

# One form to a line. Statements end in a semicolon, and the sides to compare are separated by " ¦ ".
FOR_EVERY_SIZE = """
x + y ¦ x - c ¦ c - x ¦ x * y ¦ x / y ¦ 2 / y ¦ -x ¦ abs(x) ¦ x**2 ¦ x**0 ¦ y**-2 ¦ y**0.5 ¦ y**-1.5 ¦ y**c
2**x
c**3 ¦ t**k ¦ (t - 1) ** (k + 1) ¦ (t - 1) ** k ¦ 2**-k ¦ n**2 ¦ n / 2 ¦ pow(x, 2) ¦ math.pow(t, c)
np.add(x, y) ¦ np.subtract(x, 1) ¦ np.multiply(M, x) ¦ np.divide(x, y) ¦ np.power(y, 3) ¦ np.negative(x)
np.absolute(x - 2 * y) ¦ np.fabs(x * y) ¦ math.fabs(c) ¦ np.square(x) ¦ np.sign(x) ¦ np.sign(n)
np.maximum(x, 0) ¦ np.minimum(M, x) ¦ np.clip(x, -0.5, c) ¦ x.clip(0) ¦ x.clip(max=0) ¦ np.clip(x, None, 0)
np.sqrt(y) ¦ np.exp(x / 2 + 3 * c) ¦ np.log(y * t) ¦ np.log2(y) ¦ np.log10(y) ¦ np.log1p(y) ¦ np.expm1(x)
math.sqrt(t) ¦ math.exp(c) ¦ math.log(t) ¦ math.log2(t) ¦ math.log10(t) ¦ math.log1p(t) ¦ math.expm1(c)
np.logaddexp(x, y) ¦ np.log(2 * np.exp(x) / np.exp(x).sum()) ¦ np.exp(2 * np.log(np.exp(x) + 1)) ¦ math.pi * c
p * np.log(np.where(p > 0, p, 1)) ¦ np.sqrt(4) * c ¦ np.sqrt(2) * c ¦ 1 / (2 * y + t) ¦ 1 / (1 / y + 1)
1 * (x > 0) ¦ 1 * (x >= 0) ¦ 1 * (x < c) ¦ 1 * (x <= c) ¦ 1 * (x == c) ¦ 1 * (x != c) ¦ 1 * (0.0 < x)
1 * (a > 0)
1 * np.greater(x, 0) ¦ 1 * np.greater_equal(x, 0) ¦ 1 * np.less(x, 0) ¦ 1 * np.less_equal(x, 0)
1 * np.equal(x, 0) ¦ 1 * np.not_equal(x, 0) ¦ 1 * np.logical_not(x) ¦ 1 * ~(x > 0) ¦ 1 * ((x > 0) * (y > 2))
1 * ((x > 0) & (y >= 2)) ¦ 1 * ((x > 0) | (y > 2)) ¦ 1 * np.logical_and(x, n) ¦ 1 * np.logical_or(x >= 0, n)
np.where(x > 0, y, c) ¦ np.where(x, 1, 2) ¦ (x > 0).sum() ¦ (x > 0).mean() ¦ (x > 0) @ y
(x > 0).astype(float)
1 * (Q > 0).any(1) ¦ 1 * np.all(Q >= 0, 0) ¦ 1 * np.any(x) ¦ 1 * any(x > 0) ¦ 1 * all(x > 0)
1 * (Q > 0).max()
np.sum(Q) ¦ Q.sum(0) ¦ Q.sum(-1, keepdims=True) ¦ P.sum((0, 2)) ¦ P.sum(2) ¦ W.sum(0) ¦ sum(x) ¦ sum(Q, 1)
np.max(Q) ¦ Q.max(1) ¦ Q.max(0) ¦ np.min(M, 1) ¦ np.amax(P, (1, 2)) ¦ np.amin(Q, 0) ¦ np.ptp(Q, 1)
(c - 2 * Q).max(1)
Q.max(1) ¦ Q.max() ¦ M.max(0) ¦ M.max(1) ¦ M.max() ¦ (M - M.max(1)).max(1) ¦ (x[:, None] - x).max(0)
max(x) ¦ min(x) ¦ max(c, 0) ¦ min(c, t, 0.5) ¦ max([c, -c]) ¦ sum([c, t]) ¦ sum(z for z in (x, y)) ¦ len(x)
np.argmax(x) ¦ Q.argmax(1) ¦ np.argmin(Q, 0) ¦ Q.argmax(1, keepdims=True) ¦ (x > 0).argmax()
(0 * x).argmax()
np.mean(Q, 1) ¦ np.var(Q, 0) ¦ x.var() ¦ np.std(x) ¦ np.average(x) ¦ np.average(x, weights=y)
np.average(Q, axis=0, weights=y) ¦ np.average(M, 1, W) ¦ np.average(M, 0, y)
np.add.reduce(Q) ¦ np.maximum.reduce(Q, 1) ¦ np.minimum.reduce([x, y]) ¦ np.maximum.reduce([x, -x, 0 * x])
np.add.outer(x, Q) ¦ np.subtract.outer(x, y) ¦ np.multiply.outer(v, x) ¦ np.maximum.outer(x, y)
np.minimum.outer(x, x)
P @ x ¦ x @ M ¦ M @ M ¦ x @ x ¦ W @ (W @ x) ¦ p @ W @ W ¦ Q.T @ M ¦ P @ M ¦ np.matmul(P, Q)
x @ P.transpose(1, 0, 2)
np.dot(P, x) ¦ x.dot(M) ¦ np.dot(c, x) ¦ np.dot(x, P.swapaxes(0, 1)) ¦ np.inner(M, M) ¦ np.outer(x, v)
np.trace(M)
np.tensordot(P, x, 1) ¦ np.tensordot(M, M) ¦ np.tensordot(P, Q, ([0, 1], [0, 1])) ¦ np.tensordot(P, M, (0, 1))
np.einsum("sa,sat->st", Q, P) ¦ np.einsum("ts", M) ¦ np.einsum("ss->s", M) ¦ np.einsum("s,sa,s", x, Q, y)
np.einsum("...t,t->...", P, x) ¦ np.einsum("s...,s", P, x) ¦ np.einsum("...s,...s->...", M, x)
np.einsum("a...b", P)
(x * x.sum()).sum() ¦ (M * M.T).sum() ¦ ((W @ x) ** 2).sum() ¦ abs(x[:, None] - 2 * x).sum() ¦ (p * c).sum()
y / y.sum() ¦ np.exp(M) / np.exp(M).sum(1, keepdims=True) ¦ np.exp(M) / np.exp(M).sum(1)
np.exp(M) / np.exp(M).sum(0)
np.linalg.norm(x) ¦ np.linalg.norm(Q) ¦ np.linalg.norm(x, 1) ¦ np.linalg.norm(x, np.inf)
np.linalg.norm(Q, 2, 1)
np.linalg.norm(Q, 1) ¦ np.linalg.norm(Q, np.inf) ¦ np.linalg.norm(Q, 1, axis=0, keepdims=True)
np.linalg.solve(np.eye(S) - W / 2, x) ¦ scipy.linalg.solve(np.identity(S) - 0.9 * W.T, p)
N = np.linalg.inv(np.eye(S) - W / 2); N @ x ¦ x @ N ¦ c * N @ x ¦ np.matmul(x, N * 2)
scipy.special.logsumexp(Q, 1) ¦ scipy.special.logsumexp(x, b=y) ¦ scipy.special.softmax(Q, 1)
scipy.special.softmax(Q)
scipy.special.expit(x) ¦ scipy.special.xlogy(p, y) ¦ scipy.special.entr(p) ¦ scipy.special.rel_entr(p, y)
x[0] ¦ x[-1] ¦ x[s] ¦ x[1:] ¦ x[:-1] ¦ x[:1] ¦ x[s:] ¦ x[: s + 1].max() ¦ x[1:].sum() ¦ np.diff(x)
np.diff(Q, axis=0)
x[None] ¦ x[:, None] ¦ P[..., 0] ¦ P[s] ¦ P[s, :, s] ¦ P[None, ..., None, :] ¦ M[1:, :-1] ¦ x[[0, -1]]
x[k % S]
Q[np.arange(S), a] ¦ P[np.arange(S), a] ¦ P[:, a] ¦ P[np.arange(S), :, np.arange(S)] ¦ P[0, :, M.argmax(1)]
P[:, a, 0] ¦ P[0, a] ¦ P[M.argmax(1), ..., 0] ¦ P[:, a, ..., 0] ¦ M[M.argmax(0)[:, None], M.argmax(1)]
x[n % S]
np.take_along_axis(Q, a[:, None], 1) ¦ np.take_along_axis(M, M.argmax(0)[None], 0) ¦ np.eye(A)[a]
(np.eye(A)[a] * Q).sum(1)
Q.T ¦ np.transpose(P, (2, 0, 1)) ¦ P.transpose() ¦ np.swapaxes(P, 0, -1) ¦ np.expand_dims(Q, -2)
np.squeeze(Q[None], 0)
np.reshape(x, (-1, 1)) ¦ Q.reshape(S, 1, A) ¦ np.ravel(Q) ¦ Q.flatten() ¦ Q.T.ravel() ¦ P.reshape(-1, S)
P.reshape(S, -1)
Q.ravel() @ P.reshape(-1, S) ¦ (P.reshape(S * A, S) @ x).reshape(S, A) ¦ Q.ravel().max()
M.ravel() @ M.T.ravel()
Q.ravel() @ Q.T.ravel() ¦ Q.ravel().reshape(A, S) ¦ Q.ravel()[-1] ¦ Q.ravel()[1:].sum()
Q.ravel() @ np.arange(S * A)
np.broadcast_to(x, (2, S)) ¦ np.repeat(x[:, None], A, 1) ¦ np.tile(x, (A, 1)) ¦ np.tile(x[:, None], 2)
np.tile(c, S)
np.stack([x, y], 1) ¦ np.array([x, y]) ¦ np.vstack([x, y]) ¦ np.column_stack([x, n, y])
np.hstack([x[:, None], y[:, None]])
np.diag(x) ¦ np.diag(M) ¦ np.arange(S) ¦ np.arange(1, S) ¦ np.arange(k).sum() ¦ np.shape(Q)[1] ¦ np.ndim(P)
np.size(Q) ¦ Q.size
np.zeros(S) ¦ np.ones((S, 2)) ¦ np.full(Q.shape, c) ¦ np.zeros_like(Q) ¦ np.ones_like(n) ¦ np.full_like(x, c)
np.asarray(x) ¦ np.asanyarray(n, float) ¦ np.copy(x) ¦ x.copy() ¦ n.astype(float) ¦ float(c) ¦ x.max().item()
z = x; z += y; z *= 2; z /= t; z -= 1; z **= 2; x
z = c; z += 1; z ¦ c
z = x.copy(); z[:] = c; w = x + 0; w[x > 0] = t; u = np.empty_like(x); u[...] = y; z ¦ w ¦ u ¦ x
z = np.zeros((S, A)); z[np.arange(S), a] = 1; z ¦ (z * Q).sum(1)
Q[np.arange(S), a] += x; P[np.arange(S), a, 0] = c; Q ¦ P
x[0] = c; x[-1] += 1; Q[s] = 2; M[:, s] = y; P[s, 0] = y; x ¦ Q ¦ M ¦ P
v[1] ¦ v[::-1] ¦ v[[2, 0]] ¦ F[:, 1:] ¦ F[[0, 1], [2, 2]] ¦ v[v.argmax()] ¦ F[1, v.argmin()] ¦ F.argmax(0)
F[:, v.argmax()]
np.prod(v) ¦ F.prod(0) ¦ np.cumsum(F, 1) ¦ F.cumsum() ¦ np.sort(v) ¦ np.sort(F, 0) ¦ F.reshape(3, 2)
F.T.ravel()
np.concatenate([v, v[:1]]) ¦ np.concatenate([F, F], 1) ¦ np.hstack([c, v]) ¦ np.tile(v, 2) ¦ F.repeat(2, 0)
sorted(v)[1]
w = F[0]; w += v; F[:, 1] *= 2; v[1:] += v[:-1]; v[[0, 0]] += 1; F ¦ v ¦ w
z = np.empty(2); z[0] = c; z[1] = t; v[v.argmax()] = 0; z ¦ v
c if c > 0 else t ¦ (c > 0 and t > 2) * t ¦ len([z for z in v if z > 0])
"""

AT_DECLARED_SIZES = """
np.array([P[i] @ x for i in range(S)]) ¦ np.array([row.max() for row in Q])
x[::-1] ¦ np.cumsum(x) ¦ np.sort(x) ¦ x.prod()
k // 2 ¦ k % 3 ¦ (k - 3) // 2 ¦ (k - 3) % 2 ¦ np.floor_divide(k, 2) ¦ np.remainder(k, -3)
Q.ravel().argmax() ¦ np.hstack([x, y]) ¦ np.column_stack([x, Q]) ¦ P.ravel()
"""

DEFINED = """
z = tc.solve(mdp); z.V ¦ z.Q ¦ z.policy
z = tc.evaluate(mdp, pi); w = tc.evaluate(mdp, a); z.V ¦ z.Q ¦ w.V ¦ w.Q
tc.bellman(mdp, Q) ¦ tc.occupancy(mdp, pi, p) ¦ tc.occupancy(mdp, a, p) ¦ mdp.h
tc.solve(tc.MDP(P, Q, mdp.gamma / 2)).V ¦ tc.solve(mdp.replace(r=Q)).Q
z = tc.solve(episodic); z.V ¦ z.Q ¦ z.policy
z = tc.evaluate(episodic, plan); z.V ¦ z.Q ¦ tc.evaluate(episodic, pi).V ¦ tc.evaluate(episodic, a).V
tc.occupancy(episodic, plan) ¦ tc.occupancy(episodic, pi, p)
z = tc.value_iteration(mdp, steps=k, Q0=Q, history=True); z.Q ¦ z.V ¦ z.history
z = tc.value_iteration(mdp, steps=k, Q0=Q, history=True); tc.value_iteration(mdp, steps=2).Q
z = tc.policy_iteration(mdp, a, steps=k); z.V ¦ z.Q
z = tc.ucb_vi_backup(episodic, P, Q * Q, cap=True); z.V ¦ z.Q ¦ tc.ucb_vi_backup(episodic, 0 * P, Q * Q).Q
z = tc.soft_solve(mdp, t); z.V ¦ z.Q ¦ z.policy ¦ tc.soft_bellman(mdp, Q, t) ¦ tc.soft_evaluate(mdp, pi, t).V
tc.npg_step(mdp, soft, t)
tc.worst_case(p, y, sigma).value ¦ tc.robust_bellman(mdp, Q, sigma) ¦ tc.robust_bellman(mdp, Q, sigma, "chi2")
tc.robust_solve(mdp, sigma).Q ¦ tc.robust_evaluate(mdp, pi, sigma).V
tc.robust_value_iteration(mdp, sigma, steps=k).Q
z = tc.solve(tc.MDP(P, 0 * Q, 0)); w = tc.solve(tc.FiniteHorizonMDP(P, Q, k + 1)); z.policy ¦ w.V ¦ w.policy
z = tc.value_iteration(mdp, steps=0, Q0=Q, history=True); z.V ¦ z.history ¦ z.policy ¦ z.steps
z = tc.policy_iteration(mdp, a); z.policy ¦ z.steps ¦ z.history ¦ z.policies
z = tc.ucb_vi_plan(episodic, N, alpha=t); z.V ¦ z.policy ¦ tc.ucb_vi_bonus(n, k + 1, sigma)
tc.ucb_vi_backup(episodic, tc.ucb_vi_estimate(N), 4 * Q, cap=True, unvisited=5 * c).Q
z = tc.soft_value_iteration(mdp, steps=k, tau=t, Q0=Q); z.V ¦ z.Q ¦ z.policy ¦ z.values
tc.npg_step(mdp, a, t) ¦ tc.npg_step(mdp, soft, sigma * (1 - mdp.gamma) / t, t)
tc.direct_gradient(mdp, pi) ¦ tc.direct_gradient(mdp, a, p) ¦ tc.softmax_gradient(mdp, pi, p)
tc.worst_case(p, x, t).value ¦ tc.robust_solve(mdp, sigma, "chi2").policy ¦ tc.robust_bellman(mdp, Q, t, "kl")
tc.bradley_terry(Q) ¦ tc.preference_loss(Q, wins) ¦ tc.kl_policy(Q, t) ¦ tc.kl_value(Q, pi, t, pi_ref=soft)
tc.vpo_objective(Q, wins, t, alpha=sigma, sign=-1, pi_ref=soft, pi_cal=pi)
"""


def claim_of(form):
    """A claim whose relations have the sides of a form, each against zero."""
    *statements, sides = form.split("; ")
    names = [name for name in INPUTS if re.search(rf"(?<![\w.]){name}\b", re.sub('"[^"]*"', "", form))]
    relations = ", ".join(f"tc.le({side}, 0)" for side in sides.split(" ¦ "))
    namespace = {**NAMES, "__name__": "forms"}
    exec(f"def form({', '.join(names)}): {'; '.join([*statements, f'return [{relations}]'])}", namespace)
    return tc.claim(**{name: INPUTS[name] for name in names})(namespace["form"])


def each(forms):
    return pytest.mark.parametrize("form", forms.strip().splitlines(), ids=lambda form: form[:40])


@each(FOR_EVERY_SIZE)
def test_a_form_is_traced_at_every_size_as_numpy_computes_it(form):
    assert compare_trace(claim_of(form)) == set()


@each(AT_DECLARED_SIZES)
def test_a_form_that_needs_a_number_is_traced_at_each_declared_one(form):
    assert compare_trace(claim_of(form))


@each(DEFINED)
def test_a_defining_equation_is_what_the_function_computes(form):
    assert compare_trace(claim_of(form)) == set()


def test_every_listed_call_is_in_some_form():
    called = set(re.findall(r"[\w.]+(?=\()", (FOR_EVERY_SIZE + AT_DECLARED_SIZES).replace("np.", "numpy.")))
    methods = {f"numpy.{name.rpartition('.')[2]}" for name in called} & {f"numpy.{m}" for m in calls.METHODS}
    listed = {path.removeprefix("builtins.") for path in (*calls.ON_TABLES, *calls.ALWAYS)}
    assert listed - called - methods == set(calls.UNREAD)


def last_argmax(index, body):
    return index.axis - 1 - tensors.argmax(index, body.replaced({index: index.axis - 1 - index.poly}))


def doubled(self, left, right, *args, define=Let.define, **options):
    define(self, left, arithmetic.multiply(right, 2), *args, **options)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "form"),
    [
        (arithmetic, "tensors", type("Last", (), {**vars(tensors), "argmax": last_argmax}), "Q.argmax(1)"),
        (tensors, "law_over", lambda atom, index: index in atom.free and atom.least == 0, "W.sum(0)"),
        (indexing, "overwrite", lambda table, new: new, "z = x; z += y; x"),
        (indexing, "_on_axis", lambda index, n: arithmetic.absolute(index), "x[-1]"),
        (Let, "define", doubled, "tc.evaluate(mdp, pi).V"),
    ],
    ids=["ties", "a mean over the wrong axis", "a write that copies", "a negative index", "an equation"],
)
def test_the_comparison_catches_a_planted_fault(owner, name, fault, form, monkeypatch):
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(AssertionError):
        compare_trace(claim_of(form))


def informed(x, y):
    near = np.isclose(x, y, atol=1e-3)
    kinds = {"apart": not np.allclose(x, y), "many": len(np.unique(x)) > 1 and (~near).sum() > 0.5}
    return tc.le(x.max(), y.max(), informative=kinds)


def test_what_only_says_whether_a_case_is_informative_need_not_be_read():
    assert tc.prove(tc.claim(x=INPUTS["x"], y=INPUTS["y"])(informed)).every_size


@pytest.mark.parametrize(
    ("form", "named"),
    [
        ("x * np.isclose(x, y)", "numpy.isclose"),
        ("np.linalg.inv(M).sum()", "an inverse"),
        ("np.median(x)", "numpy.median"),
        ("0 * np.empty(2) + c", "np.empty"),
    ],
)
def test_a_call_that_is_not_read_is_named(form, named):
    result = tc.prove(claim_of(form))
    assert result.verdict == "inconclusive" and named in result.reason
