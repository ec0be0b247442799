"""Converts records to and from the dictionaries that `json` writes and reads.

A record is a frozen dataclass whose fields are its JSON keys, in order. Pydantic could do this,
but Mininet's host agents make events too, and it is slow to import.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, fields, is_dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

Json = dict[str, Any]

R = TypeVar("R")
_Convert = Callable[[Any], Any]


def optional(along_with: str | None = None) -> Any:
    """Declares a field that defaults to None, and whose key is left out while it is None.

    With `along_with`, the key is left out while that other field is None.
    """
    return field(default=None, kw_only=True, metadata={"optional": along_with})


def to_json(record: object, first: Json | None = None) -> Json:
    """Returns a record's keys and values, after those of `first`.

    Plain lists and mappings are shared, not copied.
    """
    _, optionals, nested = _layout(record.__class__)
    data = (first or {}) | vars(record)
    for name, decider in optionals:
        if getattr(record, decider) is None:
            del data[name]
    for name, encode, _decode in nested:
        if data.get(name) is not None:
            data[name] = encode(data[name])
    return data


def from_json(cls: type[R], data: Mapping[str, Any], **given: object) -> R:
    """Returns the record that `data` describes, ignoring keys that a later release has added.

    `given` supplies fields that have no key. Raises TypeError if a key without a default is
    missing, or a value has the wrong shape.
    """
    names, _, nested = _layout(cls)
    values = given
    for name in names:
        if name in data and name not in given:
            values[name] = data[name]
    for name, _encode, decode in nested:
        if values.get(name) is not None:
            values[name] = decode(values[name])
    return cls(**values)


class _Layout(NamedTuple):
    """A record class's fields. `nested` has an encoder and a decoder for those that need them."""

    names: list[str]
    optional: list[tuple[str, str]]
    nested: list[tuple[str, _Convert, _Convert]]


@cache
def _layout_of(cls: Any) -> _Layout:
    found = fields(cls)
    return _Layout(
        [each.name for each in found],
        [(each.name, each.metadata["optional"] or each.name) for each in found if each.metadata],
        [(each.name, *pair) for each in found if (pair := _converters(each.type))],
    )


# To mypy, a class is not hashable enough for `cache`.
_layout: Callable[[type], _Layout] = _layout_of


def _converters(hint: Any) -> tuple[_Convert, _Convert] | None:
    """Returns the encoder and the decoder of a type, or None if JSON holds it as it is."""
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, type) and is_dataclass(hint):
        return to_json, partial(from_json, hint)
    if origin is tuple:
        return list, tuple
    if origin is UnionType:
        return _converters(next(each for each in arguments if each is not NoneType))
    if origin in (Sequence, Mapping) and (inner := _converters(arguments[-1])):
        each = _each_item if origin is Sequence else _each_value
        return partial(each, inner[0]), partial(each, inner[1])
    return None


def _each_item(convert: _Convert, items: Sequence[object]) -> list[object]:
    return list(map(convert, items))


def _each_value(convert: _Convert, items: Mapping[str, object]) -> dict[str, object]:
    return {key: convert(value) for key, value in {**items}.items()}
