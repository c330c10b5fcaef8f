"""The two sides of a relation as the claim's code writes them, so that a report can name its numbers."""

import ast
import itertools
from types import CodeType

from theorycheck.engine.definitions import parsed
from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import Unmet, evaluation, relations_of
from theorycheck.spaces.domain import Point

_LONGEST = 80  # characters; more is no longer a name


def written_sides(probe: Probe, point: Point, position: int) -> tuple[str, str]:
    """The arguments of the `le`, `ge` or `eq` that made one of the relations that a case returns.

    They are empty where the source is not at hand, or where the call does not spell them out.
    """
    evaluation.sites = sites = {}
    try:
        relation = relations_of(probe.call(point))[position]
        return _arguments(*sites[relation])
    except (Exception, SystemExit, Unmet):  # floats may go wrong on a case that exact numbers decide
        return "", ""
    finally:
        evaluation.sites = None


def _arguments(code: CodeType, offset: int) -> tuple[str, str]:
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    for call in ast.walk(parsed(code.co_filename)):
        if isinstance(call, ast.Call) and (call.end_lineno, call.end_col_offset) == (line, column):
            direct = ast.unparse(call.func).rpartition(".")[2] in ("le", "ge", "eq")  # not map(le, …)
            if direct and len(call.args) == 2 and not any(isinstance(x, ast.Starred) for x in call.args):
                lhs, rhs = (text if len(text) <= _LONGEST else "" for text in map(ast.unparse, call.args))
                return lhs, rhs
    return "", ""
