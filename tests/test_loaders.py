"""Arrays, Gymnasium, QuantEcon, npz and JSON; saving; damaged files."""

import io
import json
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from theorycheck.errors import InputError
from theorycheck.mdp.arrays import from_arrays, from_quantecon
from theorycheck.mdp.gym import from_gymnasium
from theorycheck.mdp.logs import load_log
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.storage import load_mdp, read_model, save_mdp


def tables(S, A, seed=0):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(S, 0.3), (S, A)), rng.normal(size=(S, A)) * 10.0 ** rng.integers(
        -9, 9, (S, A)
    )


@pytest.mark.parametrize(("S", "A"), [(3, 3), (4, 2), (1, 1), (1, 3)])
def test_every_layout_gives_one_model(S, A):
    P, r = tables(S, A)
    by_action = P.transpose(1, 0, 2)
    forms = [
        ("SAS", P.tolist()),
        ("ASS", by_action),
        ("SSA", P.transpose(0, 2, 1)),
        ("ASS", [sparse.csr_matrix(matrix) for matrix in by_action]),
        ("SAS", sparse.csr_array(P.reshape(S * A, S))),
        ("ASS", sparse.coo_array(by_action.reshape(A * S, S))),
    ]
    for layout, kernel in forms:
        assert from_arrays(kernel, r, 0.9, layout=layout) == MDP(P, r, 0.9)
    assert from_arrays(P, r.T, 0.9, reward_layout="AS") == MDP(P, r, 0.9)


def test_a_layout_is_suggested_and_never_guessed():
    P, r = tables(4, 2)
    with pytest.raises(InputError, match="say layout='ASS'"):
        from_arrays(P.transpose(1, 0, 2), r, 0.9)
    with pytest.raises(InputError, match=r"\(4, 2\) by pair"):
        from_arrays(P, r.T, 0.9)


def test_rewards_by_state_and_by_transition():
    P = np.array([[[0.25, 0.75]], [[0, 1]]])
    assert from_arrays(P, [1, 2], 0.5).r.tolist() == [[1], [2]]
    assert from_arrays(P, [[[4, 8]], [[np.nan, 3]]], 0.5).r.tolist() == [[7], [3]]
    assert from_arrays([P[:, 0]], [sparse.csr_array([[4, 8], [0, 3]])], 0.5, layout="ASS").r.tolist() == [
        [7],
        [3],
    ]


def test_a_sparse_model_past_the_limit_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="the limit is"):
        from_arrays([sparse.coo_array((10**6, 10**6))] * 101, np.zeros(10**6), 0.9, layout="ASS")


