"""Reading text however it was saved or typed."""

import codecs
from pathlib import Path

from octoctl.model.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_PLAIN = {"\r\n": "\n", "\r": "\n", "\u00a0": " ", "\u202f": " ", "\u200b": "", "\ufeff": ""}
MAX_LINES = 1_000_000


def read_text(path: Path, most_bytes: int) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line ends. Lines end in \\n in the result."""
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}") from None
    if len(raw) > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes >> 20} MiB")
    text = _decode(raw, path)
    for odd, plain in _PLAIN.items():
        text = text.replace(odd, plain)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more lines than the limit of {MAX_LINES:,}")
    return text.rstrip("\x1a")


def keyword(typed: object) -> str:
    """`Link-Rate` is `link_rate`."""
    return str(typed).lower().replace("-", "_").replace(" ", "_")


def _decode(raw: bytes, path: Path) -> str:
    for encoding in _encodings(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{path} is not a text file")


def _encodings(raw: bytes) -> list[str]:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return [encoding]
    if 0 in raw[:2]:
        return ["utf-16-be" if raw[0] == 0 else "utf-16-le"]
    return ["utf-8", "cp1252"]
