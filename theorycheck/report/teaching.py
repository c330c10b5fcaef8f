"""The words and tables of a worked lesson, for the terminal and the page alike."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from theorycheck.engine.cases import Case
from theorycheck.report.formulas import FORMULA
from theorycheck.report.wording import number

Data = Mapping[str, Any]

SLACK = "A step's slack is what it gives away: how far its value is from that of the line before."
_SIGNS = {"": "", "<=": r"\le ", ">=": r"\ge ", "==": "= ", ">": "> "}
_FAILED = {"<=": "is more than", ">=": "is less than", "==": "is not"}


def completed(lesson: Data) -> dict[str, Any]:
    """A stored lesson, with a plain stand-in for each part that version 0.1 did not store."""
    predict = lesson["predict"]
    reasons = [predict.get("why") if i == predict["answer"] else "" for i in range(len(predict["options"]))]
    blank = {"assumption": "", "indices": [], "symbols": []}
    return {
        "scene": None,
        **lesson,
        "predict": {"reasons": reasons, **predict},
        "chains": [{**chain, "runs": [blank | run for run in chain["runs"]]} for chain in lesson["chains"]],
    }


def models(scene: Data) -> Case:
    """The models of a lesson, to be drawn and tabulated as those of any case are."""
    return Case(scene["models"])


def formula(line: Data) -> str:
    """One line of a proof with its sign, as LaTeX between dollars."""
    return f"${_SIGNS[line['sign']]}{line['formula']}$"


def breakable(text: str) -> str:
    """Text with its formulas cut between factors, so that a narrow page can end a line there."""

    def cut(formula: re.Match[str]) -> str:
        pieces = [""]
        for factor in formula[1].split(r"\,"):
            if pieces[-1].count("{") > pieces[-1].count("}") or r"\left" in pieces[-1]:
                pieces[-1] += r"\," + factor
            else:
                pieces.append(factor)
        return "\N{THIN SPACE}".join(f"${piece.strip()}$" for piece in pieces if piece.strip())

    return FORMULA.sub(cut, text)


def assumption(run: Data) -> str:
    """What a run does without."""
    return f"“{run['assumption'] or run['drop']}”"


def outcome(run: Data) -> str:
    """What became of a proof on one case."""
    if not run["lines"]:
        return "This case does not meet the proof's assumptions."
    verdict = f"Step {run['broken']} breaks first." if run["broken"] else "Every step holds on this case."
    if not run["entry"]:
        return verdict
    return f"{verdict} The numbers are those at {_place(run, run['entry'])}, but every entry is checked."


def reason(run: Data, step: int) -> str:
    """Why a line follows from the one before, or else why it does not."""
    line = run["lines"][step]
    if line["holds"]:
        return str(line["why"])
    shown = {"entry": run["entry"], "sides": [run["lines"][step - 1]["value"], line["value"]], "cause": ""}
    failure = line.get("failure", shown)
    before, after = failure["sides"]
    digits = next((n for n in range(4, 17) if number(before, n) != number(after, n)), 17)
    where = "Here" if failure["entry"] == run["entry"] else f"At {_place(run, failure['entry'])},"
    sides = f"{number(before, digits)} {_FAILED[line['sign']]} {number(after, digits)}"
    return f"{where} {sides}. {failure['cause']}".strip()


def share(lines: Sequence[Data], line: Data) -> float:
    """A line's part of all the slack."""
    return max(line["slack"], 0) / (sum(max(other["slack"], 0) for other in lines) or 1)


def new_symbols(run: Data, known: Iterable[Data]) -> list[Data]:
    """The symbols of a run that are not among some others with the same numbers, as those are shown."""
    seen = [(definition(symbol), values(symbol)) for symbol in known]
    return [symbol for symbol in run["symbols"] if (definition(symbol), values(symbol)) not in seen]


def definition(symbol: Data) -> str:
    """A symbol and what it stands for, as LaTeX between dollars."""
    return f"${symbol['name']}$" + (f" $= {symbol['definition']}$" if symbol["definition"] else "")


def values(symbol: Data) -> list[str]:
    """A symbol's numbers, with a row for each value of all its indices but the last."""
    if symbol["value"] is None:
        return []
    table = np.array(symbol["value"], dtype=float)
    if table.ndim == 0:
        return [number(table.item())]
    rows = {at: f"({', '.join(map(number, table[at]))})" for at in np.ndindex(table.shape[:-1])}
    return [f"{_named(symbol['indices'], at)}: {row}" if at else row for at, row in rows.items()]


def _place(run: Data, entry: Sequence[int]) -> str:
    return _named(run["indices"], entry) if run["indices"] else f"the entry {list(entry)}"


def _named(indices: Sequence[str], entry: Sequence[int]) -> str:
    return ", ".join(f"{index} = {k}" for index, k in zip(indices, entry, strict=False)).replace("'", "′")
