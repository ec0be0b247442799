"""Checks table entries against a P4 program, and packs them as c/table.c takes them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from octoctl.model.errors import suggest
from octoctl.p4rt.entry import EntryError, Match, TableEntry
from octoplane.dataplane.switch.layout import Json, Layout, unsupported

NO_ACTION = -1


class Key(NamedTuple):
    """The key that identifies a table entry. `packed` is its values and then its masks."""

    table: int
    packed: bytes
    priority: int


class Call(NamedTuple):
    """An action's number and its packed parameters."""

    action: int
    packed: bytes


def find_table(layout: Layout, name: str) -> Json:
    if name not in layout.all_tables:
        hint = suggest(name, layout.table_numbers)
        raise EntryError(f"the P4 program has no table {name}{hint}", "NOT_FOUND")
    return layout.all_tables[name]


@lru_cache(maxsize=4096)  # The switches of a fabric have most of their entries in common.
def pack_entry(layout: Layout, entry: TableEntry) -> tuple[Key, Call | None]:
    """Returns an entry's key and its action call, which is None if it names no action."""
    table = find_table(layout, entry.table)
    return _pack_key(layout, table, entry), pack_call(layout, entry) if entry.action else None


def pack_call(layout: Layout, entry: TableEntry) -> Call:
    table = find_table(layout, entry.table)
    if entry.action not in table["actions"]:
        raise EntryError(f"table {entry.table} has no action {entry.action}")
    action: int = table["action_ids"][table["actions"].index(entry.action)]
    params = _fitted(list(entry.params), layout.parameter_bits(action), "parameter")
    return Call(action, _pack(params))


def blank_key(table: Json) -> bytes:
    """Returns the bytes that a default entry has in place of a key."""
    return _pack([0] * 2 * len(table["key"]))


def initial_default(layout: Layout, table: Json) -> TableEntry:
    """Returns the default entry that the P4 source gives. It has no key."""
    if "default_entry" not in table:
        return TableEntry(table["name"], (), "")
    return TableEntry(table["name"], (), *_source_call(layout, table["default_entry"]))


def initial_entries(layout: Layout, table: Json) -> Iterator[TableEntry]:
    """Returns the entries that the P4 source gives, best first."""
    # In p4c's output the lowest priority wins, and BMv2 gives a tie to the earlier entry.
    entries = sorted(table.get("entries", []), key=lambda entry: entry.get("priority", 0))
    for position, entry in enumerate(entries):
        key = []
        for match, bits in zip(entry["match_key"], layout.key_bits(table), strict=True):
            mask = int(match["mask"], 16) if "mask" in match else None
            if "prefix_length" in match:
                mask = (1 << bits) - (1 << (bits - match["prefix_length"]))
            key.append(Match(int(match["key"], 16) & (-1 if mask is None else mask), mask))
        priority = len(entries) - position if table["match_type"] == "ternary" else 0
        action, params = _source_call(layout, entry["action_entry"])
        yield TableEntry(table["name"], tuple(key), action, params, priority)


def _source_call(layout: Layout, call: Json) -> tuple[str, tuple[int, ...]]:
    name = layout.actions[call["action_id"]]["name"]
    params = tuple(int(value, 16) for value in call["action_data"])
    if any(value < 0 for value in params):
        raise unsupported(f"a signed parameter (action {name})")
    return name, params


def _pack_key(layout: Layout, table: Json, entry: TableEntry) -> Key:
    if not table["key"]:
        raise EntryError(f"table {entry.table} has no key, so it has only a default entry")
    if table["match_type"] != "ternary" and entry.priority:
        raise EntryError(f"table {entry.table} takes no priority, as it has no ternary key field")
    if table["match_type"] == "ternary" and entry.priority <= 0:
        raise EntryError(
            f"table {entry.table} has a ternary key field, so needs a priority above 0"
        )
    widths = layout.key_bits(table)
    values = _fitted([match.value for match in entry.key], widths, "key")
    masks = [
        (1 << bits) - 1 if match.mask is None else match.mask
        for match, bits in zip(entry.key, widths, strict=True)
    ]
    if any(key & ~mask for key, mask in zip(values, _fitted(masks, widths, "mask"), strict=True)):
        raise EntryError("the key has bits set outside its mask")
    # Where the program masks a key field, BMv2 masks the entry as well as the packet.
    values = [
        value if field["mask"] is None else value & int(field["mask"], 16)
        for value, field in zip(values, table["key"], strict=True)
    ]
    # Among prefixes, the longest wins.
    priority = entry.priority or sum(mask.bit_count() for mask in masks)
    return Key(layout.table_numbers[entry.table], _pack(values + masks), priority)


def _fitted(values: list[int], widths: list[int], what: str) -> list[int]:
    if len(values) != len(widths):
        raise EntryError(f"{len(widths)} {what} values are needed, not {len(values)}")
    for value, bits in zip(values, widths, strict=True):
        if value >> bits:
            raise EntryError(f"the {what} {value:#x} does not fit in {bits} bits")
    return values


def _pack(values: Iterable[int]) -> bytes:
    return b"".join([value.to_bytes(16, "little") for value in values])
