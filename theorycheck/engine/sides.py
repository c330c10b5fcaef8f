"""The two sides of a relation as the claim's code writes them, so that a report can name its numbers."""

import ast
import itertools
import linecache
from types import CodeType

from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import Relation, Unmet, eq, evaluation, ge, le, relations_of
from theorycheck.spaces.domain import Point

_LONGEST = 80  # characters; more is no longer a name


def written_sides(probe: Probe, point: Point, position: int) -> tuple[str, str]:
    """The arguments of the `le`, `ge` or `eq` that made one of the relations that a case returns.

    They are empty where the source is not at hand, or where the call does not spell them out.
    """
    sites: dict[Relation, tuple[CodeType, int]] = {}
    evaluation.sites = sites
    try:
        relation = relations_of(probe.call(point))[position]
        code, offset = sites[relation]
        # A keyword of the claim may hold the relation, as in ``at_most=le``.
        keywords = probe.claim.keywords if code is probe.claim.code else {}
        aliases = [name for name, value in keywords.items() if value is le or value is ge or value is eq]
        return _arguments(code, offset, ["le", "ge", "eq", *aliases])
    except (Exception, SystemExit, Unmet):  # floats may go wrong on a case that exact numbers decide
        return "", ""
    finally:
        evaluation.sites = None


def _arguments(code: CodeType, offset: int, makers: list[str]) -> tuple[str, str]:
    first, last, start, end = next(itertools.islice(code.co_positions(), offset // 2, None))
    if first is None or last is None:
        return "", ""
    lines = [line.encode() for line in linecache.getlines(code.co_filename)[first - 1 : last]]
    lines[-1] = lines[-1][:end]  # columns count bytes
    match ast.parse(b"".join(lines)[start:], mode="eval").body:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [lhs, rhs]) if name in makers:
            return _text(lhs), _text(rhs)
    return "", ""  # such as map(le, …)


def _text(side: ast.expr) -> str:
    text = ast.unparse(side)
    return "" if isinstance(side, ast.Starred) or len(text) > _LONGEST else text
