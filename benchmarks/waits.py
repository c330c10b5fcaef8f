"""The waits that a user feels: ``python benchmarks/waits.py [WORD ...]`` runs the rows that contain a word.

Each row is a fresh process, timed by the wall clock on its second run (its first, if the cache is cold).
Memory is the peak of the process and its children together. Needs the ``bench`` and ``gym`` extras.
"""

import contextlib
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from scipy.sparse import csr_array

import theorycheck as tc

ROOT = Path(__file__).parents[1]
LEMMA = """
import theorycheck as tc
from theorycheck import spaces

@tc.claim(mdp=spaces.mdps(states=(2, 5), actions=(2, 3), gamma=(0.5, 0.95)), Q=spaces.q_functions())
def greedy_loss(mdp, Q):
    best = tc.solve(mdp)
    loss = abs(best.V - tc.evaluate(mdp, Q.argmax(1)).V).max()
    return tc.le(loss, 1.9 * abs(Q - best.Q).max() / (1 - mdp.gamma))
"""
SOLVER = """
import numpy as np

def policy_iteration(P, r, gamma):
    states, policy = np.arange(len(r)), r.argmax(1)
    while True:
        V = np.linalg.solve(np.eye(len(r)) - gamma * P[states, policy], r[states, policy])
        Q = r + gamma * P @ V
        better = Q.max(1) > Q[states, policy] + 1e-14 * abs(V).max()
        if not better.any():
            return V
        policy = np.where(better, Q.argmax(1), policy)
"""


def python(code):
    return f"python -c {shlex.quote('import theorycheck as tc; ' + code)}"


ROWS = {
    "`import theorycheck`": python("pass"),
    "`theorycheck --help`": "theorycheck --help",
    "`verify dp.bellman-contraction`": "theorycheck verify dp.bellman-contraction",
    "`check`, one false lemma": "theorycheck check lemma.py",
    "`check`, one false lemma, cold cache": "theorycheck check lemma.py",
    "`verify`, cold cache": "theorycheck verify",
    "`verify`": "theorycheck verify --out all",
    "`verify`, the lower bounds": "theorycheck verify '*-lower' online.chain-exploration",
    "`pytest -m theory`": f"pytest -q -m theory {shlex.quote(str(ROOT))}",
    "`report`, the whole catalogue": "theorycheck report all",
    "`explain online.optimism`": "theorycheck explain online.optimism",
    "`verify --mdp`, Taxi (501 states)": "theorycheck verify --mdp taxi.npz",
    "`verify --mdp`, 5,000 states": "theorycheck verify --mdp large.csv --gamma 0.95",
    "`verify --mdp`, FrozenLake 100 × 100": "theorycheck verify --mdp lake.npz",
    "`verify --data`, a log alone, 10⁶ rows": "theorycheck verify --data alone.log --gamma 0.9",
    "`audit planner`, policy iteration": "theorycheck audit planner solver.py:policy_iteration",
    "`audit planner`, 3,000 cases": "theorycheck audit planner solver.py:policy_iteration --cases 3000",
    "Load a CSV model, 500 states": python("tc.load_mdp('small.csv', gamma=0.9)"),
    "Load a CSV model, 5,000 states": python("tc.load_mdp('large.csv', gamma=0.9)"),
    "Load a sparse model, 10⁶ states": python("tc.load_mdp('million.npz')"),
    "Load and solve a sparse model, 10⁶ states": python("tc.solve(tc.load_mdp('million.npz'))"),
    "Load a log, 10⁶ rows": python("tc.load_log('short.log', tc.read_model('small.csv', gamma=0.9))"),
    "Load a log, 10⁷ rows": python("tc.load_log('long.log', tc.read_model('small.csv', gamma=0.9))"),
    "Exact solve, 5 dense states": python("tc.exactly(tc.solve)(tc.load_mdp('dense5.npz'))"),
    "Exact solve, 50 dense states": python("tc.exactly(tc.solve)(tc.load_mdp('dense50.npz'))"),
    "`sweep`, one thread": "theorycheck sweep q-learning-horizon --trials 20000 --threads 1 --out {fresh}",
    "`sweep`, two threads": "theorycheck sweep q-learning-horizon --trials 20000 --threads 2 --out {fresh}",
}


