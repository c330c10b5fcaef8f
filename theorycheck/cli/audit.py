"""``theorycheck audit``: check someone's function in one of the roles of `theorycheck.audit`."""

import contextlib
import difflib
import importlib.util
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import theorycheck.audit as audits
from theorycheck.cli.options import flag, read_pair, read_value, read_values
from theorycheck.errors import InputError

_TOOLS = ("Environment", "Role", "as_test")
ROLES = [name.replace("_", "-") for name in vars(audits)["__all__"] if name not in _TOOLS]

_GRADED = {"estimate": "estimate", "bonus": "bonus", "backup": "backup", "whole": "ucb_vi"}

Text = str | None


def audit(
    role: Annotated[
        str,
        typer.Argument(help=f"Your own, as FILE.py:ROLE, or one of: {', '.join(ROLES)}.", show_default=False),
    ],
    subject: Annotated[str, typer.Argument(help="MODULE:FUNCTION or FILE.py:FUNCTION.", show_default=False)],
    returns: Annotated[Text, flag("--returns", "A,B", "Such as values, q or policy.")] = None,
    epsilon: Annotated[Text, flag("--epsilon", "X", "The absolute error that it promises.")] = None,
    relative: Annotated[Text, flag("--relative", "X", "The error, as a share of the largest value.")] = None,
    layout: Annotated[Text, flag("--layout", "SAS", "The axes of P: SAS, ASS or SSA.")] = None,
    states: Annotated[Text, flag("--states", "LO,HI", "Narrow the number of states.")] = None,
    actions: Annotated[Text, flag("--actions", "LO,HI", "Narrow the number of actions.")] = None,
    gamma: Annotated[
        Text, flag("--gamma", "LO,HI", "The discount. 1 adds undiscounted tasks, for a planner.")
    ] = None,
    loops: Annotated[Text, flag("--loops", "KIND", "In those tasks: none, costly, free or any.")] = None,
    rewards: Annotated[Text, flag("--rewards", "LO,HI", "Narrow the rewards.")] = None,
    cases: Annotated[Text, flag("--cases", "N", "How many cases to try.")] = None,
    timeout: Annotated[Text, flag("--timeout", "SECONDS", "When to stop one call.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed that fixes the cases.")] = 0,
    option: Annotated[
        list[str] | None, flag("--option", "KEY=VALUE", "Any other option of the role.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
    out: Annotated[Path | None, flag("--out", "DIR", "Also write results.json there.")] = None,
) -> None:
    """Check an implementation of your own against exact answers.

    grade-ucb-vi takes a module or a file, and scores its functions estimate, bonus, backup and ucb_vi.
    """
    from theorycheck.cli.loading import load_names
    from theorycheck.engine.results import Record
    from theorycheck.files import write_atomically
    from theorycheck.report.folder import write_run

    if ":" not in role and (role := role.replace("_", "-")) not in ROLES:
        nearest = difflib.get_close_matches(role, ROLES, 1) or ROLES
        raise InputError(f"there is no role {role!r}; try {', '.join(nearest)}, or your own as FILE.py:ROLE")
    texts = {"returns": returns, "epsilon": epsilon, "relative": relative, "layout": layout, "states": states}
    texts |= {"actions": actions, "gamma": gamma, "rewards": rewards, "cases": cases, "timeout": timeout}
    texts |= {"loops": loops}
    texts |= dict(read_pair(text, "--option") for text in option or ())
    options: dict[str, Any] = {"seed": seed} | {
        name: _parsed(text) for name, text in texts.items() if text is not None
    }

    grading = role == "grade-ucb-vi"
    for name in options.keys() & (_GRADED.keys() if grading else {"fn"}):
        raise InputError(f"there is no option {name!r}; functions come from the second argument")
    with contextlib.redirect_stdout(sys.stderr):  # what a module prints on import must not spoil the JSON
        run = _own_role(role) if ":" in role else getattr(audits, role.replace("-", "_"))
        loaded: Any = load_names(subject) if grading else _loaded(subject)
    if grading:
        options |= {part: loaded.get(name) for part, name in _GRADED.items()}
        grades = run(**options)
        document, ok = (
            json.dumps(grades, indent=2) + "\n",
            all(t["verdict"] == "held" for t in grades["tests"]),
        )
        parts = (f"{t['name']}: {t['score']:g} of {t['max_score']:g}\n{t['output']}" for t in grades["tests"])
        text = "\n\n".join([*parts, f"Score: {grades['score']:g} of {grades['max_score']:g}"])
    else:
        result = run(loaded, **options)
        record = Record(results=[result], seed=seed)
        document, ok, text = record.dumps(), result.ok, str(result)
    print(json.dumps(json.loads(document), indent=2 if grading else None) if as_json else text)  # in ASCII
    if out is not None:
        write_atomically(out / "results.json", document) if grading else write_run(record, out)
    raise typer.Exit(0 if ok else 1)


def _own_role(spec: str) -> Any:
    """The role that ``FILE.py:name`` or ``module:name`` names."""
    from theorycheck.cli.loading import load_names

    source, _, name = spec.rpartition(":")
    file = Path(source)
    if file.suffix == ".py" and file.is_file() and file.stem.isidentifier():
        # As a module where it can be one: a subject that imports a class from it must get the same class.
        sys.path.insert(0, str(file.resolve().parent))
        if _is_module(file):
            source = file.stem
    role = load_names(source).get(name)
    if not isinstance(role, audits.Role):
        raise InputError(f"{spec} is not an audit.Role")
    return role


def _loaded(spec: str) -> Any:
    """The subject. A file that was imported for the role is not run again."""
    from theorycheck.cli.loading import load_function

    source, _, name = spec.rpartition(":")
    file = Path(source)
    if file.suffix == ".py" and file.stem in sys.modules and _is_module(file):
        return load_function(f"{file.stem}:{name}")
    return load_function(spec)


def _is_module(file: Path) -> bool:
    """Whether importing a file's stem gives that file."""
    with contextlib.suppress(ImportError, ValueError):
        found = importlib.util.find_spec(file.stem)
        return found is not None and Path(found.origin or "").resolve() == file.resolve()
    return False


def _parsed(text: str) -> Any:
    if text.lstrip().startswith("{"):  # JSON, whose commas do not separate values
        return read_value(text)
    values = read_values(text)
    return values[0] if len(values) == 1 else tuple(values)
