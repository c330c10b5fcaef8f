"""Text with LaTeX between dollars, as MathML or as Unicode. Both come from latex2mathml's one parse."""

import contextlib
import functools
import html
import itertools
import re
import unicodedata
from collections.abc import Mapping
from xml.etree.ElementTree import Element, tostring

from theorycheck.report.breaking import pieces

# As in pandoc, a formula does not start or end with a space, so that "$5 and $6" is text.
FORMULA = re.compile(r"(?<!\\)\$\$?(?=\S)((?:[^$\\]|\\.)+?)(?<=\S)\$\$?(?!\d)", re.DOTALL)

_ID = re.compile(r"\b([^\W_]+(?:[._-][^\W_]+)+)")  # an id of one word could be just that word

_LAYOUT = {"accent", "columnalign", "fence", "form", "linethickness", "mathvariant", "stretchy", "width"}
_LAYOUT |= {"displaystyle", "lspace", "rspace", "maxsize", "minsize", "movablelimits", "scriptlevel"}
SCRIPTED = ("msub", "msup", "msubsup", "munder", "mover", "munderover")
_TAGS = {"math", "mrow", "mstyle", "mpadded", "mphantom", "mi", "mn", "mo", "mtext", "mspace", *SCRIPTED}
_TAGS |= {"mfrac", "msqrt", "mroot", "mtable", "mtr", "mtd"}
_RELATIONS = set("=<>≤≥≠≈≲≳≍∈∉→←↦⇒⇔⟹⟺∝∼~≡⊂⊆∣≪≫≰≱≮≯≉≢≁⊄⊈⇏")
_SEPARATORS = {"", *_RELATIONS, *"+−±,;:."}
_STROKE = "⧸"
_GAP = "\u2009"  # a space that is needed only between two letters
_BRACKETS = set("()[]{}|‖⟨⟩⌊⌋⌈⌉")
_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0304", "˙": "\u0307", "→": "\u20d7"}
_ACCENT_NAMES = {"^": "hat", "~": "tilde", "¯": "bar", "―": "bar", "˙": "dot", "→": "vec"}
_RAISED = dict(zip("0123456789+−()nitkH⊤*⋆′", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱᵗᵏᴴᵀ**′", strict=True))
_LOWERED = dict(zip("0123456789+−()ahijknst", "₀₁₂₃₄₅₆₇₈₉₊₋₍₎ₐₕᵢⱼₖₙₛₜ", strict=True))


def as_html(text: str, anchors: Mapping[str, str] | None = None) -> str:
    """Escaped text with its formulas in MathML. A formula that does not parse is shown as it was typed.

    An id that has one of the ``anchors`` becomes a link.
    """
    parts = FORMULA.split(text)
    return "".join(_mathml(part) if i % 2 else _linked(part, anchors or {}) for i, part in enumerate(parts))


def _linked(text: str, anchors: Mapping[str, str]) -> str:
    return "".join(
        f'<a href="#{html.escape(anchors[part])}">{html.escape(part)}</a>'
        if i % 2 and part in anchors
        else html.escape(part)
        for i, part in enumerate(_ID.split(text))
    )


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
        if node.tag == "menclose" and node.get("notation") == "box":
            node.tag = "mrow"
        node.attrib = {name: value for name, value in node.attrib.items() if name in _LAYOUT}
        node.text = html.unescape(node.text or "")
        if re.match(r"\\[a-zA-Z]", node.text):  # an unknown macro
            return None
        if node.tag not in _TAGS:  # such as the stroke of \cancel, which would be lost
            return None
    _style_letters(tree, "")
    return tree if _negate(tree) else None


def _style_letters(node: Element, inherited: str) -> None:
    """Turn ``mathvariant``, which browsers ignore and a terminal lacks, into Unicode's styled letters."""
    variant = node.get("mathvariant", inherited)
    if variant and variant != "normal":
        node.attrib.pop("mathvariant", None)
        if node.tag != "mtext":
            node.text = "".join(_styled(character, variant) for character in node.text or "")
    for child in node:
        _style_letters(child, variant)


def _styled(character: str, variant: str) -> str:
    letter = re.sub(r"^(LATIN|GREEK) |LETTER ", "", unicodedata.name(character, ""))
    style = variant.upper().replace("BOLD-", "BOLD ")
    # ℝ, ℋ and a few others are older than the mathematical alphabets, and have shorter names.
    for name in (f"MATHEMATICAL {style} {letter}", f"{style.replace('FRAKTUR', 'BLACK-LETTER')} {letter}"):
        with contextlib.suppress(KeyError):
            return unicodedata.lookup(name)
    return character


def _negate(tree: Element) -> bool:
    """Join each stroke of ``\\not`` to the sign after it. False if one has no sign to strike."""
    for parent in list(tree.iter()):
        for stroke, sign in itertools.pairwise(list(parent)):
            if stroke.tag == "mpadded" and "".join(stroke.itertext()) == _STROKE and sign.text:
                sign.text = unicodedata.normalize("NFC", sign.text + "\u0338")
                parent.remove(stroke)
    return _STROKE not in "".join(tree.itertext())


@functools.lru_cache(4096)
def _mathml(latex: str) -> str:
    """A formula as several ``<math>`` elements, between which a line may end."""
    tree = parse(latex)
    if tree is None:
        return f"<code>{html.escape(latex)}</code>"
    _polish(tree)
    written = (
        "".join(tostring(node, encoding="unicode", method="html") for node in piece)
        for piece in pieces(tree, _RELATIONS)
    )
    # The empty rows keep an operator at a cut spaced as one between two terms.
    return "<math>" + "<mrow></mrow></math><wbr><math><mrow></mrow>".join(written) + "</math>"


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
    if tag in ("mspace", "mphantom"):
        return " "
    if tag in SCRIPTED and len(node) > 1:
        return _scripted(node, tight)
    if tag == "mfrac" and len(node) == 2:
        top, bottom = (_line(child, tight).strip() for child in node)
        if node.get("linethickness") == "0":
            return f"{top} choose {bottom}"
        return f"{top if _is_product(top) else _grouped(top)}/{_grouped(bottom)}"
    if tag == "mroot" and len(node) == 2:
        return f"{_grouped(_line(node[0]))}^(1/{_grouped(_line(node[1], True))})"
    if tag == "msqrt":
        inside = _grouped(_row(node, tight).strip())
        return "√" + inside + ("" if inside.endswith(")") else _GAP)
    if tag in ("mtable", "mtr"):
        return ("; " if tag == "mtable" else ", ").join(_line(child, tight).strip() for child in node)
    if len(node):
        return _row(node, tight)
    if tight:
        return text
    if text in _RELATIONS or text == "+":
        return f" {text} "
    if len(text) > 1 and text.isalpha() and text.islower():  # log, max, …
        return f"{_GAP}{text}{_GAP}"
    return ", " if text == "," else text


def _items(node: Element) -> list[Element]:
    """The children of a node, out of the groups that leave no mark on the page."""
    groups = ("mrow", "mstyle", "mpadded")
    return [item for child in node for item in (_items(child) if child.tag in groups else [child])]


def _row(node: Element, tight: bool) -> str:
    """Items side by side. A fraction or an nth root is bracketed unless it is a whole term."""
    items = _items(node)
    parts = [_line(item, tight) for item in items]
    for i, item in enumerate(items):
        if item.tag in ("mfrac", "mroot") and item.get("linethickness") != "0":
            before, after = "".join(parts[:i]).strip()[-1:], "".join(parts[i + 1 :]).strip()[:1]
            if before not in {*_SEPARATORS, *"([{⌊⌈"} or after not in {*_SEPARATORS, *")]}⌋⌉"}:
                parts[i] = f"({parts[i]})"
    return re.sub(r" +(?=[)\],])|(?<=[(\[]) +", "", "".join(parts))


def _scripted(node: Element, tight: bool) -> str:
    base, scripts = _line(node[0], tight), [_line(child, True).strip() for child in node[1:]]
    if node.tag == "mover" and scripts[0] in _ACCENTS:
        if len(base) > 1:  # an accent would sit on the last letter alone
            return f"{_GAP}{_ACCENT_NAMES[scripts[0]]}({base.strip()})"
        return unicodedata.normalize("NFC", base + _ACCENTS[scripts[0]])
    marks = "^" if node.tag in ("msup", "mover") else "_^"
    written = "".join(map(_script, marks, scripts))
    inner = _items(node[0]) if node[0].tag in ("mrow", "mstyle") else [node[0]]
    last = inner[-1].tag if inner else ""
    spanned = node.tag in ("munder", "mover") and len(inner) > 1 and not base.strip().isalpha()
    if spanned or last in ("mfrac", "mroot", "msqrt") or (last in ("msup", "msubsup") and node.tag != "msub"):
        base = f"({base.strip()})"
    open_ended = base.endswith((_GAP, "∑", "∏")) or re.search(r"[_^]\w+$", written)
    return base.rstrip() + written + (_GAP if open_ended and not tight else "")


def _is_product(text: str) -> bool:
    """Whether a numerator needs no brackets: it has no operator, and no word such as log."""
    return not any(c in f"-/{_GAP}" or (unicodedata.category(c) == "Sm" and c not in "|∞√∂∇") for c in text)


def _script(mark: str, text: str) -> str:
    small = _RAISED if mark == "^" else _LOWERED
    if all(character in small for character in text):
        return "".join(small[character] for character in text)
    return mark + (text if len(text) == 1 or text.isalpha() else f"{{{text}}}")


def _grouped(text: str) -> str:
    whole = re.fullmatch(r"[\d.]+|[^\W\d][⁰¹²³⁴-⁹ₐ-ₜ₀-₉]*|\([^()]*\)[⁰¹²³⁴-⁹]*", text)
    return text if whole else f"({text})"
