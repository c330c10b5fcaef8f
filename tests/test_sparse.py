"""Sparse models against dense elimination."""

import inspect
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array

import theorycheck as tc
from theorycheck.algorithms.sparse import systems
from theorycheck.algorithms.sparse.sweeps import Sweeps

from_moves = runpy.run_path(str(Path(__file__).with_name("sparse_support.py")))["from_moves"]

S = 600


def model(kind, gamma, states=S, **options):
    rng, s = np.random.default_rng(0), np.arange(states)[:, None, None]
    r, p = rng.normal(size=(states, 3)), rng.dirichlet(np.ones(3), (states, 3))
    if kind == "random":
        successors = rng.integers(states, size=(states, 3, 3))
    elif kind == "ring":
        successors = (s + rng.integers(-2, 3, (states, 3, 3))) % states
    elif kind == "cycle":  # periodic, with no noise at all
        successors = (s + np.array([1, 1, 2])[:, None] + np.zeros(3, int)) % states
    elif kind == "islands":  # many closed classes, some of one state
        successors = np.minimum(s // 7 * 7 + rng.integers(7, size=(states, 3, 3)), states - 1)
        successors[::50] = s[::50]
    elif kind == "ending":  # mixes quickly, until it is absorbed at a rate that depends on the action
        successors = rng.integers(states, size=(states, 3, 3))
        successors[:, :, 2], successors[0], r[0] = 0, 0, 0
        p = np.array([[(1 - end) / 2, (1 - end) / 2, end] for end in (0.01, 0.02, 0.03)])
    elif kind == "wear":  # a machine that only gets worse, until it is replaced
        successors = np.minimum(s * np.array([1, 1, 0])[:, None] + np.arange(3), states - 1)
        r = np.where([True, True, False], -10 * s[:, 0] / states, -10)
    else:  # a corridor with one reward at its far end
        successors = np.clip(s + np.array([[1, 1, -1], [-1, -1, 1], [0, 0, 0]]), 0, states - 1)
        r, p = np.zeros((states, 3)), np.array([0.5, 0.3, 0.2])
        r[-1] = 1
    return from_moves(successors, p, r, gamma, **options)


def exact_values(mdp, pi):
    chain = np.einsum("sa,sat->st", pi, mdp.P)
    return np.linalg.solve(np.eye(mdp.S) - mdp.gamma * chain, (pi * mdp.r).sum(axis=1)), chain


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 0.99999])
@pytest.mark.parametrize("kind", ["random", "ring", "cycle", "islands", "ending", "wear", "corridor"])
def test_the_planning_calls_agree_with_dense_algebra(kind, gamma):
    rng = np.random.default_rng(1)
    allowed = (rng.random((S, 3)) < 0.8) | np.eye(3, dtype=bool)[rng.integers(3, size=S)]
    mdp = model(kind, gamma, allowed=allowed)
    best = tc.solve(mdp)
    assert type(mdp) is tc.SparseMDP and "P" not in vars(mdp)
    V, _ = exact_values(mdp, np.eye(3)[best.policy])
    close = {"rel": 0, "abs": 1e-10 * np.abs(V).max()}
    Q = np.where(allowed, mdp.r + gamma * mdp.P @ V, -np.inf)
    assert (pytest.approx(V, **close), pytest.approx(Q, **close)) == (best.V, best.Q)
    assert Q.max(axis=1) == pytest.approx(V, **close) and allowed[np.arange(S), best.policy].all()
    assert tc.bellman(mdp, Q) == pytest.approx(Q, **close)

    pi, rho = allowed / allowed.sum(axis=1, keepdims=True), rng.dirichlet(np.ones(S))
    V, chain = exact_values(mdp, pi)
    assert pytest.approx(V, rel=0, abs=1e-9 * np.abs(V).max()) == tc.evaluate(mdp, pi).V
    d = (1 - gamma) * np.linalg.solve(np.eye(S) - gamma * chain.T, rho)
    assert tc.occupancy(mdp, pi, rho) == pytest.approx(d[:, None] * pi, rel=0, abs=1e-10)


