"""Standard output and error that survive a narrow encoding, and a reader that leaves early."""

import codecs
import errno
import io
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ERRORS = "octoplane.spell"
# Click writes UTF-8 to a stream that says `ascii`, with `?` for the bytes of a file's name.
_ASCII = "octoplane_ascii"
_SPELLINGS = {
    "µ": "u", "μ": "u", "→": ">", "←": "<", "±": "+/-", "×": "x", "–": "-", "−": "-", "…": "...",
    "━": "=", "─": "-", "░": ".", "·": ".", "●": "o", "✕": "x", "○": "-",
    "└": "`", "├": "|", "—": "--",
}  # fmt: skip


def _spell(error: UnicodeError) -> tuple[str | bytes, int]:
    """Returns an ASCII spelling of one character that the stream's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    character, after = error.object[error.start], error.start + 1
    if "\udc80" <= character <= "\udcff":
        # This is a byte of a file name, and goes out as it came in.
        return character.encode(errors="surrogateescape"), after
    return _SPELLINGS.get(character) or ascii(character)[1:-1], after


def _find_codec(name: str) -> codecs.CodecInfo | None:
    if name != _ASCII:
        return None
    plain = codecs.lookup("ascii")
    return codecs.CodecInfo(
        plain.encode,
        plain.decode,
        incrementalencoder=plain.incrementalencoder,
        incrementaldecoder=plain.incrementaldecoder,
        name=_ASCII,
    )


class _Outlasting(io.FileIO):
    """A file that drops what is written to it once its pipe or its terminal has closed."""

    def write(self, data: "ReadableBuffer", /) -> Any:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return memoryview(data).nbytes


def _own_streams() -> dict[str, io.TextIOWrapper]:
    """Returns standard output and error, except one that is closed or has been replaced."""
    streams = {name: getattr(sys, name) for name in ("stdout", "stderr")}
    return {
        name: stream
        for name, stream in streams.items()
        if stream is not None and stream is getattr(sys, f"__{name}__")
    }


def spell_out_symbols() -> None:
    """Makes the standard streams spell a symbol that the locale lacks, such as `µ` as `u`."""
    codecs.register(_find_codec)
    codecs.register_error(_ERRORS, _spell)
    for stream in _own_streams().values():
        is_ascii = codecs.lookup(stream.encoding).name == "ascii"
        stream.reconfigure(encoding=_ASCII if is_ascii else stream.encoding, errors=_ERRORS)


def outlast_reader() -> None:
    """Lets a command finish its files after `| head -1` has gone."""
    for name, stream in _own_streams().items():
        stream.flush()
        buffer = io.BufferedWriter(_Outlasting(stream.fileno(), "w", closefd=False))
        lasting = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
        setattr(sys, name, lasting)