def prepare(folder):
    import gymnasium
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    rng = np.random.default_rng(0)
    (folder / "lemma.py").write_text(LEMMA)
    (folder / "solver.py").write_text(SOLVER)
    taxi = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
    tc.save_mdp(tc.load_mdp(f"gym:{taxi}", gamma=0.95), folder / "taxi.npz")
    lake = gymnasium.make("FrozenLake-v1", desc=generate_random_map(100, p=0.9, seed=0))
    tc.save_mdp(tc.from_gymnasium(lake, gamma=0.99), folder / "lake.npz")
    for S in (5, 50):
        mdp = tc.MDP(rng.dirichlet(np.ones(S), (S, 3)), rng.random((S, 3)), 0.9)
        tc.save_mdp(mdp, folder / f"dense{S}.npz")
    for name, S in [("large", 5000), ("small", 500)]:
        s, a, _ = np.indices((S, 4, 4)).reshape(3, -1)
        rows = np.column_stack(
            [s, a, rng.integers(S, size=len(s)), np.full(len(s), 0.25), rng.random(len(s))]
        )
        header = "state,action,next_state,probability,reward"
        np.savetxt(folder / f"{name}.csv", rows, "%d,%d,%d,%g,%g", header=header, comments="")
    logged = rng.choice(rows, 100_000)
    lines = "".join("{:.0f},{:.0f},{:.0f}\n".format(*row) for row in logged)
    for name, copies in [("short", 10), ("long", 100)]:
        (folder / f"{name}.log").write_text("state,action,next_state\n" + lines * copies)
    lines = "".join("{0:.0f},{1:.0f},{2:.0f},{4:.4f}\n".format(*row) for row in logged)
    (folder / "alone.log").write_text("state,action,next_state,reward\n" + lines * 10)
    tc.save_mdp(random_sparse(10**6, rng), folder / "million.npz")


def random_sparse(S, rng):
    """Four actions, each with three successors."""
    successors, starts = rng.integers(S, size=12 * S), np.arange(0, 12 * S + 1, 3)
    P = csr_array((rng.dirichlet(np.ones(3), 4 * S).ravel(), successors, starts), shape=(4 * S, S))
    return tc.from_arrays(P, rng.random((S, 4)), 0.95)


class Run(NamedTuple):
    """``cpu`` and ``peak`` include the process's children. ``output`` has both of its streams."""

    wall: float
    cpu: float
    peak: int
    status: int
    output: str


def measure(command, folder, environment=None):
    words = shlex.split(command.replace("{fresh}", tempfile.mkdtemp(dir=folder)))
    words[0] = str(Path(sys.executable).with_name(words[0]))
    environment = os.environ | (environment or {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        start, cpu, peak = time.perf_counter(), children_cpu(), 0
        process = psutil.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(min(0.1, 0.002 + (time.perf_counter() - start) / 100))
        wall = time.perf_counter() - start
        output.seek(0)
        return Run(wall, children_cpu() - cpu, peak, process.returncode, output.read())


def children_cpu():
    times = os.times()
    return times.children_user + times.children_system


def main(words):
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name))
        print("| Job | Time | Peak memory | Exit status |\n|---|---|---|---|")
        for row, command in ROWS.items():
            if not words or any(word in row for word in words):
                cache = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)} if "cold" in row else {}
                for _ in range(1 if cache else 2):
                    run = measure(command, folder, cache)
                print(f"| {row} | {run.wall:.3g} s | {run.peak / 2**20:,.0f} MB | {run.status} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
