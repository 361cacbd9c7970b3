#include "lib/report/verdict/hang.h"

#include "lib/report/verdict/worlds.h"

/* A rank is given as long as it has trained, within these bounds in seconds. The upper is half of
 * the time after which PyTorch gives up on NCCL. */
#define LEAST_PATIENCE 10.0
#define MOST_PATIENCE 300.0
#define STEPS_OF_PATIENCE 10.0
/* Of the time that it stood still, the share in which nothing may have worked. Workers still fill
 * their queues after the rank has stopped, and the monitor's figures lag. */
#define QUIET 0.5

/* A wait is one standstill, however its code polls. */
static double still_seconds(const struct rf_rank_state *state)
{
    bool waits = state->in == RF_PHASE_DATA || state->in == RF_PHASE_COLLECTIVES;

    return state->time -
           (waits || state->still_since < state->since ? state->since : state->still_since);
}

/* Start-up and validation have no usual length, and a save may wait for its disk as long as it
 * likes. */
static double patience_with(const struct rf_rank_record *rank)
{
    const struct rf_rank_state *state = &rank->state;
    double trained = state->since - rank->start - rank->startup;
    double seconds = fmax(fmin(trained, MOST_PATIENCE), LEAST_PATIENCE);

    if (state->in == RF_PHASE_SAVING)
        return INFINITY;
    if (state->in == RF_PHASE_STARTUP || state->in == RF_PHASE_VALIDATION)
        seconds = MOST_PATIENCE;
    return fmax(seconds, STEPS_OF_PATIENCE * state->longest_step);
}

/* The others may well be waiting for a rank that has ended. */
static bool has_left(const struct rf_rank_record *rank, double end)
{
    return !rank->is_open && rank->end < end - LEAST_PATIENCE;
}

static bool is_quiet(const struct rf_rank_record *rank, double seconds)
{
    double from = fmax(rank->quiet_from, rank->state.time - seconds);

    return !isnan(rank->quiet_from) &&
           fmin(rank->quiet_until, rank->state.time) - from >= QUIET * seconds;
}

/* What the GPUs did while the world stood still. */
struct gpus {
    size_t working; /* their SMs were active */
    size_t waiting; /* they ran a kernel with few SMs, as NCCL's is while it waits */
    size_t busy;    /* they ran a kernel, of which no more is known */
    size_t unknown;
};

static struct gpus gpus_in_last(const struct rf_records *records, double seconds, double end)
{
    struct gpus gpus = {0};

    for (size_t i = 0; i < records->device_count; i++) {
        const struct rf_device_record *device = &records->devices[i];
        double since = fmin(end, device->until) - QUIET * seconds;

        if (device->until < end - seconds) /* It was an earlier allocation's. */
            continue;
        if (device->worked_at > since)
            gpus.working++;
        else if (device->busy_at > since)
            *(isnan(device->worked_at) ? &gpus.busy : &gpus.waiting) += 1;
        else if (isnan(device->busy_at) && isnan(device->worked_at))
            gpus.unknown++;
    }
    return gpus;
}

/* A rank spins on its CPU while it waits for its GPU, and its GPU spins while it waits for another
 * rank. So what is busy must be accounted for by a collective. */
static bool may_be_at_work(const struct rf_records *records, const struct rf_hang *hang, double end)
{
    struct gpus gpus = gpus_in_last(records, hang->seconds, end);
    size_t active = 0;

    if (hang->in_collectives == hang->rank_count)
        return gpus.working > 0;
    for (size_t i = 0; i < hang->world->rank_count; i++) {
        const struct rf_rank_record *rank = &hang->world->ranks[i];

        if (has_left(rank, end) || rank->state.in == RF_PHASE_COLLECTIVES)
            continue;
        /* Nothing will bring this rank its batch, so the others cannot go on either. */
        if (rank->state.in == RF_PHASE_DATA && is_quiet(rank, hang->seconds) && !gpus.working)
            return false;
        active += !is_quiet(rank, hang->seconds);
    }
    /* Utilisation alone does not tell a waiting kernel from a working one. But no step keeps all
     * ranks at one instruction for minutes, each spinning for a GPU of its own. */
    if (hang->seconds >= MOST_PATIENCE && gpus.busy == active + hang->in_collectives &&
        hang->in_steps + hang->in_collectives == hang->rank_count) {
        gpus.waiting += gpus.busy;
        gpus.busy = 0;
    }
    if (gpus.working || gpus.busy + gpus.unknown > hang->in_collectives)
        return true;
    if (hang->world->ranks[0].world_size < 2)
        return active || gpus.waiting;
    return active && active + hang->in_collectives > gpus.waiting;
}

/* A rank that left no record may be the one at work. But where the job has no place for it, the
 * others wait in their start-up for one that was never started. */
static bool may_miss_work(const struct rf_records *records, const struct rf_hang *hang)
{
    const struct rf_allocation_record *latest =
        records->allocation_count ? &records->allocations[records->allocation_count - 1] : NULL;

    return rf_missing_ranks(hang->world) > 0 &&
           !(latest && !rf_world_has_trained(hang->world) &&
             (latest->nodes == 1 || latest->gpus == (double)hang->rank_count));
}

static int suspicion_of(const struct rf_rank_record *rank)
{
    return rank->state.in == RF_PHASE_COLLECTIVES ? 0 : rank->state.in == RF_PHASE_DATA ? 2 : 1;
}

struct rf_hang rf_hang_of_world(const struct rf_records *records,
                                const struct rf_world_record *world)
{
    struct rf_hang hang = {.world = world, .seconds = INFINITY};
    double end = NAN;

    for (size_t i = 0; i < world->rank_count; i++)
        if (world->ranks[i].state.in != RF_PHASE_NONE)
            end = fmax(end, world->ranks[i].state.time);
    for (size_t i = 0; i < world->rank_count; i++) {
        const struct rf_rank_record *rank = &world->ranks[i];
        double seconds = still_seconds(&rank->state);

        if (has_left(rank, end))
            continue;
        if (rank->state.in == RF_PHASE_NONE || !(seconds >= patience_with(rank)))
            return (struct rf_hang){0};
        hang.seconds = fmin(hang.seconds, seconds);
        hang.rank_count++;
        hang.in_collectives += rank->state.in == RF_PHASE_COLLECTIVES;
        hang.in_steps += rank->state.in == RF_PHASE_COMPUTE;
        if (!hang.rank || suspicion_of(rank) > suspicion_of(hang.rank))
            hang.rank = rank;
    }
    if (!hang.rank || may_miss_work(records, &hang) || may_be_at_work(records, &hang, end))
        return (struct rf_hang){0};
    hang.lost_seconds = hang.seconds * (double)world->rank_count;
    return hang;
}

struct rf_hang rf_hang_of_job(const struct rf_records *records)
{
    struct rf_hang worst = {0};
    double lost_seconds = 0;

    for (size_t i = 0; i < records->world_count; i++) {
        struct rf_hang hang = rf_hang_of_world(records, &records->worlds[i]);

        if (!hang.world || !rf_world_has_last_word(records, hang.world))
            continue;
        lost_seconds += hang.lost_seconds;
        if (hang.lost_seconds > worst.lost_seconds)
            worst = hang;
    }
    worst.lost_seconds = lost_seconds;
    return worst;
}
