#include "progress.h"

#include <pthread.h>
#include <stdatomic.h>

#include "rankfit.h"
#include "records.h"

#define SHORTEST_INTERVAL (2 * SECOND)
#define LONGEST_UNWRITTEN (60 * SECOND)
#define NO_LIMIT INT64_MAX
#define MOST_SECONDS 1e9

/* The interval under way is the file's tail. It is kept, and the next begins, once it covers a
 * tenth of the training's age, so that a week has few lines. So is each of the first epochs. */
enum {
    INTERVALS_PER_AGE = 10,
    SEPARATE_EPOCHS = 100,
    /* A wait or a step of so many mean steps may be a suspension of the job. In an interval of its
     * own, a reader can take that out of the right part. Such lines are rationed too. */
    UNUSUAL_STEPS = 10,
    FIRST_UNUSUAL = 8,
    LINES_PER_UNUSUAL = 16,
    TRIES_AT_EXIT = 1000
};

enum mode {
    MODE_UNDECIDED,
    MODE_OFF,
    MODE_ON
};

enum phase {
    PHASE_BETWEEN_EPOCHS,
    PHASE_DATA,
    PHASE_COMPUTE,
    PHASE_COLLECTIVE
};

static _Atomic(enum mode) mode;
static _Atomic(pthread_t) training_thread;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    enum phase phase;
    nanoseconds phase_start;
    nanoseconds limit; /* of this phase, what does not count as compute */
    unsigned open_marks;
    bool had_batch;
    bool knows_samples; /* of the latest batch */
    bool knows_collectives;
    nanoseconds unbooked_collectives;  /* still to be taken out of compute */
    nanoseconds unbooked_before_phase; /* of those */
    uint64_t epoch;
    nanoseconds first_batch, epoch_start, kept_at, due;
    nanoseconds trained;
    int64_t steps;
    uint64_t ended_epochs, kept_lines, unusual_phases;
    struct interval interval;
} account;

static nanoseconds least(nanoseconds a, nanoseconds b)
{
    return a < b ? a : b;
}

static nanoseconds from_seconds(double seconds)
{
    if (!(seconds > 0))
        return 0;
    return (nanoseconds)((seconds < MOST_SECONDS ? seconds : MOST_SECONDS) * (double)SECOND);
}

static bool interval_is_empty(void)
{
    const struct interval *interval = &account.interval;

    return !interval->steps && !(interval->data + interval->compute + interval->collectives);
}

static void begin_interval(void)
{
    account.interval = (struct interval){.first_epoch = account.epoch, .last_epoch = account.epoch};
    account.kept_at = account.phase_start;
}

/* The interval ends where the phase began. One that cannot be written goes on, so a disk that is
 * full for a while loses nothing. */
static void write_interval(bool keeps)
{
    nanoseconds moved = least(account.unbooked_collectives, account.interval.compute);
    struct interval written;

    account.interval.compute -= moved;
    account.interval.collectives += moved;
    account.unbooked_collectives -= moved;
    written = account.interval;
    if (!account.knows_collectives)
        written.collectives = NOT_MEASURED;
    if (!account.knows_samples)
        written.samples = NOT_MEASURED;
    if (!interval_is_empty() && records_interval(&written, account.phase_start, keeps) && keeps) {
        account.kept_lines++;
        begin_interval();
    }
}

static nanoseconds interval_for_age(void)
{
    nanoseconds share = (account.phase_start - account.first_batch) / INTERVALS_PER_AGE;

    return share > SHORTEST_INTERVAL ? share : SHORTEST_INTERVAL;
}

static bool is_unusual(nanoseconds length)
{
    return length >= SHORTEST_INTERVAL && account.steps > 1 &&
           length / UNUSUAL_STEPS >= account.trained / account.steps &&
           account.unusual_phases < FIRST_UNUSUAL + account.kept_lines / LINES_PER_UNUSUAL;
}

static void keep_interval_before_phase(void)
{
    nanoseconds of_phase = account.unbooked_collectives - account.unbooked_before_phase;

    account.unusual_phases++;
    account.unbooked_collectives -= of_phase;
    write_interval(true);
    account.unbooked_collectives += of_phase;
}

/* Books the phase that ends. The time of a write belongs to no phase. */
static void enter_phase(enum phase phase)
{
    nanoseconds now = clock_now();
    nanoseconds length = now - account.phase_start;
    nanoseconds waited = account.phase == PHASE_COMPUTE ? 0 : least(length, account.limit);
    struct interval *interval = &account.interval;
    bool counts = account.had_batch && account.phase != PHASE_BETWEEN_EPOCHS;
    bool stands_alone = counts && is_unusual(length);

    if (stands_alone)
        keep_interval_before_phase();
    if (counts) {
        *(account.phase == PHASE_DATA ? &interval->data : &interval->collectives) += waited;
        interval->compute += length - waited;
        account.trained += length;
    }
    account.phase = phase;
    account.phase_start = now;
    account.limit = NO_LIMIT;
    if (stands_alone) {
        write_interval(true);
        account.phase_start = clock_now();
    }
    account.unbooked_before_phase = account.unbooked_collectives;
}

static void set_due(void)
{
    account.due = account.phase_start + least(interval_for_age(), LONGEST_UNWRITTEN);
}

