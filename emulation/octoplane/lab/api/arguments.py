"""Checks what a script passes in. Each function names the argument in its `InputError`."""

import numbers
import operator
import os
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, SupportsIndex

from pydantic import TypeAdapter, ValidationError

from octoctl.model.errors import InputError
from octoplane.scenario.fields import Time
from octoplane.scenario.quantities import parse_bytes, parse_time_ps, read_named

# Whole numbers may be NumPy's. A size may also be text, as in a scenario.
Whole = SupportsIndex
Size = SupportsIndex | str

_MAX_WHOLE = 2**64 - 1
_MAX_SLOWDOWN = 10**9
_DEEPEST = 32
_TIME = TypeAdapter(Time)


def wrong(name: str, expected: str, value: object) -> InputError:
    return InputError(f"{name} must be {expected}, not {reprlib.repr(value)}")


def is_whole(value: Any) -> bool:
    """A bool is not, since it is far likelier to be a mistake than a count."""
    with suppress(TypeError):
        return operator.index(value) is not None and not isinstance(value, bool)
    return False


def whole(name: str, value: Any, most: int = _MAX_WHOLE) -> int:
    if not is_whole(value):
        raise wrong(name, "a whole number", value)
    if not 0 <= (number := operator.index(value)) <= most:
        raise InputError(f"{name} must be from 0 to {most}, not {number}")
    return number


def size(name: str, value: object, most: int = _MAX_WHOLE) -> int:
    if isinstance(value, str):
        value = read_named(name, parse_bytes, value)
    if not is_whole(value):
        raise wrong(name, 'a whole number of bytes, or a size such as "1MiB"', value)
    return whole(name, value, most)


def duration_ps(name: str, value: Any) -> int:
    time_ps = read_named(name, parse_time_ps, value)
    try:
        _TIME.validate_python(value)
    except ValidationError:
        raise InputError(f"{name}: {value} is too long; the limit is 3600s") from None
    return time_ps


def data(name: str, value: Any) -> bytes:
    """Whatever holds bytes, such as a NumPy array."""
    with suppress(TypeError, ValueError):
        if not isinstance(value, numbers.Number) and not is_whole(value):
            return bytes(value)
    raise wrong(name, "bytes, or an object that holds bytes", value)


def flag(name: str, value: object) -> bool:
    if _plain(name, value, _DEEPEST) not in (False, True, None):
        raise wrong(name, "True or False", value)
    return bool(value)


def text(name: str, value: object, example: str) -> str:
    if not isinstance(value, str):
        raise wrong(name, f'a name such as "{example}"', value)
    return str(value)


def path(name: str, value: Any) -> Path:
    with suppress(TypeError):
        if "\0" not in (spelt := os.fspath(value)):
            return Path(spelt)
    raise wrong(name, "a path", value)


def slowdown(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong("slowdown", "a number", value)
    if value < 1 or not value <= _MAX_SLOWDOWN:
        raise InputError(f"slowdown must be at least 1 and at most {_MAX_SLOWDOWN:,}, not {value}")
    number = float(value)
    return int(number) if number.is_integer() else number


def keys(name: str, value: object) -> dict[str, Any]:
    """A scenario or one of its entries, in Python's own types."""
    if not isinstance(value, Mapping):
        raise wrong(name, "a dict, with keys as in a scenario file", value)
    plain: dict[str, Any] = _plain(name, value, _DEEPEST)
    return plain


def _plain(name: str, value: Any, depth: int) -> Any:
    if not depth:
        raise InputError(f"{name} is nested too deeply, or holds itself")
    if isinstance(value, Mapping):
        return {str(key): _plain(name, each, depth - 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(name, each, depth - 1) for each in value]
    # NumPy's scalars and arrays have this method.
    return _plain(name, value.tolist(), depth - 1) if hasattr(value, "tolist") else value
