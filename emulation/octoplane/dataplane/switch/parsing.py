"""Translates a P4 program's parser and deparser into C."""

from collections.abc import Iterator

from octoplane.dataplane.switch.expressions import constant
from octoplane.dataplane.switch.layout import MAX_FIELD_BITS, Json, Layout, unsupported
from octoplane.dataplane.switch.statements import Statements

_MAX_HEADER_BYTES = 4096  # as in pipeline.h
_MAX_INT = 2**31 - 1


class Parsing:
    """Generates the parser and deparser. A varbit is kept as a span of the original frame."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._statements = Statements(layout)
        self._expressions = self._statements.expressions

    def parser(self) -> Iterator[str]:
        """Generates the C function that parses a frame and returns the parser error."""
        parser = self._layout.document["parsers"][0]
        jumps: dict[str | None, str] = {
            state["name"]: f"goto state{n};" for n, state in enumerate(parser["parse_states"])
        }
        jumps[None] = self._finish("NoError")
        yield "static int parse(state_t *state, packet_t *packet, phv_t *phv) {"
        yield "    const uint8_t *at; value_t key, extra;"
        yield f"    {jumps[parser['init_state']]}"
        for number, state in enumerate(parser["parse_states"]):
            yield f"state{number}:"
            for operation in state["parser_ops"]:
                yield from (f"    {line}" for line in self._operation(operation))
            yield f"    key = {self._key(state['transition_key'])};"
            # BMv2 tries a default last wherever it stands. With none it accepts, and does not
            # raise NoMatch.
            default = None
            for transition in state["transitions"]:
                if transition["value"] in (None, "default"):
                    default = transition["next_state"]
                else:
                    yield f"    if ({_matches(transition)}) {jumps[transition['next_state']]}"
            yield f"    {jumps[default]}"
        yield "}"

    def deparser(self) -> Iterator[str]:
        """Generates the C function that writes the valid headers and returns their length."""
        layout = self._layout
        deparser = layout.document["deparsers"][0]
        if deparser.get("primitives"):
            raise unsupported("statements other than emit in the deparser")
        longest = sum(
            layout.header_types[header].get("max_length", layout.fixed_bytes(header))
            for header in deparser["order"]
        )
        if longest > _MAX_HEADER_BYTES:
            raise unsupported(f"more than {_MAX_HEADER_BYTES} bytes of headers")
        yield "static int deparse(const packet_t *packet, const phv_t *phv, uint8_t *headers) {"
        yield "    uint8_t *at = headers;"
        for header in deparser["order"]:
            yield f"    if ({layout.valid(header)}) {{"
            for member, offset, bits in self._offsets(header):
                if bits is None:
                    yield f"        put_span(at + {offset // 8}, packet->data, {member});"
                    yield f"        at += {member}.bytes;"
                else:
                    yield f"        put_bits(at, {offset}, {bits}, {member});"
            yield f"        at += {layout.fixed_bytes(header)};"
            yield "    }"
        yield "    return at - headers;"
        yield "}"

    def _operation(self, operation: Json) -> Iterator[str]:
        op, args = operation["op"], operation["parameters"]
        if op in ("extract", "extract_VL") and args[0]["type"] == "regular":
            yield from self._extract(args[0]["value"], args[1] if op == "extract_VL" else None)
        elif op == "verify":
            holds, error = (self._expressions.whole(arg, "an argument of verify") for arg in args)
            yield f"if (!{holds}) return {error};"
        elif op == "set":
            yield self._statements.primitive(operation)
        elif op == "primitive":
            yield self._statements.primitive(args[0])
        else:
            raise unsupported(f"the parser operation {op}")

    def _extract(self, header: str, variable_bits: Json | None) -> Iterator[str]:
        fixed = self._layout.fixed_bytes(header)
        # If the header was extracted before, BMv2 counts its old varbit as well as the new.
        needed = f"{self._layout.header_bytes(header)} + extra"
        yield "extra = 0;"
        if variable_bits is not None:
            yield f"extra = {self._expressions.whole(variable_bits, 'a varbit length')};"
            # BMv2 caps the length at the largest int, which is no whole number of bytes.
            invalid = self._finish("ParserInvalidArgument")
            yield f"if (extra % 8 || extra > {_MAX_INT}) {invalid}"
            yield "extra /= 8;"
        too_short = self._finish("PacketTooShort")
        yield f"if (packet->length - packet->parsed < {needed}) {too_short}"
        if variable_bits is not None:
            longest = self._layout.header_types[header]["max_length"]
            yield f"if ({needed} > {longest}) {self._finish('HeaderTooShort')}"
        yield "at = packet->data + packet->parsed;"
        for member, offset, bits in self._offsets(header):
            if bits is None:
                yield f"{member} = (span_t){{packet->parsed + {offset // 8}, extra}}; at += extra;"
            else:
                yield f"{member} = get_bits(at, {offset}, {bits});"
        yield f"packet->parsed += {fixed} + extra; {self._layout.valid(header)} = 1;"

    def _offsets(self, header: str) -> Iterator[tuple[str, int, int | None]]:
        """Gives each field with its offset in bits. A varbit counts as empty."""
        offset = 0
        for name, (member, bits) in self._layout.headers[header].items():
            if name == "$valid$":
                continue
            if bits is None and offset % 8:
                raise unsupported(f"{header}.{name}, a varbit that starts within a byte")
            yield f"phv->{member}", offset, bits
            offset += bits or 0

    def _key(self, parts: list[Json]) -> str:
        """Generates a select's key. BMv2 joins its fields, each padded to whole bytes."""
        key, total_bits = constant(0), 0
        for part in parts:
            value = self._expressions.low_bits(part)
            bits = -(-self._layout.field(*part["value"])[1] // 8) * 8
            key = f"(shift_left({key}, {bits}) | {value})"
            total_bits += bits
        if total_bits > MAX_FIELD_BITS:
            raise unsupported(f"a select on more than {MAX_FIELD_BITS} bits")
        return key

    def _finish(self, error: str) -> str:
        return f"return {self._layout.errors[error]};"


def _matches(transition: Json) -> str:
    value = int(transition["value"], 16)
    if transition["mask"] is None:
        return f"key == {constant(value)}"
    mask = int(transition["mask"], 16)
    return f"(key & {constant(mask)}) == {constant(value & mask)}"
