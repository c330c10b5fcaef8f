"""A proof in each format, and from the command line."""

import dataclasses
import json
import shutil
import subprocess
import sys

import pytest
import z3

import theorycheck as tc
from theorycheck import spaces

HOSTILE = r"<b>$\input{x}$</b> *a* " + "\x1b[31m"
LEMMAS = """
import theorycheck as tc
from theorycheck import spaces

print("loading")

@tc.claim(mdp=spaces.mdps(), pi=spaces.policies())
def dominated(mdp, pi):
    return tc.le(tc.evaluate(mdp, pi).V, tc.solve(mdp).V)

@tc.claim(mdp=spaces.mdps(), pi=spaces.policies())
def wrong(mdp, pi):
    return tc.ge(tc.evaluate(mdp, pi).V, tc.solve(mdp).V)
"""


def answers(script):
    context = z3.Context()
    return set(z3.Z3_eval_smtlib2_string(context.ref(), script).split())


@pytest.fixture(scope="module")
def greedy():
    return tc.prove(tc.catalogue("lemma.greedy-loss")[0])


@pytest.fixture(scope="module")
def labelled():
    @tc.claim(mdp=spaces.mdps(), my_π=spaces.policies())
    def labelled(mdp, my_π):
        V = tc.evaluate(mdp, my_π).V
        return tc.le(V, mdp.h, label=HOSTILE), tc.ge(V, 0, label="below")

    return tc.prove(labelled)


def test_every_format_shows_the_proof_and_what_it_never_used(greedy):
    for text in (repr(greedy), tc.markdown_report(greedy), tc.html_report(greedy), greedy.to_latex()):
        assert all(part in text for part in ("Proof", "is greedy", "rearranging", "Never used", "(8)"))
    assert max(map(len, repr(greedy).replace("\u0302", "").splitlines())) <= 80
    assert "1 claim proved for every size" in tc.markdown_report(greedy)


def test_a_stored_proof_reads_the_same_and_leaves_out_the_script(greedy, tmp_path):
    greedy.save(tmp_path / "proof.json")
    [loaded] = tc.load_results(tmp_path / "proof.json")
    assert repr(loaded) == repr(greedy)
    assert "check-sat" not in (tmp_path / "proof.json").read_text("utf-8")
    with pytest.raises(tc.InputError, match="again"):
        loaded.to_smtlib()
    assert answers(greedy.to_smtlib()) == {"unsat"}


@pytest.mark.parametrize("proof", [{"paragraphs": [{"depth": 0}]}, {"paragraphs": 3}, {"unused": 3}, [1]])
def test_a_damaged_proof_is_refused(greedy, proof):
    for show in (repr, tc.markdown_report, tc.html_report, tc.Result.to_latex):
        with pytest.raises(tc.InputError):
            show(dataclasses.replace(greedy, proof=proof))


def test_a_label_stays_text(labelled):
    assert labelled.verdict == "proved"
    assert r"<b>$\input{x}$</b> *a* \x1b[31m" in repr(labelled)
    assert r"&lt;b&gt;$\input{x}$&lt;/b&gt;" in tc.html_report(labelled)
    assert r"\<b\>\$\\input{x}\$\</b\> \*a\*" in tc.markdown_report(labelled)
    assert r"\input" not in labelled.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_proofs_compile_in_a_plain_article_and_fit_its_lines(greedy, labelled, tmp_path):
    ids = ("lemma.simulation", "lemma.performance-difference", "dp.vi-rate", "pg.entropy-bias", "dp.variance")
    body = "\n".join(result.to_latex() for result in (greedy, labelled, *map(tc.prove, tc.catalogue(*ids))))
    source = f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (tmp_path / "proofs.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "proofs.tex"]
    status = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
    log = (tmp_path / "proofs.log").read_text(encoding="latin-1")
    assert status == 0, log[-1500:]
    assert "Overfull" not in log
    assert "Missing character" not in log


def test_the_commands_print_proofs(tmp_path):
    (tmp_path / "lemmas.py").write_text(LEMMAS)

    def run(*words):
        command = [sys.executable, "-m", "theorycheck", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    checked = run("check", "lemmas.py", "dominated")
    assert checked.returncode == 0, checked.stderr
    assert all(part in checked.stdout for part in ("Proved for:", "Proof.", "1 claim proved for every size"))
    stored = json.loads((tmp_path / "reports" / "latest" / "results.json").read_text("utf-8"))
    assert stored["results"][0]["proof"].keys() == {"paragraphs", "unused"}

    script = run("prove", "lemmas.py", "--smtlib", "--seconds", "1")
    assert script.returncode == 1
    assert answers(script.stdout) == {"unsat"}
    assert "wrong: Not proved" in script.stderr

    catalogued = run("prove", "lemma.greedy-loss")
    assert catalogued.returncode == 0
    assert "π is greedy" in catalogued.stdout
    assert run("prove", "lemmas.py", "--latex", "--smtlib").returncode == 2