/* Merged epochs are cut at an epoch's end, unless this one is long enough by itself. */
static void write_if_due(void)
{
    nanoseconds since =
        account.kept_at > account.epoch_start ? account.kept_at : account.epoch_start;

    if (account.phase_start < account.due || !account.had_batch)
        return;
    write_interval(account.phase_start - since >= interval_for_age());
    set_due();
    account.phase_start = clock_now();
    account.unbooked_before_phase = account.unbooked_collectives;
}

static void begin_epoch(uint64_t epoch)
{
    struct interval *interval = &account.interval;

    enter_phase(PHASE_DATA);
    account.epoch = epoch;
    account.epoch_start = account.phase_start;
    if (interval_is_empty())
        begin_interval();
    interval->first_epoch = epoch < interval->first_epoch ? epoch : interval->first_epoch;
    interval->last_epoch = epoch > interval->last_epoch ? epoch : interval->last_epoch;
    set_due();
}

static void end_epoch(void)
{
    if (account.phase == PHASE_BETWEEN_EPOCHS)
        return;
    enter_phase(PHASE_BETWEEN_EPOCHS);
    if (account.had_batch)
        write_interval(++account.ended_epochs <= SEPARATE_EPOCHS ||
                       account.phase_start - account.kept_at >= interval_for_age());
    account.unbooked_collectives = 0;
    account.open_marks = 0;
}

/* In a forked child the lock may be held for good, so the mode is read without it. */
static bool lock_if_recording(void)
{
    if (mode != MODE_ON)
        return false;
    pthread_mutex_lock(&lock);
    return true;
}

static void turn_off(void)
{
    mode = MODE_OFF;
}

static void decide_mode(void)
{
    mode = pthread_atfork(NULL, NULL, turn_off) == 0 && records_start() ? MODE_ON : MODE_OFF;
}

void rankfit_progress_wait(uint64_t epoch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (mode == MODE_UNDECIDED)
        pthread_once(&once, decide_mode);
    if (!lock_if_recording())
        return;
    atomic_store_explicit(&training_thread, pthread_self(), memory_order_relaxed);
    if (epoch != account.epoch)
        end_epoch();
    if (account.phase == PHASE_BETWEEN_EPOCHS) {
        begin_epoch(epoch);
    } else {
        enter_phase(PHASE_DATA);
        write_if_due();
    }
    account.open_marks = 0;
    pthread_mutex_unlock(&lock);
}

static void count_batch(int64_t samples)
{
    int64_t *total = &account.interval.samples;

    account.steps++;
    account.interval.steps++;
    account.knows_samples = samples >= 0;
    if (samples < 0 || *total == NOT_MEASURED || samples > INT64_MAX - *total)
        *total = NOT_MEASURED;
    else
        *total += samples;
}

void rankfit_progress_batch(int64_t samples)
{
    if (!lock_if_recording())
        return;
    if (account.phase != PHASE_BETWEEN_EPOCHS) {
        enter_phase(PHASE_COMPUTE);
        write_if_due();
        if (!account.had_batch) {
            account.had_batch = true;
            records_first_batch();
            account.first_batch = account.phase_start = clock_now();
            begin_interval();
            set_due();
        }
        count_batch(samples);
        account.open_marks = 0;
    }
    pthread_mutex_unlock(&lock);
}

void rankfit_progress_end_epoch(void)
{
    if (!lock_if_recording())
        return;
    end_epoch();
    pthread_mutex_unlock(&lock);
}

void rankfit_progress_begin_collective(void)
{
    if (!lock_if_recording())
        return;
    if (account.phase == PHASE_COMPUTE) {
        enter_phase(PHASE_COLLECTIVE);
        account.knows_collectives = true;
    }
    account.open_marks += account.phase == PHASE_COLLECTIVE;
    pthread_mutex_unlock(&lock);
}

void rankfit_progress_end_collective(void)
{
    if (!lock_if_recording())
        return;
    if (account.phase == PHASE_COLLECTIVE && --account.open_marks == 0)
        enter_phase(PHASE_COMPUTE);
    pthread_mutex_unlock(&lock);
}

void rankfit_progress_limit_wait(double seconds)
{
    if (!lock_if_recording())
        return;
    account.limit = from_seconds(seconds);
    pthread_mutex_unlock(&lock);
}

static void move_to_collectives(nanoseconds duration)
{
    account.unbooked_collectives =
        least(account.unbooked_collectives + duration, from_seconds(MOST_SECONDS));
    account.knows_collectives = true;
}

void rankfit_progress_add_collective(double seconds)
{
    if (!lock_if_recording())
        return;
    if (account.phase != PHASE_BETWEEN_EPOCHS && account.had_batch)
        move_to_collectives(from_seconds(seconds));
    pthread_mutex_unlock(&lock);
}

bool progress_follows_thread(void)
{
    return mode == MODE_ON && pthread_equal(training_thread, pthread_self());
}

void progress_waited_in_collective(nanoseconds duration)
{
    if (!progress_follows_thread())
        return;
    pthread_mutex_lock(&lock);
    if (account.phase == PHASE_COMPUTE)
        move_to_collectives(duration);
    pthread_mutex_unlock(&lock);
}

/* exit() may come from a signal handler that has broken into a call, whose lock is never freed. */
__attribute__((destructor)) static void end_at_exit(void)
{
    for (int try = 0; mode == MODE_ON && try < TRIES_AT_EXIT; try++) {
        if (pthread_mutex_trylock(&lock) == 0) {
            end_epoch();
            turn_off();
            pthread_mutex_unlock(&lock);
        } else {
            sleep_for(MILLISECOND);
        }
    }
}
