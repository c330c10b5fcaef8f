"""Loading and saving models: CSV, npz, JSON and ``gym:ID``. Loading never runs code from a file."""

import io
import json
import math
import os
import tokenize
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from theorycheck.errors import InputError
from theorycheck.files import write_atomically
from theorycheck.mdp.arrays import from_arrays
from theorycheck.mdp.gym import read_gymnasium
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.named import NamedModel
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.mdp.table import NoTable, read_text
from theorycheck.mdp.transition_csv import FORMAT, check_format, read_csv, required_gamma, write_csv
from theorycheck.validation import MAX_ENTRIES, as_distributions, as_numbers, as_real

Source = str | os.PathLike[str]

_FIELDS = {
    **dict.fromkeys(("p", "transitions"), "P"),
    **dict.fromkeys(("r", "reward", "rewards"), "r"),
    **dict.fromkeys(("gamma", "discount"), "gamma"),
    "h": "H",
    **{name: name for name in ("format", "layout", "reward_layout", "allowed", "states", "actions", "rho")},
}
_COMPRESSED = ("P_data", "P_indices", "P_indptr")  # of SciPy's matrix, for a sparse model
_FIELDS |= {name.lower(): name for name in _COMPRESSED}
_ANY_TEXT = ("", ".txt", ".dat", ".log")  # may hold a table with a slip in it, or another format
_FORMATS = (
    "The formats are CSV (with the columns state, action, next_state, probability and reward), "
    "npz and JSON (with the arrays P and r), and gym:ID"
)


def load_mdp(path: Source, gamma: float | None = None, *, outcome: int | str | None = None) -> Any:
    """Read a model from a file, or from Gymnasium. The reader's notes on it are issued as warnings.

    Args:
        path: A CSV, npz or JSON file, or ``gym:ID``.
        gamma: A discount in [0, 1], in place of the file's own. It is needed where a discounted model has
            none.
        outcome: Which model to read, from a CSV file that has one for each ``idoutcome``.

    Returns:
        An `MDP`, or a `FiniteHorizonMDP` if the file has a horizon ``H`` and no discount is stored or given.
    """
    model = _read(path, gamma, outcome)
    if isinstance(model, FiniteHorizonMDP):
        return model
    for note in model.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return model.mdp


def read_model(path: Source, gamma: float | None = None, *, outcome: int | str | None = None) -> NamedModel:
    """As `load_mdp`, for a discounted model, with what the source says about it.

    Args:
        path: A CSV, npz or JSON file, or ``gym:ID``.
        gamma: A discount in [0, 1], in place of the file's own. It is needed where the source has none.
        outcome: Which model to read, from a CSV file that has one for each ``idoutcome``.

    Returns:
        The ``mdp``, the names of its ``states`` and ``actions``, the law ``start[s]`` of the first state or
        None, and the reader's ``notes``.
    """
    model = _read(path, gamma, outcome)
    if isinstance(model, FiniteHorizonMDP):
        raise InputError(f"{path}: this is a finite-horizon model; give gamma to read it as a discounted one")
    return model


def save_mdp(mdp: MDP | FiniteHorizonMDP, path: Source) -> None:
    """Write a model so that `load_mdp` reads it back to the bit.

    Args:
        mdp: A discounted or finite-horizon model.
        path: A name that ends in .npz or .json, or for a discounted model in .csv. An existing file is
            replaced.
    """
    if not isinstance(mdp, MDP | FiniteHorizonMDP):
        raise InputError(f"mdp must be an MDP or a FiniteHorizonMDP, not {type(mdp).__name__}")
    file = _as_path(path)
    fields: dict[str, Any] = {"format": FORMAT, "layout": "SAS"}
    if isinstance(mdp, SparseMDP):
        rows = mdp.transitions
        fields.update(
            zip(_COMPRESSED, (rows.data, rows.indices, rows.indptr), strict=True), gamma=mdp.gamma, r=mdp.r
        )
    elif isinstance(mdp, MDP):
        fields.update(gamma=mdp.gamma, P=mdp.P, r=mdp.r)
    else:
        P, r = (table[0] if len(table) == 1 else table for table in mdp.stages)
        fields.update(H=mdp.H, rho=mdp.rho, P=P, r=r)
    if mdp.allowed is not None:
        fields["allowed"] = mdp.allowed
    match file.suffix.lower():
        case ".npz":
            archive = io.BytesIO()
            np.savez_compressed(archive, **fields)
            write_atomically(file, archive.getvalue())
        case ".json":
            write_atomically(file, json.dumps(fields, default=np.ndarray.tolist) + "\n")
        case ".csv" if isinstance(mdp, MDP):
            write_atomically(file, write_csv(mdp))
        case _:
            raise InputError(f"{path}: the name must end in .npz or .json, or for a discounted model in .csv")


@contextmanager
def reading(path: Source) -> Iterator[Path]:
    """Give ``path`` as a `Path`, and put its name on every error met while reading it."""
    file = _as_path(path)
    try:
        yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@contextmanager
def as_table(file: Path, formats: str) -> Iterator[None]:
    """If a file turns out to hold no table, and its name promised none, say which ``formats`` are read."""
    try:
        yield
    except NoTable as error:
        if file.suffix.lower() in (".csv", ".tsv"):
            raise
        if file.suffix.lower() in _ANY_TEXT:
            raise InputError(f"{error}. {formats}") from None
        raise InputError(f"{file.suffix} files are not read. {formats}") from None


def _as_path(path: Source) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file name, not {type(path).__name__}")
    return Path(path)


