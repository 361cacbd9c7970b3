#include "planner/rungs/waves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"

/* Taking all GPUs must save this share of the time, and each doubling a little more. Predictions
 * are no better than that, and a small world is the safer guess. */
#define PRICE_OF_ALL_GPUS 0.03
#define PRICE_OF_A_DOUBLING 0.004

struct planner {
    const struct rf_situation *situation;
    const struct rf_capacity *capacity;
    struct rf_wave_attempt *waiting;
    uint32_t waiting_count;
    uint32_t running_count;
    double *gpu_free_at, *slot_free_at; /* ascending, for a schedule that is being played */
    double *running_gpus, *running_slots;
    uint32_t slots;
    double next_end; /* of a running attempt; 0 if none runs */
    double *cost;    /* of ending so many attempts in waves */
    uint8_t *last_wave;
    uint8_t *draft, *best; /* an index into the sizes for each waiting attempt */
    double best_cost;
};

/* Running attempts come first, and then those that are surest to count. Among equals, contestants
 * come before baselines, and the longest first. */
static int by_urgency(const void *left, const void *right)
{
    const struct rf_wave_attempt *a = left, *b = right;
    double lead = a->work * a->slowness - b->work * b->slowness;

    if (!a->world_size != !b->world_size)
        return a->world_size ? -1 : 1;
    if (a->rungs_ahead != b->rungs_ahead)
        return RF_COMPARE(a->rungs_ahead, b->rungs_ahead);
    if (a->is_baseline != b->is_baseline)
        return a->is_baseline ? 1 : -1;
    if (a->rungs_ahead && a->last_metric != b->last_metric)
        return RF_COMPARE(a->last_metric, b->last_metric);
    if (lead != 0)
        return lead > 0 ? -1 : 1;
    return (a->candidate > b->candidate) - (a->candidate < b->candidate);
}

/* The largest of an attempt's sizes up to `index`, else its smallest. */
static uint8_t nearest_size(uint32_t sizes, uint32_t index)
{
    uint32_t within = sizes & (UINT32_MAX >> (31 - index));

    return (uint8_t)(within ? 31 - __builtin_clz(within) : __builtin_ctz(sizes));
}

static uint8_t even_share_index(const struct rf_capacity *capacity, uint32_t rung_candidates,
                                uint32_t sizes)
{
    uint32_t concurrent = rf_max(rf_min(rung_candidates, capacity->max_concurrent), 1), index = 0;

    while (index + 1 < capacity->size_count &&
           capacity->sizes[index + 1].world_size <= capacity->gpus / concurrent)
        index++;
    return nearest_size(sizes, index);
}

uint32_t rf_even_share(const struct rf_capacity *capacity, uint32_t rung_candidates, uint32_t sizes)
{
    return capacity->sizes[even_share_index(capacity, rung_candidates, sizes)].world_size;
}

/* A fit to noisy times can predict none at all, and such an attempt would seem to hold no place. */
static double duration(const struct planner *planner, const struct rf_wave_attempt *attempt,
                       uint32_t world_size)
{
    return fmax(attempt->slowness *
                    rf_timing_predict(planner->situation->timing, world_size, attempt->work),
                1e-9);
}

/* The first `taken` of the ascending times become `until`. */
static void occupy(double *free_at, uint32_t count, uint32_t taken, double until)
{
    uint32_t end = taken;

    while (end < count && free_at[end] < until)
        end++;
    memmove(free_at, free_at + taken, (end - taken) * sizeof(*free_at));
    for (uint32_t i = end - taken; i < end; i++)
        free_at[i] = until;
}

static void note_running(struct planner *planner)
{
    uint32_t gpus = planner->capacity->gpus;

    for (uint32_t i = 0; i < planner->running_count; i++) {
        const struct rf_wave_attempt *attempt = &planner->situation->attempts[i];
        double whole = duration(planner, attempt, attempt->world_size);
        /* One that is overdue is given as long again, so that nobody waits for it for ever. */
        double left = planner->situation->timing->measured ? fabs(whole - attempt->elapsed) : whole;

        left = fmax(left, 1e-6 * whole);
        occupy(planner->running_gpus, gpus, rf_min(attempt->world_size, gpus), left);
        occupy(planner->running_slots, planner->slots, 1, left);
        planner->next_end = i ? fmin(planner->next_end, left) : left;
    }
}

