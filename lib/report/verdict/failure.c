#include "lib/report/verdict/failure.h"

#include <signal.h>
#include <string.h>

#include "lib/report/verdict/hang.h"
#include "lib/report/verdict/ledger.h"
#include "lib/report/verdict/worlds.h"

/* In seconds: how long a rank takes to end once it is told to, and a launcher after its ranks. */
#define TIME_TO_STOP 60.0
#define TIME_TO_FOLLOW 10.0
#define FULL 0.9

/* sbatch's --signal warns of the time limit, and kills a program that does not catch it. */
static bool was_stopped(const struct rf_process_end *ending)
{
    return ending->was_stopped || rf_ending_is_by(ending, SIGUSR1) ||
           rf_ending_is_by(ending, SIGUSR2);
}

static bool is_failure(const struct rf_process_end *ending)
{
    return rf_ending_is_failure(ending) && !was_stopped(ending);
}

static bool has_raised(const struct rf_rank_record *rank)
{
    return rank->exception.name[0] && strcmp(rank->exception.name, "KeyboardInterrupt") != 0;
}

/* A rank that is told to end often raises, as its workers or its peers go first. */
static bool has_failed(const struct rf_rank_record *rank)
{
    return is_failure(&rank->ending) ||
           (has_raised(rank) && !(was_stopped(&rank->task_ending) &&
                                  rank->task_ending.time - rank->exception.time < TIME_TO_STOP));
}

static double time_of_failure(const struct rf_rank_record *rank)
{
    return fmin(has_raised(rank) ? rank->exception.time : NAN, fmin(rank->ending.time, rank->end));
}

static bool only_follows(const struct rf_rank_record *rank)
{
    return rank->exception.cause == RF_CAUSE_PEER;
}

/* A rank that times out has waited for the one with a fault, which may be known too. */
static int distance_from_fault(const struct rf_rank_record *rank)
{
    return only_follows(rank) ? 2 : rank->exception.cause == RF_CAUSE_COLLECTIVE_TIMEOUT;
}

static bool is_more_to_blame(const struct rf_rank_record *rank, const struct rf_rank_record *other)
{
    int order = distance_from_fault(rank) - distance_from_fault(other);

    return order ? order < 0 : time_of_failure(rank) < time_of_failure(other);
}

/* A launcher's rank that dies by a signal may leave neither an exception nor an ending, but then it
 * has had no clean end either. */
static bool has_vanished(const struct rf_rank_record *rank)
{
    return !rank->is_open && isnan(rank->ending.time) && !rank->exception.name[0] &&
           rank->state.in != RF_PHASE_NONE;
}

static void blame_rank(const struct rf_world_record *world, struct rf_failure *failure)
{
    const struct rf_rank_record *first = NULL, *vanished = NULL;
    bool any_has_failed = false, any_was_stopped = false;
    size_t vanished_count = 0;

    for (const struct rf_rank_record *rank = world->ranks; rank < world->ranks + world->rank_count;
         rank++) {
        any_has_failed |= has_failed(rank);
        any_was_stopped |= was_stopped(&rank->task_ending) ||
                           (was_stopped(&rank->ending) && !is_failure(&rank->task_ending));
        if ((has_raised(rank) || is_failure(&rank->ending)) &&
            (!first || is_more_to_blame(rank, first)))
            first = rank;
        if (has_vanished(rank)) {
            vanished = rank;
            vanished_count++;
        }
    }
    if (!any_has_failed || !first || (only_follows(first) && any_was_stopped))
        return;
    failure->rank = only_follows(first) && vanished_count == 1 ? vanished : first;
    failure->ending = is_failure(&failure->rank->ending) ? &failure->rank->ending : NULL;
}

/* NULL unless it has failed. */
static const struct rf_world_record *failed_script(const struct rf_records *records)
{
    const struct rf_world_record *last = NULL;

    for (size_t i = 0; i < records->rest_count; i++)
        if (records->rests[i].is_script && (!last || records->rests[i].start > last->start))
            last = &records->rests[i];
    return last && is_failure(&last->ranks[0].ending) ? last : NULL;
}

const struct rf_process_end *rf_script_failure(const struct rf_records *records)
{
    const struct rf_world_record *script = failed_script(records);

    return script ? &script->ranks[0].ending : NULL;
}

/* A script that fails after a training that ended well, or long after one that may have, failed at
 * something else. */
static void blame_task(const struct rf_records *records, struct rf_failure *failure)
{
    const struct rf_world_record *world = failure->world;
    /* A rank that ended before the first sample is known to no task. */
    const struct rf_process_end *script = world->is_script ? rf_script_failure(records) : NULL;
    double end = rf_world_end(world);

    for (const struct rf_rank_record *rank = world->ranks; rank < world->ranks + world->rank_count;
         rank++) {
        const struct rf_process_end *task = script && !rank->node[0] ? script : &rank->task_ending;

        if (isnan(rank->ending.time) && is_failure(task) &&
            (task->time - end < TIME_TO_FOLLOW || has_vanished(rank)) &&
            (!failure->rank || task->time < failure->ending->time)) {
            failure->rank = rank;
            failure->ending = task;
            failure->is_of_task = true;
        }
    }
}

/* srun answers timeout's SIGTERM by having its tasks killed. */
static bool fell_to_timeout(const struct rf_records *records, const struct rf_failure *failure)
{
    if (!failure->ending || failure->ending->signal != SIGKILL || has_raised(failure->rank))
        return false;
    for (size_t i = 0; i < records->rest_count; i++) {
        const struct rf_process_end *script = &records->rests[i].ranks[0].ending;

        if (script->status == RF_TIMED_OUT &&
            fabs(script->time - failure->ending->time) < TIME_TO_FOLLOW)
            return true;
    }
    return false;
}

