"""The result of a check, and the file that stores the results of a run."""

import dataclasses
import json
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, Literal, get_args

from theorycheck.engine.cases import Case, Live
from theorycheck.engine.rates import Comparison, Estimate, Exponent, Plot, Series
from theorycheck.errors import InputError
from theorycheck.files import write_atomically

Verdict = Literal["proved", "held", "consistent", "suspect", "refuted", "inconclusive", "error"]

FoundBy = Literal["", "search", "pin", "measurement", "relabelling"]

FORMAT = 1


@dataclass(frozen=True)
class Tightness:
    """How near one of a claim's relations came to failing, in the cases where it could have.

    ``label`` is the relation's own, or else its place, as in "relation 2". ``ratio`` is the largest of the
    smaller side to the larger. An equation has none, and nor has a bound of zero.
    """

    label: str
    sign: str
    ratio: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Everything that is known about one claim after one run.

    ``reason`` says in plain words why the verdict was earned. ``cases`` counts evaluations (trials, for an
    experiment) up to the first failure, and ``informative`` those that could have failed. ``tightness`` is
    the largest ratio of the smaller side to the larger, and ``gap`` their largest difference. ``case`` is
    the counterexample, or the case of an error, or else the tightest case. A variant's result has a ``name``.
    ``domain`` says what was searched. ``scope`` says how far a proof reaches, and ``every_size`` that it
    fixes and bounds no size. ``proof`` has the prover's ``paragraphs``, the assumptions that it left
    ``unused``, and its ``smtlib`` script, which is long and is never stored.

    ``relations`` has the `Tightness` of each relation, where a search found nothing. ``erratum`` has a
    ``tag``, ``kind``, ``note`` and ``standing``. ``found_by`` says where a failure came from: this run's
    "search"; a "pin" or an example, which was only replayed; a new "measurement"; or the "relabelling" of the
    claim's own measurements with another exponent or constant.
    """

    id: str
    verdict: Verdict
    expected: str = "held"
    reason: str = ""
    name: str = ""
    title: str = ""
    statement: str = ""
    source: str = ""
    assumptions: Sequence[str] = ()
    erratum: dict[str, str] | None = None
    remark: str = ""
    found_by: FoundBy = ""
    cases: int = 0
    informative: int = 0
    kinds: dict[str, int] = field(default_factory=dict)
    tightness: float | None = None
    relations: Sequence[Tightness] = ()
    gap: float | None = None
    certified: bool = False
    case: Case | None = None
    domain: str = ""
    scope: str = ""
    every_size: bool = False
    proof: dict[str, Any] | None = field(default=None, compare=False)
    exponents: Sequence[Exponent] = ()
    comparisons: Sequence[Comparison] = ()
    constants: Sequence[Estimate] = ()
    plots: Sequence[Plot] = ()
    not_shown: str = ""
    variants: Sequence["Result"] = ()
    notes: dict[str, Any] = field(default_factory=dict)
    file: str = ""
    code: str = field(default="", compare=False)  # for `to_pytest`; never stored, and never loaded
    command: str = ""
    seed: int = 0
    seconds: float = field(default=0.0, compare=False)

    @property
    def as_expected(self) -> bool:
        """Whether this verdict is the expected one, whatever became of the variants.

        A proof does for an expected ``held``, and a failure in floats does for a broken variant.
        """
        if self.verdict == "proved" and self.expected == "held":
            return True
        if self.verdict == "suspect":
            return bool(self.name) and self.expected == "refuted"
        return self.verdict == self.expected

    @property
    def ok(self) -> bool:
        """Whether the verdict is the expected one and every broken variant was refuted."""
        return self.as_expected and all(variant.ok for variant in self.variants)

    @property
    def counterexample(self) -> dict[str, Any] | None:
        """The inputs that refute the claim, by name, as the claim receives them.

        A loaded result has none of your code. A record is then a namespace of its fields, and a mapped input
        has ``made_from`` and ``value``. `replay` takes either form.
        """
        return self.tightest if self.verdict == "refuted" else None

    @property
    def tightest(self) -> dict[str, Any] | None:
        """The inputs of `case`, by name."""
        return None if self.case is None else self.case.values()

    def __bool__(self) -> bool:
        raise InputError("a result is not a bool: test result.ok, or result.verdict")

    def __repr__(self) -> str:
        return str(view("terminal").describe(self))

    def _repr_html_(self) -> str:
        return str(view("html").fragment(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store this result, and its counterexample, for `load_results` and ``theorycheck replay``."""
        write_atomically(path, Record(results=[self], seed=self.seed).dumps())

    def to_latex(self) -> str:
        """The proof as LaTeX, or else the case as a table of exact fractions."""
        return str(view("export").latex(self))

    def to_smtlib(self) -> str:
        """The proof as an SMT-LIB script, in which a solver must answer ``unsat`` to every question."""
        return str(view("export").smtlib(self))

    def to_pytest(self) -> str:
        """The source of a test file that fails on this case.

        It holds the claim's code where that is at hand, and otherwise loads the claim from its file.
        """
        return str(view("export").pytest_source(self))

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self, dict_factory=_stored)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Result":
        def each(name: str, read: Any) -> tuple[Any, ...]:
            return tuple(read(**item) for item in data.get(name, ()))

        if data["verdict"] not in get_args(Verdict):
            raise ValueError(f"unknown verdict {data['verdict']!r}")
        parts: dict[str, Any] = {
            "code": "",
            "assumptions": tuple(data.get("assumptions", ())),
            "case": Case(**data["case"], live=Live()) if data.get("case") else None,
            "relations": each("relations", Tightness),
            "exponents": each("exponents", Exponent),
            "comparisons": each("comparisons", Comparison),
            "constants": each("constants", Estimate),
            "plots": each("plots", lambda series, **rest: Plot(series=[Series(**s) for s in series], **rest)),
            "variants": each("variants", lambda **variant: cls.from_json(variant)),
        }
        if erratum := data.get("erratum"):  # an early file has no standing
            parts["erratum"] = {**erratum, "standing": standing(erratum.get("kind", ""))}
        return cls(**{**data, **parts})