/* Plays a schedule through for its cost. With `start`, attempts that begin now get their size. */
static double play(const struct planner *planner, const uint8_t *schedule, bool start)
{
    const struct rf_capacity *capacity = planner->capacity;
    uint32_t started[RF_MAX_SIZES] = {0}, placed[RF_MAX_SIZES] = {0};
    double end = 0, gpu_time = 0;

    memcpy(planner->gpu_free_at, planner->running_gpus, capacity->gpus * sizeof(double));
    memcpy(planner->slot_free_at, planner->running_slots, planner->slots * sizeof(double));
    for (uint32_t i = 0; i < planner->waiting_count; i++) {
        const struct rf_size *size = &capacity->sizes[schedule[i]];
        double begin = fmax(planner->gpu_free_at[size->world_size - 1], planner->slot_free_at[0]);
        double time = duration(planner, &planner->waiting[i], size->world_size);
        uint32_t world = placed[schedule[i]]++;

        /* Only the first attempt in a new world starts cold. */
        if (world >= size->warm && world < rf_min(size->room, planner->slots))
            time += planner->situation->timing->cold;
        /* Enough GPUs may be free, and yet on the wrong nodes. */
        if (begin == 0 && started[schedule[i]]++ >= size->room_now)
            begin = planner->running_count ? planner->next_end : time;
        if (start && begin == 0)
            planner->waiting[i].world_size = size->world_size;
        time *= 1 + PRICE_OF_A_DOUBLING * log2(size->world_size);
        occupy(planner->gpu_free_at, capacity->gpus, size->world_size, begin + time);
        occupy(planner->slot_free_at, planner->slots, 1, begin + time);
        end = fmax(end, begin + time);
        gpu_time += time * size->world_size;
    }
    return end + PRICE_OF_ALL_GPUS * gpu_time / capacity->gpus;
}

static void consider_draft(struct planner *planner)
{
    double cost;

    for (uint32_t i = 0; i < planner->waiting_count; i++)
        planner->draft[i] = nearest_size(planner->waiting[i].sizes, planner->draft[i]);
    cost = play(planner, planner->draft, false);
    if (cost < planner->best_cost * (1 - 1e-9)) {
        planner->best_cost = cost;
        memcpy(planner->best, planner->draft, planner->waiting_count);
    }
}

static uint32_t wave_width(const struct planner *planner, uint32_t index, uint32_t gpus)
{
    const struct rf_size *size = &planner->capacity->sizes[index];

    return rf_min(rf_min(size->room, gpus / size->world_size), planner->slots);
}

/* The cheapest waves on `gpus` for attempts of the mean length. The smallest worlds go first: they
 * show what an epoch costs before a guess about scaling is spent. The first `fillers` attempts take
 * the smallest size. */
static void draft_waves(struct planner *planner, uint32_t gpus, uint32_t fillers)
{
    const struct rf_capacity *capacity = planner->capacity;
    uint32_t count = planner->waiting_count - fillers, of_size[RF_MAX_SIZES] = {fillers},
             usable = 0;
    struct rf_wave_attempt mean = {.slowness = 1};
    double times[RF_MAX_SIZES];

    for (uint32_t i = fillers; i < planner->waiting_count; i++) {
        mean.work += planner->waiting[i].work * planner->waiting[i].slowness / count;
        usable |= planner->waiting[i].sizes;
    }
    for (uint32_t index = 0; index < capacity->size_count; index++) {
        uint32_t world_size = capacity->sizes[index].world_size;

        if (!wave_width(planner, index, gpus))
            usable &= ~(1U << index);
        times[index] =
            duration(planner, &mean, world_size) * (1 + PRICE_OF_A_DOUBLING * log2(world_size));
    }
    if (!usable)
        return;
    for (uint32_t attempts = 1; attempts <= count; attempts++) {
        planner->cost[attempts] = INFINITY;
        for (uint32_t rest = usable; rest; rest &= rest - 1) {
            uint32_t index = __builtin_ctz(rest);
            uint32_t width = rf_min(attempts, wave_width(planner, index, gpus));
            double busy = (double)width * capacity->sizes[index].world_size / capacity->gpus;
            double cost =
                planner->cost[attempts - width] + times[index] * (1 + PRICE_OF_ALL_GPUS * busy);

            if (cost < planner->cost[attempts] * (1 - 1e-9)) {
                planner->cost[attempts] = cost;
                planner->last_wave[attempts] = (uint8_t)index;
            }
        }
    }
    for (uint32_t attempts = count, width; attempts > 0; attempts -= width) {
        width = rf_min(attempts, wave_width(planner, planner->last_wave[attempts], gpus));
        of_size[planner->last_wave[attempts]] += width;
    }
    for (uint32_t index = 0, next = 0; index < capacity->size_count; next += of_size[index++])
        memset(planner->draft + next, (int)index, of_size[index]);
    consider_draft(planner);
}

