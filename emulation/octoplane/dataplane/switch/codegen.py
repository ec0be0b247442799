"""Turns p4c's BMv2 JSON into a C file that defines `pipeline` (see engine/c/pipeline.h)."""

from collections.abc import Iterator

from octoplane.dataplane.switch.expressions import constant
from octoplane.dataplane.switch.layout import STANDARD, Json, Layout, unsupported
from octoplane.dataplane.switch.parsing import Parsing
from octoplane.dataplane.switch.statements import Statements

_ARGUMENTS = "state_t *state, packet_t *packet, phv_t *phv"
_MATCH_KINDS = ("exact", "lpm", "ternary")


def generate(layout: Layout) -> str:
    return "\n".join(_Generator(layout).lines()) + "\n"


class _Generator:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._statements = Statements(layout)

    def lines(self) -> Iterator[str]:
        parsing = Parsing(self._layout)
        yield '#include "pipeline.h"'
        yield from self._header_vector()
        yield from parsing.parser()
        yield from parsing.deparser()
        for number, action in self._layout.actions.items():
            yield f"static inline void action{number}({_ARGUMENTS}, const value_t *params) {{"
            statements = Statements(self._layout, self._layout.parameter_bits(number))
            yield from (f"    {statements.primitive(call)}" for call in action["primitives"])
            yield "}"
        for control in self._layout.document["pipelines"]:
            yield from self._control(control)
        yield from self._entry_points()
        yield from self._description()

    def _header_vector(self) -> Iterator[str]:
        yield "typedef struct {"
        fields = [field for header in self._layout.headers.values() for field in header.values()]
        for member, bits in sorted(fields, key=lambda field: -(field.bits or 64)):
            width = next((f"uint{n}_t" for n in (8, 16, 32, 64) if (bits or 0) <= n), "value_t")
            yield f"    {'span_t' if bits is None else width} {member};"
        yield "    int32_t added_bytes; /* by setValid(), less those of setInvalid() */"
        yield "    bool exited;"
        yield "} phv_t;"

    def _control(self, control: Json) -> Iterator[str]:
        nodes = [node["name"] for node in control["tables"] + control["conditionals"]]
        jumps: dict[str | None, str] = {name: f"goto node{n};" for n, name in enumerate(nodes)}
        jumps[None] = "return;"
        yield f"static void apply_{control['name']}({_ARGUMENTS}) {{"
        yield "    const entry_t *entry; bool hit;"
        yield f"    {jumps[control['init_table']]}"
        for table in control["tables"]:
            yield f"node{nodes.index(table['name'])}:"
            yield from (f"    {line}" for line in self._table(table, jumps))
        for branch in control["conditionals"]:
            yield f"node{nodes.index(branch['name'])}:"
            condition = self._statements.expressions.whole(branch["expression"], "a condition")
            yield f"    if ({condition}) {jumps[branch['true_next']]}"
            yield f"    {jumps[branch['false_next']]}"
        yield "}"

    def _table(self, table: Json, jumps: dict[str | None, str]) -> Iterator[str]:
        if table["type"] != "simple":
            raise unsupported(f"an action profile (table {table['name']})")
        following = table["next_tables"]
        on_hit = None
        if "__HIT__" in following:
            on_hit = f"if (hit) {jumps[following['__HIT__']]} {jumps[following['__MISS__']]}"

        def run(action: int, params: str) -> str:
            then = on_hit or jumps[following[self._layout.actions[action]["name"]]]
            return f"action{action}(state, packet, phv, {params}); if (phv->exited) return; {then}"

        number = self._layout.table_numbers.get(table["name"])
        if number is None:
            default = table["default_entry"]
            data = "".join(f"{constant(int(value, 16))}, " for value in default["action_data"])
            yield f"hit = false; {run(default['action_id'], f'(const value_t[]){{{data}0}}')}"
            return
        key = "".join(f"{self._key_field(table, field)}, " for field in table["key"])
        fields, exact = len(table["key"]), int(table["match_type"] == "exact")
        lookup = f"&state->tables[{number}], (const value_t[]){{{key}0}}, {fields}, {exact}"
        yield f"entry = table_lookup({lookup});"
        yield f"if (!(hit = entry)) entry = state->tables[{number}].fallback;"
        yield "switch (entry ? entry->action : -1) {"
        for action in table["action_ids"]:
            yield f"case {action}: {run(action, f'entry->key + {2 * fields}')}"
        yield "}"
        yield on_hit or jumps[table["base_default_next"]]

    def _key_field(self, table: Json, field: Json) -> str:
        if field["match_type"] not in _MATCH_KINDS:
            raise unsupported(f"a {field['match_type']} match (table {table['name']})")
        # In a key, BMv2 reads the fields of an invalid header as zero.
        header, name = field["target"]
        value = f"({self._layout.valid(header)} ? {self._layout.field(header, name)[0]} : 0)"
        return value if field["mask"] is None else f"{value} & {constant(int(field['mask'], 16))}"

    def _entry_points(self) -> Iterator[str]:
        def put(**values: str) -> Iterator[str]:
            for name, value in values.items():
                yield f"    {self._statements.assign([STANDARD, name], value)}"

        def get(name: str) -> str:
            return self._layout.field(STANDARD, name)[0]

        yield "static void ingress(state_t *state, packet_t *packet, void *vector) {"
        yield "    phv_t *phv = memset(vector, 0, sizeof *phv);"
        yield from put(
            ingress_port="packet->ingress_port",
            packet_length="packet->length",
            ingress_global_timestamp="packet->ingress_us",
            parser_error="parse(state, packet, phv)",
            checksum_error="0",
        )
        yield "    apply_ingress(state, packet, phv);"
        yield f"    packet->egress_port = {get('egress_spec')};"
        yield f"    packet->priority = {get('priority')};"
        yield "}"
        yield "static int egress(state_t *state, packet_t *packet, void *vector, uint8_t *out) {"
        yield "    phv_t *phv = vector;"
        yield "    phv->exited = false;"
        yield from put(
            egress_port="packet->egress_port",
            egress_spec="0",
            instance_type="0",
            packet_length="packet->length + phv->added_bytes",
            enq_timestamp="packet->ingress_us",
            enq_qdepth="packet->enq_depth",
            deq_timedelta="packet->egress_us - packet->ingress_us",
            deq_qdepth="packet->deq_depth",
            egress_global_timestamp="packet->egress_us",
        )
        yield "    apply_egress(state, packet, phv);"
        yield f"    return {get('egress_spec')} == DROP_PORT ? -1 : deparse(packet, phv, out);"
        yield "}"

    def _description(self) -> Iterator[str]:
        layout = self._layout
        fields = "".join(f"{len(table['key'])}, " for table in layout.tables)
        exact = "".join(f"{int(table['match_type'] == 'exact')}, " for table in layout.tables)
        counters, registers = (
            sum(cells.size for cells in arrays.values())
            for arrays in (layout.counters, layout.registers)
        )
        yield '__attribute__((visibility("default"))) const pipeline_t pipeline = {'
        yield f"    sizeof(phv_t), {len(layout.tables)}, {counters}, {registers},"
        yield f"    (const int[]){{{fields}0}}, (const bool[]){{{exact}0}}, ingress, egress,"
        yield "};"
