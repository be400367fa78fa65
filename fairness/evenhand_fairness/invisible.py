"""Showing a reviewer all that a text holds."""

import unicodedata


def spell_out(text: str, keep: str = "") -> str:
    """Return `text` with its control and invisible characters as escapes, except those in `keep`."""
    return "".join(c if _is_visible(c) or c in keep else ascii(c)[1:-1] for c in text)


def _is_visible(character: str) -> bool:
    # The two joiners are part of ordinary emoji and of Persian and Indic spelling.
    return character.isprintable() or character in "\u200c\u200d" or unicodedata.category(character) == "Zs"
