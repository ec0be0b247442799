"""The parser and the deparser, as C."""

from collections.abc import Iterator

from octoplane.switch.layout import MAX_FIELD_BITS, Json, Layout, unsupported
from octoplane.switch.statements import Statements, constant

_MAX_HEADER_BYTES = 4096  # as in pipeline.h


class Parsing:
    """A varbit is kept as the span of the frame that it was read from."""

    def __init__(self, layout: Layout, statements: Statements) -> None:
        self._layout = layout
        self._statements = statements

    def parser(self) -> Iterator[str]:
        """A function that returns the parser error."""
        parser = self._layout.document["parsers"][0]
        numbers = {state["name"]: n for n, state in enumerate(parser["parse_states"])}
        yield "static int parse(state_t *state, packet_t *packet, phv_t *phv) {"
        yield "    const uint8_t *at; value_t key, extra;"
        yield f"    goto state{numbers[parser['init_state']]};"
        for number, state in enumerate(parser["parse_states"]):
            yield f"state{number}:"
            for operation in state["parser_ops"]:
                yield from (f"    {line}" for line in self._operation(operation))
            yield f"    key = {self._key(state['transition_key'])};"
            for transition in state["transitions"]:
                target = transition["next_state"]
                jump = (
                    self._reject("NoError") if target is None else f"goto state{numbers[target]};"
                )
                yield f"    if ({_matches(transition)}) {jump}"
            yield f"    {self._reject('NoMatch')}"
        yield "}"

    def deparser(self) -> Iterator[str]:
        """A function that writes the valid headers and returns their length."""
        layout = self._layout
        deparser = layout.document["deparsers"][0]
        if deparser.get("primitives"):
            raise unsupported("statements other than emit in the deparser")
        longest = sum(
            layout.header_types[header].get("max_length", self._fixed_bytes(header))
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
                    span = f"packet->data + {member}.start, {member}.bytes"
                    yield f"        memcpy(at + {offset // 8}, {span}); at += {member}.bytes;"
                else:
                    yield f"        put_bits(at, {offset}, {bits}, {member});"
            yield f"        at += {self._fixed_bytes(header)};"
            yield "    }"
        yield "    return at - headers;"
        yield "}"

    def _operation(self, operation: Json) -> Iterator[str]:
        op, args = operation["op"], operation["parameters"]
        expression = self._statements.expression
        if op in ("extract", "extract_VL") and args[0]["type"] == "regular":
            yield from self._extract(args[0]["value"], args[1] if op == "extract_VL" else None)
        elif op == "verify":
            yield f"if (!{expression(args[0])}) return {expression(args[1])};"
        elif op == "set":
            yield self._statements.primitive(operation)
        elif op == "primitive":
            yield self._statements.primitive(args[0])
        else:
            raise unsupported(f"the parser operation {op}")

    def _extract(self, header: str, variable_bits: Json | None) -> Iterator[str]:
        fixed = self._fixed_bytes(header)
        yield "extra = 0;"
        if variable_bits is not None:
            yield f"extra = {self._statements.expression(variable_bits)};"
            yield f"if (extra % 8) {self._reject('ParserInvalidArgument')}"
            yield "extra /= 8;"
        too_short = self._reject("PacketTooShort")
        yield f"if (packet->length - packet->parsed < {fixed} + extra) {too_short}"
        if variable_bits is not None:
            longest = self._layout.header_types[header]["max_length"]
            yield f"if ({fixed} + extra > {longest}) {self._reject('HeaderTooShort')}"
        yield "at = packet->data + packet->parsed;"
        for member, offset, bits in self._offsets(header):
            if bits is None:
                yield f"{member} = (span_t){{packet->parsed + {offset // 8}, extra}}; at += extra;"
            else:
                yield f"{member} = get_bits(at, {offset}, {bits});"
        yield f"packet->parsed += {fixed} + extra; {self._layout.valid(header)} = 1;"

    def _offsets(self, header: str) -> Iterator[tuple[str, int, int | None]]:
        """Each field with its offset in bits, a varbit counting as empty."""
        offset = 0
        for name, (member, bits) in self._layout.headers[header].items():
            if name == "$valid$":
                continue
            if bits is None and offset % 8:
                raise unsupported(f"{header}.{name}, a varbit that starts within a byte")
            yield f"phv->{member}", offset, bits
            offset += bits or 0

    def _fixed_bytes(self, header: str) -> int:
        return sum(bits or 0 for _, _, bits in self._offsets(header)) // 8

    def _key(self, parts: list[Json]) -> str:
        """BMv2 joins the fields of a select, each padded to whole bytes."""
        key, total_bits = constant(0), 0
        for part in parts:
            value = self._statements.expression(part)
            bits = -(-self._layout.field(*part["value"])[1] // 8) * 8
            key = f"(shift_left({key}, {bits}) | {value})"
            total_bits += bits
        if total_bits > MAX_FIELD_BITS:
            raise unsupported(f"a select on more than {MAX_FIELD_BITS} bits")
        return key

    def _reject(self, error: str) -> str:
        return f"return {self._layout.errors[error]};"


def _matches(transition: Json) -> str:
    if transition["value"] in (None, "default"):
        return "true"
    value = int(transition["value"], 16)
    if transition["mask"] is None:
        return f"key == {constant(value)}"
    mask = int(transition["mask"], 16)
    return f"(key & {constant(mask)}) == {constant(value & mask)}"