def test_both_forms_of_quantecon():
    expected = MDP([[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]], [[5, 10], [-1, 0]], 0.95, [[1, 1], [1, 0]])
    product = SimpleNamespace(
        R=[[5, 10], [-1, -np.inf]], Q=[[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], beta=0.95
    )
    Q = sparse.csr_array([[0.5, 0.5], [0, 1], [0, 1]])
    pairs = SimpleNamespace(R=[5, 10, -1], Q=Q, beta=0.95, s_indices=[0, 0, 1], a_indices=[0, 1, 0])
    assert from_quantecon(product) == from_quantecon(pairs) == expected
    pairs.a_indices = [1, 1, 0]
    with pytest.raises(InputError, match="state 0, action 1: the pair is listed 2 times"):
        from_quantecon(pairs)


def test_gymnasium_adds_repeated_successors_and_ends_at_a_sink():
    table = {0: {0: [(0.25, 0, 4, False), (0.25, 0, 8, False), (0.5, 0, 2, True)]}}
    assert from_gymnasium(SimpleNamespace(P=table), 0.5) == MDP([[[0.5, 0.5]], [[0, 1]]], [[4], [0]], 0.5)
    with pytest.raises(InputError, match="state 0, action 0: the next state 7 is not"):
        from_gymnasium(SimpleNamespace(P={0: {0: [(1, 7, 0, False)]}}), 0.5)


def test_the_cliff_is_thirteen_steps_from_its_start():
    pytest.importorskip("gymnasium")
    model = read_model("gym:CliffWalking-v1", 0.99)
    V = np.zeros(49)
    for _ in range(50):
        V = (model.mdp.r + 0.99 * model.mdp.P @ V).max(axis=1)
    assert model.start @ V == pytest.approx(-(1 - 0.99**13) / 0.01, abs=1e-12)
    for name, message in [
        ("CartPole-v1", "not tabular"),
        ("FrozenLak-v1", "FrozenLake"),
        ("os:X", "a module"),
    ]:
        with pytest.raises(InputError, match=message):
            load_mdp(f"gym:{name}", 0.9)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(InputError, match=r"theorycheck\[gym\]"):
        load_mdp("gym:FrozenLake-v1", 0.9)


@pytest.mark.parametrize("suffix", [".npz", ".json", ".csv"])
@pytest.mark.parametrize("seed", range(4))
def test_a_saved_model_loads_back_to_the_bit(tmp_path, suffix, seed):
    P, r = tables(12, 3, seed)
    allowed = np.arange(36).reshape(12, 3) % 5 != 0 if seed % 2 else None
    mdp = MDP(P.astype(np.float32) if seed > 1 else P, r, 1 / 3 + seed / 7, allowed)
    save_mdp(mdp, tmp_path / f"m{suffix}")
    assert load_mdp(tmp_path / f"m{suffix}") == mdp
    assert load_mdp(tmp_path / f"m{suffix}", gamma=0.0).gamma == 0


@pytest.mark.parametrize("name", ["m.npz", "m.json"])
def test_a_finite_horizon_model_loads_back(tmp_path, name):
    P, r = tables(3, 2)
    mdp = FiniteHorizonMDP(P, [r, 2 * r], 2, [0.5, 0.25, 0.25])
    save_mdp(mdp, tmp_path / name)
    assert load_mdp(tmp_path / name) == mdp


def test_a_file_names_its_layout_and_states(tmp_path):
    fields = {"P": [[[0, 1], [1, 0]]], "R": [1, 2], "layout": "ASS", "states": ["on", "off"], "discount": 0.5}
    (tmp_path / "m.json").write_text(json.dumps(fields))
    np.savez(tmp_path / "m.npz", **fields)
    for name in ("m.json", "m.npz"):
        model = read_model(tmp_path / name)
        assert (model.mdp, model.states) == (MDP([[[0, 1]], [[1, 0]]], [[1], [2]], 0.5), ("on", "off"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"P": [[[1]]], "r": [[0]]}', "give gamma"),
        ('{"P": [[[1.1]]], "r": [[0]], "gamma": 0.5}', "state 0, action 0: the probabilities sum to 1.1"),
        ('{"P": [[[1]]], "r": [[0]], "format": 2}', "format 2"),
        ('{"P": [[[1]]], "r": [[0]], "r": [[1]]}', "a second time"),
        ('{"P": [[[1]]], "r": [[0]', "line 1, column 25"),
        ("[]", "one JSON object"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_bad_json_is_named(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_mdp(tmp_path / "m.json")


def test_an_npz_file_can_neither_unpickle_nor_exhaust_memory(tmp_path):
    np.savez(tmp_path / "m.npz", P=np.array([{}], dtype=object), r=[0])
    with pytest.raises(InputError, match="pickled objects"):
        load_mdp(tmp_path / "m.npz", 0.5)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**5,) * 3}
    )
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        archive.writestr("P.npy", header.getvalue())
    with pytest.raises(InputError, match="the limit is"):
        load_mdp(tmp_path / "m.npz", 0.5)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent\.npz: No such file"):
        load_mdp(tmp_path / "absent.npz", 0.5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["m.npz", "m.json", "m.csv", "log.csv"])
def test_damage_gives_an_answer_or_an_input_error(tmp_path, name, rounds=100):
    mdp, path, rng = MDP([[[0.5, 0.5]], [[0, 1]]], [[1], [0]], 0.5), tmp_path / name, np.random.default_rng(0)
    save_mdp(mdp, path)
    whole = b"s,a,s',terminal,count\n0,0,0,0,3\n0,0,1,1,2\n" if name == "log.csv" else path.read_bytes()
    scraps = [
        b"",
        b",",
        b";",
        b'"',
        b"\n",
        b"-",
        b"e999",
        b"9" * 400,
        b"[",
        b"]",
        b"null",
        b"/0",
        b"%",
        b"\xff",
    ]
    refused = 0
    for _ in range(rounds):
        data = bytearray(whole)
        for at in rng.integers(len(whole), size=rng.integers(1, 3)):
            if name == "m.npz":
                data[at] = rng.integers(256)
            else:
                data[at : at + rng.integers(3)] = scraps[rng.integers(len(scraps))]
        path.write_bytes(data)
        try:
            load_log(path, mdp) if name == "log.csv" else load_mdp(path)
        except InputError:
            refused += 1
    assert refused > rounds / 4


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.uint64])
def test_narrow_indices_do_not_wrap_round(dtype):
    P, r = tables(100, 12)
    s, a = np.indices(r.shape).reshape(2, -1).astype(dtype)
    pairs = SimpleNamespace(R=r.ravel(), Q=P.reshape(-1, 100), beta=0.9, s_indices=s, a_indices=a)
    assert from_quantecon(pairs) == MDP(P, r, 0.9)
    ring = {dtype(s): {dtype(a): [(1, dtype((s + a) % 100), a, False)] for a in range(3)} for s in range(100)}
    assert from_gymnasium(SimpleNamespace(P=ring), 0.9).P[99].argmax(axis=1).tolist() == [99, 0, 1]


def test_repeated_narrow_entries_of_a_sparse_matrix_do_not_wrap_round():
    rewards = sparse.coo_array((np.array([200, 100], np.uint8), ([0, 0], [0, 0])), shape=(1, 1))
    assert from_arrays([[[1]]], rewards, 0.5).r.tolist() == [[300]]


@pytest.mark.parametrize(
    ("shape", "descr", "message"),
    [
        ((2, 1, 2), "<f8", "needs 32 bytes, not 0"),
        ((10**30, 0), "<f8", "is empty"),
        ((2, 1, 2), "<U0", "is empty"),
        ((-1, 2), "<f8", "not a whole npz file"),
        ((2,), 7, "not a whole npz file"),
    ],
)
def test_an_npz_file_of_headers_alone_is_named(tmp_path, shape, descr, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        archive.writestr("P.npy", header.getvalue())
    with pytest.raises(InputError, match=message):
        load_mdp(tmp_path / "m.npz", 0.5)
