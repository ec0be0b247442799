"""A user's text, made safe to show in any format."""

import re

# Control characters, and what XML forbids besides.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def as_unicode(text: str) -> str:
    """Reads as UTF-8 the bytes of a file name or an argument that the locale could not decode."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def printable(text: str) -> str:
    """Returns the text on one line, with each control character spelt out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], as_unicode(text))
