"""Written proofs: each line holds on concrete models, both as computed and as a reader would evaluate it."""

import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.engine import proving
from theorycheck.prover.concrete import Concrete
from theorycheck.prover.scope import arguments
from theorycheck.prover.solving import Split
from theorycheck.prover.terms import grant, product
from theorycheck.prover.writing.regions import regions
from theorycheck.prover.writing.rows import from_ring
from theorycheck.spaces.families import uniform_at

_BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "lemmas.py"))
LEMMAS = {x.claim.id: x.at(x.true) for group in ("LISTED", "TUNING", "HELD_OUT") for x in _BENCHMARK[group]}
CATALOGUE = ["dp.bellman-contraction", "lemma.performance-difference", "dp.vi-rate", "pg.entropy-bias"]
CLAIMS = LEMMAS | {name: tc.catalogue(name)[0] for name in (*CATALOGUE, "online.ucbvi-optimism")}


@tc.claim(V=tc.spaces.value_functions(), c=tc.spaces.reals(-1, 1))
def by_the_sign_of_a_parameter(V, c):
    return tc.le(c * V, abs(c) * abs(V).max())


CLAIMS["by_the_sign_of_a_parameter"] = by_the_sign_of_a_parameter


def holds(before, sign, after):
    gap = {"<=": before - after, ">=": after - before, "==": abs(before - after)}[sign]
    return gap <= 1e-7 * (1 + abs(before) + abs(after))


def steps_on(concrete, argument):
    """Each step of the chains that apply to a case, as two numbers and the sign between them."""
    for region in regions(argument):
        tree, parameters = region.tree, region.signs.parameters
        if not all(map(concrete.meets, region.conditions)):
            continue

        def value(row, parameters=parameters):
            return sum(
                float(concrete.value(from_ring(ratio.top, parameters) * product(monomial)))
                / float(concrete.value(from_ring(ratio.bottom, parameters)))
                for monomial, ratio in row.items()
            )

        while isinstance(tree, Split):
            tree = tree.then if concrete.meets(tree.condition) else tree.otherwise
        for chain in region.chains[id(tree)]:
            values = [value(chain.start), *(value(row) for _, row in chain.lines)]
            for (move, _), (before, after) in zip(chain.lines, itertools.pairwise(values), strict=True):
                yield before, "==" if move.is_equality else "<=", after
            if chain.solved is not None:
                yield values[0], "==" if chain.is_equality else "<=", value(chain.solved)


@pytest.mark.parametrize("name", [name for name in CLAIMS if name != "total_variance"])
def test_each_step_holds_on_random_models(name, monkeypatch):
    steps, write, rng = [], proving.paragraphs, np.random.default_rng(0)

    def checked(readings):
        grant(10**8)
        [reading], domain = readings, CLAIMS[name].domain
        for size in (2, 3, 2, 3, 2, 3):
            layout = domain.layout({axis: min(max(size, lo), hi) for axis, (lo, hi) in domain.ranges.items()})
            concrete = Concrete(reading.paths[0].symbols, uniform_at(layout, rng), 1e-12)
            for _, argument in arguments(readings):
                if (found := argument.derivation) and found.trees:
                    needed = frozenset().union(*(fact.uses for fact in found.used()))
                    if all(concrete.is_true(fact) for fact in argument.premises if fact.uses & needed):
                        steps.extend(steps_on(concrete, argument))
        return write(readings)

    monkeypatch.setattr(proving, "paragraphs", checked)
    result = tc.prove(CLAIMS[name])
    if result.verdict != "proved":
        pytest.skip("there is no proof to write")
    assert any(paragraph["lines"] for paragraph in result.proof["paragraphs"])
    assert steps
    assert [step for step in steps if not holds(*step)] == []