def _stored(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    stored = {name: value for name, value in fields if name not in ("code", "live")}
    if stored.get("proof"):
        stored["proof"].pop("smtlib", None)
    return stored


def view(name: str) -> Any:
    """Python and Jupyter ask the object itself how to show it, so this one look-up points upwards."""
    return import_module(f"theorycheck.report.{name}")


def standing(kind: str) -> Literal["error", "harmless slip"]:
    """How much an erratum of this kind matters."""
    return "error" if kind in ("wrong formula", "missing assumption") else "harmless slip"


def _versions() -> dict[str, str]:
    names = ("theorycheck", "numpy", "numba", "hypothesis", "sympy", "cvxpy", "scipy", "python-flint")
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in names}}


@dataclass(frozen=True, kw_only=True)
class Record:
    """One run, as ``results.json`` holds it.

    ``model`` describes the user's model, if the run had one, and ``log`` a log that had no model.
    ``lessons`` holds the lessons' numbers.
    ``overview`` has the ``subject``, ``conventions``, ``sources``, ``headlines`` and search ``keywords``
    that a body of claims declares.
    """

    results: Sequence[Result]
    seed: int = 0
    profile: str = "quick"
    command: str = ""
    versions: dict[str, str] = field(default_factory=_versions)
    model: dict[str, Any] | None = None
    log: dict[str, Any] | None = None
    lessons: Sequence[dict[str, Any]] = ()
    overview: dict[str, Any] | None = None

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self.results)

    def dumps(self) -> str:
        return (
            json.dumps(
                {"format": FORMAT, **dataclasses.asdict(self, dict_factory=_stored)},
                ensure_ascii=False,
                allow_nan=False,
            )
            + "\n"
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Record":
        """Read ``results.json``, a saved counterexample, or the folder of a run. No code is run."""
        file = Path(path, "results.json") if Path(path).is_dir() else Path(path)
        try:
            data = json.loads(file.read_bytes())
            if (version := data.pop("format")) != FORMAT:
                raise ValueError(f"it has format {version!r}, and this release reads format {FORMAT}")
            return cls(**{**data, "results": tuple(map(Result.from_json, data["results"]))})
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None
        except KeyError as error:
            raise InputError(f"{file} is not a theorycheck results file: it has no {error}") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{file} is not a theorycheck results file: {error}") from None


def load_results(path: str | os.PathLike[str]) -> list[Result]:
    """The results that a file holds.

    Args:
        path: A run's folder, its ``results.json``, or a file from `Result.save`.
    """
    return list(Record.load(path).results)
