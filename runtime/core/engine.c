#include "engine.h"

#include <pthread.h>
#include <stdlib.h>

#include "call_text.h"
#include "call_with_timeout.h"
#include "dtype.h"
#include "error.h"
#include "progress.h"

/* A longer gap between polls was not spent waiting: the job was suspended, or nobody polled. */
#define LONGEST_POLL_GAP SECOND
/* A GPU needs no help to go on, only someone to notice a failure. */
#define WATCHDOG_PERIOD (20 * MILLISECOND)
#define INTERRUPT_CHECK_PERIOD (50 * MILLISECOND)

enum stage {
    STAGE_QUEUED,
    STAGE_ON_STREAM,
    STAGE_ENDED
};

struct rankfit_work {
    struct transfer transfer;
    rankfit_group *group; /* NULL once it has ended */
    rankfit_work *next;
    enum stage stage;
    bool asynchronous; /* its call has returned */
    struct failure failure;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t background_wanted = PTHREAD_COND_INITIALIZER;
static rankfit_group *groups; /* newest first */
static bool background_started;
static bool forked;
static _Thread_local bool (*interrupt_check)(void *);
static _Thread_local void *interrupt_argument;

/* Callers of an operation with nothing to do share this, so that it allocates nothing. */
static rankfit_work nothing_to_do = {.stage = STAGE_ENDED};

static void end_first_work(rankfit_group *group)
{
    rankfit_work *work = group->first_work;

    group->first_work = work->next;
    group->waited = 0;
    work->group = NULL;
    work->stage = STAGE_ENDED;
}

static void fail_group(rankfit_group *group, const struct call *call, const struct failure *cause)
{
    char text[CALL_TEXT_BYTES];

    if (group->failed)
        return;
    failure_describe(&group->failure, RANKFIT_ERROR_GROUP_FAILED,
                     "the group failed earlier, in %s: %s", describe_call(call, text), cause->text);
    group->failed = true;
    group->world->has_failure = true;
    group->world->backend->abort(group->comm);
    while (group->first_work) {
        rankfit_work *work = group->first_work;
        struct failure *failure = &work->failure;

        if (failure->status == RANKFIT_OK)
            *failure = group->failure;
        /* rankfit_wait() may come after the group is gone. */
        if (work->asynchronous)
            failure_describe(failure, failure->status, "%s on %s: %s",
                             describe_call(&work->transfer.call, text), group->label,
                             failure->text);
        end_first_work(group);
    }
}

static void check_deadline(rankfit_group *group, nanoseconds now)
{
    rankfit_work *work = group->first_work;
    nanoseconds gap = now - group->polled_at;

    group->waited += gap < LONGEST_POLL_GAP ? gap : LONGEST_POLL_GAP;
    if (work->transfer.held_up)
        group->waited = 0;
    group->polled_at = now;
    if (group->waited < group->timeout)
        return;
    failure_describe(
        &work->failure, RANKFIT_ERROR_TIMEOUT,
        "no answer in %g s; a peer is dead, stopped or in another call (RANKFIT_CHECK=1 "
        "finds mismatched calls; ranks that send to each other need send_receive; "
        "RANKFIT_TIMEOUT allows a slow peer more time)",
        in_seconds(group->timeout));
    fail_group(group, &work->transfer.call, &work->failure);
}

/* Returns true if anything moved. */
static bool advance_group(rankfit_group *group, nanoseconds now)
{
    const struct backend *backend = group->world->backend;
    rankfit_work *work = group->first_work;
    bool moved = false;

    while (work) {
        enum transfer_state state = TRANSFER_ON_STREAM;

        /* Work on the device ends in order, so only the first is worth asking about. */
        if (work->stage == STAGE_QUEUED || work == group->first_work)
            state = backend->advance(group->comm, &work->transfer, &work->failure);
        if (state == TRANSFER_FAILED) {
            fail_group(group, &work->transfer.call, &work->failure);
            return true;
        }
        if (state == TRANSFER_MOVED) {
            /* The deadline is for silence: a long transfer that moves may go on. */
            group->waited = 0;
            group->polled_at = now;
            return true;
        }
        if (state == TRANSFER_WAITING)
            break;
        if (state == TRANSFER_DONE) {
            end_first_work(group);
            moved = true;
        } else {
            work->stage = STAGE_ON_STREAM;
        }
        work = work->next;
    }
    if (group->first_work)
        check_deadline(group, now);
    return moved;
}

static bool advance_all(nanoseconds now)
{
    bool moved = false;

    for (rankfit_group *group = groups; group; group = group->next)
        if (group->first_work)
            moved |= advance_group(group, now);
    return moved;
}

void rankfit_set_interrupt_check(bool (*interrupted)(void *argument), void *argument)
{
    interrupt_check = interrupted;
    interrupt_argument = argument;
}

static void check_for_interrupt(const rankfit_work *work)
{
    static const struct failure CAUSE = {.text = "the program interrupted it"};
    bool interrupted;

    pthread_mutex_unlock(&lock);
    interrupted = interrupt_check && interrupt_check(interrupt_argument);
    pthread_mutex_lock(&lock);
    if (interrupted && work->group)
        fail_group(work->group, &work->transfer.call, &CAUSE);
}

/* Whether the group is held up by the program's own work on the GPU, and not by its peers. */
static bool behind_compute(const rankfit_group *group)
{
    const struct transfer *transfer = &group->first_work->transfer;

    return transfer->call.kind == CALL_FENCE || transfer->earlier_work;
}

/* The caller holds the lock, which is released in each pause. Returns the time since `start`. */
static nanoseconds wait_for_stage(const rankfit_work *work, enum stage stage, nanoseconds start)
{
    nanoseconds communicating = 0;
    nanoseconds moved_at = start;
    nanoseconds checked_at = start;
    nanoseconds now = start;

    while (work->stage < stage) {
        nanoseconds polled_at = now;
        bool computing = behind_compute(work->group);
        bool moved = advance_all(now);

        if (!moved && work->stage < stage) {
            pthread_mutex_unlock(&lock);
            back_off(now - moved_at);
            pthread_mutex_lock(&lock);
        }
        now = clock_now();
        if (moved)
            moved_at = now;
        if (work->stage < stage && now - checked_at >= INTERRUPT_CHECK_PERIOD) {
            check_for_interrupt(work);
            checked_at = now = clock_now();
        }
        communicating += computing ? 0 : now - polled_at;
    }
    if (communicating)
        progress_waited_in_collective(communicating);
    return now - start;
}

/* Carries asynchronous work on while the program computes, and aborts a communicator whose peer is
 * gone, which frees a program that waits in CUDA rather than here. */
static void *background_thread(void *unused)
{
    nanoseconds moved_at = clock_now();

    (void)unused;
    pthread_mutex_lock(&lock);
    for (;;) {
        nanoseconds now = clock_now();
        bool on_host = false;
        bool on_device = false;
        bool moved = false;

        for (rankfit_group *group = groups; group; group = group->next) {
            if (!group->first_work || !group->world->background)
                continue;
            *(group->world->device == NO_DEVICE ? &on_host : &on_device) = true;
            moved |= advance_group(group, now);
        }
        if (!on_host && !on_device) {
            pthread_cond_wait(&background_wanted, &lock);
            moved_at = clock_now();
            continue;
        }
        pthread_mutex_unlock(&lock);
        if (moved)
            moved_at = now;
        if (on_host)
            back_off_sleeping(now - moved_at);
        else
            sleep_for(WATCHDOG_PERIOD);
        pthread_mutex_lock(&lock);
    }
    return NULL;
}

static void wake_background(void)
{
    if (!background_started)
        background_started = start_thread(background_thread, NULL);
    pthread_cond_signal(&background_wanted);
}

static void enqueue(rankfit_group *group, rankfit_work *work, const struct call *call,
                    nanoseconds now)
{
    size_t count = call->input_count > call->output_count ? call->input_count : call->output_count;

    work->transfer = (struct transfer){
        .call = *call,
        .timed = call->kind != CALL_FENCE && progress_follows_thread(),
    };
    work->group = group;
    work->next = NULL;
    work->stage = STAGE_QUEUED;
    work->asynchronous = false;
    work->failure.status = RANKFIT_OK;
    if (group->first_work) {
        group->last_work->next = work;
    } else {
        group->first_work = work;
        group->polled_at = now;
    }
    group->last_work = work;
    group->transfers += call->kind != CALL_FENCE;
    group->bytes += count * dtype_size(call->dtype);
}

static rankfit_status outcome(const rankfit_work *work)
{
    if (work->failure.status != RANKFIT_OK)
        *thread_failure() = work->failure;
    return work->failure.status;
}

static rankfit_status start_work(rankfit_group *group, const struct call *call, nanoseconds now,
                                 rankfit_work **started)
{
    rankfit_work *work = malloc(sizeof(*work));
    rankfit_status status;

    if (!work)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    enqueue(group, work, call, now);
    /* The caller's next kernel must come after this on the stream. */
    if (group->world->device != NO_DEVICE)
        group->wait_time += wait_for_stage(work, STAGE_ON_STREAM, now);
    else if (work == group->first_work)
        advance_group(group, now);
    status = outcome(work);
    if (status) {
        free(work);
        return status;
    }
    work->asynchronous = true;
    if (group->world->background && work->stage != STAGE_ENDED)
        wake_background();
    *started = work;
    return RANKFIT_OK;
}

rankfit_status engine_run(rankfit_group *group, const struct call *call, rankfit_work **work)
{
    rankfit_work blocking;
    rankfit_status status;
    nanoseconds now;

    pthread_mutex_lock(&lock);
    now = clock_now();
    if (group->failed) {
        status = engine_earlier_failure(group);
    } else if (work) {
        status = start_work(group, call, now, work);
    } else {
        enqueue(group, &blocking, call, now);
        group->wait_time += wait_for_stage(&blocking, STAGE_ENDED, now);
        group->last_work = NULL;
        group->first_work = NULL;
        status = outcome(&blocking);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

rankfit_status engine_skip(rankfit_work **work)
{
    if (work)
        *work = &nothing_to_do;
    return RANKFIT_OK;
}

rankfit_status rankfit_wait(rankfit_work *work)
{
    rankfit_status status;

    if (!work || work == &nothing_to_do)
        return RANKFIT_OK;
    if (forked)
        return set_error(RANKFIT_ERROR_SETUP, "a forked child cannot wait for its parent's work");
    pthread_mutex_lock(&lock);
    if (work->group) {
        rankfit_group *group = work->group;

        group->wait_time += wait_for_stage(work, STAGE_ENDED, clock_now());
    }
    pthread_mutex_unlock(&lock);
    status = outcome(work);
    free(work);
    return status;
}

bool rankfit_work_done(rankfit_work *work)
{
    bool done;

    if (!work || forked)
        return true;
    pthread_mutex_lock(&lock);
    if (work->stage != STAGE_ENDED)
        advance_all(clock_now());
    done = work->stage == STAGE_ENDED;
    pthread_mutex_unlock(&lock);
    return done;
}

rankfit_status engine_fail(rankfit_group *group, const struct call *call, rankfit_status status)
{
    pthread_mutex_lock(&lock);
    fail_group(group, call, thread_failure());
    pthread_mutex_unlock(&lock);
    return status;
}

void rankfit_group_abort(rankfit_group *group)
{
    static const struct failure CAUSE = {.text = "the program gave up on it"};

    if (!group || forked)
        return;
    pthread_mutex_lock(&lock);
    for (rankfit_group *other = groups; other; other = other->next)
        if (other == group || other->world->everyone == group)
            fail_group(other, &(struct call){.kind = CALL_ABORT}, &CAUSE);
    pthread_mutex_unlock(&lock);
}

rankfit_status engine_earlier_failure(const rankfit_group *group)
{
    *thread_failure() = group->failure;
    return RANKFIT_ERROR_GROUP_FAILED;
}

static void note_fork(void)
{
    forked = true;
}

static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

void engine_watch_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_fork_handler);
}

bool engine_forked(void)
{
    return forked;
}

static void register_group(rankfit_group *group)
{
    group->next = groups;
    groups = group;
}

rankfit_status engine_connect(rankfit_group *group, const struct launch *launch)
{
    struct connection connection;
    rankfit_status status;

    pthread_mutex_lock(&lock);
    status = group->world->backend->connect(launch, &connection, thread_failure());
    if (status == RANKFIT_OK) {
        group->comm = connection.comm;
        group->timeout = launch->timeout;
        group->world->device = connection.device;
        group->world->background = connection.background;
        register_group(group);
        engine_watch_for_forks();
    }
    pthread_mutex_unlock(&lock);
    return status;
}

rankfit_status engine_split(rankfit_group *parent, const struct placement *placement,
                            rankfit_group *child)
{
    const struct world *world = parent->world;
    struct communicator *comm = NULL;
    rankfit_status status;

    pthread_mutex_lock(&lock);
    status =
        world->backend->split(parent->comm, placement, parent->timeout, &comm, thread_failure());
    if (status != RANKFIT_OK) {
        fail_group(parent, &(struct call){.kind = CALL_NEW_GROUP}, thread_failure());
    } else if (child) {
        child->comm = comm;
        child->timeout = parent->timeout;
        register_group(child);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void engine_close(rankfit_group *group)
{
    struct world *world = group->world;
    rankfit_group **link = &groups;

    pthread_mutex_lock(&lock);
    if (group->first_work)
        wait_for_stage(group->last_work, STAGE_ENDED, clock_now());
    while (*link != group)
        link = &(*link)->next;
    *link = group->next;
    /* Closing may wait for peers, who may first need this rank's other groups to go on. */
    if (world->background)
        pthread_mutex_unlock(&lock);
    if (!world->backend->close(group->comm, world->has_failure ? 0 : group->timeout))
        world->has_failure = true;
    if (!world->background)
        pthread_mutex_unlock(&lock);
}

rankfit_group *engine_newest_group(const struct world *world)
{
    rankfit_group *group;

    pthread_mutex_lock(&lock);
    for (group = groups; group && group->world != world;)
        group = group->next;
    pthread_mutex_unlock(&lock);
    return group;
}
