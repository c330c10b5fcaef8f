"""The hard families: reference numbers, and closed forms against general solvers and enumeration."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy.stats import multinomial

import theorycheck as tc
from theorycheck.algorithms.robust import robust_evaluate, robust_solve
from theorycheck.instances import (
    EpisodicTree,
    FourStates,
    HiddenAction,
    LectureChain,
    OfflinePair,
    QEstimation,
    RewardProcess,
    RobustPair,
    ValueEstimation,
    kl,
)


def digits(*values, places=6):
    return approx(values if len(values) > 1 else values[0], abs=0.51 * 10**-places)


def random_policy(mdp, rng):
    weights = rng.random((mdp.S, mdp.A)) * mdp.offered
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_q_estimation(rng):
    family = QEstimation(0.9, 0.25)
    p, alpha = family.p, family.alpha
    assert (p, alpha, kl(p, p + alpha)) == digits(0.96296296, 0.01097394, 0.00210286, places=8)
    assert (family.q_values(0).item(), family.q_values(1).item()) == digits(6.75, 7.29)
    assert tuple(map(family.floor, (100, 1000, 3000))) == digits(0.377414, 0.159338, 0.042085)
    family = QEstimation(0.8, 0.1, K=2, L=3)
    hidden = family.draw(rng)
    Q = tc.solve(family.mdp(hidden)).Q
    assert family.mdp(hidden).offered.sum() == 3 * 2 * 3
    assert Q[:2] == approx(family.q_values(hidden))
    assert (family.error(hidden, Q), family.error(1 - hidden, Q)) == (0, 1)


def test_hidden_action(rng):
    family = HiddenAction(0.9, 0.25)
    assert (family.alpha, family.optimal_value) == approx((1 / 108, 8))
    assert family.loss(0, [[0.5, 0.5], [1, 0]]) == digits(0.258065)
    assert (family.loss(0, [1, 0]), family.loss(1, [1, 0])) == approx((0.5, 0))
    assert (family.floor(100), family.floor(1000)) == digits(0.358119, 0.120998)
    family = HiddenAction(0.9, 0.25, L=4)
    assert (family.floor(100), family.floor(1000)) == digits(0.609215, 0.260478)
    family = HiddenAction(0.7, 0.3, K=3, L=4)
    hidden = family.draw(rng)
    mdp = family.mdp(hidden)
    best, pi = tc.solve(mdp), random_policy(mdp, rng)
    assert best.V[:3] == approx(family.optimal_value)
    assert list(best.policy[:3]) == list(hidden)
    assert approx(family.values(hidden, pi)) == tc.evaluate(mdp, pi).V


@pytest.mark.parametrize(
    ("h", "epsilon", "K", "needed"),
    [(10, 0.1, 1, 7514), (160, 0.1, 1, 35179770), (20, 0.025, 1, 1034803), (10, 0.1, 10**4, 82724)],
)
def test_hidden_action_sample_sizes(h, epsilon, K, needed):
    assert HiddenAction(1 - 1 / h, epsilon, K).samples_needed(0.1) == approx(needed, rel=1e-4)


@pytest.mark.parametrize("gamma", [0.4, 0.9, 0.999])
def test_value_estimation(gamma, rng):
    family = ValueEstimation(gamma, 0.1, K=4)
    hidden = family.draw(rng)
    assert approx(family.values(hidden)) == tc.solve(family.mdp(hidden)).V
    assert (family.values(1) - family.values(0))[:4] == approx(0.2)
    middle = (family.values(0) + family.values(1)) / 2
    assert family.error(0, middle) == family.error(1, middle) == 1
    assert family.error(hidden, family.values(hidden) + 0.099) == 0


def test_four_states():
    family = FourStates(0.9)
    assert approx(family.values()) == tc.solve(family.mdp()).V
    assert family.mdp().offered.sum(axis=1).tolist() == [1, 2, 1, 1]
    assert 10 - family.absorbing_error(1000) == digits(9.900990099, places=9)
    assert family.process.td_moments(1000)[0] == digits(7.484411582, places=9)
    assert (family.td_mse(1000), family.plug_in_mse(1000)) == digits(0.095574659, 0.097921246, places=9)


def test_reward_process():
    process = RewardProcess(0.9, 0.5)
    assert tuple(process.values()) == digits(9.209431, 6.837722)
    assert approx(process.values()) == tc.solve(process.mdp()).V
    assert process.td_mse(1000) == digits(0.01480824, places=8)
    assert 10**7 * process.plug_in_mse(10**7) == approx(process.plug_in_limit, rel=1e-4)


def test_td_moments_against_every_path():
    process, eta = RewardProcess(0.8, 0.7), [1, 0.3, 0.6, 0.2, 0.5, 0.1]
    ends, chances = [], []
    for path in itertools.product((0, 1), repeat=len(eta)):
        V = np.zeros(2)
        for step, successor in zip(eta, path, strict=True):
            V += step * (np.array([1, process.tau]) + 0.8 * V[[successor, 1]] - V)
        ends.append(V[0])
        chances.append(np.where(path, 1 - process.p, process.p).prod())
    mean = np.dot(chances, ends)
    assert process.td_moments(6, eta) == approx((mean, np.dot(chances, (ends - mean) ** 2)))


def backward(mdp, combine):
    V = np.zeros(mdp.S)
    for t in reversed(range(mdp.H)):
        V = combine(mdp.r[t] + mdp.P[t] @ V, axis=1)
    return V[0]


def test_tree_numbers():
    tree = EpisodicTree(9, 2, 2, 0.1)
    assert (tree.S, tree.W, tree.M, tree.G, tree.optimal_value) == approx((6, 3, 12, 4, 2.4))
    tree = EpisodicTree.hardest(9, 2, 2, 10**4)
    assert tree.epsilon == digits(0.01122683, places=8)
    numbers = tree.floor(10**4), tree.published_bound(10**4), tree.gap * 10**4
    assert numbers == digits(266.092, 79.550, 449.073, places=3)


@pytest.mark.parametrize(("H", "A", "d"), [(9, 2, 2), (6, 3, 2), (11, 2, 3)])
def test_every_hidden_triple_of_the_tree_can_be_reached(H, A, d):
    tree = EpisodicTree(H, A, d, 0.2)
    members = [tree.mdp(hidden) for hidden in range(tree.M)]
    assert len({tree.key_move(hidden) for hidden in range(tree.M)}) == tree.M
    assert [backward(mdp, np.max) for mdp in members] == approx([tree.optimal_value] * tree.M)
    assert [backward(mdp, np.min) for mdp in members] == approx([tree.optimal_value - tree.gap] * tree.M)
    blind = np.mean([backward(mdp, np.mean) for mdp in members])
    assert blind == approx(tree.optimal_value - tree.gap * (1 - tree.uniform_success))


@pytest.mark.parametrize(("H", "A", "chance"), [(4, 3, 1 / 27), (5, 2, 1 / 16), (2, 2, 1 / 2)])
def test_chain(H, A, chance, rng):
    chain = LectureChain(H, A)
    assert chain.uniform_success == approx(chance)
    assert chain.mdp().P[0, 0, 1, 1] == 1
    for mdp in (chain.mdp(), chain.mdp(chain.draw(rng))):
        assert (backward(mdp, np.max), backward(mdp, np.mean)) == approx((1, chance))


def test_offline_numbers():
    pair = OfflinePair(0.9, 0.1, S=4, C=4)
    assert (pair.p, pair.q) == digits(0.91555556, 0.88444444, places=8)
    assert tuple(tc.solve(pair.mdp(1)).V) == digits(8.003003, 5, 2.546230, 2.546230)
    assert (pair.optimal_value, pair.wrong_action_loss) == digits(8.003003, 0.385202)
    assert pair.kl_per_sample == digits(5.844141e-4, places=10)
    sizes = 100, 1000, 3000, 10**4
    assert tuple(map(pair.floor, sizes)) == digits(0.435528, 0.295160, 0.175031, 0.043879)
    assert tuple(map(pair.hellinger_floor, sizes)) == digits(0.415225, 0.248507, 0.118176, 0.013714)
    assert OfflinePair(0.9, 0.05).samples_needed(1 / 8) == approx(18230, rel=2e-3)


@pytest.mark.parametrize("N", [0, 1, 2, 9])
@pytest.mark.parametrize("copies", [1, 3])
def test_offline_floor_is_half_the_overlap(N, copies):
    pair = OfflinePair(0.7, 0.07, S=2, C=3, copies=copies)
    counts = [(*c, N - sum(c)) for c in itertools.product(range(N + 1), repeat=4) if sum(c) <= N]
    cells = [(pair.behaviour[0, :, None] * pair.mdp(hidden).P[0, :, :2]).ravel() for hidden in (0, 1)]
    laws = [multinomial.pmf(counts, N, [*cell, 1 - cell.sum()]) if N else [1] for cell in cells]
    assert pair.floor(N) == approx(np.minimum(*laws).sum() / 2, abs=1e-12)


def test_offline_losses(rng):
    pair = OfflinePair(0.8, 0.1, S=3, C=5, copies=3)
    hidden = pair.draw(rng)
    mdp = pair.mdp(hidden)
    pi = random_policy(mdp, rng)
    gaps = tc.solve(mdp).V - tc.evaluate(mdp, pi).V
    assert pair.loss(hidden, pi) == approx(pair.rho @ gaps)
    assert pair.error([0, 1, 1], [0] * 9) == approx(2 / 3)


@pytest.mark.parametrize(
    ("divergence", "sigma", "p", "q", "values", "floors"),
    [
        ("tv", 0.2, 0.3, 0.28941468, (2.432432, 5.135135), (0.301845, 0.050315)),
        ("chi2", 0.01, 0.10701662, 0.1, (4.065031, 10), (0.303330, 0.051668)),
        ("chi2", 1, 0.50226245, 0.5, (0.2, 10), (0.459709, 0.374501)),
    ],
)
def test_robust_numbers(divergence, sigma, p, q, values, floors):
    pair = RobustPair(0.9, 0.1, sigma, divergence)
    assert (pair.p, pair.q) == digits(p, q, places=8)
    assert tuple(pair.optimal_values()) == digits(*values)
    assert (pair.floor(1000), pair.floor(10**4)) == digits(*floors)
    assert pair.loss(0, [1, 0]) == approx(0.2)
    assert 0.09 < pair.accuracy < 0.1
    assert [pair.error(0, [[w, 1 - w], [1, 0]]) for w in (0.5, 0.51)] == [1, 0]


@pytest.mark.parametrize(("divergence", "sigma"), [("tv", 0.01), ("tv", 0.5), ("chi2", 0.01), ("chi2", 3)])
def test_robust_closed_forms_with_copies(divergence, sigma, rng):
    pair = RobustPair(0.9, 0.1, sigma, divergence, K=3, L=3)
    hidden = pair.draw(rng)
    mdp = pair.mdp(hidden)
    best, pi = robust_solve(mdp, sigma, divergence), random_policy(mdp, rng)
    assert pair.optimal_values() == approx(best.V)
    assert list(best.policy[:3]) == list(hidden)
    assert pair.loss(hidden, pi) == approx((best.V - robust_evaluate(mdp, pi, sigma, divergence).V).max())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HiddenAction(0.3, 0.1), "gamma must"),
        (lambda: HiddenAction(0.9, 1.3), "epsilon must"),
        (lambda: HiddenAction(0.9, 0.1, L=1), "L must"),
        (lambda: HiddenAction(0.9, 0.1).mdp(2), "hidden must"),
        (lambda: HiddenAction(0.9, 0.1, K=3).mdp([0, 1]), "hidden must have shape"),
        (lambda: HiddenAction(0.9, 0.1, K=10**5).mdp(), "the limit is"),
        (lambda: HiddenAction(0.9, 0.1).loss(0, [0.5, 0]), "policy must"),
        (lambda: QEstimation(0.9, 0.5), "epsilon must"),
        (lambda: ValueEstimation(0.9, 0.1).loss(0, [np.nan, 0]), "finite"),
        (lambda: FourStates(0.7), "gamma must"),
        (lambda: FourStates(0.9).td_mse(3, [0.1, 0.2]), "eta must"),
        (lambda: EpisodicTree(5, 2, 2, 0.1), "H must"),
        (lambda: EpisodicTree(9, 2, 2, 0.1).mdp(12), "hidden must"),
        (lambda: OfflinePair(0.9, 0.1, S=2, C=3), "C must"),
        (lambda: RobustPair(0.9, 0.1, 0.7), "sigma must"),
        (lambda: RobustPair(0.9, 2, 0.2), "epsilon must"),
        (lambda: RobustPair(0.9, 0.1, 0.2, "kl"), "divergence must"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tc.InputError, match=message):
        call()