class Formula:
    """A proof's LaTeX as a function of its symbols' values. It shares no code with the printer."""

    def __init__(self, text, names):
        self.rest, self.names, self.in_bars = text.replace(r"\,", " ").strip(), names, False
        self.at = self.terms()
        assert not self.rest, text

    def take(self, pattern):
        if match := re.match(pattern, self.rest):
            self.rest = self.rest[match.end() :].lstrip()
        return match

    def terms(self, closing=""):
        terms = [(-1 if self.take("-") else 1, self.factors())]
        while sign := self.take("[-+]"):
            terms.append((int(sign[0] + "1"), self.factors()))
        assert self.take(closing)
        return lambda v: sum(sign * term(v) for sign, term in terms)

    def factors(self):
        base, power = self.factor(), self.take(r"\^\{(\d)\}")
        ends = re.match(r"$|[-+)\]},]|\\mid|\\\|_", self.rest) or (self.in_bars and self.rest[0] == "|")
        others = (lambda v: 1) if ends else self.factors()
        return lambda v: base(v) ** (int(power[1]) if power else 1) * others(v)

    def factor(self):
        if number := self.take(r"\d+"):
            return lambda v: int(number[0])
        if self.take(r"[(\[]"):
            return self.terms(r"[)\]]")
        if self.take(r"\\cdot"):
            return lambda v: slice(None)
        if self.take(r"\\frac\{"):
            top, bottom = self.terms(r"\}\{"), self.terms(r"\}")
            return lambda v: top(v) / bottom(v)
        if self.take(r"\\\|"):
            inside, order = self.terms(r"\\\|_"), 1 if self.take("1") else self.take(r"\\infty") and np.inf
            return lambda v: np.linalg.norm(np.ravel(inside(v)), order)
        if self.take(r"\|"):
            self.in_bars = True
            inside, self.in_bars = self.terms(r"\|"), False
            return lambda v: abs(inside(v))
        if word := self.take(r"\\(sum|max|min)(?:_\{(.*?)\})?"):
            body, letters = self.factors(), word[2].split(", ") if word[2] else []
            return lambda v: getattr(np, word[1])([body(v | place) for place in places(letters, v)])
        return self.entry()

    def entry(self):
        known = map(re.escape, sorted(self.names, key=len, reverse=True))
        name = self.take("|".join([r"[sa]('+|_\{\d\})?", *known]))
        if not (self.names.get(name[0]) and self.take(r"\(")):
            return lambda v: v[name[0]]
        indices, turn = [self.factor()], bool(self.take(r"\\mid"))
        while not self.take(r"\)"):
            self.take(",")
            indices.append(self.factor())
        indices = indices[1:] + indices[:1] if turn else indices
        return lambda v: v[name[0]][tuple(index(v) for index in indices)]


def places(letters, values):
    ranges = (range(values["r"].shape["sa".index(letter[0])]) for letter in letters)
    return [dict(zip(letters, place, strict=True)) for place in itertools.product(*ranges)]


def read_through(paragraphs, values):
    """Follow a proof as a reader would, on one model. Gives each line of the cases that apply."""

    def formula(text):
        return Formula(text, {name: np.ndim(x) for name, x in values.items()}).at

    def compared(text):
        left, sign, right = re.split(r" (\\le|\\ge|>|=) ", text)
        return formula(left)(values), {r"\le": "<=", "=": "=="}.get(sign, ">="), formula(right)(values)

    applies = True
    for paragraph in paragraphs:
        text = paragraph["text"]
        written = " ".join(re.findall(r"Write (.*?\$)\.", text))
        for name, state, meaning in re.findall(r"\$([^$(]*)(\(s\))? = ([^$]*)\$", written):
            table = [formula(meaning)(values | place) for place in places(["s"], values)]
            values[name] = np.array(table) if state else table[0]
        if paragraph["title"] == "Case":
            applies = holds(*compared(text.split("$")[1]))
        if not applies:
            continue
        for letters, body, end in re.findall(
            r"et \$\(?([^$)]*)\)?\$ be [^$]* where \$([^$]*)\$ is (\w+)", text
        ):
            best, at = max if end == "largest" else min, formula(body)
            values |= best(places(letters.split(", "), values), key=lambda place, at=at: at(values | place))
        for goal in re.findall(r"(?:We show that|that is,) \$([^$]*)\$\.", text):
            yield compared(goal)
        last = None
        for line in paragraph["lines"]:
            before = formula(line["left"])(values) if line["left"] else last
            last = formula(line["formula"])(values)
            yield before, line["sign"], last