@pytest.mark.parametrize(
    ("kind", "method"), [("random", "when_mixing"), ("ending", "when_mixing"), ("wear", "by_falling_value")]
)
def test_each_way_of_sweeping_settles_the_models_that_it_is_for(kind, method):
    """`solve` would hide a failure here, by turning to a slower way."""
    mdp = model(kind, 0.99)
    sweeps = Sweeps(mdp)
    swept = getattr(sweeps, method)()
    V, _ = exact_values(mdp, np.eye(3)[sweeps.policy])
    close = pytest.approx(V, rel=0, abs=2e-11 * np.abs(V).max())
    assert swept == close and (mdp.r + 0.99 * mdp.P @ V).max(axis=1) == close


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize(
    ("kind", "way"),
    [
        ("random", systems._when_mixing),
        ("ending", systems._when_mixing),
        ("random", systems._by_distance),
        ("ring", systems._by_distance),
        ("islands", systems._by_factors),
    ],
)
def test_each_way_of_solving_a_chain_settles_those_that_it_is_for(kind, way, left):
    _, chain = exact_values(model(kind, 0.99), np.full((S, 3), 1 / 3))
    W, b = 0.99 * chain * (1 - np.eye(S)), np.random.default_rng(1).random(S)
    solver = systems.Systems(1e-11)
    solver.ways = [way]
    x = np.linalg.solve(np.eye(S) - (W.T if left else W), b)
    assert solver.solution(csr_array(W), 1 - W.sum(axis=1), b, left) == pytest.approx(x, abs=2e-11 * x.max())


def test_a_model_past_the_dense_limit_is_solved_and_says_what_it_cannot_do():
    states, gamma = 20_000, 0.999
    ahead = np.minimum(np.arange(states) + 1, states - 1)[:, None, None]
    mdp = from_moves(ahead, 1.0, np.arange(states) == states - 1, gamma)
    assert pytest.approx(gamma ** np.arange(states)[::-1] / (1 - gamma), abs=1e-8) == tc.solve(mdp).V
    for call in (
        lambda: mdp.P,
        lambda: tc.value_iteration(mdp, steps=1),
        lambda: tc.npg(mdp, steps=1, eta=1),
    ):
        with pytest.raises(tc.InputError, match="needs a dense model"):
            call()
    with pytest.raises(tc.InputError, match="the limit is 100,000,000"):
        tc.from_arrays(coo_array((10**9, 10**8)), np.zeros(1), 0.5)


def test_an_algorithm_that_needs_the_dense_table_builds_it():
    sparse = model("ring", 0.9)
    dense = tc.MDP(sparse.P, sparse.r, 0.9)
    assert dense == sparse and sparse == dense and sparse != dense.replace(gamma=0.5)
    assert np.array_equal(tc.value_iteration(sparse, steps=3).Q, tc.value_iteration(dense, steps=3).Q)
    assert len(pickle.dumps(sparse)) < sparse.P.nbytes / 20


def test_every_layout_and_kind_of_reward_gives_the_same_model():
    mdp = model("random", 0.9)
    P, rewards = mdp.P, np.random.default_rng(2).random(mdp.P.shape) * (mdp.P > 0)
    mean = (P * rewards).sum(axis=2)
    forms = {
        "SAS": lambda x: csr_array(x.reshape(-1, S)),
        "ASS": lambda x: [csr_array(x[:, a]) for a in range(3)],
        "SSA": lambda x: [csr_array(x[s].T) for s in range(S)],
    }
    for layout, form in [*forms.items(), ("ASS", lambda x: coo_array(x.swapaxes(0, 1).reshape(-1, S)))]:
        assert tc.from_arrays(form(P), mdp.r, 0.9, layout=layout) == mdp
        assert tc.from_arrays(form(P), form(rewards), 0.9, layout=layout).r == pytest.approx(mean)
    assert tc.from_arrays(forms["SAS"](P), rewards, 0.9).r == pytest.approx(mean)


