/* Frames, queues and the event loop. */
#include "engine.h"

enum { HEADROOM_BYTES = 32 };

void *checked(void *allocation) {
    if (!allocation) {
        fputs("octoplane: out of memory\n", stderr);
        exit(1);
    }
    return allocation;
}

frame_t *frame_new(const uint8_t *data, uint32_t length) {
    frame_t *frame = checked(malloc(sizeof *frame + HEADROOM_BYTES + length));
    *frame = (frame_t){.data = frame->storage + HEADROOM_BYTES, .length = length};
    if (data) memcpy(frame->data, data, length);
    return frame;
}

void frame_free(frame_t *frame) {
    free(frame->phv);
    free(frame);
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

static bool earlier(const event_t *a, const event_t *b) {
    return a->time_ps < b->time_ps || (a->time_ps == b->time_ps && a->order < b->order);
}

void schedule(engine_t *engine, heap_t *heap, int64_t time_ps, event_kind_t kind, void *subject) {
    if (kind == INPUT && time_ps < engine->now_ps) time_ps = engine->now_ps;
    event_t event = {time_ps, engine->order++ << 2 | kind, subject};
    APPEND(*heap, event);
    size_t at = heap->count - 1;
    for (; at && earlier(&event, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = event;
}

int64_t next_time(const heap_t *heap) { return heap->count ? heap->items[0].time_ps : NEVER; }

event_t pop_event(heap_t *heap) {
    event_t first = heap->items[0], last = heap->items[--heap->count];
    size_t at = 0, child;
    while ((child = 2 * at + 1) < heap->count) {
        if (child + 1 < heap->count && earlier(&heap->items[child + 1], &heap->items[child])) child++;
        if (!earlier(&heap->items[child], &last)) break;
        heap->items[at] = heap->items[child];
        at = child;
    }
    heap->items[at] = last;
    return first;
}

static void input(engine_t *engine, frame_t *frame) {
    port_t *port = frame->port;
    frame->born_ps = engine->now_ps;
    if (port->ifindex) wall_input(engine, frame);
    if (port->device) device_receive(engine, port, frame);
    else cable_enter(engine, port->wire, frame);
}

static void arrive(engine_t *engine, wire_t *wire) {
    frame_t *frame = cable_leave(engine, wire);
    if (!frame) return;
    if (wire->dst->device) device_receive(engine, wire->dst, frame);
    else wall_output(engine, wire->dst, frame);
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