def symbols(name, rng):
    """What each symbol of a proof stands for on a random model, by the words that the proof opens with."""
    S, A = 3, 2
    P, other_P = rng.dirichlet(np.ones(S), (2, S, A))
    (pi, other), rho = rng.dirichlet(np.ones(A), (2, S)), rng.dirichlet(np.ones(S))
    (r, other_r, Q, Q2), gamma = rng.random((4, S, A)), rng.uniform(0.3, 0.95)
    mdp, found = tc.MDP(P, r, gamma), {}

    def values(mark, solution, hat="{}"):
        found[hat.format("V") + mark], found[hat.format("Q") + mark] = solution.V, solution.Q

    pi = Q.argmax(1) if name.startswith("greedy") else pi
    improved = tc.evaluate(mdp, pi).Q.argmax(1)
    values("^*", tc.solve(mdp))
    values(r"^{\pi}", tc.evaluate(mdp, pi))
    values(r"^{\pi_{1}}", tc.evaluate(mdp, improved))
    values(r"^{\mathrm{other}}", tc.evaluate(mdp, other))
    values(r"^{\pi}", tc.evaluate(tc.MDP(other_P, r, gamma), pi), r"\hat{{{}}}")
    values("^*", tc.solve(tc.MDP(other_P, other_r, gamma)), r"\hat{{{}}}")
    found |= {"P": P, "P'": other_P, "r": r, "r'": other_r, "Q": Q, "Q_{1}": Q, "Q_{2}": Q2, r"\gamma": gamma}
    found |= {r"\pi": pi, r"\pi_{1}": improved, r"\mathrm{other}": other, r"\rho": rho}
    return found | {r"d^{\pi}": tc.occupancy(mdp, pi, rho).sum(1)}


@pytest.mark.parametrize(
    "name",
    [
        *("greedy_loss", "greedy_loss_with_offset", "simulation", "improvement_step", "trust_region"),
        *("optimal_values_of_two_models", "nearby_policies", *CATALOGUE[:2]),
    ],
)
def test_the_printed_lines_are_true_as_a_reader_would_take_them(name):
    paragraphs, rng = tc.prove(CLAIMS[name]).proof["paragraphs"], np.random.default_rng(1)
    steps = [step for _ in range(8) for step in read_through(paragraphs, symbols(name, rng))]
    assert len(steps) > 3 * 8
    assert [step for step in steps if not holds(*step)] == []


def test_the_reader_catches_a_wrong_line():
    paragraphs = tc.prove(CLAIMS["greedy_loss"]).proof["paragraphs"]
    for line in (line for paragraph in paragraphs for line in paragraph["lines"]):
        line["formula"] = line["formula"].replace("Q^*(s, a)", "Q(s, a)")
    values = (symbols("greedy", np.random.default_rng(seed)) for seed in range(4))
    assert not all(holds(*step) for model in values for step in read_through(paragraphs, model))


def test_greedy_loss_is_short_enough_to_teach_from():
    paragraphs = tc.prove(CLAIMS["greedy_loss"]).proof["paragraphs"]
    lengths = [len(paragraph["lines"]) for paragraph in paragraphs]
    assert 0 < max(lengths) <= 10
    assert sum(lengths) <= 18


def test_a_proof_stands_when_it_cannot_be_written_out(monkeypatch):
    monkeypatch.setattr(proving, "paragraphs", lambda readings: 1 / 0)
    result = tc.prove(CLAIMS["greedy_loss"])
    assert result.verdict == "proved"
    assert "Bellman's equation" in result.proof["paragraphs"][0]["text"]


def test_an_equation_between_tables_is_shown_in_both_directions():
    @tc.claim(mdp=tc.spaces.mdps())
    def optimal(mdp):
        best = tc.solve(mdp)
        return tc.eq(best.Q, mdp.r + mdp.gamma * mdp.P @ best.V)

    text = " ".join(paragraph["text"] for paragraph in tc.prove(optimal).proof["paragraphs"])
    assert r"Q^*(s, a) \le r(s, a)" in text
    assert "The reverse inequality follows likewise." in text
