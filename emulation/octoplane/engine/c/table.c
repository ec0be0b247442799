/* Changes to a switch's match-action tables. Python has checked them against the program. */
#include "engine.h"

void table_clear(table_t *table) {
    for (int bucket = 0; bucket < TABLE_BUCKETS; bucket++)
        for (entry_t *entry; (entry = table->buckets[bucket]); free(entry))
            table->buckets[bucket] = entry->next;
    free(table->fallback);
}

/* `values` holds the key, then its masks, then the action's parameters: 16 bytes each. */
static entry_t *entry_new(const table_t *table, const uint8_t *values, int64_t bytes,
                          int64_t priority, int64_t action) {
    entry_t *entry = checked(malloc(sizeof *entry + bytes));
    *entry = (entry_t){.priority = priority,
                       .action = action,
                       .mask = entry->key + table->fields,
                       .params = entry->key + 2 * table->fields};
    memcpy(entry->key, values, bytes);
    return entry;
}

/* Removes the entry with this key and priority, if any; then, unless `action` is -1, adds it. */
API void device_set_entry(engine_t *engine, int64_t device, int64_t index, const uint8_t *values,
                          int64_t bytes, int64_t priority, int64_t action) {
    engine_enter(engine);
    table_t *table = &engine->devices.items[device]->state.tables[index];
    entry_t *entry = entry_new(table, values, bytes, priority, action);
    entry_t **link = &table->buckets[table_bucket(table, entry->key)];
    while (*link && (*link)->priority >= priority) {
        entry_t *old = *link;
        if (old->priority == priority &&
            !memcmp(old->key, entry->key, 2 * table->fields * sizeof(value_t))) {
            *link = old->next;
            free(old);
        } else {
            link = &old->next;
        }
    }
    if (action < 0) {
        free(entry);
    } else {
        entry->next = *link;
        *link = entry;
    }
    engine_leave(engine);
}

API void device_set_default(engine_t *engine, int64_t device, int64_t index, const uint8_t *values,
                            int64_t bytes, int64_t action) {
    engine_enter(engine);
    table_t *table = &engine->devices.items[device]->state.tables[index];
    free(table->fallback);
    table->fallback = entry_new(table, values, bytes, 0, action);
    engine_leave(engine);
}
