"""P4Runtime's reads and writes of table entries and counters, on one device."""

from collections.abc import Iterator
from typing import Any

from p4.config.v1 import p4info_pb2
from p4.v1 import p4runtime_pb2

from octoctl.p4rt.codec import Codec
from octoctl.p4rt.entry import EntryError
from octoplane.dataplane.switch.device import Device
from octoplane.dataplane.switch.layout import has_const_default
from octoplane.dataplane.switch.tables import find_table

_DIRECT_RESOURCES = ("counter_data", "meter_config", "meter_counter_data")
# A read compares these with each entry, unless it leaves them unset.
_FILTERS = ("priority", "metadata", "controller_metadata")


class Entities:
    """A device's state, by the ids of a P4Info. Every refusal is an `InputError`."""

    def __init__(self, device: Device, codec: Codec) -> None:
        self._device = device
        self._codec = codec

    def write(self, update: Any) -> None:
        if update.type not in (update.INSERT, update.MODIFY, update.DELETE):
            raise EntryError("the update has no type")
        kind = update.Type.Name(update.type)
        if _entity_kind(update.entity) == "table_entry":
            self._write_entry(update.entity.table_entry, kind)
        else:
            self._write_counter(update.entity.counter_entry, kind)

    def read(self, entity: Any) -> list[Any]:
        if _entity_kind(entity) == "table_entry":
            entries = self._read_entries(entity.table_entry)
            return [p4runtime_pb2.Entity(table_entry=entry) for entry in entries]
        cells = self._read_counters(entity.counter_entry)
        return [p4runtime_pb2.Entity(counter_entry=cell) for cell in cells]

    def _write_entry(self, message: Any, kind: str) -> None:
        table = self._codec.find("table", message.table_id)
        name = table.preamble.name
        if message.is_const:
            raise EntryError("is_const cannot be set in a write")
        if message.is_default_action:
            if kind != "MODIFY":
                raise EntryError("a default entry always exists, so it can only be modified")
            if table.const_default_action_id:
                raise EntryError(f"the default action of {name} is const", "PERMISSION_DENIED")
        elif table.is_const_table:
            raise EntryError(f"the entries of {name} are const", "PERMISSION_DENIED")
        elif table.has_initial_entries:
            # BMv2 refuses too: its JSON does not say which of the entries are const.
            raise EntryError(f"{name} has initial entries, and cannot be changed", "UNIMPLEMENTED")
        if kind == "DELETE":  # Only the key counts, even if the rest makes no sense.
            message = p4runtime_pb2.TableEntry(
                table_id=message.table_id, match=message.match, priority=message.priority
            )
        _check_idle_timeout(table, message)
        for resource in _DIRECT_RESOURCES:
            if message.HasField(resource):
                raise EntryError(f"{name} has no direct counter or meter to take {resource}")
        entry = self._codec.decode(message)
        if entry.action:
            _check_scope(table, message, entry.action)
        if message.is_default_action:
            self._device.write_default(entry)
        else:
            self._device.write(entry, kind)

    def _read_entries(self, wanted: Any) -> Iterator[Any]:
        filters = {name: getattr(wanted, name) for name in _FILTERS if getattr(wanted, name)}
        action_id = wanted.action.action.action_id
        if wanted.action.WhichOneof("type") not in (None, "action"):
            raise EntryError("a read can be filtered by an action's id, but not by a profile")
        if wanted.is_default_action and (wanted.match or wanted.priority):
            raise EntryError("a default entry has no key and no priority")
        if wanted.table_id:
            tables = [self._codec.find("table", wanted.table_id)]
            _check_idle_timeout(tables[0], wanted)
        elif filters or action_id or wanted.match:
            raise EntryError("a read of all tables cannot be filtered")
        else:
            present = self._device.layout.all_tables
            tables = [
                table for table in self._codec.p4info.tables if table.preamble.name in present
            ]
        if wanted.match:
            filters["key"] = self._codec.decode_key(wanted)
        if action_id:
            filters["action"] = self._codec.find("action", action_id).preamble.name

        for table in tables:
            name = table.preamble.name
            compiled = find_table(self._device.layout, name)
            if wanted.is_default_action:
                entries, is_const = [self._device.default(name)], has_const_default(compiled)
            else:
                entries = [entry for entry in self._device.entries() if entry.table == name]
                is_const = "entries" in compiled
            for entry in entries:
                if all(getattr(entry, field) == value for field, value in filters.items()):
                    message = self._codec.encode(entry, default=wanted.is_default_action)
                    message.is_const = is_const
                    yield message

    def _write_counter(self, message: Any, kind: str) -> None:
        if kind != "MODIFY":
            raise EntryError("a counter always exists, so it can only be modified")
        name, data = self._codec.find("counter", message.counter_id).preamble.name, message.data
        self._device.counter_cells(name, _index(message))
        if data.packet_count < 0 or data.byte_count < 0:
            raise EntryError("a count cannot be negative")
        if message.HasField("data"):
            self._device.set_counter(name, _index(message), data.packet_count, data.byte_count)

    def _read_counters(self, wanted: Any) -> Iterator[Any]:
        if wanted.counter_id:
            counters = [self._codec.find("counter", wanted.counter_id)]
        else:
            present = self._device.layout.counters
            counters = [c for c in self._codec.p4info.counters if c.preamble.name in present]
        index = _index(wanted)
        for counter in counters:
            self._device.counter_cells(counter.preamble.name, index)
            cells = self._device.counter(counter.preamble.name)
            for position in range(len(cells)) if index is None else [index]:
                packets, octets = cells[position]
                yield p4runtime_pb2.CounterEntry(
                    counter_id=counter.preamble.id,
                    index={"index": position},
                    data={"packet_count": packets, "byte_count": octets},
                )


def _entity_kind(entity: Any) -> str:
    kind: str | None = entity.WhichOneof("entity")
    if kind is None:
        raise EntryError("the entity is empty")
    if kind not in ("table_entry", "counter_entry"):
        raise EntryError(f"only table entries and counters are served, not {kind}", "UNIMPLEMENTED")
    return kind


def _index(counter_entry: Any) -> int | None:
    return counter_entry.index.index if counter_entry.HasField("index") else None


def _check_idle_timeout(table: Any, message: Any) -> None:
    if not message.idle_timeout_ns and not message.HasField("time_since_last_hit"):
        return
    if message.is_default_action:
        raise EntryError("a default entry has no idle timeout")
    if table.idle_timeout_behavior == table.NO_TIMEOUT:
        raise EntryError(f"table {table.preamble.name} has no idle timeout")
    raise EntryError("idle timeouts are not supported", "UNIMPLEMENTED")


def _check_scope(table: Any, message: Any, action: str) -> None:
    name, action_id = table.preamble.name, message.action.action.action_id
    scope = next((ref.scope for ref in table.action_refs if ref.id == action_id), None)
    if scope is None:
        raise EntryError(f"table {name} has no action {action}")
    if scope == p4info_pb2.ActionRef.DEFAULT_ONLY and not message.is_default_action:
        raise EntryError(f"{action} can only be the default action of {name}", "PERMISSION_DENIED")
    if scope == p4info_pb2.ActionRef.TABLE_ONLY and message.is_default_action:
        raise EntryError(f"{action} cannot be the default action of {name}", "PERMISSION_DENIED")
