"""BMv2's expressions and primitives, as C.

Every value is an unsigned 128-bit integer. BMv2 computes without bounds and p4c masks each
result to its width, so arithmetic that wraps at 128 bits gives the same answers.
"""

from octoplane.switch.layout import MAX_FIELD_BITS, Json, Layout, unsupported

_INFIX = {op: op for op in ("+", "-", "*", "&", "|", "^", "==", "!=", "<", "<=", ">", ">=")}
_INFIX |= {"and": "&&", "or": "||"}
_PREFIX = {"not": "!", "~": "~", "-": "-", "d2b": "!!", "b2d": "(value_t)"}
_SHIFTS = {"<<": "shift_left", ">>": "shift_right"}


def constant(value: int) -> str:
    value &= (1 << MAX_FIELD_BITS) - 1
    high, low = divmod(value, 1 << 64)
    return f"((value_t){high:#x}u << 64 | {low:#x}u)" if high else f"(value_t){low:#x}u"


def mask(bits: int) -> str:
    return constant((1 << bits) - 1)


class Statements:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def expression(self, node: Json) -> str:
        if "op" in node:
            return self._operation(node)
        kind, value = node["type"], node["value"]
        if kind == "expression":
            return self.expression(value)
        if kind == "field":
            return f"(value_t){self._layout.field(*value)[0]}"
        if kind == "hexstr":
            return constant(int(value, 16))
        if kind == "bool":
            return str(int(value))
        if kind in ("runtime_data", "local"):
            return f"params[{value}]"
        raise unsupported(f"an operand of type {kind}")

    def assign(self, target: list[str], value: str) -> str:
        lvalue, bits = self._layout.field(*target)
        return f"{lvalue} = ({value}) & {mask(bits)};"

    def primitive(self, call: Json) -> str:
        """One statement of an action or a parser state."""
        layout, op, args = self._layout, call["op"], call["parameters"]
        names = [argument.get("value") for argument in args]

        def operand(index: int) -> str:
            return self.expression(args[index])

        if op in ("assign", "set") and args[0]["type"] == "field":
            return self.assign(names[0], operand(1))
        if op in ("add_header", "remove_header"):
            return self._set_validity(names[0], valid=op == "add_header")
        if op == "assign_header":
            pairs = zip(*(layout.headers[name].values() for name in names), strict=True)
            return " ".join(f"phv->{to.member} = phv->{source.member};" for to, source in pairs)
        if op == "mark_to_drop":
            return self.assign(["standard_metadata", "egress_spec"], "DROP_PORT")
        if op == "exit":
            return "phv->exited = true; return;"
        if op == "truncate":
            return f"if ({operand(0)} < packet->truncate) packet->truncate = {operand(0)};"
        if op == "modify_field_rng_uniform":
            low, high = operand(1), operand(2)
            draw = f"{low} + next_random(&state->random) % ({high} - {low} + 1)"
            return f"if ({low} <= {high}) {self.assign(names[0], draw)}"
        if op == "modify_field_with_hash_based_offset":
            base, span = operand(1), operand(3)
            offset = f"({span} ? {self._hash(names[2])} % {span} : 0)"
            return self.assign(names[0], f"{base} + {offset}")
        if op == "count":
            first, size = layout.counters[names[0]]
            cell = f"state->counters[{first} + (uint32_t){operand(1)}]"
            return f"if ({operand(1)} < {size}) {cell}.packets++, {cell}.bytes += packet->length;"
        if op == "register_read":
            guard, cell = self._register(names[1], operand(2))
            return f"{guard} {self.assign(names[0], cell)}"
        if op == "register_write":
            guard, cell = self._register(names[0], operand(1))
            return f"{guard} {cell} = {operand(2)} & {mask(layout.register_bits[names[0]])};"
        raise unsupported(f"the primitive {op}")

    def _hash(self, name: str) -> str:
        layout = self._layout
        calculation = next(c for c in layout.document["calculations"] if c["name"] == name)
        if calculation["algo"] != "crc32":
            raise unsupported(f"the hash algorithm {calculation['algo']}")
        metadata = {header["name"] for header in layout.document["headers"] if header["metadata"]}
        crc = "UINT32_MAX"
        for part in calculation["input"]:
            if part["type"] != "field" or layout.field(*part["value"])[1] % 8:
                raise unsupported("a hash of anything but fields of whole bytes")
            header = part["value"][0]
            value, bits = layout.field(*part["value"])
            # BMv2 leaves out the fields of an invalid header.
            valid = "1" if header in metadata else layout.valid(header)
            crc = f"crc32_field({crc}, {value}, {valid} * {bits // 8})"
        return f"(value_t)(uint32_t)~{crc}"

    def _register(self, name: str, index: str) -> tuple[str, str]:
        first, size = self._layout.registers[name]
        return f"if ({index} < {size})", f"state->registers[{first} + (uint32_t){index}]"

    def _set_validity(self, header: str, *, valid: bool) -> str:
        flag = self._layout.valid(header)
        if not valid:
            return f"{flag} = 0;"
        fields = self._layout.headers[header].values()
        cleared = " ".join(f"phv->{field.member} = 0;" for field in fields if field.bits)
        return f"if (!{flag}) {{ {cleared} {flag} = 1; }}"

    def _operation(self, node: Json) -> str:
        op = node["op"]
        if op == "valid":
            return self._layout.valid(node["right"]["value"])
        if node.get("left") is None and op in _PREFIX:
            return f"({_PREFIX[op]}{self.expression(node['right'])})"
        if op not in _INFIX and op not in _SHIFTS and op != "?":
            raise unsupported(f"the operator {op}")
        left, right = self.expression(node["left"]), self.expression(node["right"])
        if op == "?":
            return f"({self.expression(node['cond'])} ? {left} : {right})"
        if op in _SHIFTS:
            return f"{_SHIFTS[op]}({left}, {right})"
        return f"({left} {_INFIX[op]} {right})"