static void choose_schedule(struct planner *planner, uint32_t free_gpus)
{
    const struct rf_situation *situation = planner->situation;

    for (uint32_t i = 0; i < planner->waiting_count; i++)
        planner->best[i] = situation->strategy == RF_STRATEGY_EVEN_SHARE
                               ? even_share_index(planner->capacity, situation->rung_candidates,
                                                  planner->waiting[i].sizes)
                               : nearest_size(planner->waiting[i].sizes, 0);
    if (situation->strategy != RF_STRATEGY_ADAPTIVE)
        return;
    planner->best_cost = play(planner, planner->best, false);
    draft_waves(planner, planner->capacity->gpus, 0);
    if (free_gpus < planner->capacity->gpus) {
        uint32_t smallest = planner->capacity->sizes[0].world_size,
                 side_by_side = free_gpus / smallest;
        double rounds = floor(planner->next_end / duration(planner, planner->waiting, smallest));

        draft_waves(planner, free_gpus, 0);
        /* Those that the free GPUs can finish before any other comes free. */
        draft_waves(planner, planner->capacity->gpus,
                    (uint32_t)fmin(rounds * side_by_side, planner->waiting_count));
    }
    for (uint32_t index = 1; index < planner->capacity->size_count; index++) {
        memset(planner->draft, (int)index, planner->waiting_count);
        consider_draft(planner);
    }
}

/* Gives the GPUs that the best schedule leaves idle for now to those that it has wait for a larger
 * world, if they then still end within it. */
static void fill_gaps(const struct planner *planner, uint32_t free_gpus)
{
    const struct rf_size *sizes = planner->capacity->sizes;
    uint32_t free_slots = planner->slots - planner->running_count;

    for (uint32_t i = 0; i < planner->waiting_count; i++) {
        free_gpus -= planner->waiting[i].world_size;
        free_slots -= planner->waiting[i].world_size > 0;
    }
    for (uint32_t i = 0; free_gpus && free_slots && i < planner->waiting_count; i++) {
        struct rf_wave_attempt *attempt = &planner->waiting[i];
        uint32_t index = planner->best[i], size;

        while (index && (sizes[index].world_size > free_gpus || !sizes[index].room_now))
            index--;
        size = sizes[nearest_size(attempt->sizes, index)].world_size;
        if (!attempt->world_size && size <= free_gpus &&
            duration(planner, attempt, size) <= planner->best_cost) {
            attempt->world_size = size;
            free_gpus -= size;
            free_slots--;
        }
    }
}

bool rf_waves_decide(const struct rf_situation *situation)
{
    struct rf_capacity places = *situation->capacity;
    struct planner planner = {.situation = situation, .capacity = &places};
    size_t gpus = places.gpus = rf_capacity_places(&places), count, busy = 0;
    double *times;
    uint8_t *indexes;

    qsort(situation->attempts, situation->attempt_count, sizeof(struct rf_wave_attempt),
          by_urgency);
    while (planner.running_count < situation->attempt_count &&
           situation->attempts[planner.running_count].world_size)
        busy += situation->attempts[planner.running_count++].world_size;
    planner.waiting = situation->attempts + planner.running_count;
    count = planner.waiting_count = situation->attempt_count - planner.running_count;
    planner.slots = rf_min(planner.capacity->max_concurrent, planner.capacity->gpus);
    if (count == 0 || busy >= gpus || planner.running_count >= planner.slots)
        return true;

    times = calloc(4 * gpus + count + 1, sizeof(*times));
    indexes = calloc(3 * count + 1, 1);
    if (times && indexes) {
        planner.gpu_free_at = times;
        planner.slot_free_at = times + gpus;
        planner.running_gpus = times + 2 * gpus;
        planner.running_slots = times + 3 * gpus;
        planner.cost = times + 4 * gpus;
        planner.draft = indexes;
        planner.best = indexes + count;
        planner.last_wave = indexes + 2 * count;
        note_running(&planner);
        choose_schedule(&planner, (uint32_t)(gpus - busy));
        play(&planner, planner.best, true);
        if (situation->fills_gaps && situation->strategy == RF_STRATEGY_ADAPTIVE)
            fill_gaps(&planner, (uint32_t)(gpus - busy));
    }
    free(times);
    free(indexes);
    return planner.best != NULL;
}