@pytest.mark.parametrize(
    ("entry", "words"), [(np.nan, "must be finite"), (-0.5, "not negative"), (7, "sum to")]
)
def test_a_wrong_probability_is_named(entry, words):
    rows = model("random", 0.9).transitions.copy()
    rows.data[rows.indptr[14]] = entry
    with pytest.raises(tc.InputError, match=f"state 4, action 2: .*{words}"):
        tc.from_arrays(rows, np.zeros(S), 0.9)


@pytest.mark.parametrize("suffix", ["npz", "json", "csv"])
def test_a_saved_model_comes_back_to_the_bit(suffix, tmp_path):
    allowed = np.arange(3) <= np.arange(S)[:, None] % 3
    for mdp in (model("random", 0.9, allowed=allowed), model("corridor", 1, states=4)):
        tc.save_mdp(mdp, tmp_path / f"m.{suffix}")
        assert (loaded := tc.load_mdp(tmp_path / f"m.{suffix}")) == mdp and type(loaded) is tc.SparseMDP


@pytest.mark.parametrize("states", [S, 12_000])
def test_samples_follow_the_model(states):
    mdp, n = model("random", 0.9, states=states), 10**6
    counts = tc.sample_counts(mdp, samples=n, trials=2, seed=3)
    estimate = tc.empirical_mdp(mdp, counts[1])
    error = abs(estimate.transitions - mdp.transitions).max()
    assert 0 < error < (np.log(2 * mdp.transitions.nnz / 1e-9) / (2 * n)) ** 0.5  # Hoeffding
    assert np.array_equal(tc.model_based(mdp, samples=n, trials=2, seed=3).V[1], tc.solve(estimate).V)


@pytest.mark.parametrize("gamma", [0.999, 0.9999])
def test_a_chain_whose_factors_are_dense_stays_with_passes(monkeypatch, gamma):
    """Twenty well-mixed regimes follow one another, so their shares of the occupancy are geometric."""
    monkeypatch.setattr(systems, "splu", None)
    rng, regime, switch = np.random.default_rng(0), np.arange(40_000) // 2000, 0.01
    successors = 2000 * ((regime[:, None] + [0, 0, 0, 1]) % 20) + rng.integers(2000, size=(40_000, 4))
    mdp = from_moves(successors[:, None], [(1 - switch) / 3] * 3 + [switch], regime * 0.0, gamma)
    d = tc.occupancy(mdp, 0 * regime, np.eye(1, 40_000)[0])
    shares = (gamma * switch / (1 - gamma + gamma * switch)) ** np.arange(20)
    assert np.bincount(regime, d[:, 0]) == pytest.approx(shares / shares.sum(), abs=1e-10)


def test_no_other_algorithm_takes_gamma_one():
    mdp, refused = model("corridor", 1, states=3), 0
    planning = {"solve", "evaluate", "bellman", "sample_counts", "empirical_mdp", "model_based", "save_mdp"}
    for name in set(tc.__all__) - planning:
        function = getattr(tc, name)
        parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
        if "mdp" in parameters:
            values = {"mdp": mdp, "policy": [0, 0, 0], "rho": [1, 0, 0], "V": [0, 0, 0]}
            needed = {
                key: values.get(key, 1)
                for key, p in parameters.items()
                if p.default is p.empty or key == "rho"
            }
            with pytest.raises(tc.InputError, match=r"gamma below 1|FiniteHorizonMDP|finite-horizon"):
                function(**needed)
            refused += 1
    assert refused > 20


def with_a_trap(gamma, penalty, reach):
    """State 1 ends the episode, and state 0 costs the penalty first. The third action sometimes risks it."""
    rng = np.random.default_rng(0)
    successors = np.clip(np.arange(S)[:, None, None] + rng.integers(-reach, reach + 1, (S, 3, 3)), 2, S - 1)
    successors[rng.random(S) < 0.3, :, 0] = 1
    successors[::7, 2, 1], successors[:2] = 0, 1
    r = -rng.random((S, 3)) + 0.9 * (successors[..., 0] == 1) / 3
    r[0], r[1] = penalty, 0
    V = np.zeros(S)
    for _ in range(1500):  # value iteration, in which each state keeps its own digits
        V = (r + gamma * V[successors].mean(axis=2)).max(axis=1)
    return from_moves(successors, 1 / 3, r, gamma), V


