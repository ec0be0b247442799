/* Events in order of time.
 *
 * The earliest are in a heap. While there are many, those of the next few microseconds wait
 * unsorted in a ring of buckets, which keeps the heap small enough for the cache. */
#include "engine.h"

enum { BUCKET_BITS = 11, FEW_EVENTS = 64, FETCHED_BYTES = sizeof(frame_t) + 176 };

static value_t rank(const event_t *event) {
    return (value_t)(event->time_ps + NEVER) << 64 | event->order;
}

static void push(agenda_t *agenda, event_t event) {
    APPEND(agenda->heap, event);
    event_t *items = agenda->heap.items;
    size_t at = agenda->heap.count - 1;
    for (; at && rank(&event) < rank(&items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = event;
}

/* Empties buckets into the heap until its first event is the first of all. A large fabric has
 * far more frames in flight than the cache holds, so theirs are fetched on the way. */
static void settle(agenda_t *agenda) {
    while (agenda->waiting && next_time(agenda) >> BUCKET_BITS > agenda->emptied) {
        events_t *bucket = &agenda->buckets[++agenda->emptied % BUCKETS];
        for (const event_t *event = bucket->items; bucket->count; bucket->count--, event++) {
            __builtin_prefetch(event->subject);
            __builtin_prefetch((char *)event->subject + CACHE_LINE_BYTES);
            for (size_t at = 0; event->frame && at < FETCHED_BYTES; at += CACHE_LINE_BYTES)
                __builtin_prefetch((const char *)event->frame + at);
            push(agenda, *event);
            agenda->waiting--;
        }
    }
}

void agenda_add(agenda_t *agenda, event_t event) {
    int64_t bucket = event.time_ps >> BUCKET_BITS;
    bool few = !agenda->waiting && agenda->heap.count < FEW_EVENTS;
    if (few || bucket <= agenda->emptied || bucket >= agenda->emptied + BUCKETS) {
        push(agenda, event);
        return;
    }
    APPEND(agenda->buckets[bucket % BUCKETS], event);
    agenda->waiting++;
    settle(agenda);
}

event_t agenda_pop(agenda_t *agenda) {
    event_t *items = agenda->heap.items, first = items[0], last = items[--agenda->heap.count];
    size_t at = 0, child;
    while ((child = 2 * at + 1) < agenda->heap.count) {
        child += rank(&items[child + 1]) < rank(&items[child]); /* at worst `last` itself */
        if (rank(&items[child]) >= rank(&last)) break;
        items[at] = items[child];
        at = child;
    }
    items[at] = last;
    if (!agenda->waiting && first.time_ps >= 0) agenda->emptied = first.time_ps >> BUCKET_BITS;
    settle(agenda);
    return first;
}

void agenda_free(agenda_t *agenda) {
    free(agenda->heap.items);
    for (int bucket = 0; bucket < BUCKETS; bucket++) free(agenda->buckets[bucket].items);
}
