"""Maps a P4 program's objects, by their names in the BMv2 JSON, to the generated C."""

import json
from typing import Any, NamedTuple

from octoctl.model.errors import InputError

Json = dict[str, Any]

MAX_FIELD_BITS = 128
STANDARD = "standard_metadata"

_ABSENT_FEATURES = {
    "header_stacks": "header stacks",
    "header_unions": "header unions",
    "parse_vsets": "parser value sets",
    "meter_arrays": "meters",
    "checksums": "checksum units",
    "learn_lists": "digests",
    "extern_instances": "extern objects",
}
# BMv2 gives meaning to any field that is, or has an alias, in one of these.
_TARGET_HEADERS = ("intrinsic_metadata", "queueing_metadata")


def unsupported(construct: str) -> InputError:
    return InputError(
        f"the P4 program uses {construct}, which the C generator lacks; run it with --backend bmv2"
    )


class Field(NamedTuple):
    """A header field. `member` is its name in the header vector, and a varbit has no `bits`."""

    member: str
    bits: int | None


class Cells(NamedTuple):
    """One counter or register array, within the switch's single array of them."""

    first: int
    size: int


class Layout:
    def __init__(self, bmv2_json: str) -> None:
        self.document: Json = json.loads(bmv2_json)
        document = self.document
        for key, feature in _ABSENT_FEATURES.items():
            if document.get(key):
                raise unsupported(feature)
        types = {header_type["name"]: header_type for header_type in document["header_types"]}
        self.header_types = {h["name"]: types[h["header_type"]] for h in document["headers"]}
        self.headers = {
            name: _fields(f"h{number}", name, header_type)
            for number, (name, header_type) in enumerate(self.header_types.items())
        }
        self._metadata = {header["name"] for header in document["headers"] if header["metadata"]}
        self.actions = {action["id"]: action for action in document["actions"]}
        self.calculations = {each["name"]: each for each in document["calculations"]}
        self.all_tables: dict[str, Json] = {
            table["name"]: table for control in document["pipelines"] for table in control["tables"]
        }
        # The keyless tables that p4c wraps statements in need no state.
        self.tables = [t for t in self.all_tables.values() if t["key"] or not has_const_default(t)]
        self.table_numbers = {table["name"]: number for number, table in enumerate(self.tables)}
        if any(counter["is_direct"] for counter in document["counter_arrays"]):
            raise unsupported("direct counters")
        self.counters = _cells(document["counter_arrays"])
        self.registers = _cells(document["register_arrays"])
        self.register_bits = {r["name"]: r["bitwidth"] for r in document["register_arrays"]}
        self.errors: dict[str, int] = dict(document["errors"])
        self._check_widths()
        self._check_target_fields()

    def field(self, header: str, name: str) -> tuple[str, int]:
        """Returns a fixed-width field as a C lvalue, and its width."""
        member, bits = self.headers[header][name]
        if bits is None:
            raise unsupported(f"the value of the varbit field {header}.{name}")
        return f"phv->{member}", bits

    def valid(self, header: str) -> str:
        """Returns C that tests whether a header is valid. Metadata always is."""
        return "1" if header in self._metadata else self.field(header, "$valid$")[0]

    def fixed_bytes(self, header: str) -> int:
        """Returns a header's length on the wire without its varbit."""
        fields = self.headers[header]
        return sum(fields[name].bits or 0 for name in fields if name != "$valid$") // 8

    def header_bytes(self, header: str) -> str:
        """Returns C for a header's current length on the wire."""
        varbits = (
            f"phv->{f.member}.bytes" for f in self.headers[header].values() if f.bits is None
        )
        return " + ".join([str(self.fixed_bytes(header)), *varbits])

    def key_bits(self, table: Json) -> list[int]:
        return [self.field(*key["target"])[1] for key in table["key"]]

    def parameter_bits(self, action: int) -> list[int]:
        return [parameter["bitwidth"] for parameter in self.actions[action]["runtime_data"]]

    def _check_widths(self) -> None:
        for name, bits in self.register_bits.items():
            if bits > MAX_FIELD_BITS:
                raise unsupported(f"{name}, a register of more than {MAX_FIELD_BITS} bits")
        for number, action in self.actions.items():
            if max(self.parameter_bits(number), default=0) > MAX_FIELD_BITS:
                raise unsupported(
                    f"a parameter of more than {MAX_FIELD_BITS} bits (action {action['name']})"
                )

    def _check_target_fields(self) -> None:
        for header in _TARGET_HEADERS:
            if header in self.headers:
                raise unsupported(f"a header named {header}")
        for alias, target in self.document.get("field_aliases", ()):
            header, _, name = alias.partition(".")
            if header in (*_TARGET_HEADERS, STANDARD) and target != [STANDARD, name]:
                raise unsupported(f"the alias {alias} for {'.'.join(target)}")


def has_const_default(table: Json) -> bool:
    return bool(table.get("default_entry", {}).get("action_entry_const"))


def _fields(prefix: str, header: str, header_type: Json) -> dict[str, Field]:
    if "length_exp" in header_type:
        raise unsupported(f"{header}, a header that gives its own length")
    fields = {"$valid$": Field(f"{prefix}_valid", 1)}
    for number, (name, bits, *signed) in enumerate(header_type["fields"]):
        if any(signed):
            raise unsupported(f"the signed field {header}.{name}")
        if bits != "*" and bits > MAX_FIELD_BITS:
            raise unsupported(f"{header}.{name}, a field of more than {MAX_FIELD_BITS} bits")
        fields[name] = Field(f"{prefix}_{number}", None if bits == "*" else bits)
    return fields


def _cells(arrays: list[Json]) -> dict[str, Cells]:
    cells, first = {}, 0
    for array in arrays:
        cells[array["name"]] = Cells(first, array["size"])
        first += array["size"]
    return cells