@pytest.mark.parametrize("reach", [15, 200])
@pytest.mark.parametrize("penalty", [-1e10, -1e20, -1e100])
@pytest.mark.parametrize("gamma", [0.95, 1 - 1e-6, 1])
def test_a_huge_penalty_leaves_the_other_values_their_digits(gamma, penalty, reach):
    mdp, V = with_a_trap(gamma, penalty, reach)
    best = tc.solve(mdp)
    assert pytest.approx(V, rel=1e-9, abs=1e-7) == best.V
    assert pytest.approx(V, rel=1e-9, abs=1e-7) == tc.evaluate(mdp, best.policy).V


def test_a_chain_with_a_hub_is_factored():
    """A slow walk on a ring, which now and then starts again from anywhere. Its mean reward is known."""
    s, gamma = np.arange(3000), 1 - 1e-6
    ring = 1 + (s[:-1, None] + [-1, 1]) % s[-1]
    rows = np.r_[0 * s[1:], s[1:].repeat(2), s[1:]], np.r_[s[1:], ring.ravel(), 0 * s[1:]]
    p = np.r_[np.full(s[-1], 1 / s[-1]), np.full(ring.size, (1 - 1e-6) / 2), np.full(s[-1], 1e-6)]
    V = tc.evaluate(tc.from_arrays(coo_array((p, rows)), s > 1500, gamma), 0 * s).V
    assert V[1:].mean() == pytest.approx((1499 / 2999) / (1 - gamma * (1 - 1e-6) - gamma**2 * 1e-6), rel=1e-8)


def test_changing_the_actions_keeps_a_model_sparse():
    first, second = (np.tile(row, (S, 1)) for row in ([False, True, True], [True, False, True]))
    sparse = model("ring", 0.9, allowed=first)
    changed = sparse.replace(allowed=second)
    assert type(changed) is tc.SparseMDP and "P" not in vars(sparse)
    assert changed == tc.MDP(sparse.P, sparse.r, 0.9, second)


def test_what_needs_a_discount_says_where_gamma_one_is_taken():
    with pytest.raises(tc.InputError, match="for solve and evaluate, on a model from from_arrays"):
        tc.MDP([[[1]]], [[0]], 1)
    with pytest.raises(tc.InputError, match="needs a gamma below 1"):
        tc.spaces.fixed(model("corridor", 1, states=3))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"P_indices": [0, 0, 1, 5]}, "not a sparse matrix that fits"),
        ({"P_indices": [0, 0, 0.7, 1]}, "whole numbers"),
        ({"P_indptr": None}, "no array named P_indptr"),
        ({"r": None}, "no array named r"),
        ({"format": b"csr"}, "one SciPy matrix"),
    ],
)
def test_a_stored_matrix_is_read_or_its_fault_is_named(tmp_path, changes, words):
    def loaded(**fields):
        np.savez(tmp_path / "m.npz", **{name: x for name, x in fields.items() if x is not None})
        return tc.load_mdp(tmp_path / "m.npz", 0.5)

    fields = {"P_data": [1.0] * 4, "P_indices": [0, 1, 1, 0], "P_indptr": range(5), "r": [0, 1]}
    assert tc.solve(loaded(**fields)).V.tolist() == [1, 2]
    with pytest.raises(tc.InputError, match=words):
        loaded(**fields | changes)


def test_a_stored_model_of_format_1_opens():
    mdp = tc.load_mdp(Path(__file__).with_name("fixtures") / "sparse-model-format-1.json")
    assert mdp.transitions.toarray().tolist() == [[1, 0], [0.75, 0.25], [0, 1], [0, 0]]
    assert (mdp.gamma, mdp.r[0].tolist(), mdp.allowed[1].tolist()) == (1, [0, 0.25], [True, False])
