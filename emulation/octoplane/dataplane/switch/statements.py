"""Translates BMv2's primitives into C."""

from collections.abc import Sequence

from octoplane.dataplane.switch.expressions import Expressions, mask
from octoplane.dataplane.switch.layout import STANDARD, Json, Layout, unsupported

# BMv2 narrows these operands to a C++ integer.
_INDEX_BITS = 32
_RANGE_BITS = 64

# What a P4 programmer wrote, where p4c's name for it does not say.
_SOURCE_NAMES = {
    "_jump": "a branch or loop inside an action",
    "_jump_if_zero": "a branch or loop inside an action",
    "assign_VL": "an assignment to a varbit field",
}


class Statements:
    """Translates the statements of one action, or of code that has no parameters."""

    def __init__(self, layout: Layout, parameter_bits: Sequence[int] = ()) -> None:
        self._layout = layout
        self.expressions = Expressions(layout, parameter_bits)

    def assign(self, target: Sequence[str], value: str) -> str:
        if tuple(target) == (STANDARD, "mcast_grp"):
            raise unsupported("multicast")
        lvalue, bits = self._layout.field(*target)
        return f"{lvalue} = ({value}) & {mask(bits)};"

    def primitive(self, call: Json) -> str:
        """Translates one statement of an action or a parser state."""
        layout, op, args = self._layout, call["op"], call["parameters"]
        names = [argument.get("value") for argument in args]
        low_bits, whole = self.expressions.low_bits, self.expressions.whole

        def store(value: str) -> str:
            if args[0]["type"] != "field":
                raise unsupported(f"an assignment to an operand of type {args[0]['type']}")
            return self.assign(names[0], value)

        if op in ("assign", "set"):
            return store(low_bits(args[1]))
        if op == "add_header":
            return self._add_header(names[0])
        if op == "remove_header":
            flag, length = layout.valid(names[0]), layout.header_bytes(names[0])
            return f"if ({flag}) {{ {flag} = 0; phv->added_bytes -= {length}; }}"
        if op == "assign_header":
            return self._copy_header(*names)
        if op == "mark_to_drop":
            # The argument may be a copy of the standard metadata, and then nothing is dropped.
            group = layout.field(names[0], "mcast_grp")[0]
            return f"{self.assign([names[0], 'egress_spec'], 'DROP_PORT')} {group} = 0;"
        if op == "exit":
            return "phv->exited = true;"  # BMv2 runs the rest of the action.
        if op == "truncate":
            length = whole(args[0], "a length to truncate to", _RANGE_BITS)
            return f"if ({length} < packet->truncate) packet->truncate = {length};"
        if op == "modify_field_rng_uniform":
            low, high = (whole(arg, "a bound of random", _RANGE_BITS) for arg in args[1:])
            draw = f"{low} + next_random(&state->random) % ({high} - {low} + 1)"
            return f"if ({low} <= {high}) {store(draw)}"
        if op == "modify_field_with_hash_based_offset":
            base, span = (whole(args[n], "a hash's base or max", _RANGE_BITS) for n in (1, 3))
            return store(f"(uint64_t)({base} + ({span} ? {self._hash(names[2])} % {span} : 0))")
        if op == "count":
            guard, cell = self._cell("counters", names[0], args[1])
            return f"{guard} {cell}.packets++, {cell}.bytes += packet->length;"
        if op == "register_read":
            guard, cell = self._cell("registers", names[1], args[2])
            return f"{guard} {store(cell)}"
        if op == "register_write":
            guard, cell = self._cell("registers", names[0], args[1])
            return f"{guard} {cell} = {low_bits(args[2])} & {mask(layout.register_bits[names[0]])};"
        raise unsupported(_SOURCE_NAMES.get(op, f"the primitive {op}"))

    def _hash(self, name: str) -> str:
        layout = self._layout
        calculation = layout.calculations[name]
        if calculation["algo"] != "crc32":
            raise unsupported(f"the hash algorithm {calculation['algo']}")
        crc = "UINT32_MAX"
        for part in calculation["input"]:
            if part["type"] != "field" or layout.field(*part["value"])[1] % 8:
                raise unsupported("a hash of anything but fields of whole bytes")
            value, bits = layout.field(*part["value"])
            # BMv2 leaves out the fields of an invalid header.
            crc = f"crc32_field({crc}, {value}, {layout.valid(part['value'][0])} * {bits // 8})"
        return f"(value_t)(uint32_t)~{crc}"

    def _cell(self, kind: str, name: str, index: Json) -> tuple[str, str]:
        """Returns C for the bounds check of a counter's or register's cell, and for the cell."""
        layout = self._layout
        first, size = (layout.counters if kind == "counters" else layout.registers)[name]
        position = self.expressions.whole(index, f"an index into {name}", _INDEX_BITS)
        return f"if ({position} < {size})", f"state->{kind}[{first} + (uint32_t){position}]"

    def _add_header(self, header: str) -> str:
        """Translates `add_header`. Every field becomes zero, but a varbit keeps its length."""
        layout = self._layout
        cleared = " ".join(
            f"phv->{member}.start = ALL_ZEROS;" if bits is None else f"phv->{member} = 0;"
            for member, bits in layout.headers[header].values()
        )
        flag, length = layout.valid(header), layout.header_bytes(header)
        return f"if (!{flag}) {{ {cleared} {flag} = 1; phv->added_bytes += {length}; }}"

    def _copy_header(self, target: str, source: str) -> str:
        """Translates a copy of a header, which leaves BMv2's packet_length unchanged.

        Copying an invalid header only makes the destination invalid.
        """
        layout = self._layout
        if target == STANDARD:
            raise unsupported("an assignment to the whole of the standard metadata")
        pairs = zip(layout.headers[target].values(), layout.headers[source].values(), strict=True)
        copies = " ".join(f"phv->{to.member} = phv->{field.member};" for to, field in pairs)
        flag = layout.field(target, "$valid$")[0]
        return f"if ({layout.valid(source)}) {{ {copies} }} else {flag} = 0;"
