#include "lib/search/scheduling.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/launch/placeholders.h"
#include "planner/rungs/free_gpus.h"

uint32_t rf_contestant_count(const struct rf_definition *definition)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < definition->candidate_count; i++)
        count += !definition->candidates[i].is_fixed;
    return count;
}

struct rf_capacity rf_capacity_of_nodes(const struct rf_definition *definition, uint32_t node_count,
                                        uint32_t gpus_per_node, const uint32_t *usable,
                                        const uint32_t *free_gpus)
{
    struct rf_capacity capacity = {.max_concurrent = definition->max_concurrent};
    uint32_t *all = rf_allocate(node_count, sizeof(*all));

    for (uint32_t node = 0; node < node_count; node++) {
        all[node] = usable ? usable[node] : gpus_per_node;
        capacity.gpus += all[node];
    }
    if (definition->gpus)
        capacity.gpus = rf_min(capacity.gpus, definition->gpus);
    for (uint32_t i = 0; i < definition->size_count; i++) {
        uint32_t size = definition->sizes[i];
        uint32_t fitting = rf_free_gpus_room(all, node_count, gpus_per_node, size);
        uint32_t room = rf_min(fitting, capacity.gpus / size) * definition->per_gpu;

        if (room)
            capacity.sizes[capacity.size_count++] =
                (struct rf_size){size, room,
                                 .room_now = free_gpus ? rf_free_gpus_room(free_gpus, node_count,
                                                                           gpus_per_node, size)
                                                       : room};
    }
    free(all);
    return capacity;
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
    if (definition->pattern && !capacity->size_count)
        return RF_FAIL(error,
                       "a world of %u does not fit %u GPU%s; use more, or another world_size",
                       definition->sizes[0], capacity->gpus, rf_plural(capacity->gpus));
    for (uint32_t i = 0; i < definition->candidate_count; i++)
        if (!rf_sizes_of(definition, &definition->candidates[i], capacity))
            return RF_FAIL(error,
                           "on %u GPU%s, no allowed world size keeps the global batch of '%.60s'; "
                           "use more GPUs, or allow a world of 1",
                           capacity->gpus, rf_plural(capacity->gpus),
                           definition->candidates[i].label);
    return true;
}

bool rf_command_keeps_batch(const struct rf_definition *definition, struct rf_message *error)
{
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        const struct rf_candidate *candidate = &definition->candidates[i];
        struct rf_strings words = {0};
        uint32_t steps = 0;

        rf_strings_add_all(&words, &definition->command);
        rf_strings_add_all(&words, &candidate->args);
        if (rf_placeholders_lose_batch(words.items))
            for (uint32_t size = 0; !steps && size < definition->size_count; size++)
                steps = rf_candidate_accumulation(definition, candidate, definition->sizes[size]);
        rf_strings_clear(&words);
        if (steps > 1)
            return RF_FAIL(error,
                           "the command of '%s' has {micro_batch}, but is not told to accumulate "
                           "%u of them for the global batch of %u; pass {accumulation_steps} too, "
                           "or use {rank_batch} if it cannot accumulate",
                           candidate->label, steps, definition->global_batch);
    }
    return true;
}

bool rf_batch_holds_back(const struct rf_definition *definition, const struct rf_capacity *capacity,
                         struct rf_message *warning)
{
    uint32_t contestants = rf_contestant_count(definition);
    uint32_t baselines = definition->candidate_count - contestants;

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
                definition->global_batch, candidate->micro_batch, candidate->label, kept, share,
                (unsigned long long)share * candidate->micro_batch);
    }
    return false;
}

/* The time of an attempt that was paused on the way is not that of its work. */
static bool is_observation(const struct rf_attempt *attempt)
{
    return attempt->status == RF_ATTEMPT_DONE && !attempt->paused_try;
}

