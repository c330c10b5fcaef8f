"""A CSV file as people save it: finds the header, and reads columns of labels, numbers and flags.

Each distinct cell of a column is interpreted once, so a long file costs little more than pandas' read.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.validation import Array

HEADINGS = {
    "state": "state idstatefrom s from fromstate statefrom source currentstate obs observation observations "
    "states st stateid",
    "action": "action idaction a act actions at actionid",
    "next_state": "nextstate idstateto to tostate stateto target destination next snext nexts statenext "
    "sprime sp s2 s' state' st1 successor newstate nextobs nextobservation newobs nextobservations "
    "nextstates nextstateid",
    "probability": "probability p prob pr probabilities transitionprobability",
    "reward": "reward r rew rewards",
    "terminated": "terminated terminateds terminal terminals termination terminations isterminal",
    "truncated": "truncated truncateds timeout timeouts truncation truncations",
    "done": "done dones",
    "count": "count counts",
    "outcome": "idoutcome",
    "gamma": "gamma discount",
    "format": "format",
}
"""What each column may be called, ignoring case, spaces and punctuation."""

_COLUMN_OF = {heading: column for column, headings in HEADINGS.items() for heading in headings.split()}
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", ""), False),
}
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:[%s]\d{3})+"


class NoTable(InputError):
    """A file is not text, or has no header with the wanted columns."""


@dataclass(frozen=True)
class Table:
    """Data rows. Row i is on line ``lines[i]``, and holds ``cells[c][codes[c][i]]`` in column c."""

    lines: Array
    codes: Mapping[str, Array]
    cells: Mapping[str, Sequence[str]]
    separator: str

    def __contains__(self, column: str) -> bool:
        return column in self.codes

    def cell(self, column: str, row: int) -> str:
        return self.cells[column][self.codes[column][row]]

    def rows(self, kept: Array) -> "Table":
        """The table of some rows, with only the cells that those hold."""
        import pandas as pd

        columns = {column: pd.factorize(codes[kept]) for column, codes in self.codes.items()}
        cells = {column: [self.cells[column][i] for i in old] for column, (_, old) in columns.items()}
        return Table(self.lines[kept], {c: new for c, (new, _) in columns.items()}, cells, self.separator)

    def read(self, column: str, parse: Callable[[str], Any]) -> Array:
        """``parse`` of every cell. Its ``ValueError`` ends a sentence about the first cell refused."""
        values = []
        for code, text in enumerate(self.cells[column]):
            try:
                values.append(parse(text))
            except ValueError as error:
                line = self.lines[np.argmax(self.codes[column] == code)]
                cause = f"{text[:60]!r} {error}" if text else "is empty"
                raise InputError(f"line {line}: the {column.replace('_', ' ')} {cause}") from None
        return np.array(values)[self.codes[column]]

    def flags(self, column: str) -> Array:
        """A column of true and false; all false if the file lacks it."""
        return self.read(column, _flag) if column in self else np.zeros(len(self.lines), dtype=bool)

    def numbers(self, column: str) -> Array:
        """A column of decimals, fractions or percentages."""
        mark = self._decimal_mark()
        return self.read(column, lambda text: _number(text, mark, may_group=column != "probability"))

    def _decimal_mark(self) -> str | None:
        """The mark of the cells that can be read in only one way, if they agree on it."""
        marks = set()
        for column in {"probability", "reward", "gamma", "count"} & set(self.cells):
            for text in self.cells[column]:
                found = re.findall("[.,]", text)
                if found and (
                    column == "probability" or not re.fullmatch(_GROUPED % found[-1], _plain(text))
                ):
                    marks.add(found[-1])
        if not marks and self.separator != ";" and not any("," in t for t in self.cells.get("reward", ())):
            return "."
        return marks.pop() if len(marks) == 1 else None


def read_text(path: Path) -> str:
    """The text of a UTF-8 file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NoTable(f"line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise NoTable("this is not UTF-8 text, since it holds null bytes; save the file as UTF-8")
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text


def read_table(path: Path, required: Sequence[str], optional: Collection[str] = ()) -> Table:
    """The named columns of a file. Titles, blank rows, comments and other columns are skipped."""
    import pandas as pd

    text = read_text(path)
    top = text.split("\n", 100)
    header, separator, width, places = _find_header(top[:100], required, optional)
    # The header is read as a row, so that it sets the width; one spare column takes a trailing separator.
    used = {width, *places.values()}
    try:
        frame = pd.read_csv(
            io.BytesIO(re.sub(r"\n# .*", "\n", "\n".join(top[header:]).lstrip("# ")).encode()),
            sep=separator,
            header=None,
            names=range(width + 1),
            dtype={i: "category" if i in used else "S1" for i in range(width + 1)},
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+)", str(error)):
            raise InputError(_too_wide(header + int(found[1]), separator)) from None
        found = re.search(r"starting at row (\d+)", str(error))
        cause = f"line {header + int(found[1]) + 1}: a quote is never closed" if found else str(error)
        raise InputError(cause) from None

    codes = {i: frame[i].cat.codes.to_numpy() for i in used}
    cells = {
        i: np.array([cell.strip() for cell in frame[i].cat.categories.tolist()], dtype=object) for i in used
    }
    spare = (cells[width] != "")[codes[width]]
    if spare.any():
        raise InputError(_too_wide(header + 1 + int(spare.argmax()), separator))
    blank = np.all([(cells[i] == "")[codes[i]] for i in places.values()], axis=0)
    headings = np.all([(cells[i] == cells[i][codes[i][0]])[codes[i]] for i in places.values()], axis=0)
    rows = np.flatnonzero(~(blank | headings))
    if not rows.size:
        raise InputError(f"there are no rows below the header on line {header + 1}")
    lines = np.arange(len(frame)) + header + 1
    named = {column: cells[i].tolist() for column, i in places.items()}
    return Table(lines, {column: codes[i] for column, i in places.items()}, named, separator).rows(rows)


def label(text: str) -> str:
    """The name that a cell gives to a state or an action. 3, 03 and 3.0 are the same name."""
    if not text:
        raise ValueError("is empty")
    if re.fullmatch(r"-?[0-9]\.[0-9]+e\+0[0-9]", text) and float(text).is_integer():  # from numpy.savetxt
        return str(int(float(text)))
    whole = re.fullmatch(r"([+-]?[0-9]{1,30})(?:[.,]0{1,2}|\.0*)?", text)
    return str(int(whole[1])) if whole else unicodedata.normalize("NFC", " ".join(text.split()))


def _find_header(
    lines: Sequence[str], required: Sequence[str], optional: Collection[str]
) -> tuple[int, str, int, dict[str, int]]:
    """The header's index among ``lines``, its separator and width, and where each wanted column is."""
    best: tuple[int, list[str]] = (0, list(required))
    for index, line in enumerate(lines):
        for separator in ",;\t| ":
            row = next(csv.reader([line[:100_000].lstrip("# ")], delimiter=separator, skipinitialspace=True))
            columns = [_column(heading) for heading in row]
            absent = set(required) - set(columns)
            for i, heading in enumerate(row):  # as in "Reward ($)" and "P(s'|s,a)"
                if columns[i] is None and (bare := _column(re.sub(r"\(.*\)\s*$", "", heading))) in absent:
                    columns[i] = bare
            missing = [column for column in required if column not in columns]
            if not missing:
                wanted = [column for column in (*required, *optional) if column in columns]
                for column in wanted:
                    if columns.count(column) > 1:
                        both = " and ".join(repr(h) for h, c in zip(row, columns, strict=True) if c == column)
                        raise InputError(f"line {index + 1}: {both} each name the {column} column; keep one")
                return index, separator, len(row), {column: columns.index(column) for column in wanted}
            if len(missing) < len(best[1]):
                best = index, missing
    index, missing = best
    found = (
        "no header" if len(missing) == len(required) else f"the header has no {' or '.join(missing)} column"
    )
    raise NoTable(f"line {index + 1}: {found}; the columns must include {', '.join(required)}")


def _column(heading: str) -> str | None:
    return _COLUMN_OF.get(re.sub(r"[\W_](?<!')", "", re.sub("[’′]", "'", heading)).lower())


def _too_wide(line: int, separator: str) -> str:
    hint = "; a decimal comma needs quotes, or semicolons between the fields" if separator == "," else ""
    return f"line {line}: there are more fields than the header has{hint}"


def _flag(text: str) -> bool:
    flag = _FLAGS.get(text and label(text).lower())
    if flag is None:
        raise ValueError("is not true or false (1 or 0)")
    return flag


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/").replace("’", "'")


def _number(text: str, mark: str | None, may_group: bool) -> float:
    text = _plain(text)
    if text.endswith("%"):
        return _number(text[:-1].strip(), mark, may_group) / 100
    if fraction := re.fullmatch(r"([+-]?\d{1,300}) ?/ ?([1-9]\d{0,299})", text):
        return int(fraction[1]) / int(fraction[2])
    grouped = re.fullmatch("(" + _GROUPED % ".,' " + r")([.,]\d+)?", text) if may_group else None
    if grouped:
        signs, tail = re.findall(r"[^\d+-]", grouped[1]), grouped[2] or ""
        alone = len(signs) == 1 and signs[0] in ".," and not tail
        if alone and mark is None:
            raise ValueError(
                f"is ambiguous: {signs[0]!r} may mark decimals or thousands. "
                "Write it with no thousands mark, or with a fourth decimal"
            )
        if len(set(signs)) == 1 and signs[0] != (mark if alone else tail[:1]):
            text = grouped[1].replace(signs[0], "") + tail
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number") from None