def _read(path: Source, gamma: float | None, outcome: int | str | None) -> NamedModel | FiniteHorizonMDP:
    gamma = None if gamma is None else as_real(gamma, "gamma", 0, 1)
    with reading(path) as file:
        suffix, is_gym = file.suffix.lower(), str(path).startswith("gym:")
        if outcome is not None and (is_gym or suffix in (".npz", ".json")):
            raise InputError("only a CSV file can have outcomes to choose from")
        if is_gym:
            return read_gymnasium(str(path).removeprefix("gym:"), required_gamma(gamma, None))
        if suffix == ".npz":
            return _from_fields(_npz_fields(file), gamma)
        if suffix == ".json":
            return _from_fields(_json_fields(file), gamma)
        with as_table(file, _FORMATS):
            return read_csv(file, gamma, outcome)


def _known(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The fields that describe a model, under their usual names."""
    fields: dict[str, Any] = {}
    for key, value in items:
        name = _FIELDS.get(key.strip().lower())
        if name in fields:
            raise InputError(f"{key!r} gives {name} a second time; keep one")
        if name and value is not None:
            fields[name] = value
    return fields


def _json_fields(file: Path) -> dict[str, Any]:
    text = read_text(file)
    try:
        fields = json.loads(text, object_pairs_hook=_known)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError("the file must hold one JSON object, with the keys P and r")
    return fields


def _npz_fields(file: Path) -> dict[str, Any]:
    damaged = (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
        TypeError,
        SyntaxError,
        tokenize.TokenError,
    )
    try:
        with zipfile.ZipFile(file) as archive:
            members = _known((name.removesuffix(".npy"), name) for name in archive.namelist())
            return {name: _npy(archive, member) for name, member in members.items()}
    except InputError:
        raise
    except damaged as error:
        raise InputError(f"not a whole npz file: {error}") from None


def _npy(archive: zipfile.ZipFile, member: str) -> Any:
    """One array of an archive. Its header is checked before anything is allocated."""
    npy = np.lib.format
    with archive.open(member) as stream:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise InputError(f"{member} holds pickled objects, which are never loaded; save plain arrays")
        if math.prod(shape) * max(dtype.itemsize, 8) > 8 * MAX_ENTRIES:
            raise InputError(f"{member} has shape {shape}; the limit is {MAX_ENTRIES:,} entries")
        promised = math.prod(shape) * dtype.itemsize
        held = archive.getinfo(member).file_size - stream.tell()
        if promised == 0:
            raise InputError(f"{member} is empty: it has shape {shape} and type {dtype}")
        if held < promised:
            raise InputError(
                f"{member} is cut short: its shape {shape} needs {promised:,} bytes, not {held:,}"
            )
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
    return array.item() if array.ndim == 0 else array


def _from_fields(fields: dict[str, Any], gamma: float | None) -> NamedModel | FiniteHorizonMDP:
    if isinstance(fields.get("format"), bytes):  # "csr", and the like
        raise InputError(
            "this is one SciPy matrix, with no rewards; read it with scipy.sparse.load_npz, and give it to "
            "from_arrays"
        )
    check_format(np.asarray(fields.get("format", FORMAT), dtype=object).tolist())
    is_compressed = "P" not in fields and not fields.keys().isdisjoint(_COMPRESSED)
    for name in (*(_COMPRESSED if is_compressed else ["P"]), "r"):
        if name not in fields:
            raise InputError(f"there is no array named {name}; a model needs P[s, a, s'] and r[s, a]")
    if is_compressed:
        fields["P"] = _matrix(fields)
    P, r, allowed, rho = (fields.get(name) for name in ("P", "r", "allowed", "rho"))
    layouts = {name: str(fields[name]) for name in ("layout", "reward_layout") if name in fields}
    if "H" in fields and gamma is None and "gamma" not in fields:
        if not set(layouts.values()) <= {"SAS", "SA"}:
            raise InputError("a finite-horizon model must be stored in the layout SAS")
        return FiniteHorizonMDP(P, r, fields["H"], rho, allowed)  # type: ignore[arg-type]
    mdp = from_arrays(P, r, required_gamma(gamma, fields.get("gamma")), allowed=allowed, **layouts)
    return NamedModel(
        mdp,
        _names(fields, "states", mdp.S),
        _names(fields, "actions", mdp.A),
        None if rho is None else as_distributions(rho, "rho", (mdp.S,)),
    )


def _matrix(fields: dict[str, Any]) -> Any:
    r, data = as_numbers(fields["r"], "r"), as_numbers(fields["P_data"], "P_data")
    try:
        indices, starts = np.asarray(fields["P_indices"]), np.asarray(fields["P_indptr"])
        if (indices % 1).any() or (starts % 1).any():  # SciPy would cut them off
            raise ValueError("indices must be whole numbers")
        S = r.shape[-1] if str(fields.get("reward_layout")) == "AS" else len(r)
        matrix = scipy.sparse.csr_array((data, indices, starts), (len(starts) - 1, S))
        matrix.check_format(full_check=True)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"{', '.join(_COMPRESSED)} are not a sparse matrix that fits r[s, a]: {error}"
        ) from None
    return matrix


def _names(fields: dict[str, Any], key: str, size: int) -> tuple[str, ...]:
    given = fields.get(key, size)
    if isinstance(given, list | np.ndarray):
        names = tuple(map(str, given))
    else:
        names = tuple(map(str, range(size))) if given == size else ()
    if len(names) != size:
        raise InputError(f"{key} must list {size} names, one for each that P has")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{key} lists the name {name!r} {times} times")
    return names
