"""Between `TableEntry` and P4Runtime's messages, by way of a P4Info."""

from functools import cache
from typing import Any

from google.protobuf import text_format
from p4.config.v1 import p4info_pb2
from p4.v1 import p4runtime_pb2

from octoctl.errors import InputError, suggest
from octoctl.p4rt.entry import Match, TableEntry

_KINDS = {
    p4info_pb2.MatchField.EXACT: "exact",
    p4info_pb2.MatchField.LPM: "lpm",
    p4info_pb2.MatchField.TERNARY: "ternary",
}


@cache
def codec_for(p4info_text: str) -> "Codec":
    return Codec(text_format.Parse(p4info_text, p4info_pb2.P4Info(), allow_unknown_field=True))


class Codec:
    def __init__(self, p4info: Any) -> None:
        self.p4info = p4info
        self._objects = {
            kind: {key: item for item in items for key in (item.preamble.id, item.preamble.name)}
            for kind, items in (
                ("table", p4info.tables),
                ("action", p4info.actions),
                ("counter", p4info.counters),
            )
        }

    def find(self, kind: str, name_or_id: str | int) -> Any:
        """The P4Info of a table, action or counter."""
        known = self._objects[kind]
        if name_or_id not in known:
            hint = suggest(str(name_or_id), (key for key in known if isinstance(key, str)))
            raise InputError(f"the P4 program has no {kind} {name_or_id}{hint}")
        return known[name_or_id]

    def encode(self, entry: TableEntry) -> Any:
        table, action = self.find("table", entry.table), self.find("action", entry.action)
        if len(entry.key) != len(table.match_fields) or len(entry.params) != len(action.params):
            raise InputError(f"{entry} does not fit the P4 program's key and parameters")
        message = p4runtime_pb2.TableEntry(table_id=table.preamble.id, priority=entry.priority)
        for field, (value, mask) in zip(table.match_fields, entry.key, strict=True):
            if mask == 0:
                continue  # P4Runtime writes "any value" by leaving the field out.
            match = message.match.add(field_id=field.id)
            kind = _KINDS[field.match_type]
            getattr(match, kind).value = _to_bytes(value)
            bits = (1 << field.bitwidth) - 1 if mask is None else mask
            if kind == "lpm":
                match.lpm.prefix_len = bits.bit_count()
            elif kind == "ternary":
                match.ternary.mask = _to_bytes(bits)
        message.action.action.action_id = action.preamble.id
        for param, value in zip(action.params, entry.params, strict=True):
            message.action.action.params.add(param_id=param.id, value=_to_bytes(value))
        return message

    def decode(self, message: Any) -> TableEntry:
        """An entry with no action, as in a delete, decodes with an empty action name."""
        table = self.find("table", message.table_id)
        given = {match.field_id: match for match in message.match}
        key = tuple(_decode_match(field, given.get(field.id)) for field in table.match_fields)
        call = message.action.action
        if not call.action_id:
            return TableEntry(table.preamble.name, key, "", (), message.priority)
        action = self.find("action", call.action_id)
        values = {param.param_id: _to_int(param.value) for param in call.params}
        if values.keys() != {param.id for param in action.params}:
            raise InputError(f"{action.preamble.name} takes {len(action.params)} parameters")
        params = tuple(values[param.id] for param in action.params)
        return TableEntry(table.preamble.name, key, action.preamble.name, params, message.priority)


def _decode_match(field: Any, match: Any) -> Match:
    kind = _KINDS.get(field.match_type)
    if match is None and kind != "exact":
        return Match(0, 0)
    if match is None or match.WhichOneof("field_match_type") != kind:
        raise InputError(f"key field {field.name} needs a match of kind {kind}")
    value = _to_int(getattr(match, str(kind)).value)
    if kind == "lpm":
        length = match.lpm.prefix_len
        if not 0 <= length <= field.bitwidth:
            raise InputError(f"key field {field.name} cannot have a prefix of {length} bits")
        return Match(value, ((1 << length) - 1) << (field.bitwidth - length))
    return Match(value, _to_int(match.ternary.mask) if kind == "ternary" else None)


def _to_bytes(value: int) -> bytes:
    return value.to_bytes(max(1, (value.bit_length() + 7) // 8), "big")


def _to_int(value: bytes) -> int:
    return int.from_bytes(value, "big")
