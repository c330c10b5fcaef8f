"""Text with LaTeX between dollars, as MathML or as Unicode. Both come from latex2mathml's one parse."""

import functools
import html
import re
import unicodedata
from xml.etree.ElementTree import Element, tostring

# As in pandoc, a formula does not start or end with a space, so that "$5 and $6" is text.
FORMULA = re.compile(r"(?<!\\)\$\$?(?=\S)((?:[^$\\]|\\.)+?)(?<=\S)\$\$?(?!\d)", re.DOTALL)

_LAYOUT = {"accent", "columnalign", "fence", "form", "linethickness", "mathvariant", "stretchy", "width"}
_LAYOUT |= {"displaystyle", "lspace", "rspace", "maxsize", "minsize", "movablelimits", "scriptlevel"}
_RELATIONS = set("=<>≤≥≠≈≲≳≍∈∉→←↦⇒⇔⟹⟺∝∼~≡⊂⊆∣≪≫")
_GAP = "\u2009"  # a space that is needed only between two letters
_BRACKETS = set("()[]{}|‖⟨⟩⌊⌋⌈⌉")
_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0304", "˙": "\u0307"}
_RAISED = dict(zip("0123456789+−()nitkH⊤*⋆′", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱᵗᵏᴴᵀ**′", strict=True))
_LOWERED = dict(zip("0123456789+−()ahijknst", "₀₁₂₃₄₅₆₇₈₉₊₋₍₎ₐₕᵢⱼₖₙₛₜ", strict=True))


def as_html(text: str) -> str:
    """Escaped text with its formulas in MathML. A formula that does not parse is shown as it was typed."""
    parts = FORMULA.split(text)
    return "".join(_mathml(part) if i % 2 else html.escape(part) for i, part in enumerate(parts))


def as_unicode(text: str) -> str:
    """Text with its formulas on one line of Unicode."""

    def convert(match: re.Match[str]) -> str:
        tree = parse(match[1])
        if tree is None:
            return match[0]
        return " ".join(re.sub(f"{_GAP}(?=[‖/−({{|)\\],])|(?<=[−/({{\\[]){_GAP}", "", _line(tree)).split())

    return FORMULA.sub(convert, text)


def parse(latex: str) -> Element | None:
    """A formula's MathML with only the attributes that lay it out, or None if it is not understood."""
    from latex2mathml.converter import convert_to_element

    if re.search(r"\\(def|newcommand|newenvironment|DeclareMathOperator)\b", latex):  # may never end
        return None
    try:
        tree = convert_to_element(latex)
    except Exception:  # the parser has a dozen unrelated exception classes
        return None
    for node in tree.iter():
        node.attrib = {name: value for name, value in node.attrib.items() if name in _LAYOUT}
        node.text = html.unescape(node.text or "")
        if re.match(r"\\[a-zA-Z]", node.text):  # an unknown macro
            return None
    return tree


@functools.lru_cache(4096)
def _mathml(latex: str) -> str:
    """A formula as several ``<math>`` elements, cut before operators, since MathML cannot break a line."""
    tree = parse(latex)
    if tree is None:
        return f"<code>{html.escape(latex)}</code>"
    _polish(tree)
    pieces, depth = [""], 0
    for node in tree[0] if len(tree) == 1 and tree[0].tag == "mrow" else tree:
        symbol = node.text or ""
        depth += (symbol in ("(", "[", "{")) - (symbol in (")", "]", "}"))
        if depth <= 0 and symbol in (*_RELATIONS, "+") and pieces[-1].count("</") > 7:
            pieces.append("<mrow></mrow>")  # keeps the operator infix
        pieces[-1] += tostring(node, encoding="unicode", method="html")
    return "<wbr>".join(f"<math>{piece}</math>" for piece in pieces)


def _polish(tree: Element) -> None:
    """Bring a browser's spacing nearer to TeX's."""
    leaves = [node for node in tree.iter() if node.text]
    for before, node, after in zip([None, *leaves], leaves, [*leaves[1:], None], strict=False):
        text = node.text or ""
        if node.tag == "mo" and text in (*_BRACKETS, "/", "∂") and "form" not in node.attrib:
            node.attrib = {"stretchy": "false", "lspace": "0", "rspace": "0", **node.attrib}
        elif node.tag != "mtext" and len(text) > 1 and text.isalpha():  # log, max, …
            left = before is not None and (before.tag in ("mi", "mn") or before.text == ")")
            right = after is not None and after.text not in ("(", "[", "{")
            node.tag = "mo"
            node.attrib |= {"lspace": "0.17em" if left else "0", "rspace": "0.17em" if right else "0"}
        elif text == "*":
            node.text = "∗"
    for node in tree.iter("msup"):
        if node[-1].text == "′":  # the glyph is raised already
            node.tag = "mrow"


def _line(node: Element, tight: bool = False) -> str:
    """A tree on one line, with brackets wherever the layout had been doing their job."""
    text, tag = node.text or "", node.tag
    if tag == "mspace":
        return " "
    if tag in ("msub", "msup", "msubsup", "munder", "mover", "munderover") and len(node) > 1:
        base, scripts = _line(node[0], tight), [_line(child, True).strip() for child in node[1:]]
        if tag == "mover" and scripts[0] in _ACCENTS:
            return unicodedata.normalize("NFC", base + _ACCENTS[scripts[0]])
        marks = "^" if tag in ("msup", "mover") else "_^"
        written = "".join(map(_script, marks, scripts))
        base = f"({base})" if node[0].tag == "mfrac" else base
        open_ended = base.endswith((_GAP, "∑", "∏")) or re.search(r"[_^]\w+$", written)
        return base.rstrip() + written + (_GAP if open_ended and not tight else "")
    if tag == "mfrac" and len(node) == 2:
        top, bottom = (_line(child, tight).strip() for child in node)
        if node.get("linethickness") == "0":
            return f"{top} choose {bottom}"
        return f" {_grouped(top) if re.search('[-+−/]', top) else top}/{_grouped(bottom)} "
    if tag == "mroot" and len(node) == 2:
        return f"{_grouped(_line(node[0]))}^(1/{_line(node[1])})"
    if tag == "msqrt":
        return "√" + _grouped("".join(_line(child, tight) for child in node).strip())
    if len(node):
        joint = {"mtable": "; ", "mtr": " "}.get(tag, "")
        return re.sub(r" +(?=[)\],])|(?<=[(\[]) +", "", joint.join(_line(child, tight) for child in node))
    if tight:
        return text
    if text in _RELATIONS or text == "+":
        return f" {text} "
    if len(text) > 1 and text.isalpha() and text.islower():  # log, max, …
        return f"{_GAP}{text}{_GAP}"
    return text + " " * (text == ",")


def _script(mark: str, text: str) -> str:
    small = _RAISED if mark == "^" else _LOWERED
    if all(character in small for character in text):
        return "".join(small[character] for character in text)
    return mark + (text if len(text) == 1 or text.isalpha() else f"{{{text}}}")


def _grouped(text: str) -> str:
    whole = re.fullmatch(r"[\d.]+|[^\W\d][⁰¹²³⁴-⁹ₐ-ₜ₀-₉]*|\([^()]*\)[⁰¹²³⁴-⁹]*", text)
    return text if whole else f"({text})"
