"""A case, an experiment's findings and a user's model as small tables, for every format to lay out."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from theorycheck.engine.cases import Case
from theorycheck.engine.rates import LEVEL, Estimate
from theorycheck.engine.results import Result
from theorycheck.errors import InputError
from theorycheck.report.cases import named
from theorycheck.report.parts import parts
from theorycheck.report.wording import SIGNS, band, counted, number, sentence, theory

ROWS, COLUMNS = 24, 8
"""Where a large table is cut."""

_BAND = (
    "An exponent is consistent if its interval lies in the band and its estimate in the band's middle half, "
    "and refuted if its interval misses the band."
)
_LEVEL = f"An interval misses with probability {LEVEL:g}, unless the experiment sets another level."
_FAILURES = {
    "wrong": "it returned a wrong answer",
    "malformed": "its answer is not of the form asked for",
    "changed": "it changed its input",
    "crashed": "it crashed",
    "hung": "it did not return in time",
}


@dataclass(frozen=True)
class Sheet:
    """A captioned table. With no rows it is just its caption. ``more`` says what it leaves unsaid."""

    caption: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    more: str = ""


def whiteboard(case: Case, rows: int = ROWS, columns: int = COLUMNS, tables: bool = True) -> list[Sheet]:
    """A case's inputs as stored: how they were made, its models, its ``tables``, and its single numbers."""
    found = parts(named(case))
    sheets = [Sheet(origin) for origin in found.origins]
    try:
        sheets += [_model(name, model, rows, columns) for name, model in found.models]
        if tables:
            sheets += [_array(table.name, table.value, rows, columns, table.axes) for table in found.tables]
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise InputError(f"a stored case is damaged: {error}") from None
    if found.scalars:
        sheets.append(Sheet(", ".join(f"{name} = {entry(value)}" for name, value in found.scalars)))
    return sheets


def findings(result: Result) -> list[Sheet]:
    """An experiment's exponents, comparisons and constants, each with its interval."""
    header = ("estimate", "interval", "theory")
    exponents = [(*_estimate(e), theory(e), band(e), e.verdict) for e in result.exponents]
    comparisons = [
        (*_estimate(c), f"{SIGNS[c.relation]} {number(c.reference)}", c.verdict) for c in result.comparisons
    ]
    sheets = [
        Sheet("", ("exponent", *header, "band", "verdict"), exponents, _BAND),
        Sheet("", ("comparison", *header, "verdict"), comparisons),
        Sheet("", ("constant", *header[:2]), [_estimate(constant) for constant in result.constants]),
    ]
    sheets = [sheet for sheet in sheets if sheet.rows]
    if any(e.low < e.high for e in (*result.exponents, *result.comparisons, *result.constants)):
        sheets.append(Sheet("", more=_LEVEL))
    return sheets


def notes(result: Result) -> list[Sheet]:
    """A result's free notes, such as an audit's, except its ready-made test."""
    shown = dict(result.notes)
    if isinstance(kind := shown.get("failure"), str):
        shown["failure"] = _FAILURES.get(kind, kind)
    return [
        s
        for key, value in shown.items()
        if key not in ("test", "trivial", "stopped", "floats_alone")
        for s in _note(key, value)
    ]


def users_model(model: Mapping[str, Any], rows: int = 12) -> list[Sheet]:
    """The user's model with its solution, and what a log covers of it."""
    states, actions, start = model["states"], model["actions"], model.get("start")
    shown = list(range(min(rows, model["S"])))
    if start is not None and start not in shown:
        shown[-1] = start
    names = {s: f"{states[s]} (start)" if s == start else states[s] for s in shown}
    terminal, sink = set(model.get("terminal", ())), model.get("sink")
    best = {s: "none: terminal" if s in terminal else actions[model["policy"][s]] for s in shown}
    solution = [(names[s], number(model["V"][s], 7), best[s]) for s in shown]
    size = f"{counted(model['S'], 'state')}, {counted(model['A'], 'action')}, γ = {model['gamma']}"
    header = ("state", "optimal value", "optimal action")
    sheets = [Sheet(f"{model['name']}: {size}", header, solution, more_of(model["S"] - rows, "state"))]
    if sink is not None:
        added = f"The state {states[sink]} was added to the source's {model['S'] - 1:,}"
        sheets.append(Sheet(f"{added}: moves that end an episode lead to it."))
    sheets += [Sheet(sentence(note)) for note in model.get("notes", ())]
    return sheets + (_coverage(model["coverage"]) if model.get("coverage") else [])


def _coverage(log: Mapping[str, Any]) -> list[Sheet]:
    def ratio(x: float | None) -> str:
        return "∞" if x is None else number(x)

    facts = [
        ("transitions", f"{log['transitions']:,}"),
        ("impossible under the model", f"{log['impossible_transitions']:,}"),
        ("pairs visited", f"{log['visited_pairs']:,} of {log['pairs']:,}"),
        ("fewest visits", f"{log['least_visits']:,}"),
        ("concentrability C*", ratio(log["concentrability"])),
        ("clipped C*", ratio(log["clipped_concentrability"])),
        ("optimal value", number(log["optimal_value"], 6)),
    ]
    if log["missing"]:
        facts.append(("optimal pairs never seen", _listed((f"({s}, {a})" for s, a in log["missing"]), 4)))
    plans = [
        (
            *(number(plan[name], 6) for name in ("c_b", "pessimistic_value", "true_value")),
            *("yes" if plan[name] else "no" for name in ("below_truth", "informative")),
        )
        for plan in log["plans"]
    ]
    header = ("c_b", "its estimate", "its true value", "below the truth", "informative")
    policy = Sheet(f"The policy of VI-LCB, at δ = {log['delta']}", header, plans)
    return [Sheet("The log", (), facts), policy, *(Sheet(sentence(note)) for note in log["notes"])]


