"""One switch in the engine: its pipeline, its table entries and its counters."""

import ctypes
from array import array
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from octoctl.errors import InputError, suggest
from octoctl.p4rt.entry import Match, TableEntry
from octoplane.engine.batch import address
from octoplane.engine.build import SOURCES, load_library
from octoplane.engine.core import Engine
from octoplane.switch.codegen import generate
from octoplane.switch.layout import Json, Layout

_Identity = tuple[str, tuple[Match, ...], int]
_NO_ACTION = -1


class EntryError(InputError):
    """A refused table write. `code` is the name of the gRPC status that it maps to."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message)
        self.code = code


class Pipeline:
    """A P4 program, generated, compiled and loaded."""

    def __init__(self, bmv2_json: str) -> None:
        self.layout = Layout(bmv2_json)
        files = {"pipeline.c": generate(self.layout), "pipeline.h": _header()}
        self._library = load_library("pipeline", files)
        self.address = ctypes.addressof(ctypes.c_char.in_dll(self._library, "pipeline"))


def _header() -> str:
    return (SOURCES / "pipeline.h").read_text()


@cache
def pipeline_for(bmv2_json: str) -> Pipeline:
    return Pipeline(bmv2_json)


class Device:
    """It forwards nothing until a pipeline is loaded."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.index: int = engine.c.engine_add_device(engine.handle)
        self._layout: Layout | None = None
        self._entries: dict[_Identity, TableEntry] = {}

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            raise EntryError("the switch has no pipeline", "FAILED_PRECONDITION")
        return self._layout

    def load(self, pipeline: Pipeline | None) -> None:
        """Lose all state, and start `pipeline` with only the entries that its source gives."""
        engine = self._engine
        engine.c.device_load(engine.handle, self.index, pipeline.address if pipeline else None)
        self._entries.clear()
        self._layout = pipeline.layout if pipeline else None
        for number, table in enumerate(pipeline.layout.tables if pipeline else ()):
            if default := table.get("default_entry"):
                values = _pack([0] * 2 * len(table["key"]) + _numbers(default["action_data"]))
                engine.c.device_set_default(
                    engine.handle, self.index, number, values, len(values), default["action_id"]
                )
            for entry in _constant_entries(self.layout, table):
                self.write(entry)

    def flush(self) -> None:
        """Send everything that is queued, at once."""
        self._engine.c.device_flush(self._engine.handle, self.index)

    def write(self, entry: TableEntry, kind: str = "INSERT") -> None:
        """`kind` is INSERT, MODIFY or DELETE."""
        layout = self.layout
        number = layout.table_numbers.get(entry.table)
        if number is None:
            hint = suggest(entry.table, layout.table_numbers)
            raise EntryError(f"the P4 program has no table {entry.table}{hint}", "NOT_FOUND")
        identity = (entry.table, entry.key, entry.priority)
        if kind == "INSERT" and identity in self._entries:
            raise EntryError("an entry with this key exists", "ALREADY_EXISTS")
        if kind != "INSERT" and identity not in self._entries:
            raise EntryError("no entry has this key", "NOT_FOUND")

        values, priority, action = _encode(layout, entry, deleting=kind == "DELETE")
        self._engine.c.device_set_entry(
            self._engine.handle, self.index, number, values, len(values), priority, action
        )
        if kind == "DELETE":
            del self._entries[identity]
        else:
            self._entries[identity] = entry

    def entries(self) -> list[TableEntry]:
        return list(self._entries.values())

    def counter(self, name: str, most_cells: int | None = None) -> list[tuple[int, int]]:
        """Packets and bytes, for every cell or the first few."""
        if name not in self.layout.counters:
            raise EntryError(f"the P4 program has no counter {name}", "NOT_FOUND")
        first, size = self.layout.counters[name]
        size = size if most_cells is None else min(size, most_cells)
        cells = array("q", bytes(16 * size))
        engine = self._engine
        engine.c.device_read_counters(engine.handle, self.index, first, size, address(cells))
        return list(zip(cells[::2], cells[1::2], strict=True))

    def read_counter(self, counter: str, cells: int) -> list[int]:
        return [packets for packets, _ in self.counter(counter, cells)]


@lru_cache(maxsize=4096)  # The switches of a fabric have most of their entries in common.
def _encode(layout: Layout, entry: TableEntry, *, deleting: bool) -> tuple[bytes, int, int]:
    """Check an entry, and give its values, priority and action as c/table.c takes them."""
    table = layout.tables[layout.table_numbers[entry.table]]
    widths = layout.key_bits(table)
    keys = _fitted([match.value for match in entry.key], widths, "key")
    masks = [
        (1 << bits) - 1 if match.mask is None else match.mask
        for match, bits in zip(entry.key, widths, strict=True)
    ]
    if any(key & ~mask for key, mask in zip(keys, _fitted(masks, widths, "mask"), strict=True)):
        raise EntryError("the key has bits set outside its mask")
    # Among prefixes, the longest wins.
    priority = entry.priority or sum(mask.bit_count() for mask in masks)
    action, params = (_NO_ACTION, []) if deleting else _action(layout, table, entry)
    return _pack(keys + masks + params), priority, action


def _action(layout: Layout, table: Json, entry: TableEntry) -> tuple[int, list[int]]:
    if entry.action not in table["actions"]:
        raise EntryError(f"table {entry.table} has no action {entry.action or '(none given)'}")
    action: int = table["action_ids"][table["actions"].index(entry.action)]
    widths = [param["bitwidth"] for param in layout.actions[action]["runtime_data"]]
    return action, _fitted(list(entry.params), widths, "parameter")


def _fitted(values: list[int], widths: list[int], what: str) -> list[int]:
    if len(values) != len(widths):
        raise EntryError(f"{len(widths)} {what} values are needed, not {len(values)}")
    for value, bits in zip(values, widths, strict=True):
        if value >> bits:
            raise EntryError(f"the {what} {value:#x} does not fit in {bits} bits")
    return values


def _constant_entries(layout: Layout, table: Json) -> Iterator[TableEntry]:
    entries = table.get("entries", [])
    for position, entry in enumerate(entries):
        key = []
        for match, bits in zip(entry["match_key"], layout.key_bits(table), strict=True):
            mask = int(match["mask"], 16) if "mask" in match else None
            if "prefix_length" in match:
                mask = (1 << bits) - (1 << (bits - match["prefix_length"]))
            key.append(Match(int(match["key"], 16) & (-1 if mask is None else mask), mask))
        call = entry["action_entry"]
        # In a ternary table the first entry of the source wins.
        priority = len(entries) - position if table["match_type"] == "ternary" else 0
        action = layout.actions[call["action_id"]]["name"]
        params = tuple(_numbers(call["action_data"]))
        yield TableEntry(table["name"], tuple(key), action, params, priority)


def _numbers(hex_strings: list[str]) -> list[int]:
    return [int(value, 16) for value in hex_strings]


def _pack(values: Iterable[int]) -> bytes:
    return b"".join([value.to_bytes(16, "little") for value in values])
