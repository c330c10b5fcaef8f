"""Trajectories in the caller's conventions: their spaces, their edge cases, and how each one is read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from theorycheck.audit.definitions import Piece
from theorycheck.audit.estimator_roles import FLAGS, HUGE, Options, magnitude
from theorycheck.audit.findings import Inputs, Random
from theorycheck.errors import InputError
from theorycheck.spaces.space import Space
from theorycheck.validation import Array

_NUMBERS = {
    "gamma": ((0.0, 1.0), (0, 0.1, 0.5, 0.5, 0.9, 0.9, 0.99, 0.999, 1, 1)),
    "lam": ((0.0, 1.0), (0, 0.01, 0.5, 0.5, 0.8, 0.95, 0.95, 1, 1)),
    "n": ((1, 1000), (1, 2, 2, 3, 3, 4, 5, 20, 1000)),
    "rho_bar": ((0.1, 100.0), (0.5, 1, 1, 2, 2, 10, 100)),
    "c_bar": ((0.1, 100.0), (0.1, 0.5, 1, 1, 1, 2, 100)),
}
"""The range of each plain number, and its usual values."""

_LENGTHS = (1, 2, 3, 4, 7, 16, 65, 300, 1000)
_UNBROKEN = 0.975
"""The cases after this share have the most steps. Half have no end and no decay, so every step counts."""

_WIDTHS = (1, 2, 3, 2, 3)
_LOG_PROBABILITIES = (-30.0, 0.0)
_DRIFT = 40  # the most that Σ|log π/μ| may be, so that float32 holds any product of ratios times any reward
_ENDS = {"both": ("terminated", "truncated"), "done": ("done",), "none": ()}
_BOOTSTRAPS = {"next": ("next_values",), "appended": (), "last": ("last_value",), "zero": ()}


class Trajectories:
    """The inputs of one audit.

    ``names`` are the subject's arguments under the default conventions. With no "terminated" among them, each
    trajectory is one whole episode.
    """

    def __init__(self, names: Sequence[str], given: Mapping[str, Any]) -> None:
        ranges = {"T": (1, 1000), "B": (1, 8), "rewards": HUGE, "values": HUGE}
        ranges |= {name: _NUMBERS[name][0] for name in names if name in _NUMBERS}
        has_ends, has_bootstrap = "terminated" in names, {"values", "next_values"} <= set(names)
        conventions = [
            "axes",
            "mask",
            *(["ends"] if has_ends else []),
            *(["bootstrap"] if has_bootstrap else []),
        ]
        self.options = options = Options(given, ranges, conventions)
        options.ranges["log"] = _LOG_PROBABILITIES
        self.axes = options.choice("axes", "T", "TB", "BT")
        self.mask = options.choice("mask", None, "padding", *(["gaps"] if has_ends else []))
        self.bootstrap = options.choice("bootstrap", *_BOOTSTRAPS)
        if self.axes == "T" and "B" in options.given:
            raise InputError("B is the size of a batch, so it needs axes='TB' or axes='BT'")
        if "c_bar" in names and options.ranges["c_bar"][1] > options.ranges["rho_bar"][1]:
            options.ranges["c_bar"] = _below(options)
        renamed = {
            "next_values": _BOOTSTRAPS[self.bootstrap],
            "terminated": _ENDS[options.choice("ends", *_ENDS)],
            "truncated": (),
        }
        arrays = [new for name in names if name not in _NUMBERS for new in renamed.get(name, (name,))]
        self.arrays = [*arrays, "mask"] if self.mask else arrays
        self.numbers, self.names = [name for name in names if name in _NUMBERS], names

    def spaces(self) -> dict[str, Space]:
        """The subject's arguments, in order."""
        found = {name: self.options.space(_range_of(name), *self._axes_of(name)) for name in self.arrays}
        return found | {name: self.options.space(name) for name in self.numbers}

    def case(self, progress: float, rng: Random) -> Inputs:
        """Inputs that have yet to be settled."""
        options = self.options
        T = options.ranges["T"][1] if progress > _UNBROKEN else options.size("T", _LENGTHS, progress, rng)
        B = 1 if self.axes == "T" else options.size("B", _WIDTHS, progress, rng)
        scale, x = magnitude(progress, rng), {}
        for name in self.arrays:
            if _range_of(name) in ("rewards", "values"):
                steps = 1 if name == "last_value" else T + 1 if "T+1" in self._axes_of(name) else T
                x[name] = options.reals(_range_of(name), (B, steps), scale, rng)
        # From no end at all to one at every step. The flags are independent, so some steps have both.
        for name in ("terminated", "truncated", "done"):
            x[name] = rng.random((B, T)) < rng.choice([0, 0, 1 / T, 0.5 / T, 0.15, 0.3, 0.3, 1 - 1 / (T + 1)])
        x["mask"] = np.arange(T) < np.where(rng.random((B, 1)) < 0.3, T, rng.integers(1, T + 1, (B, 1)))
        if self.mask == "gaps":
            x["mask"] &= rng.random((B, T)) < rng.choice([0.5, 0.8, 1])
        x["log_mu"] = -rng.random((B, T)).round(4) * rng.choice([1, 3, 3, 25])
        shifts = rng.uniform(-1, 1, (B, T)).round(4) * rng.choice([0, 0.1, 1, 1, 1, 3, 15])
        x["log_pi"] = np.clip(x["log_mu"] + shifts, *_LOG_PROBABILITIES)
        if "log_pi" in self.arrays and rng.random() < 0.15:  # ratios all on one side of 1, so they compound
            unsure = -25 * rng.dirichlet(np.ones(T), B)
            sure = 0.01 * unsure
            x["log_pi"], x["log_mu"] = (sure, unsure) if rng.random() < 0.5 else (unsure, sure)
        numbers = {name: options.number(name, _NUMBERS[name][1], rng) for name in self.numbers}
        if progress > _UNBROKEN and rng.random() < 0.5:
            x |= {name: np.full((B, T), name == "mask") for name in FLAGS} | {"log_pi": x["log_mu"]}
            numbers = {name: options.ranges[name][1] for name in self.numbers}
        return self._laid_out({name: x[name] for name in self.arrays}) | numbers

    def settle(self, inputs: Inputs) -> Inputs:
        """The nearest inputs that a real rollout could give, so that every sound way to read them agrees."""
        x = self._by_row(inputs)
        for row in ({name: array[b] for name, array in x.items()} for b in range(len(x["rewards"]))):
            if self.mask:
                self._settle_mask(row)
            live = _live(row)
            if "values" in row and "next_values" in row:
                ended = (row.get("terminated", 0) | row.get("truncated", 0) | row.get("done", 0)) != 0
                goes_on = ~np.broadcast_to(ended, row["rewards"].shape)[live[:-1]]
                row["next_values"][live[:-1][goes_on]] = row["values"][live[1:][goes_on]]
            if "log_pi" in row and (drift := np.abs(row["log_pi"] - row["log_mu"]).sum()) > _DRIFT:
                row["log_pi"][:] = row["log_mu"] + (row["log_pi"] - row["log_mu"]) * (0.75 * _DRIFT / drift)
        numbers = {name: inputs[name] for name in self.numbers}
        if "c_bar" in numbers:  # V-trace assumes that ρ̄ ≥ c̄
            numbers["rho_bar"] = max(numbers["rho_bar"], numbers["c_bar"])
        return self._laid_out(x) | numbers

    def pieces(self, inputs: Inputs) -> Iterator[tuple[Any, Piece]]:
        """Each trajectory under the default conventions, less its masked steps, and where it lies."""
        x = self._by_row(inputs)
        for b in range(len(x["rewards"])):
            row = {name: array[b] for name, array in x.items()}
            live = _live(row)
            piece = {name: array[live] for name, array in row.items() if name != "last_value"}
            piece.setdefault("terminated", piece.get("done", 0 * live))
            piece.setdefault("truncated", 0 * live)
            if live[-1] < len(row["rewards"]) - 1:
                piece["terminated"][-1] = 1
            if self.bootstrap != "next":
                last = row["values"][-1:] if self.bootstrap == "appended" else row.get("last_value", [0.0])
                piece["next_values"] = np.concatenate([piece["values"][1:], last])
            where = {"T": live, "TB": (live, b), "BT": (b, live)}[self.axes]
            yield where, {name: inputs[name] if name in self.numbers else piece[name] for name in self.names}

    def episodes(self, inputs: Inputs) -> Piece:
        """All the episodes ``[episode, t]``. Padding becomes zeros: no reward, and a ratio of 1."""
        x = self._by_row(inputs)
        mask = x.pop("mask", 1)
        return {name: np.where(mask, array, 0.0) for name, array in x.items()} | {"gamma": inputs["gamma"]}

    def _settle_mask(self, row: dict[str, Array]) -> None:
        """A trajectory has a real step, and has terminated where its padding begins."""
        mask = row["mask"]
        if self.mask == "padding" or not mask.any():
            mask[:] = np.arange(len(mask)) < max(mask.sum(), 1)
        for name in row.keys() & {"terminated", "truncated", "done"}:
            row[name] &= mask
            if not mask[-1] and name != "truncated":
                row[name][_live(row)[-1]] = 1

    def _axes_of(self, name: str) -> list[str]:
        if name == "last_value":
            return [axis for axis in self.axes if axis != "T"]
        longer = name == "values" and self.bootstrap == "appended"
        return ["T+1" if longer and axis == "T" else axis for axis in self.axes]

    def _by_row(self, inputs: Inputs) -> dict[str, Array]:
        """A copy of each array as ``[b, t]``."""
        B = 1 if self.axes == "T" else np.shape(inputs["rewards"])[self.axes.index("B")]
        arrays = {name: np.array(inputs[name]) for name in self.arrays}
        return {name: (x.T if self.axes == "TB" else x).reshape(B, -1) for name, x in arrays.items()}

    def _laid_out(self, rows: Mapping[str, Array]) -> dict[str, Any]:
        found = {}
        for name, x in rows.items():
            x = x.astype(np.int64) if x.dtype == bool else x
            x = x[:, 0] if name == "last_value" else x
            found[name] = x[0] if self.axes == "T" else x.T if self.axes == "TB" else x
        return found


def _range_of(name: str) -> str:
    if name in ("next_values", "last_value", "q"):
        return "values"
    return "log" if name.startswith("log_") else name


def _live(row: Mapping[str, Array]) -> Array:
    return np.flatnonzero(row["mask"]) if "mask" in row else np.arange(len(row["rewards"]))


def _below(options: Options) -> tuple[float, float]:
    """The range of c̄ under a narrowed ρ̄."""
    if "c_bar" in options.given:
        raise InputError(
            "V-trace needs c_bar ≤ rho_bar, so the range of c_bar may not reach above that of rho_bar"
        )
    return options.ranges["c_bar"][0], options.ranges["rho_bar"][1]
