"""Planning from a log alone, choosing an outcome, and the checks that a sparse model gets."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array

import theorycheck as tc
from theorycheck.claims import sparse_model

# Waiting pays 0.1 for ever. The gamble pays 1 and ends, and was seen twice.
LOG = """state,action,reward,next_state,terminated,count
home,wait,0.1,home,0,100000000
home,gamble,1,,1,2
"""


@pytest.fixture
def log(tmp_path):
    def plans(text, gamma=0.5, **options):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return tc.plans_from_log(tmp_path / "log.csv", gamma, **options)

    return plans


def test_pessimism_prefers_what_is_well_known(log):
    found = log(LOG)
    assert (found.states, found.visited_pairs, found.least_visits) == (("home",), 2, 2)
    assert (found.plug_in.policy, found.plug_in.values) == (("gamble",), (1,))
    N, h = 10**8 + 2, 2
    penalty = 2 * h * 144 * math.log(N * h / 0.1) / 10**8 + 5 / N  # (49), where the successor is certain
    assert found.plans[0].policy == ("wait",)
    assert found.plans[0].values == pytest.approx(((0.1 - penalty) * h,), abs=1e-8)


def test_a_time_limit_is_no_end_but_a_termination_is(log):
    rows = "obs,actions,rewards,new_obs,terminateds,truncateds\n0,0,-1,0,{},{}\n"
    assert log(rows.format(0, 1)).plug_in.values == (-2,)
    assert log(rows.format(1, 0)).plug_in.values == (-1,)


def test_a_state_that_is_never_left_has_no_action(log):
    found = log("s,a,r,sp\n0,go,-1,1\n")
    assert found.plug_in.policy == found.plans[0].policy == ("go", None)
    assert found.plans[0].values == (-2, -2) and not found.plans[0].informative


def test_lower_values_allow_for_a_reward_that_varies(log):
    """A fair coin that came up 1 in 52% of 1,000 throws. With c_b = 0, only that allowance is taken off."""
    found = log("s,a,r,sp,terminated,count\n0,0,1,,1,520\n0,0,0,,1,480\n", c_b=0)
    assert found.plug_in.values == (0.52,) and 0.45 < found.plans[0].values[0] < 0.5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("s,a,sp\n0,0,0\n", "no reward column"),
        ("s,a,r,sp\n0,0,nan,0\n", "line 2: the reward is nan"),
        ("s,a,r,sp\n0,0,1,\n", "line 2: the next state is empty"),
        ("s,a,r,sp,done\n0,0,1,0,0\n0,0,1,0,1\n", "line 3: done may mean"),
        ("s,a,r,sp,probability\n0,0,1,0,1\n", "a model and not a log"),
        ("s,a,r,sp,p\n0,0,1,0,0.5\n0,0,1,0,0.5\n", "a model and not a log"),
        pytest.param("s,a,r,sp\n" + "".join(f"{s},{s},0,0\n" for s in range(4000)), "bins", id="too large"),
        ("s,a,r,sp,count\n0,0,1,0,0\n", "every count is 0"),
    ],
)
def test_a_fault_in_a_log_is_named(log, text, words):
    with pytest.raises(tc.InputError, match=words):
        log(text)


def test_the_probability_of_a_logged_action_does_not_make_a_model(log):
    assert log("s,a,r,sp,prob\n0,0,1,0,0.8\n0,1,0,0,0.2\n").plug_in.values == (2,)


def test_the_plug_in_of_many_states_has_its_closed_form(log):
    """A corridor whose last step pays 1."""
    found = log("s,a,r,sp\n" + "".join(f"{s},0,{int(s == 599)},{s + 1}\n" for s in range(600)), 0.99)
    assert found.plug_in.values == pytest.approx([*0.99 ** np.arange(600)[::-1], 0], abs=1e-10)


def test_a_huge_penalty_does_not_excuse_wrong_values_elsewhere():
    mdp = tc.from_arrays([eye_array(600)], np.r_[-1e20, np.ones(599)], 0.9, layout="ASS")
    assert tc.check(sparse_model.claims_about(mdp, tc.solve(mdp))[0]).verdict == "held"
    assert not tc.check(sparse_model.claims_about(mdp, tc.solve(mdp.replace(r=mdp.r + 1e-3)))[0]).ok


@pytest.mark.parametrize("gamma", [0, 1e-15, 1 - 1e-11])
def test_rounding_raises_no_alarm_at_an_extreme_discount(gamma):
    rng = np.random.default_rng(0)
    moves = [sum(eye_array(600).tocsr()[rng.permutation(600)] for _ in range(3)) / 3 for _ in range(2)]
    mdp = tc.from_arrays(moves, rng.random((600, 2)), gamma, layout="ASS")
    assert {tc.check(c).verdict for c in sparse_model.claims_about(mdp, tc.solve(mdp))} == {"held"}


def test_a_reward_whose_sums_would_overflow_is_refused(log):
    with pytest.raises(tc.InputError, match=r"line 2: the reward 1e308 is too large"):
        log("s,a,r,sp\na,x,1e308,a\na,y,-1e308,a\n")


def test_one_outcome_of_several_is_read(tmp_path):
    path = tmp_path / "m.csv"
    path.write_text("s,a,sp,p,r,idoutcome\na,x,a,1,1,0\nb,y,b,1,3,1\n")
    model = tc.read_model(path, 0.5, outcome=1)
    assert (model.states, model.actions, model.mdp.r.tolist()) == (("b",), ("y",), [[3]])
    with pytest.raises(tc.InputError, match=r"no outcome 2.* idoutcome \(0, 1\); choose one"):
        tc.load_mdp(path, 0.5, outcome=2)


@pytest.mark.parametrize(
    ("name", "content"), [("m.tra", b"mdp\n0 0 1 0.5\n"), ("m.arrow", b"ARROW1\0\0\xff")]
)
def test_another_format_is_told_which_are_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(tc.InputError, match=r"files are not read. The formats are CSV .* npz and JSON"):
        tc.load_mdp(tmp_path / name, 0.5)


@pytest.mark.parametrize(
    ("name", "content"),
    [("log.csv.gz", b"\x1f\x8b\x08\0"), ("log.parquet", b"PAR1\0"), ("log.jsonl", b'{"state": 0}\n')],
)
def test_a_log_of_another_format_is_told_which_is_read(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(tc.InputError, match=r"files are not read\. A log is an uncompressed CSV file"):
        tc.plans_from_log(path, 0.5)
    with pytest.raises(tc.InputError, match=r"files are not read\. A log is an uncompressed CSV file"):
        tc.load_log(path, tc.MDP([[[1]]], [[0]], 0.5))


@pytest.mark.parametrize("name", ["m.tsv", "m.txt", "m"])
def test_a_table_that_lacks_a_column_is_told_so_whatever_its_name(tmp_path, name):
    (tmp_path / name).write_text("state\taction\tnext_state\tluck\treward\na\tx\ta\t1\t1\n")
    with pytest.raises(tc.InputError, match="line 1: the header has no probability column"):
        tc.load_mdp(tmp_path / name, 0.5)


@pytest.mark.parametrize(
    ("name", "fault", "noticing"),
    [
        ("solve", lambda mdp: tc.solve(mdp.replace(gamma=0.999 * mdp.gamma)), "model.bellman-equation"),
        ("evaluate", lambda mdp, pi: tc.evaluate(mdp.replace(r=1.001 * mdp.r), pi), "model.optimal-policy"),
        ("bellman", lambda mdp, Q: 1.01 * tc.bellman(mdp, Q), "model.bellman-contraction"),
        ("occupancy", lambda mdp, *x: 1.001 * tc.occupancy(mdp, *x), "model.performance-difference"),
    ],
)
def test_each_check_of_a_sparse_model_can_fail(monkeypatch, name, fault, noticing):
    moves = [eye_array(600), eye_array(600).tocsr()[np.roll(np.arange(600), 1)]]
    mdp = tc.from_arrays(moves, np.arange(600) % 7, 0.9, layout="ASS")

    def checked(best):
        return tc.check(*(c for c in sparse_model.claims_about(mdp, best) if c.id == noticing))

    assert checked(best := tc.solve(mdp)).verdict == "held"
    if name == "solve":
        best = fault(mdp)
    else:
        monkeypatch.setattr(sparse_model, name, fault)
    assert not checked(best).ok


def test_a_log_past_the_dense_limit_is_planned_with_and_without_its_model(log, tmp_path):
    """A ring of 20,000 states, each paying ½ for its one move. Every penalty is (49) with no variance."""
    S, n, h = 20_000, 10**6, 2
    rows = "".join(f"{s},0,0.5,{(s + 1) % S},{n}\n" for s in range(S))
    found = log("state,action,reward,next_state,count\n" + rows, c_b=1)
    low = h * (0.5 - 2 * h * math.log(S * n * h / 0.1) / n - 5 / (S * n))
    assert found.plug_in.values == pytest.approx([1] * S)
    assert found.plans[0].values == pytest.approx([low] * S, rel=1e-9)

    ring = csr_array((np.ones(S), (np.arange(S), (np.arange(S) + 1) % S)))
    mdp = tc.from_arrays(ring, np.full((S, 1), 0.5), 0.5)
    counts = tc.load_log(tmp_path / "log.csv", mdp)
    assert (counts != n * ring).nnz == 0
    known = tc.coverage(mdp, counts, c_b=1)
    assert (known.visited_pairs, known.impossible_transitions) == (S, 0)
    assert (known.concentrability, known.plans[0].pessimistic_value) == pytest.approx((1, low), rel=1e-9)


def test_sparse_counts_give_the_values_of_dense_ones():
    rng = np.random.default_rng(0)
    counts = rng.integers(10**4, size=(9, 3, 9)) * (rng.random((9, 3, 9)) < 0.25)
    r = rng.random((9, 3))
    dense = tc.vi_lcb(counts, r, 0.8, c_b=0.05)
    assert (dense.branch == 0).any() and not counts.any(
        axis=2
    ).all()  # a variance counts, and a pair is unseen
    sparse = tc.vi_lcb(csr_array(counts.reshape(27, 9)), r, 0.8, c_b=0.05)
    np.testing.assert_allclose(sparse.Q, dense.Q, rtol=1e-12)


@pytest.mark.parametrize(
    ("counts", "words"),
    [([[1, 0], [0, 0.5]], r"counts\[1, 0, 1\] is 0.5"), ([[1, 0]] * 3, "a row for each pair")],
)
def test_wrong_sparse_counts_are_named(counts, words):
    with pytest.raises(tc.InputError, match=words):
        tc.vi_lcb(csr_array(counts), [[1], [1]], 0.5)


def test_measurements_are_told_to_be_binned(log):
    found = log("s,a,r,sp\n" + "".join(f"{s / 7},0,1,{(s + 1) / 7}\n" for s in range(200)))
    assert any("bins" in note for note in found.notes)
