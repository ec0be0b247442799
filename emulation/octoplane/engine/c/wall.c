/* Runs an engine against the slowed wall clock, in a thread of its own, and measures how
 * far behind it falls. Events keep their exact times, so lateness never accumulates. */
#include "engine.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MEMOS = 1 << 16 };
#define LONGEST_SLEEP_PS 1000000000LL

static void note_lateness(engine_t *engine, int64_t late_ps) {
    engine->pace.timed++;
    engine->pace.total_late_ps += late_ps;
    if (late_ps > engine->pace.worst_late_ps) engine->pace.worst_late_ps = late_ps;
}

/* A frame's birth time does not survive a trip through a switch process, so the relay
 * remembers it by fingerprint. That also times the trip. */
void wall_input(engine_t *engine, frame_t *frame) {
    engine->pace.received++;
    peek_t seen;
    if (!engine->memos || frame->port->is_nic || !peek(frame, &seen)) return;
    const memo_t *memo = &engine->memos[seen.fingerprint % MEMOS];
    if (memo->fingerprint != seen.fingerprint) return;
    frame->born_ps = memo->born_ps;
    if ((int)get_bits(frame->data + 14, 4, 6) == engine->timed_dscp &&
        engine->now_ps > memo->delivered_ps)
        note_lateness(engine, engine->now_ps - memo->delivered_ps);
}

void wall_output(engine_t *engine, port_t *port, frame_t *frame) {
    int64_t wall_ps = tap_now_ps(engine->tap);
    peek_t seen;
    if (engine->memos && !port->is_nic && peek(frame, &seen))
        engine->memos[seen.fingerprint % MEMOS] = (memo_t){seen.fingerprint, frame->born_ps, wall_ps};
    note_lateness(engine, wall_ps - engine->now_ps);
    engine->pace.sent++;
    tap_write(engine->tap, port->ifindex, frame->data, frame->length);
    frame_free(engine, frame);
}

static void catch_up(engine_t *engine) {
    int64_t wall_ps = tap_now_ps(engine->tap);
    slot_t slot;
    for (const uint8_t *data; (data = tap_peek(engine->tap, &slot)); tap_release(engine->tap)) {
        if ((size_t)slot.port >= engine->by_ifindex.count || !engine->by_ifindex.items[slot.port])
            continue;
        frame_t *frame = frame_new(engine, data, slot.length);
        frame->port = engine->by_ifindex.items[slot.port];
        schedule(engine, &engine->events, slot.time_ps, INPUT, frame, frame);
    }
    run_before(engine, wall_ps + 1);
}

static void *keep_time(void *argument) {
    engine_t *engine = argument;
    struct pollfd sources[] = {{tap_fd(engine->tap), POLLIN, 0}, {engine->wakeup, POLLIN, 0}};
    pthread_mutex_lock(&engine->lock);
    while (engine->running) {
        catch_up(engine);
        int64_t span_ps = next_time(&engine->events) - tap_now_ps(engine->tap);
        pthread_mutex_unlock(&engine->lock);
        if (span_ps > 0) {
            int64_t ns =
                tap_wall_ns(engine->tap, span_ps < LONGEST_SLEEP_PS ? span_ps : LONGEST_SLEEP_PS);
            eventfd_t ignored;
            if (ppoll(sources, 2, &(struct timespec){ns / 1000000000, ns % 1000000000}, NULL) > 0 &&
                sources[1].revents)
                eventfd_read(engine->wakeup, &ignored);
        }
        pthread_mutex_lock(&engine->lock);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

/* Frames of class `timed_dscp` (-1: none) never queue in a switch, so the time that they
 * spend in one is that switch's lateness. Returns an errno, or 0. */
API int64_t engine_start(engine_t *engine, tap_t *tap, int64_t timed_dscp) {
    engine->tap = tap;
    engine->timed_dscp = timed_dscp;
    if (engine->wires.count) engine->memos = checked(calloc(MEMOS, sizeof *engine->memos));
    engine->wakeup = eventfd(0, EFD_CLOEXEC);
    engine->running = true;
    int failure = pthread_create(&engine->thread, NULL, keep_time, engine);
    if (failure) engine->running = false;
    return failure;
}

API void engine_stop(engine_t *engine) {
    if (!engine->running) return;
    pthread_mutex_lock(&engine->lock);
    engine->running = false;
    pthread_mutex_unlock(&engine->lock);
    eventfd_write(engine->wakeup, 1);
    pthread_join(engine->thread, NULL);
    close(engine->wakeup);
}

void engine_enter(engine_t *engine) {
    pthread_mutex_lock(&engine->lock);
    if (engine->running) catch_up(engine);
}

void engine_leave(engine_t *engine) {
    if (engine->running) eventfd_write(engine->wakeup, 1);
    pthread_mutex_unlock(&engine->lock);
}

API void engine_pace(engine_t *engine, pace_t *pace) {
    engine_enter(engine);
    *pace = engine->pace;
    pace->in_flight = engine->events.count;
    engine_leave(engine);
}