static struct rf_timing learn_timing(const struct rf_search *search)
{
    struct rf_observation *observations =
        rf_allocate(rf_search_count(search, RF_ATTEMPT_DONE), sizeof(*observations));
    struct rf_timing timing;
    size_t count = 0;

    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (is_observation(attempt))
            observations[count++] =
                (struct rf_observation){attempt->candidate, attempt->world_size,
                                        rf_rung_work(&search->definition->algorithm, attempt->rung),
                                        attempt->seconds, attempt->cold_seconds};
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
        const struct rf_attempt *attempt = rf_attempt_of(search, candidate, rung);

        if (is_observation(attempt)) {
            taken += attempt->seconds - attempt->cold_seconds;
            predicted +=
                rf_timing_predict(timing, attempt->world_size, rf_rung_work(algorithm, rung));
        }
    }
    return taken > 0 && predicted > 0 ? taken / predicted : 1;
}

/* After a crash, a world must be able to avoid the suspects. If none can, the attempt lets others
 * go first, as their results tell which GPUs work. */
static uint32_t sizes_for_try(const struct rf_search *search, const struct rf_attempt *attempt,
                              bool others_are_left)
{
    const struct rf_capacity *capacity = &search->capacity;
    uint32_t sizes = rf_sizes_of(search->definition, rf_candidate_of(search, attempt), capacity);
    uint32_t largest = rf_min(attempt->crashes ? search->largest_retry : UINT32_MAX,
                              attempt->alone_size ? attempt->alone_size : UINT32_MAX);
    uint32_t fitting = 0;

    for (uint32_t i = 0; i < capacity->size_count && capacity->sizes[i].world_size <= largest; i++)
        fitting |= sizes & 1U << i;
    return fitting || others_are_left ? fitting : sizes & -sizes;
}

void rf_search_plan(struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    struct rf_timing timing = learn_timing(search);
    struct rf_wave_attempt *attempts = rf_allocate(definition->candidate_count, sizeof(*attempts));
    struct rf_situation situation = {definition->strategy, &search->capacity, &timing,
                                     .attempts = attempts,
                                     .fills_gaps = definition->algorithm.is_asynchronous};
    uint32_t *rungs = rf_allocate(definition->candidate_count, sizeof(*rungs));
    bool others_are_left = false;

    RF_FOR_EACH_ATTEMPT (attempt, search)
        others_are_left |= !attempt->crashes && !attempt->alone_size &&
                           (rf_attempt_is_due(attempt) || attempt->status == RF_ATTEMPT_RUNNING);
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        const struct rf_candidate *candidate = rf_candidate_of(search, attempt);
        uint32_t sizes;

        situation.rung_candidates += attempt->rung == search->rung &&
                                     (attempt->status != RF_ATTEMPT_ABSENT || candidate->is_fixed);
        if (attempt->status == RF_ATTEMPT_WAITING)
            attempt->world_size = 0;
        if (!rf_attempt_is_due(attempt) && attempt->status != RF_ATTEMPT_RUNNING)
            continue;
        sizes = sizes_for_try(search, attempt, others_are_left);
        if ((!sizes && !attempt->world_size) ||
            situation.attempt_count == definition->candidate_count)
            continue;
        rungs[attempt->candidate] = attempt->rung;
        attempts[situation.attempt_count++] = (struct rf_wave_attempt){
            .candidate = attempt->candidate,
            .sizes = sizes,
            .work = rf_rung_work(&definition->algorithm, attempt->rung),
            .slowness = slowness_of(search, &timing, attempt->candidate),
            .is_baseline = candidate->is_fixed,
            .world_size = attempt->world_size,
            .elapsed = rf_now() - attempt->started,
            .rungs_ahead =
                candidate->is_fixed ? 0 : attempt->rung - rf_min(attempt->rung, search->rung),
            .last_metric = attempt->rung ? attempt[-1].metric * (definition->maximise ? -1 : 1) : 0,
        };
    }
    if (!rf_waves_decide(&situation))
        rf_out_of_memory();
    for (uint32_t i = 0; i < situation.attempt_count; i++)
        rf_attempt_of(search, attempts[i].candidate, rungs[attempts[i].candidate])->world_size =
            attempts[i].world_size;
    free(rungs);
    free(attempts);
}
