"""Translates BMv2's expressions into C.

BMv2 computes on integers without bounds, and the C computes modulo 2^128. The low 128 bits of
a sum, a product, a left shift or a bitwise operation are the same in both. A comparison or a
right shift depends on the bits above, so it is refused unless its operands provably have none.
"""

from collections.abc import Sequence
from typing import NamedTuple

from octoplane.dataplane.switch.layout import MAX_FIELD_BITS, Json, Layout, unsupported

_MODULAR = ("+", "-", "*", "&", "|", "^")
_TESTS = {op: op for op in ("==", "!=", "<", "<=", ">", ">=")} | {"and": "&&", "or": "||"}
_TRUTH = {"not": "!", "d2b": "!!", "b2d": "(value_t)"}
_SHIFTS = {"<<": "shift_left", ">>": "shift_right"}
_SHIFT_AMOUNT_BITS = 32  # BMv2 ignores any more.

# What a P4 programmer wrote, where p4c's name for it does not say.
_SOURCE_NAMES = {
    "two_comp_mod": "signed arithmetic",
    "sat_cast": "saturating arithmetic",
    "usat_cast": "saturating arithmetic",
}


def constant(value: int) -> str:
    value &= (1 << MAX_FIELD_BITS) - 1
    high, low = divmod(value, 1 << 64)
    return f"((value_t){high:#x}u << 64 | {low:#x}u)" if high else f"(value_t){low:#x}u"


def mask(bits: int) -> str:
    return constant((1 << bits) - 1)


class _Value(NamedTuple):
    """A C expression with its bound.

    `limit` is the largest that BMv2's value can be, or None if it can be negative or too wide.
    """

    code: str
    limit: int | None


class Expressions:
    """Translates the expressions of one action, or of code that has no parameters."""

    def __init__(self, layout: Layout, parameter_bits: Sequence[int] = ()) -> None:
        self._layout = layout
        self._parameter_bits = parameter_bits

    def low_bits(self, node: Json) -> str:
        """Returns C for the low 128 bits of the value, which are all that an assignment needs."""
        return self._value(node).code

    def whole(self, node: Json, use: str, bits: int = MAX_FIELD_BITS) -> str:
        """Returns C for the whole value.

        A value that may not fit in `bits` is refused, with a message that names its `use`.
        """
        return self._whole(node, use, bits).code

    def _whole(self, node: Json, use: str, bits: int = MAX_FIELD_BITS) -> _Value:
        value = self._value(node)
        if value.limit is None or value.limit >> bits:
            raise unsupported(f"{use} that can be negative or pass {bits} bits")
        return value

    def _value(self, node: Json) -> _Value:
        if "op" in node:
            return self._operation(node)
        kind, value = node["type"], node["value"]
        if kind == "expression":
            return self._value(value)
        if kind == "field":
            lvalue, bits = self._layout.field(*value)
            return _Value(f"(value_t){lvalue}", (1 << bits) - 1)
        if kind == "hexstr":
            return _bounded(constant(int(value, 16)), int(value, 16))
        if kind == "bool":
            return _Value(str(int(value)), 1)
        if kind in ("runtime_data", "local"):
            return _Value(f"params[{value}]", (1 << self._parameter_bits[value]) - 1)
        raise unsupported(f"an operand of type {kind}")

    def _operation(self, node: Json) -> _Value:
        op, left, right = node["op"], node.get("left"), node["right"]
        if op == "valid":
            return _Value(self._layout.valid(right["value"]), 1)
        if op in _TRUTH:
            return _Value(f"({_TRUTH[op]}{self.whole(right, 'a condition')})", 1)
        if op in ("~", "-") and left is None:
            return _Value(f"({op}{self.low_bits(right)})", None)
        if op in _TESTS:
            first, second = (self.whole(node[side], "a comparand") for side in ("left", "right"))
            return _Value(f"({first} {_TESTS[op]} {second})", 1)
        if op in _SHIFTS:
            return self._shift(op, node["left"], right)
        if op not in _MODULAR and op != "?":
            raise unsupported(_SOURCE_NAMES.get(op, f"the operator {op}"))
        a, b = self._value(node["left"]), self._value(right)
        code = f"({a.code} {op} {b.code})"
        if op == "?":
            code = f"({self.whole(node['cond'], 'a condition')} ? {a.code} : {b.code})"
        return _bounded(code, _limit(op, a.limit, b.limit))

    def _shift(self, op: str, left: Json, right: Json) -> _Value:
        value = self._value(left) if op == "<<" else self._whole(left, "a right shift of a value")
        by = self._whole(right, "a shift amount", _SHIFT_AMOUNT_BITS)
        limit = value.limit if op == ">>" else _limit(op, value.limit, by.limit)
        return _bounded(f"{_SHIFTS[op]}({value.code}, {by.code})", limit)


def _bounded(code: str, limit: int | None) -> _Value:
    return _Value(code, None if limit is None or limit >> MAX_FIELD_BITS else limit)


def _limit(op: str, left: int | None, right: int | None) -> int | None:
    """Returns the upper bound of an operation's result, from those of its operands."""
    if op == "&":
        return min((limit for limit in (left, right) if limit is not None), default=None)
    if left is None or right is None or op == "-":
        return None
    if op == "+":
        return left + right
    if op == "*":
        return left * right
    if op == "<<":
        return left << min(right, MAX_FIELD_BITS)
    if op == "?":
        return max(left, right)
    return (1 << max(left, right).bit_length()) - 1
