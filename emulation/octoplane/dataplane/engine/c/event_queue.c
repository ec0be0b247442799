/* Events in order of time.
 *
 * The earliest are in a heap. While there are many, those of the next few microseconds wait
 * unsorted in a ring of buckets, which keeps the heap small enough for the cache. */
#include "engine.h"

enum { BUCKET_BITS = 11, FEW_EVENTS = 64, FETCHED_BYTES = sizeof(frame_t) + 176 };

static value_t rank(const event_t *event) {
    return (value_t)(event->time_ps + NEVER) << 64 | event->order;
}

static void push(event_queue_t *queue, event_t event) {
    APPEND(queue->heap, event);
    event_t *items = queue->heap.items;
    size_t at = queue->heap.count - 1;
    for (; at && rank(&event) < rank(&items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = event;
}

/* Empties buckets into the heap until its first event is the first of all. A large fabric has
 * far more frames in flight than the cache holds, so theirs are fetched on the way. */
static void settle(event_queue_t *queue) {
    while (queue->waiting && next_time(queue) >> BUCKET_BITS > queue->emptied) {
        events_t *bucket = &queue->buckets[++queue->emptied % BUCKETS];
        for (const event_t *event = bucket->items; bucket->count; bucket->count--, event++) {
            __builtin_prefetch(event->subject);
            __builtin_prefetch((char *)event->subject + CACHE_LINE_BYTES);
            for (size_t at = 0; event->frame && at < FETCHED_BYTES; at += CACHE_LINE_BYTES)
                __builtin_prefetch((const char *)event->frame + at);
            push(queue, *event);
            queue->waiting--;
        }
    }
}

void event_queue_add(event_queue_t *queue, event_t event) {
    int64_t bucket = event.time_ps >> BUCKET_BITS;
    bool few = !queue->waiting && queue->heap.count < FEW_EVENTS;
    if (few || bucket <= queue->emptied || bucket >= queue->emptied + BUCKETS) {
        push(queue, event);
        return;
    }
    APPEND(queue->buckets[bucket % BUCKETS], event);
    queue->waiting++;
    settle(queue);
}

event_t event_queue_pop(event_queue_t *queue) {
    event_t *items = queue->heap.items, first = items[0], last = items[--queue->heap.count];
    size_t at = 0, child;
    while ((child = 2 * at + 1) < queue->heap.count) {
        child += rank(&items[child + 1]) < rank(&items[child]); /* at worst `last` itself */
        if (rank(&items[child]) >= rank(&last)) break;
        items[at] = items[child];
        at = child;
    }
    items[at] = last;
    if (!queue->waiting && first.time_ps >= 0) queue->emptied = first.time_ps >> BUCKET_BITS;
    settle(queue);
    return first;
}

void event_queue_free(event_queue_t *queue) {
    free(queue->heap.items);
    for (int bucket = 0; bucket < BUCKETS; bucket++) free(queue->buckets[bucket].items);
}
