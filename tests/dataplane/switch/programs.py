"""Builds small programs in BMv2's JSON, as p4c would write them.

Each extracts the header `h`, sends the frame to port 1, and emits whichever headers are valid.
"""

import json

from octoctl.p4rt.program import load_compiled

STD = "standard_metadata"
_BUNDLED = json.loads(load_compiled().bmv2_json)
_TYPES = {
    STD: next(t["fields"] for t in _BUNDLED["header_types"] if t["name"] == STD),
    "h": [["a", 8, False], ["out", 8, False]],
    "tag": [["value", 8, False]],
    "wide": [["x", 128, False], ["y", 128, False]],
    "options": [["bytes", "*"]],
}
_HEADERS = {STD: STD, "std_copy": STD, "h": "h", "tag": "tag", "tag2": "tag"}
_HEADERS |= {"wide": "wide", "options": "options"}


def operand(value):
    """An int is a constant, "h.a" a field, and "h" a header."""
    if isinstance(value, int):
        return {"type": "hexstr", "value": hex(value)}
    if not isinstance(value, str):
        return value
    if "." in value:
        return {"type": "field", "value": value.split(".")}
    return {"type": "header", "value": value}


def op(left, operator, right):
    node = {"op": operator, "left": None if left is None else operand(left)}
    return {"type": "expression", "value": {**node, "right": operand(right)}}


def call(name, *arguments):
    return {"op": name, "parameters": [operand(argument) for argument in arguments]}


def assign(target, value):
    """p4c wraps an expression once more where it is an argument."""
    wrap = isinstance(value, dict) and value["type"] == "expression"
    return call("assign", target, {"type": "expression", "value": value} if wrap else value)


def extract(header, bits=None):
    regular = {"type": "regular", "value": header}
    if bits is None:
        return call("extract", regular)
    return call("extract_VL", regular, {"type": "expression", "value": operand(bits)})


def transition(value, state):
    kind = "default" if value is None else "hexstr"
    value = None if value is None else f"{value:#04x}"
    return {"type": kind, "value": value, "mask": None, "next_state": state}


def table(*key, entries=None, mask=None, name="t"):
    """A table whose actions set h.out. A key field is (field, match kind)."""
    kinds = [kind for _, kind in key]
    built = {
        **_table(name, {"set_out": 2, "set_ff": 3, "NoAction": 4}, default=4, const=False),
        "match_type": next((kind for kind in ("ternary", "lpm") if kind in kinds), "exact"),
        "key": [
            {"match_type": kind, "name": field, "target": field.split("."), "mask": mask}
            for field, kind in key
        ],
    }
    return built if entries is None else {**built, "entries": entries}


def const_entry(value, out, *, mask=None, priority=1):
    match = {"match_type": "exact", "key": f"{value:#04x}"}
    if mask is not None:
        match |= {"match_type": "ternary", "mask": f"{mask:#04x}"}
    action = {"action_id": 2, "action_data": [hex(out)]}
    return {"match_key": [match], "action_entry": action, "priority": priority}


def program(parser=(), select=None, ingress=(), tables=(), egress=(), **more):
    """`select` is the transitions on h.a, which may lead to the state `tag`.

    Ingress runs its statements and then the tables. `more` replaces parts of the document.
    """
    accept = [transition(None, None)]
    states = [
        ("start", [extract("h"), *parser], [operand("h.a")] if select else [], select or accept),
        ("tag", [extract("tag"), call("set", "h.out", "tag.value")], [], accept),
    ]
    bodies = {
        "first": [assign(f"{STD}.egress_spec", 1), *ingress],
        "last": list(egress),
        "set_out": [assign("h.out", {"type": "runtime_data", "value": 0})],
        "set_ff": [assign("h.out", 0xFF)],
        "NoAction": [],
    }
    controls = {
        "ingress": [_table("tbl_first", {"first": 0}, default=0), *tables],
        "egress": [_table("tbl_last", {"last": 1}, default=1)],
    }
    document = {
        **{key: _BUNDLED[key] for key in ("__meta__", "errors", "field_aliases")},
        "header_types": _numbered(
            {"name": name, "fields": fields} | ({"max_length": 3} if name == "options" else {})
            for name, fields in _TYPES.items()
        ),
        "headers": _numbered(
            {"name": name, "header_type": kind, "metadata": kind == STD}
            for name, kind in _HEADERS.items()
        ),
        "parsers": [
            {
                "name": "parser",
                "id": 0,
                "init_state": "start",
                "parse_states": _numbered(
                    {"name": name, "parser_ops": ops, "transition_key": key, "transitions": cases}
                    for name, ops, key, cases in states
                ),
            }
        ],
        "deparsers": [{"name": "deparser", "id": 0, "order": list(_HEADERS)[2:]}],
        "actions": _numbered(
            {
                "name": name,
                "runtime_data": [{"name": "out", "bitwidth": 8}] if name == "set_out" else [],
                "primitives": body,
            }
            for name, body in bodies.items()
        ),
        "pipelines": _numbered(
            _control(name, chain, first_id=100 * n)
            for n, (name, chain) in enumerate(controls.items())
        ),
        "calculations": [{"name": "crc", "id": 0, "algo": "crc32", "input": [operand("h.a")]}],
        "counter_arrays": [{"name": "seen", "id": 0, "size": 4, "is_direct": False}],
        "register_arrays": [{"name": "cells", "id": 0, "size": 4, "bitwidth": 8}],
    }
    return json.dumps(document | more)


def _table(name, actions, default, const=True):
    constancy = {"action_const": const, "action_entry_const": const}
    return {
        "name": name,
        "type": "simple",
        "match_type": "exact",
        "max_size": 16,
        "key": [],
        "actions": list(actions),
        "action_ids": list(actions.values()),
        "default_entry": {"action_id": default, "action_data": [], **constancy},
    }


def _control(name, chain, first_id):
    following = [each["name"] for each in chain[1:]] + [None]
    tables = [
        each | {"base_default_next": then, "next_tables": dict.fromkeys(each["actions"], then)}
        for each, then in zip(chain, following, strict=True)
    ]
    tables = _numbered(tables, first_id)
    return {"name": name, "init_table": chain[0]["name"], "tables": tables, "conditionals": []}


def _numbered(objects, first=0):
    return [{**each, "id": number} for number, each in enumerate(objects, first)]
