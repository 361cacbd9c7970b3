#include "lib/search/scheduling.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/search/folder.h"
#include "planner/rungs/free_gpus.h"

void rf_capacity_of_nodes(const struct rf_definition *definition, const uint32_t *gpus,
                          uint32_t node_count, uint32_t gpus_per_node, struct rf_capacity *capacity)
{
    *capacity = (struct rf_capacity){.max_concurrent = definition->max_concurrent};
    for (uint32_t node = 0; node < node_count; node++)
        capacity->gpus += gpus[node];
    if (definition->gpus)
        capacity->gpus = rf_min(capacity->gpus, definition->gpus);
    for (uint32_t i = 0; i < definition->size_count; i++) {
        uint32_t size = definition->sizes[i];
        uint32_t room =
            rf_min(rf_free_gpus_room(gpus, node_count, gpus_per_node, size), capacity->gpus / size);

        if (room)
            capacity->sizes[capacity->size_count++] = (struct rf_size){size, room, 0};
    }
}

uint32_t rf_sizes_of(const struct rf_definition *definition, const struct rf_candidate *candidate,
                     const struct rf_capacity *capacity)
{
    uint32_t sizes = 0;

    for (uint32_t i = 0; i < capacity->size_count; i++)
        if (rf_candidate_accumulation(definition, candidate, capacity->sizes[i].world_size))
            sizes |= 1U << i;
    return sizes;
}

bool rf_capacity_suits(const struct rf_definition *definition, const struct rf_capacity *capacity,
                       struct rf_message *error)
{
    for (uint32_t i = 0; i < definition->candidate_count; i++)
        if (!rf_sizes_of(definition, &definition->candidates[i], capacity))
            return RF_FAIL(error,
                           "on %u GPU%s, no allowed world size keeps the global batch of '%.60s'; "
                           "use more GPUs, or allow a world of 1",
                           capacity->gpus, rf_plural(capacity->gpus),
                           definition->candidates[i].name);
    return true;
}

bool rf_batch_holds_back(const struct rf_definition *definition, const struct rf_capacity *capacity,
                         struct rf_message *warning)
{
    uint32_t contestants = 0, baselines = 0;

    for (uint32_t i = 0; i < definition->candidate_count; i++)
        *(definition->candidates[i].is_fixed ? &baselines : &contestants) += 1;
    for (uint32_t rung = 1; rung < definition->algorithm.rung_count; rung++)
        contestants = rf_promoted_count(&definition->algorithm.promotion, contestants);
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        const struct rf_candidate *candidate = &definition->candidates[i];
        uint32_t share = rf_even_share(capacity, contestants + baselines, UINT32_MAX);
        uint32_t kept = rf_even_share(capacity, contestants + baselines,
                                      rf_sizes_of(definition, candidate, capacity));

        if (kept < share)
            return !RF_FAIL(
                warning,
                "global batch %u with micro-batch %u keeps '%.60s' to %u of the %u GPUs "
                "that it could have; a multiple of %llu would use them",
                definition->global_batch, candidate->micro_batch, candidate->name, kept, share,
                (unsigned long long)share * candidate->micro_batch);
    }
    return false;
}

/* The time of a leg that was paused on the way is not that of its work. */
static bool is_observation(const struct rf_record *record)
{
    return record->status == RF_LEG_DONE && !record->paused_try;
}

static struct rf_timing learn_timing(const struct rf_search *search)
{
    struct rf_observation *observations =
        rf_allocate(rf_search_count(search, RF_LEG_DONE), sizeof(*observations));
    struct rf_timing timing;
    size_t count = 0;

    for (size_t i = 0; i < rf_record_total(search); i++) {
        const struct rf_record *record = &search->records[i];

        if (is_observation(record))
            observations[count++] = (struct rf_observation){
                record->world_size, rf_rung_work(&search->definition->algorithm, record->rung),
                record->seconds};
    }
    timing = rf_timing_fit(observations, count);
    free(observations);
    return timing;
}

static double slowness_of(const struct rf_search *search, const struct rf_timing *timing,
                          uint32_t candidate)
{
    const struct rf_algorithm *algorithm = &search->definition->algorithm;
    double taken = 0, predicted = 0;

    for (uint32_t rung = 0; rung < algorithm->rung_count; rung++) {
        const struct rf_record *record = rf_record_of(search, candidate, rung);

        if (is_observation(record)) {
            taken += record->seconds;
            predicted +=
                rf_timing_predict(timing, record->world_size, rf_rung_work(algorithm, rung));
        }
    }
    return taken > 0 && predicted > 0 ? taken / predicted : 1;
}

void rf_search_plan(struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    struct rf_timing timing = learn_timing(search);
    struct rf_leg *legs = rf_allocate(definition->candidate_count, sizeof(*legs));
    struct rf_situation situation = {definition->strategy, &search->capacity, &timing, 0, legs, 0};
    size_t *waiting = rf_allocate(definition->candidate_count, sizeof(*waiting));

    for (size_t i = 0; i < rf_record_total(search); i++) {
        struct rf_record *record = &search->records[i];
        const struct rf_candidate *candidate = rf_candidate_of(search, record);
        uint32_t sizes;

        situation.rung_candidates += record->rung == search->rung &&
                                     (record->status != RF_LEG_ABSENT || candidate->is_fixed);
        if (record->status == RF_LEG_WAITING)
            record->world_size = 0;
        else if (record->status != RF_LEG_RUNNING)
            continue;
        sizes = rf_sizes_of(definition, candidate, &search->capacity);
        if ((!sizes && !record->world_size) || situation.leg_count == definition->candidate_count)
            continue;
        waiting[record->candidate] = i;
        legs[situation.leg_count++] = (struct rf_leg){
            .candidate = record->candidate,
            .sizes = sizes,
            .work = rf_rung_work(&definition->algorithm, record->rung),
            .slowness = slowness_of(search, &timing, record->candidate),
            .is_baseline = candidate->is_fixed,
            .world_size = record->world_size,
            .elapsed = rf_now() - record->started,
        };
    }
    if (!rf_waves_decide(&situation))
        rf_out_of_memory();
    for (uint32_t i = 0; i < situation.leg_count; i++)
        search->records[waiting[legs[i].candidate]].world_size = legs[i].world_size;
    free(waiting);
    free(legs);
}
