"""The command line and the pytest plugin, used as a user would, from another folder."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import theorycheck as tc

FIXTURES = Path(__file__).with_name("fixtures")
LEMMAS = """
import theorycheck as tc
from theorycheck import spaces

@tc.claim(mdp=spaces.mdps(), pi=spaces.policies(), variants=[tc.Variant("half", c=0.5)], cases=300)
def bounded(mdp, pi, c=1):
    return tc.le(tc.evaluate(mdp, pi).V, c * mdp.h)

@tc.claim(mdp=spaces.mdps(gamma=(0.5, 0.9)))
def myopia(mdp):
    return tc.le(tc.solve(mdp).V, tc.evaluate(mdp, mdp.r.argmax(1)).V + 0)
"""
MODEL = "idstatefrom,idaction,idstateto,probability,reward\n0,0,0,1,5\n0,1,1,1,-3\n1,0,1,1,8\n"


@pytest.fixture
def shell(tmp_path):
    def run(command, status=0):
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command)], cwd=tmp_path, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run


def test_verify_writes_results_and_a_page(shell, tmp_path):
    assert "dp.bellman-contraction" in shell("theorycheck verify 'dp.*' --seed 3 --jobs 2")
    data = json.loads((tmp_path / "reports/latest/results.json").read_bytes())
    assert (data["format"], data["seed"], data["profile"]) == (1, 3, "quick")
    result = next(result for result in data["results"] if result["id"] == "dp.bellman-contraction")
    assert result["verdict"] == result["expected"] and result["tightness"] == pytest.approx(1)
    assert {variant["verdict"] for variant in result["variants"]} == {"refuted"}

    shell(result["command"] + " --out again")
    assert tc.load_results(tmp_path / "again")[0].case == tc.Result.from_json(result).case
    page = (tmp_path / "again/index.html").read_bytes()
    shell("theorycheck report again")
    assert (tmp_path / "again/index.html").read_bytes() == page
    name = shlex.quote(result["variants"][0]["name"])
    assert "refuted" in shell(f"theorycheck replay again --variant {name}")


def test_a_counterexample_is_kept_until_the_claim_is_mended(shell, tmp_path):
    (tmp_path / "lemmas.py").write_text(LEMMAS)
    output = shell("theorycheck check lemmas.py --out run", 1)
    replay = next(line for line in output.splitlines() if line.startswith("Replay: "))[8:]
    assert "refuted" in shell(replay, 1)
    assert "--claims lemmas.py" in shell("theorycheck replay run", 2)
    assert r"\begin{tabular}" in shell("theorycheck replay run --latex")
    (tmp_path / "test_kept.py").write_text(shell("theorycheck replay run --pytest"), encoding="utf-8")
    (tmp_path / "test_alone.py").write_text(shell(f"{replay} --pytest"), encoding="utf-8")
    assert "2 failed" in shell("pytest test_kept.py test_alone.py", 1)

    (tmp_path / "lemmas.py").write_text(LEMMAS.replace("+ 0)", "+ mdp.h)"))
    shell("theorycheck check lemmas.py --out run --cases 200")
    assert "held" in shell(replay)
    assert "1 passed" in shell("pytest test_kept.py")


def test_pytest_collects_claims_from_any_test_file(shell, tmp_path):
    (tmp_path / "test_lemmas.py").write_text(LEMMAS + "\ndef test_other():\n    assert False\n")
    output = shell("pytest -m theory -v --strict-markers", 1)
    assert "::bounded PASSED" in output and "::bounded[half] PASSED" in output
    assert "1 failed, 2 passed, 1 deselected" in output
    assert "Rerun: pytest test_lemmas.py::myopia" in output


def test_the_plugin_leaves_other_test_runs_alone(shell, tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\ndef test():\n    assert not {'numba', 'numpy'} & set(sys.modules)"
    )
    assert "1 passed" in shell("pytest")


def test_help_imports_nothing_heavy():
    code = "import sys, theorycheck.cli; assert not {'numba', 'numpy', 'hypothesis'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_showing_results_imports_no_compiler():
    code = "import sys; from theorycheck.report import folder, terminal; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_users_model_is_solved_in_its_own_units(shell, tmp_path):
    (tmp_path / "model.csv").write_text(MODEL)
    assert "rescaled" in shell("theorycheck verify 'dp.*' --mdp model.csv --gamma 0.9")
    data = json.loads((tmp_path / "reports/latest/results.json").read_bytes())
    assert data["model"]["V"] == pytest.approx([-3 + 0.9 * 80, 80])
    assert data["model"]["policy"] == [1, 0] and len(data["results"]) > 3


def test_list(shell):
    rows = json.loads(shell("theorycheck list robust --json"))
    assert "robust.tv-duality" in [row["id"] for row in rows]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify dp.belman-contraction", "did you mean dp.bellman-contraction"),
        ("verify --gamma 0.9", "goes with --mdp"),
        ("verify --mdp model.csv --gamma 1.5", "gamma must lie in [0, 1]"),
        ("verify --mdp leaky.csv --gamma 0.9", "state 0, action 1"),
        ("verify --mdp absent.csv --gamma 0.9", "absent.csv"),
        ("verify dp.variance --out model.csv/run", "cannot write"),
        ("verify --seconds 0", "seconds must lie in"),
        ("check absent.py", "there is no file"),
        ("check empty.py", "has no claims"),
        ("check broken.py", "broken.py:2: NameError"),
        ("check twice.py", "replaces the claim on line"),
        ("report cut.json", "not a theorycheck results file"),
        ("report later.json", "format 2"),
        ("replay absent.json", "cannot read"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(shell, tmp_path, command, message):
    files = {
        "model.csv": MODEL,
        "leaky.csv": MODEL.replace("1,1,-3", "1,0.9,-3"),
        "empty.py": "",
        "twice.py": LEMMAS * 2,
    }
    files |= {"broken.py": "\nnonsense", "cut.json": '{"format": 1, "resu', "later.json": '{"format": 2}'}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert message in shell(f"theorycheck {command}", 2)


def test_stored_files_of_format_1_still_open(shell, tmp_path):
    results = tc.load_results(FIXTURES / "results-format-1.json")
    assert {result.verdict for result in results} == {"proved", "held", "consistent", "refuted"}
    shell(f"theorycheck report {FIXTURES / 'results-format-1.json'} --out page.html")
    assert all(result.id in (tmp_path / "page.html").read_text(encoding="utf-8") for result in results)

    (tmp_path / "lemmas.py").write_text(LEMMAS)
    assert "refuted" in shell(
        f"theorycheck replay {FIXTURES / 'counterexample-format-1.json'} --claims lemmas.py", 1
    )


def test_a_stored_proof_undiscounted_audit_and_log_still_open(shell, tmp_path):
    path = FIXTURES / "results-0.2-format-1.json"
    proved, audited = tc.load_results(path)
    assert proved.every_size and "a mean is at most the maximum" in str(proved)
    assert audited.certified and "2 states, 2 actions, γ = 1" in str(audited)
    shell(f"theorycheck report {path} --out page.html")
    assert "log.csv covers 1 of 1 pair" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_log_alone_is_planned_from(shell, tmp_path):
    (tmp_path / "log.csv").write_text("s,a,r,sp\n<b>,go,1,<b>\n")
    said = " ".join(shell("theorycheck verify --data log.csv --gamma 0.75").split())
    assert "<b> 1 4 (go) 0 (all tie)" in said and "need the true model" in said
    page = (tmp_path / "reports/latest/index.html").read_text(encoding="utf-8")
    assert "log.csv covers 1 of 1 pair" in page and "&lt;b&gt;" in page
    assert "--gamma" in shell("theorycheck verify --data log.csv", 2)


def test_an_undiscounted_model_is_solved_or_its_cycle_is_named(shell, tmp_path):
    rows = "s,a,sp,p,r,done,idoutcome\nhome,go,home,1,1,0,0\nhome,go,home,3/4,1,0,1\nhome,go,home,1/4,1,1,1\n"
    (tmp_path / "m.csv").write_text(rows)
    assert "cycle home → home" in shell("theorycheck verify --mdp m.csv --gamma 1 --outcome 0", 2)
    shell("theorycheck verify --mdp m.csv --gamma 1 --outcome 1")
    run = json.loads((tmp_path / "reports/latest/results.json").read_text(encoding="utf-8"))
    assert run["model"]["V"] == [4, 0] and [result["verdict"] for result in run["results"]] == ["held"] * 3


def test_a_lone_worker_keeps_blas_on_one_thread_for_a_small_model(shell, tmp_path):
    (tmp_path / "model.csv").write_text(MODEL)
    (tmp_path / "threads.py").write_text("""
import threadpoolctl
import theorycheck as tc

@tc.claim(mdp=tc.spaces.mdps(), cases=3)
def values_are_bounded(mdp):
    print("threads:", min(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
    return tc.le(tc.solve(mdp).V, mdp.h * mdp.r.max())
""")
    assert "threads: 1\n" in shell("theorycheck check threads.py --mdp model.csv --gamma 0.9")