def _estimate(e: Estimate) -> tuple[str, str, str]:
    return e.name, number(e.estimate), "exact" if e.low == e.high else f"[{number(e.low)}, {number(e.high)}]"


def _note(key: str, value: Any) -> Iterator[Sheet]:
    caption = key[:1].upper() + key[1:]
    if isinstance(value, Mapping):
        plain = {k: v for k, v in value.items() if not isinstance(v, Mapping | list | tuple)}
        if plain:
            yield Sheet(caption, (), [(k, entry(v)) for k, v in plain.items()])
        for name in (name for name in value if name not in plain):
            yield from _note(name, value[name])
    elif isinstance(value, list | tuple) and value and all(isinstance(row, Mapping) for row in value):
        header = list(dict.fromkeys(name for row in value for name in row))
        yield Sheet(caption, header, [[entry(row.get(name, "")) for name in header] for row in value])
    elif isinstance(value, list | tuple):
        if value:
            yield _array(caption, value, ROWS, COLUMNS)
    elif value not in (None, ""):
        yield Sheet(f"{caption}: {entry(value)}")


def stages(model: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    """A stored model's ``P`` and ``r``: one pair, or one for each step if either changes with the step."""
    P, r = model["P"], model["r"]
    kernels, rewards = P if isinstance(P[0][0][0], list) else [P], r if isinstance(r[0][0], list) else [r]
    steps = range(max(len(kernels), len(rewards)))
    return [(kernels[t % len(kernels)], rewards[t % len(rewards)]) for t in steps]


def _model(name: str, model: Mapping[str, Any], rows: int, columns: int) -> Sheet:
    tables, allowed = stages(model), model.get("allowed")
    steps, S, A = len(tables), len(tables[0][1]), len(tables[0][1][0])
    lines = []
    for (t, (P, r)), s in itertools.product(enumerate(tables), range(S)):
        offered = (a for a in range(A) if allowed is None or allowed[s][a])
        for outcome, alike in itertools.groupby(offered, list(zip(r[s], P[s], strict=True)).__getitem__):
            lines += [([str(t), str(s), actions], outcome) for actions in ranges(alike)]
    table = [[*where, entry(reward), _law(law, columns)] for where, (reward, law) in lines[:rows]]
    header = ["step", "state", "action", "reward", "next state"]
    if steps == 1:
        header, table = header[1:], [row[1:] for row in table]
    caption = f"{name}: {counted(S, 'state')}, {counted(A, 'action')}"
    if "gamma" in model:
        caption += f", γ = {entry(model['gamma'])}"
    elif "H" in model:
        caption += f", H = {model['H']}, starts in {_law(model['rho'], columns)}"
    return Sheet(caption, header, table, more_of(len(lines) - rows, "row"))


def ranges(numbers: Iterable[int]) -> Iterator[str]:
    """Increasing numbers as text, with four or more in a row written as one range."""
    for _, pairs in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(n) for _, n in pairs]
        yield from [f"{run[0]}–{run[-1]}"] if len(run) > 3 else run


def _law(row: Sequence[str], most: int) -> str:
    support = [(s, entry(p)) for s, p in enumerate(row) if entry(p) != "0"]
    return str(support[0][0]) if len(support) == 1 else _listed((f"{s} ({p})" for s, p in support), most)


def _array(name: str, value: Sequence[Any], rows: int, columns: int, axes: Sequence[Any] = ()) -> Sheet:
    if not value or not isinstance(value[0], list):
        return Sheet(f"{name} = [{_listed(map(entry, value), 2 * columns)}]")
    table = list(_rows(value, ()))
    if len(table) <= 4 and len(line := _nested(value)) <= 44:
        return Sheet(f"{name} = {line}")
    width = len(table[0][1])
    header = ["", *(f"[…, {j}]" for j in range(min(width, columns)))]
    cells = [[f"[{', '.join(map(str, at))}]", *map(entry, row[:columns])] for at, row in table[:rows]]
    more = filter(None, (more_of(len(table) - rows, "row"), more_of(width - columns, "column")))
    caption = f"{name} [{', '.join(map(str, axes))}]" if axes else name
    return Sheet(caption, header, cells, " ".join(more))


def _nested(value: Any) -> str:
    return f"[{', '.join(map(_nested, value))}]" if isinstance(value, list | tuple) else entry(value)


def _rows(value: Sequence[Any], at: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Sequence[Any]]]:
    if value and isinstance(value[0], list):
        for i, part in enumerate(value):
            yield from _rows(part, (*at, i))
    else:
        yield at, value


def entry(value: Any) -> str:
    text = number(value, 9) if isinstance(value, float) else str(value)
    return "0" if text == "-0.0" else text.removesuffix(".0")


def _listed(items: Iterable[str], most: int) -> str:
    every = list(items)
    if len(every) > most:
        every[most:] = [f"… ({len(every) - most:,} more)"]
    return ", ".join(every)


def more_of(count: int, noun: str) -> str:
    return f"… and {counted(count, 'more ' + noun)}" if count > 0 else ""
