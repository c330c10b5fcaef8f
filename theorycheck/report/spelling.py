"""Marks, signs and Greek letters in ASCII, for an output whose encoding lacks them."""

import codecs
import re
import unicodedata

SPELL = "theorycheck.spell"
"""The ``errors=`` of an encoder that spells out what it cannot encode."""

_SIGNS = {
    "✓": "ok", "✗": "FAIL", "█": "#", "…": "...", "–": "-", "—": "--", "’": "'", "“": '"', "”": '"',
    "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~=", "≲": "<~", "≳": ">~", "≪": "<<", "≫": ">>", "∼": "~",
    "−": "-", "±": "+/-", "×": "x", "·": "*", "⋅": "*", "∗": "*", "⋆": "*", "′": "'", "∣": "|", "‖": "||",
    "→": "->", "←": "<-", "↦": "|->", "⇒": "=>", "⟹": "=>", "⇔": "<=>", "⟺": "<=>", "⟨": "<", "⟩": ">",
    "∞": "inf", "√": "sqrt", "∑": "sum", "∏": "prod", "∇": "grad", "∂": "d", "∈": "in", "∉": "not in",
    "⌊": "floor(", "⌋": ")", "⌈": "ceil(", "⌉": ")", "∝": "proportional to", "§": "section ", "⁄": "/",
    "\u0302": "_hat", "\u0303": "_tilde", "\u0304": "_bar", "⊤": "T", "≡": "==", "⋯": "...",
}  # fmt: skip
_SCRIPTS = {"<super>": "^", "<sub>": "_"}


def legible(text: str, encoding: str) -> str:
    """``text`` with only the characters that ``encoding`` has."""
    return text.encode(encoding, SPELL).decode(encoding)


def script_mark(character: str) -> str:
    """``^`` for a raised character, ``_`` for a lowered one, and otherwise nothing."""
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "") if character else ""


def _spell(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text, start = error.object, error.start
    end, before = start + 1, text[start - 1 : start]
    if mark := script_mark(text[start]):
        while script_mark(text[end : end + 1]) == mark:
            end += 1
        word = "".join(map(_word, text[start:end]))
        word = mark + (word if re.fullmatch(r"-?\w+", word) else f"({word})")
    else:
        word = _word(text[start])
    # Spaces keep γV from becoming one name, and x²3 from becoming x^23.
    if word[0].isalpha() and before.isascii() and before.isalpha():
        word = " " + word
    after = text[end : end + 1]
    runs_on = (after.isalnum() or _SIGNS.get(after, "").isalpha()) and not script_mark(after)
    if runs_on and word[-1].isalnum() and not word.startswith("\\"):
        word += " "
    return word, end


def _word(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        return "".join(map(_word, plain))
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        return name if greek[1] == "SMALL" else name.capitalize()
    return character.encode("ascii", "backslashreplace").decode()


codecs.register_error(SPELL, _spell)