static const struct rf_node_record *node_of(const struct rf_records *records,
                                            const struct rf_rank_record *rank)
{
    for (size_t i = 0; i < records->node_count; i++)
        if (strcmp(records->nodes[i].name, rank->node) == 0)
            return &records->nodes[i];
    return NULL;
}

/* The kernel may kill a process that the training can do without. */
static bool outlived_kill(const struct rf_records *records, const struct rf_rank_record *rank)
{
    if (records->ranks_are_guessed || rank->is_open)
        return rank->is_open;
    if (!isnan(rank->ending.time))
        return !is_failure(&rank->ending);
    return rank->state.in == RF_PHASE_NONE ? rank->trained.seconds > 0
                                           : was_stopped(&rank->task_ending);
}

/* A write to a full /dev/shm ends in SIGBUS or ENOSPC, and a loader then raises or hangs. */
static bool may_lack_shared_memory(const struct rf_failure *failure)
{
    const char *name = failure->rank->exception.name;

    return failure->node && failure->node->shm_peak >= FULL * failure->node->shm_size &&
           (!name[0] || strcmp(name, "RuntimeError") == 0 || strcmp(name, "OSError") == 0);
}

static enum rf_lack lack_of(const struct rf_failure *failure)
{
    enum rf_exception_cause cause = failure->rank->exception.cause;

    if (cause == RF_CAUSE_GPU_MEMORY)
        return RF_LACKS_GPU_MEMORY;
    if (cause == RF_CAUSE_SHARED_MEMORY)
        return RF_LACKS_SHARED_MEMORY;
    if (failure->rank->oom_kills > 0)
        return RF_LACKS_MEMORY;
    return may_lack_shared_memory(failure) ? RF_LACKS_SHARED_MEMORY : RF_LACKS_NOTHING;
}

static double seconds_lost(const struct rf_failure *failure)
{
    const struct rf_world_record *world = failure->world;
    struct rf_ledger ledger = rf_ledger_of_world(world);
    double after =
        (rf_world_end(world) - time_of_failure(failure->rank)) * (double)world->rank_count;
    double lost = ledger.parts[RF_PART_STARTUP] + fmax(after, 0);

    return lost > ledger.total ? ledger.total : lost;
}

struct rf_failure rf_failure_of_world(const struct rf_records *records,
                                      const struct rf_world_record *world)
{
    struct rf_failure failure = {
        .world = world, .is_in_slurm = records->allocation_count && records->allocations[0].id};
    bool only_hangs = false;

    blame_rank(world, &failure);
    if (!failure.rank)
        blame_task(records, &failure);
    if (fell_to_timeout(records, &failure) && !(failure.rank->oom_kills > 0))
        return (struct rf_failure){0};
    for (size_t i = 0; i < world->rank_count && !failure.rank; i++)
        if (world->ranks[i].oom_kills > 0 && !outlived_kill(records, &world->ranks[i]))
            failure.rank = &world->ranks[i];
    if (!failure.rank) {
        failure.rank = rf_hang_of_world(records, world).rank;
        only_hangs = true;
    }
    if (!failure.rank)
        return (struct rf_failure){0};
    failure.is_of_task |= records->ranks_are_guessed;
    failure.node = node_of(records, failure.rank);
    failure.lack = lack_of(&failure);
    failure.lost_seconds = seconds_lost(&failure);
    return only_hangs && failure.lack == RF_LACKS_NOTHING ? (struct rf_failure){0} : failure;
}

/* A program that raises before its first batch has not become a rank. */
static struct rf_failure failure_before_training(const struct rf_records *records)
{
    const struct rf_world_record *script = failed_script(records);
    struct rf_failure failure;

    for (size_t i = 0; i < records->world_count; i++)
        if (rf_world_has_trained(&records->worlds[i]))
            return (struct rf_failure){0};
    if (!script || !has_raised(script->ranks))
        return (struct rf_failure){0};
    failure = rf_failure_of_world(records, script);
    failure.is_of_task = true;
    return failure;
}

/* Beside a training, a step that did not train is a side step. Without any, the steps that took
 * longest stand for the training, and so does one that the script did not survive. */
static bool is_side_step(const struct rf_records *records, const struct rf_failure *failure)
{
    double own = rf_ledger_of_world(failure->world).total, longest = 0;
    bool any_has_trained = false;

    if (rf_world_has_trained(failure->world))
        return false;
    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *other = &records->worlds[i];

        /* A world of `rankfit run` that fails beside the others is a training too. */
        if (strcmp(other->series, failure->world->series) != 0)
            continue;
        any_has_trained |= rf_world_has_trained(other);
        longest = fmax(longest, rf_ledger_of_world(other).total);
    }
    return any_has_trained || (own < longest / 2 && !failed_script(records));
}

struct rf_failure rf_failure_of_job(const struct rf_records *records)
{
    struct rf_failure first = {0};
    double lost_seconds = 0;

    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];
        struct rf_failure failure = rf_failure_of_world(records, world);

        if (world->rung != RF_UNSET && !failure.world)
            return (struct rf_failure){0};
        if (!failure.world ||
            (world->rung == RF_UNSET &&
             (!rf_world_has_last_word(records, world) || is_side_step(records, &failure))))
            continue;
        lost_seconds += failure.lost_seconds;
        if (!first.world || time_of_failure(failure.rank) < time_of_failure(first.rank))
            first = failure;
    }
    /* A search that still runs has further candidates. */
    if (first.world && first.world->rung != RF_UNSET && records->allocation_count &&
        records->allocations[records->allocation_count - 1].state != RF_JOB_ENDED)
        return (struct rf_failure){0};
    first.lost_seconds = lost_seconds;
    return first.world ? first : failure_before_training(records);
}
