#include "planner/rungs/preview.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/arithmetic.h"

struct player {
    struct rf_situation situation;
    struct rf_capacity capacity;
    struct rf_preview *preview;
    uint32_t rung;
};

static bool add_to_wave(struct player *player, uint32_t world_size)
{
    struct rf_preview *preview = player->preview;
    struct rf_wave wave = {player->rung, world_size, 1, preview->length};

    for (uint32_t i = preview->wave_count; i-- > 0 && preview->waves[i].start == wave.start;) {
        if (preview->waves[i].world_size == world_size) {
            preview->waves[i].count++;
            return true;
        }
    }
    preview = realloc(preview, sizeof(*preview) + (preview->wave_count + 1) * sizeof(wave));
    if (!preview)
        return false;
    player->preview = preview;
    preview->waves[preview->wave_count++] = wave;
    return true;
}

static void count_room(struct player *player)
{
    uint32_t busy = 0, per_gpu = rf_capacity_places(&player->capacity) / player->capacity.gpus;

    for (uint32_t i = 0; i < player->situation.attempt_count; i++)
        busy += player->situation.attempts[i].world_size;
    player->preview->busiest_gpus =
        rf_max(player->preview->busiest_gpus, rf_divide_up(busy, per_gpu));
    for (uint32_t i = 0; i < player->capacity.size_count; i++) {
        struct rf_size *size = &player->capacity.sizes[i];

        size->room_now = size->room - rf_min(size->room, rf_divide_up(busy, size->world_size));
    }
}

/* Starts what should start, and moves on to the next end of a run. */
static bool advance(struct player *player)
{
    struct rf_situation *situation = &player->situation;
    double step = INFINITY;
    uint32_t kept = 0;

    count_room(player);
    if (!rf_waves_decide(situation))
        return false;
    count_room(player);
    for (uint32_t i = 0; i < situation->attempt_count; i++) {
        const struct rf_wave_attempt *attempt = &situation->attempts[i];

        if (attempt->world_size && attempt->elapsed == 0 &&
            !add_to_wave(player, attempt->world_size))
            return false;
        if (attempt->world_size)
            step = fmin(step, attempt->work / attempt->world_size - attempt->elapsed);
    }
    player->preview->length += step;
    for (uint32_t i = 0; i < situation->attempt_count; i++) {
        struct rf_wave_attempt attempt = situation->attempts[i];

        attempt.elapsed += attempt.world_size ? step : 0;
        if (attempt.elapsed * attempt.world_size < attempt.work * (1 - 1e-9))
            situation->attempts[kept++] = attempt;
    }
    situation->attempt_count = kept;
    return true;
}

struct rf_preview *rf_preview_create(const struct rf_algorithm *algorithm,
                                     enum rf_strategy strategy, const struct rf_capacity *capacity,
                                     const struct rf_wave_attempt *candidates, uint32_t count)
{
    const struct rf_timing perfect = {.terms = {[RF_TERM_DIVIDED] = 1}, .measured = true};
    struct player player = {.capacity = *capacity, .preview = calloc(1, sizeof(struct rf_preview))};
    struct rf_wave_attempt *attempts = calloc(count, sizeof(*attempts));
    uint32_t contestants = 0;
    bool sound = attempts && player.preview;

    player.situation =
        (struct rf_situation){strategy, &player.capacity, &perfect, .attempts = attempts};
    for (uint32_t i = 0; i < count; i++)
        contestants += !candidates[i].is_baseline;
    for (; sound && player.rung < algorithm->rung_count; player.rung++) {
        for (uint32_t i = 0, entered = 0; i < count; i++)
            if (candidates[i].is_baseline || entered++ < contestants)
                attempts[player.situation.attempt_count++] = (struct rf_wave_attempt){
                    i, candidates[i].sizes, rf_rung_work(algorithm, player.rung), .slowness = 1,
                    .is_baseline = candidates[i].is_baseline};
        player.situation.rung_candidates = player.situation.attempt_count;
        while (sound && player.situation.attempt_count)
            sound = advance(&player);
        contestants = rf_promoted_count(&algorithm->promotion, contestants);
    }
    free(attempts);
    if (sound)
        return player.preview;
    free(player.preview);
    return NULL;
}

struct rf_preview *rf_preview_of_stopping(const struct rf_algorithm *algorithm,
                                          const struct rf_capacity *capacity, uint32_t contestants,
                                          uint32_t baselines)
{
    const uint32_t *targets = algorithm->targets, size = capacity->sizes[0].world_size;
    uint32_t at_once =
        rf_min(rf_min(capacity->sizes[0].room, capacity->max_concurrent), contestants + baselines);
    struct rf_preview *preview =
        calloc(1, sizeof(*preview) + algorithm->rung_count * sizeof(struct rf_wave));

    for (uint32_t rung = 0; preview && rung < algorithm->rung_count; rung++) {
        uint32_t count = contestants + baselines;
        double passing = 0;

        preview->busiest_gpus =
            rf_divide_up((uint64_t)at_once * size, rf_capacity_places(capacity) / capacity->gpus);
        preview->waves[preview->wave_count++] =
            (struct rf_wave){rung, size, count, preview->length};
        preview->length += (targets[rung] - (rung ? targets[rung - 1] : 0)) *
                           fmax(1, (double)count / at_once) / size;
        for (uint32_t arrived = 1; arrived <= contestants; arrived++)
            passing += (double)rf_promoted_count(&algorithm->promotion, arrived) / arrived;
        contestants = (uint32_t)lround(passing);
    }
    return preview;
}
