"""The LaTeX export, compiled by pdflatex in an article that loads no package."""

import dataclasses
import shutil
import subprocess
import sys

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.engine.cases import Case, encode
from theorycheck.engine.results import Result
from theorycheck.report import tex

BALL = "[1.41421356237 +/- 3.1e-21]"
SMALL = Result(
    id="mine.bound",
    verdict="refuted",
    title="A bound on V̂ and π̂",
    statement=r"For all $s \in \mathcal S$, $\mathbb E \|\hat V\|_\infty \not\le \frac{2\gamma}{1-\gamma}$.",
    assumptions=[r"$\gamma \ge 1/2$"],
    case=Case(
        {
            **encode({"mdp": tc.MDP([[[0.5, 0.5]], [[0, 1]]], [[-1e-7], [1]], 0.5)}),
            "Q": {"type": "reals", "value": [["0", "-1/3"], ["3/2", "2"]]},
            "ρ": {"type": "reals", "value": ["1/4", "3/4"]},
        },
        *(2**0.5, "<=", 1.25, "[1]", BALL, "5/4"),
    ),
)


def large(states, dense):
    rng = np.random.default_rng(0)
    P = (
        rng.dirichlet(np.ones(states), (states, 3))
        if dense
        else np.eye(states)[rng.integers(states, size=(states, 3))]
    )
    r = rng.normal(size=(states, 3)) if dense else rng.integers(9, size=(states, 3))
    inputs = {"mdp": tc.MDP(P, r, 0.9), "Q": r / 3, "V": r[:, 0] / 7, "kernel": P[:4]}
    long = f"{3**200}/{2**300}"
    return dataclasses.replace(SMALL, case=Case(encode(inputs), 1.0, "<=", 0.5, "", long, BALL))


@pytest.fixture
def compiled(tmp_path):
    """Compiles a document's body, and returns the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")

    def run(body):
        source = f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
        (tmp_path / "case.tex").write_text(source, encoding="ascii")
        command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "case.tex"]
        status = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode
        log = (tmp_path / "case.log").read_text(encoding="latin-1")
        assert status == 0, log[-1500:]
        assert "Missing character" not in log
        return log

    return run


def test_the_statement_lists_and_balls_are_typeset():
    source = " ".join(SMALL.to_latex().split())
    for part in (
        r"\mathcal{S}",
        r"\not \leq",
        r"\frac{2\gamma }{1- \gamma }",
        r"\begin{array}{cc} {}0 & -\frac{1}{3} \\ {}\frac{3}{2} & 2 \end{array}",
        r"$1.41421356237 \pm 3.1 \times 10^{-21}$",
        r"$-1 \times 10^{-7}$",
    ):
        assert part in source


@pytest.mark.parametrize("result", [SMALL, large(30, True), large(30, False), large(4, False)], ids=range(4))
def test_a_case_fits_the_page(compiled, result):
    log = compiled(result.to_latex())
    assert "Overfull" not in log
    assert "Float too large" not in log


def test_every_character_compiles_in_text_and_in_a_formula(compiled):
    codes = [*range(32, 0x3100), *range(0xFB00, 0xFB07), *range(0x1D400, 0x1D800), 0x4E2D, sys.maxunicode]
    lines = ["".join(map(chr, codes[i : i + 16])) for i in range(0, len(codes), 16)]
    compiled("\n\n".join(f"{tex.text(line)} ${tex._symbols(line)}$" for line in lines))


def test_every_statement_of_the_catalogue_compiles(compiled):
    texts = [text for claim in tc.catalogue() for text in (claim.statement, *claim.assumptions)]
    odd = [
        r"$x^a_b{}^c'$",
        r"$\begin{cases}1 & x > 0 \\ [a] & \text{50\% \& more}\end{cases}$",
        r"$\sqrt[n]{x}$",
    ]
    compiled("\n\n".join(map(tex.prose, [*texts, *odd, r"$\sum_i^n \max_a \binom{n}{k} \not\gg$"])))


@pytest.mark.parametrize("typed", [r"$\input{secret}$", r"$\text{\input{secret}}$", r"$^^5cinput{secret}$"])
def test_a_formula_never_becomes_a_command(typed):
    source = tex.prose(typed)
    assert r"\input" not in source
    assert "^^" not in source
