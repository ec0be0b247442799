/* Frames, queues and the event loop. */
#include "engine.h"

enum { HEADROOM_BYTES = 32, FETCHED_BYTES = sizeof(frame_t) + 192 };

frame_t *frame_new(engine_t *engine, const uint8_t *data, uint32_t length) {
    uint32_t bytes = sizeof(frame_t) + HEADROOM_BYTES + length;
    frame_t *frame = pool_take(&engine->pool, bytes);
    *frame = (frame_t){.data = frame->storage + HEADROOM_BYTES, .length = length, .block_bytes = bytes};
    if (data) memcpy(frame->data, data, length);
    return frame;
}

void frame_free_phv(engine_t *engine, frame_t *frame) {
    if (frame->phv) pool_give(&engine->pool, frame->phv, frame->phv_bytes);
    frame->phv = NULL;
}

void frame_free(engine_t *engine, frame_t *frame) {
    frame_free_phv(engine, frame);
    pool_give(&engine->pool, frame, frame->block_bytes);
}

void fifo_push(fifo_t *fifo, frame_t *frame) {
    frame->next = NULL;
    if (fifo->count++) fifo->tail->next = frame;
    else fifo->head = frame;
    fifo->tail = frame;
}

frame_t *fifo_pop(fifo_t *fifo) {
    frame_t *frame = fifo->head;
    if (frame) {
        fifo->head = frame->next;
        fifo->count--;
    }
    return frame;
}

static value_t rank(const event_t *event) { return (value_t)(event->time_ps + NEVER) << 64 | event->order; }

void schedule(engine_t *engine, heap_t *heap, int64_t time_ps, event_kind_t kind, void *subject,
              const frame_t *frame) {
    if (kind == INPUT && time_ps < engine->now_ps) time_ps = engine->now_ps;
    event_t event = {time_ps, engine->order++ << 2 | kind, subject, frame};
    APPEND(*heap, event);
    size_t at = heap->count - 1;
    for (; at && rank(&event) < rank(&heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = event;
}

int64_t next_time(const heap_t *heap) { return heap->count ? heap->items[0].time_ps : NEVER; }

/* A large fabric has far more frames in flight than the cache holds. Unless it is inlined, GCC
 * drops a function that only prefetches. */
static inline __attribute__((always_inline)) void fetch_ahead(const event_t *event) {
    __builtin_prefetch(event->subject);
    __builtin_prefetch((char *)event->subject + CACHE_LINE_BYTES);
    if (event->frame)
        for (size_t at = 0; at < FETCHED_BYTES; at += CACHE_LINE_BYTES)
            __builtin_prefetch((const char *)event->frame + at);
}

event_t pop_event(heap_t *heap) {
    event_t *items = heap->items, first = items[0], last = items[--heap->count];
    size_t at = 0, child;
    while ((child = 2 * at + 1) < heap->count) {
        child += rank(&items[child + 1]) < rank(&items[child]); /* at worst `last` itself */
        if (rank(&items[child]) >= rank(&last)) break;
        items[at] = items[child];
        if (at == 1 || at == 2) fetch_ahead(&items[at]);
        at = child;
    }
    items[at] = last;
    return first;
}

static void input(engine_t *engine, frame_t *frame) {
    port_t *port = frame->port;
    frame->born_ps = engine->now_ps;
    if (port->ifindex) wall_input(engine, frame);
    cable_enter(engine, port->wire, frame);
}

static void arrive(engine_t *engine, wire_t *wire) {
    frame_t *frame = cable_leave(engine, wire);
    if (frame) device_receive(engine, wire->dst, frame);
}

void run_before(engine_t *engine, int64_t limit_ps) {
    while (next_time(&engine->events) < limit_ps) {
        event_t event = pop_event(&engine->events);
        engine->now_ps = event.time_ps;
        switch ((event_kind_t)(event.order & 3)) {
        case INPUT: input(engine, event.subject); break;
        case ARRIVE: arrive(engine, event.subject); break;
        case DEQUEUE: device_dequeue(engine, event.subject); break;
        }
    }
    if (limit_ps > engine->now_ps) engine->now_ps = limit_ps;
}
