/* Follows each stream that meets an outage, to tell whether it then went round or waited.
 *
 * A stream is the data packets, or the answers, that one NIC sends to one QP. */
#include "engine.h"

static encounter_t **bucket_of(engine_t *engine, const peek_t *seen) {
    uint64_t hash = ((uint64_t)seen->src << 32 | seen->dst) ^ (uint64_t)seen->qp << 20;
    return &engine->encounters[next_random(&hash) % ENCOUNTER_BUCKETS];
}

static bool belongs(const encounter_t *encounter, const peek_t *seen) {
    const encounter_totals_t *totals = &encounter->totals;
    return totals->src == seen->src && totals->dst == seen->dst && totals->qp == seen->qp &&
           totals->is_data == seen->is_data;
}

static encounter_t *find_or_add(engine_t *engine, outage_t *outage, const peek_t *seen,
                                const frame_t *frame) {
    encounter_t **bucket = bucket_of(engine, seen);
    for (encounter_t *each = *bucket; each; each = each->next_in_bucket)
        if (each->outage == outage && belongs(each, seen)) return each;
    encounter_t *added = pool_take(&engine->pool, sizeof *added);
    *added = (encounter_t){.next_in_bucket = *bucket,
                           .next_of_outage = outage->encounters,
                           .outage = outage,
                           .totals = {.src = seen->src,
                                      .dst = seen->dst,
                                      .qp = seen->qp,
                                      .is_data = seen->is_data,
                                      .first_ps = engine->now_ps,
                                      .last_lost_ps = -1,
                                      .last_born_ps = frame->born_ps,
                                      .resumed_ps = -1,
                                      .last_round_ps = -1}};
    engine->open_encounters++;
    return *bucket = outage->encounters = added;
}

/* A frame has entered one of an outage's wires. */
void encounter_meet(engine_t *engine, outage_t *outage, const peek_t *seen, const frame_t *frame,
                    bool lost) {
    if (!seen->is_data && !seen->is_answer) return;
    encounter_t *encounter = find_or_add(engine, outage, seen, frame);
    encounter_totals_t *totals = &encounter->totals;
    if (lost) totals->last_lost_ps = engine->now_ps;
    int64_t gap_ps = frame->born_ps - totals->last_born_ps;
    if (gap_ps < 0) return;
    if (gap_ps > totals->longest_gap_ps) totals->longest_gap_ps = gap_ps;
    encounter->approach_ps = engine->now_ps - frame->born_ps;
    totals->last_born_ps = frame->born_ps;
    totals->resumed_ps = totals->last_round_ps = -1;
    totals->went_round = 0;
}

/* A frame has reached a NIC. */
void encounter_deliver(engine_t *engine, const frame_t *frame) {
    peek_t seen;
    if (!peek(engine, frame, &seen) || (!seen.is_data && !seen.is_answer)) return;
    for (encounter_t **link = bucket_of(engine, &seen), *each; (each = *link);) {
        encounter_totals_t *totals = &each->totals;
        if (belongs(each, &seen) && frame->born_ps > totals->last_born_ps) {
            if (totals->resumed_ps < 0) totals->resumed_ps = frame->arrives_ps;
            /* A frame that would have come to the outage only after the repair proves nothing. */
            if (frame->born_ps + each->approach_ps >= each->outage->ended_ps) {
                *link = each->next_in_bucket;
                engine->open_encounters--;
                continue;
            }
            totals->went_round++;
            if (frame->born_ps > totals->last_round_ps) totals->last_round_ps = frame->born_ps;
        }
        link = &each->next_in_bucket;
    }
}

/* Copies up to `most` of an outage's encounters, and returns how many it has. */
API int64_t engine_encounters(engine_t *engine, int64_t outage, encounter_totals_t *totals,
                              int64_t most) {
    engine_enter(engine);
    int64_t count = 0;
    for (encounter_t *each = engine->outages.items[outage]->encounters; each;
         each = each->next_of_outage, count++)
        if (count < most) totals[count] = each->totals;
    engine_leave(engine);
    return count;
}
