"""Cutting a formula's MathML into pieces between which a line may end, since MathML cannot break one."""

from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element

_NARROW = 24  # characters, which fit beside a line's number on a phone
_SHORTEST = 6  # characters; a shorter start, such as "Q ≤", stays with what follows it
_OPENING, _CLOSING = set("([{"), set(")]}")
_SIGNS = set("+−")


def pieces(tree: Element, relations: Collection[str]) -> list[list[Element]]:
    """A formula is cut at its outermost relations and signs, and further only where a piece is too wide."""
    found: list[list[Element]] = []
    for outermost, run in _runs(list(_flat(tree)), relations):
        so_far = sum(map(_width, found[-1])) if found else 0
        if not found or (outermost and so_far > _SHORTEST) or so_far + sum(map(_width, run)) > _NARROW:
            found.append([])
        found[-1] += run
    return found


def _flat(group: Element) -> Iterator[Element]:
    """A group's items. A wide group within it is opened, though its brackets then cannot grow."""
    for node in group:
        if node.tag == "mrow" and (len(group) == 1 or _width(node) > _NARROW / 2):
            yield from _flat(node)
        else:
            yield node


def _runs(items: list[Element], relations: Collection[str]) -> list[tuple[bool, list[Element]]]:
    """The stretches that are never cut, and whether each starts with a sign outside all brackets."""
    runs: list[tuple[bool, list[Element]]] = []
    depth, before = 0, None
    for node in items:
        symbol = node.text or ""
        follows_term = before is not None and before not in {*_OPENING, *_SIGNS, *relations, ","}
        sign = follows_term and (symbol in _SIGNS or symbol in relations) and symbol != "∣"
        factor = follows_term and "".join(node.itertext())[:1] in ("∑", "∏", "[", "(") and before in _CLOSING
        if (
            before is None
            or sign
            or factor
            or before in (",", ";")
            or (node.tag == "mspace" and follows_term)
        ):
            runs.append((sign and depth <= 0, []))
        runs[-1][1].append(node)
        depth += (symbol in _OPENING) - (symbol in _CLOSING)
        before = symbol or ("".join(node.itertext())[-1:] if node.tag == "mrow" else "")
    return runs


def _width(node: Element) -> float:
    """Roughly, in characters."""
    widths = list(map(_width, node))
    if node.tag in ("mfrac", "mtable", "munder", "mover", "munderover"):
        return max(widths, default=0)
    if node.tag in ("msub", "msup", "msubsup") and len(widths) > 1:
        return widths[0] + 0.7 * max(widths[1:])
    return sum(widths) + len(node.text or "") + (1 if node.text in (*_SIGNS, "∑") else 0)
