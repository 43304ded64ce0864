"""Unicode normalisation for cells, column names and running text."""

import unicodedata

ASCII_QUOTES = {"\u2018": "'", "’": "'", "“": '"', "”": '"'}
# NFKC keeps these, and they are invisible: NUL, the byte-order mark and the zero-width space.
INVISIBLE_CHARACTERS = "\0\ufeff\u200b"


def normalise_whitespace(text: str) -> str:
    """Compose accents (NFC), strip the ends, and replace each run of whitespace with one space."""
    for character in INVISIBLE_CHARACTERS:
        text = text.replace(character, "")
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold_width(text: str) -> str:
    """Replace full-width and other compatibility characters with their ordinary forms (NFKC)."""
    return unicodedata.normalize("NFKC", text)


def fold_case(text: str) -> str:
    """A key that is equal for texts that differ only in letter case or character width."""
    return fold_width(text).casefold()


def normalise_prose(text: str) -> str:
    """Lower-case `text`, apply NFKC, and replace typographic quotes with ASCII ones."""
    text = fold_width(text).lower()
    for typographic, plain in ASCII_QUOTES.items():
        text = text.replace(typographic, plain)
    return text


def strip_accents(text: str) -> str:
    """Decompose `text` (NFKD) and remove its combining marks."""
    text = unicodedata.normalize("NFKD", text)
    return text.translate({ord(mark): None for mark in set(text) if unicodedata.combining(mark)})
