/* Runs an engine against the slowed wall clock, in a thread of its own.
 *
 * Frames leave by their taps when they are due, but all other events run one link delay behind
 * the clock: nothing that they cause is due sooner. So a frame that comes that much after the
 * time it is stamped with still enters its wire at exactly that time. */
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
    if (!engine->memos || frame->port->is_nic || !peek(engine, frame, &seen)) return;
    const memo_t *memo = &engine->memos[seen.fingerprint % MEMOS];
    if (memo->fingerprint != seen.fingerprint) return;
    frame->born_ps = memo->born_ps;
    if ((int)get_bits(frame->data + 14, 4, 6) == engine->timed_dscp &&
        engine->now_ps > memo->delivered_ps)
        note_lateness(engine, engine->now_ps - memo->delivered_ps);
}

void wall_mirror(engine_t *engine, const port_t *port, const frame_t *frame) {
    tap_write(engine->tap, port->ifindex, frame->data, frame->length, NEVER);
}

/* A host agent reads the stamp, and judges for itself whether the frame came too late. */
static void output(engine_t *engine, port_t *port, frame_t *frame) {
    if (!port->is_nic) {
        int64_t wall_ps = tap_now_ps(engine->tap);
        peek_t seen;
        if (peek(engine, frame, &seen))
            engine->memos[seen.fingerprint % MEMOS] =
                (memo_t){seen.fingerprint, frame->born_ps, wall_ps};
        note_lateness(engine, wall_ps - frame->arrives_ps);
    }
    engine->pace.sent++;
    tap_write(engine->tap, port->ifindex, frame->data, frame->length,
              port->is_nic ? frame->arrives_ps : NEVER);
    frame_free(engine, frame);
}

static void catch_up(engine_t *engine, int64_t lag_ps) {
    int64_t wall_ps = tap_now_ps(engine->tap);
    slot_t slot;
    for (const uint8_t *data; (data = tap_peek(engine->tap, &slot)); tap_release(engine->tap)) {
        if ((size_t)slot.port >= engine->by_ifindex.count || !engine->by_ifindex.items[slot.port])
            continue;
        frame_t *frame = frame_new(engine, data, slot.length);
        frame->port = engine->by_ifindex.items[slot.port];
        schedule(engine, &engine->events, slot.time_ps, INPUT, frame, frame);
    }
    run_before(engine, wall_ps - lag_ps + 1);
    while (next_time(&engine->exits) <= wall_ps) {
        wire_t *wire = event_queue_pop(&engine->exits).subject;
        frame_t *frame = cable_leave(engine, wire);
        if (frame) output(engine, wire->dst, frame);
    }
}

static void *keep_time(void *argument) {
    engine_t *engine = argument;
    struct pollfd sources[] = {{engine->wakeup, POLLIN, 0}, {tap_fd(engine->tap), POLLIN, 0}};
    pthread_mutex_lock(&engine->lock);
    while (engine->running) {
        catch_up(engine, engine->lag_ps);
        int64_t due_ps = next_time(&engine->events) + engine->lag_ps;
        if (next_time(&engine->exits) < due_ps) due_ps = next_time(&engine->exits);
        int64_t span_ps = due_ps - tap_now_ps(engine->tap);
        pthread_mutex_unlock(&engine->lock);
        if (span_ps < engine->nap_ps) span_ps = engine->nap_ps;
        if (span_ps > LONGEST_SLEEP_PS) span_ps = LONGEST_SLEEP_PS;
        int64_t ns = tap_wall_ns(engine->tap, span_ps);
        /* Frames that come during a short sleep can wait for its end. */
        nfds_t watched = span_ps <= engine->lag_ps / 2 ? 1 : 2;
        eventfd_t ignored;
        if (ns > 0 &&
            ppoll(sources, watched, &(struct timespec){ns / 1000000000, ns % 1000000000}, NULL) > 0 &&
            sources[0].revents)
            eventfd_read(engine->wakeup, &ignored);
        pthread_mutex_lock(&engine->lock);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

/* `lag_ps` is at most the shortest link delay, and the thread rests for `nap_ps` between turns.
 * Frames of class `timed_dscp` (-1: none) never queue in a switch outside the engine, so the
 * time that they spend in one is that switch's lateness. Returns an errno, or 0. */
API int64_t engine_start(engine_t *engine, tap_t *tap, int64_t lag_ps, int64_t nap_ps,
                         int64_t timed_dscp) {
    engine->tap = tap;
    engine->lag_ps = lag_ps;
    engine->nap_ps = nap_ps;
    engine->timed_dscp = timed_dscp;
    if (!engine->devices.count) engine->memos = checked(calloc(MEMOS, sizeof *engine->memos));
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

/* From now on, each interface of a switch in the engine receives a copy of its port's frames. */
API void engine_mirror(engine_t *engine) {
    engine_enter(engine);
    engine->mirroring = true;
    engine_leave(engine);
}

void engine_enter(engine_t *engine) { pthread_mutex_lock(&engine->lock); }

void engine_enter_now(engine_t *engine) {
    engine_enter(engine);
    if (!engine->running) return;
    catch_up(engine, 0);
    eventfd_write(engine->wakeup, 1);
}

void engine_leave(engine_t *engine) { pthread_mutex_unlock(&engine->lock); }

API void engine_pace(engine_t *engine, pace_t *pace) {
    engine_enter(engine);
    *pace = engine->pace;
    pace->in_flight = engine->inputs;
    for (size_t i = 0; i < engine->wires.count; i++)
        pace->in_flight += engine->wires.items[i]->flight.count;
    engine_leave(engine);
}
