#include "progress.h"

#include <pthread.h>
#include <stdatomic.h>

#include "rankfit.h"
#include "records.h"

#define SHORTEST_INTERVAL (2 * SECOND)
#define LONGEST_INTERVAL (60 * SECOND)
#define NO_LIMIT INT64_MAX
#define MOST_SECONDS 1e9

enum {
    INTERVALS_PER_TIME_TRAINED = 10,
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
    nanoseconds unbooked_collectives; /* still to be taken out of compute */
    nanoseconds trained;              /* in earlier intervals */
    nanoseconds interval_start;
    nanoseconds due;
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

/* Books the phase that ends. */
static void enter_phase(enum phase phase)
{
    nanoseconds now = clock_now();
    nanoseconds length = now - account.phase_start;
    nanoseconds waited = account.phase == PHASE_COMPUTE ? 0 : least(length, account.limit);
    struct interval *interval = &account.interval;

    if (account.phase != PHASE_BETWEEN_EPOCHS) {
        *(account.phase == PHASE_DATA ? &interval->data : &interval->collectives) += waited;
        interval->compute += length - waited;
    }
    account.phase = phase;
    account.phase_start = now;
    account.limit = NO_LIMIT;
}

static void set_due(void)
{
    nanoseconds period = least(account.trained / INTERVALS_PER_TIME_TRAINED, LONGEST_INTERVAL);

    account.due = account.phase_start + (period > SHORTEST_INTERVAL ? period : SHORTEST_INTERVAL);
}

/* This function and the next two are called straight after enter_phase(), whose time they use. */
static void begin_interval(uint64_t epoch)
{
    account.interval = (struct interval){.epoch = epoch};
    account.interval_start = account.phase_start;
    set_due();
}

static bool write_interval(void)
{
    struct interval interval = account.interval;
    nanoseconds moved = least(account.unbooked_collectives, interval.compute);

    interval.length = account.phase_start - account.interval_start;
    interval.compute -= moved;
    interval.collectives = account.knows_collectives ? interval.collectives + moved : NOT_MEASURED;
    if (!account.knows_samples)
        interval.samples = NOT_MEASURED;
    if (!records_interval(&interval))
        return false;
    account.unbooked_collectives -= moved;
    account.trained += interval.length;
    return true;
}

/* An interval that cannot be written goes on, so a disk that is full for a while loses nothing. */
static void write_if_due(void)
{
    if (account.phase_start < account.due || !account.had_batch)
        return;
    if (write_interval())
        begin_interval(account.interval.epoch);
    else
        set_due();
    account.phase_start = clock_now(); /* the write belongs to no phase */
}

static void end_epoch(void)
{
    if (account.phase == PHASE_BETWEEN_EPOCHS)
        return;
    enter_phase(PHASE_BETWEEN_EPOCHS);
    if (account.had_batch)
        write_interval();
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
    if (epoch != account.interval.epoch)
        end_epoch();
    if (account.phase == PHASE_BETWEEN_EPOCHS) {
        enter_phase(PHASE_DATA);
        begin_interval(epoch);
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
            begin_interval(account.interval.epoch);
            records_first_batch();
            account.phase_start = clock_now();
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
