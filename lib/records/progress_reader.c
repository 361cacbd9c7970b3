/* Reads one `progress` record, in which a training or its probe has written its own times. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/records/launch_reader.h"

/* A monitor knows a pause's length only roughly, so a part that is this long can still hold it. */
#define HOLDS_PAUSE 0.8
/* An interval of validation or saving alone has no more, and does not show how steps are timed. */
#define NO_STEP_SECONDS 1e-4
/* A step is overdue after so many seconds, and so many times the longest before it. */
#define OVERDUE_SECONDS 2.0
#define OVERDUE_STEPS 10.0
/* Of a training: a loader that was tuned until the end is judged by this last part. */
#define LEAST_SETTLED 0.25

enum {
    MOST_WARNINGS = 8
};

struct reading {
    const struct rf_launch_reading *launch;
    struct rf_record_file lines;
    struct rf_rank_draft *draft;
    bool only_infers;
    bool splits; /* The latest interval has told compute from data. */
    /* Each interval's end, with the totals until then. */
    struct total {
        double time, seconds, data;
    } * totals;
    size_t total_count;
    double tuned_at;
};

/* A pause has stretched one wait or step, so it lies in a part that is at least as long. Writers
 * give such a wait an interval of its own, where only one part is. Else they lose it in proportion.
 */
static void take_out_pause(struct rf_training_time *time, double pause)
{
    double *const parts[] = {&time->data,    &time->compute,    &time->collectives,
                             &time->unsplit, &time->validation, &time->saving};
    double longest = 0, sum = 0, least;

    for (size_t i = 0; i < RF_COUNT_OF(parts); i++)
        longest = fmax(longest, *parts[i]);
    time->turnover = fmax(time->turnover - pause, 0);
    least = HOLDS_PAUSE * fmin(pause, longest);
    for (size_t i = 0; i < RF_COUNT_OF(parts); i++)
        sum += *parts[i] >= least ? *parts[i] : 0;
    for (size_t i = 0; sum > 0 && i < RF_COUNT_OF(parts); i++) {
        double taken = *parts[i] >= least ? *parts[i] * fmin(pause / sum, 1) : 0;

        *parts[i] -= taken;
        if (parts[i] != &time->validation && parts[i] != &time->saving)
            time->seconds = fmax(time->seconds - taken, 0);
    }
}

/* Time between merged epochs may be in no part. A pause that fits into it may have been there. */
static double pause_in(const struct reading *reading, const struct rf_epoch_record *interval,
                       double end)
{
    const struct rf_training_time *time = &interval->time;
    double start = end - rf_sum(time->seconds, rf_sum(time->validation, time->saving));
    double earliest = fmax(reading->draft->first_batch, reading->draft->last_batch);

    if (interval->count == 1 || !(earliest < start))
        return rf_paused_between(&reading->launch->pauses, start, end);
    return rf_paused_between(&reading->launch->pauses, earliest, end) - (start - earliest);
}

/* An epoch comes in several intervals. */
static void add_interval(struct reading *reading, struct rf_epoch_record interval, double end)
{
    struct rf_rank_draft *draft = reading->draft;
    struct rf_training_time *time = &interval.time;
    struct rf_epoch_record *last =
        draft->epoch_count ? &draft->epochs[draft->epoch_count - 1] : NULL;
    double pause = pause_in(reading, &interval, end);

    if (isnan(draft->first_batch))
        draft->first_batch = end - time->seconds;
    /* Until the pause is out, the seconds of timed collectives must not be in two parts. */
    time->unsplit -= fmax(time->collectives, 0);
    if (pause > 0)
        take_out_pause(time, pause);
    time->unsplit = isnan(time->unsplit) ? NAN : time->seconds;
    if (last && last->epoch == interval.epoch && last->count == interval.count)
        rf_training_time_add(&last->time, time);
    else
        *RF_APPEND(draft->epochs, draft->epoch_count) = interval;
    rf_training_time_add(&draft->rank.trained, time);
    *RF_APPEND(reading->totals, reading->total_count) =
        (struct total){end, draft->rank.trained.seconds, draft->rank.trained.data};
}

static void read_interval(struct reading *reading)
{
    const struct rf_record_file *lines = &reading->lines;
    double number = rf_line_amount(lines, "epoch"), end = rf_line_amount(lines, "time");
    uint32_t count = rf_line_count(lines, "epochs");
    struct rf_training_time time;
    bool splits;

    for (size_t i = 0; i < RF_TRAINING_FIELDS; i++)
        *rf_training_field(&time, i) = rf_line_amount(lines, rf_training_fields[i].key);
    if (isnan(time.seconds + number + end))
        return;
    splits = !isnan(time.compute + time.data);
    reading->splits = time.seconds > NO_STEP_SECONDS ? splits : reading->splits;
    if (!splits)
        time.compute = time.data = NAN;
    time.seconds = fmax(time.seconds, rf_sum(time.compute + time.data, time.collectives));
    time.unsplit = splits ? NAN : time.seconds;
    add_interval(
        reading,
        (struct rf_epoch_record){(int64_t)number, 1, time, count && count != RF_UNSET ? count : 1},
        end);
    reading->draft->last_batch = fmax(reading->draft->last_batch, end);
    reading->draft->rank.state.in = RF_PHASE_NONE;
}

/* The place of the key's word among `choices`, counted from 1; 0 if it is none of them. */
static uint32_t choice_in(const struct rf_record_file *lines, const char *key, const char *choices)
{
    uint32_t index;

    return rf_span_to_choice(rf_span_of(rf_json_text(lines->line, key)), choices, &index)
               ? index + 1
               : 0;
}

static void read_state(const struct rf_record_file *lines, struct rf_rank_state *state)
{
    state->time = rf_line_amount(lines, "time");
    state->since = rf_line_amount(lines, "since");
    state->still_since = rf_line_amount(lines, "still_since");
    state->longest_step = rf_line_amount(lines, "longest_step");
    state->in = isnan(state->time + state->since)
                    ? RF_PHASE_NONE
                    : choice_in(lines, "in", "startup|data|compute|collectives|validation|saving");
    rf_line_copy(lines, "where", state->where, sizeof(state->where));
}

static void read_exception(const struct rf_record_file *lines, struct rf_exception *exception)
{
    exception->time = rf_line_amount(lines, "time");
    exception->cause =
        choice_in(lines, "cause", "gpu_memory|shared_memory|collective_timeout|peer");
    rf_line_copy(lines, "name", exception->name, sizeof(exception->name));
    rf_line_copy(lines, "where", exception->where, sizeof(exception->where));
}

static void read_loader(struct reading *reading, struct rf_loader_record *loader)
{
    const struct rf_record_file *lines = &reading->lines;

    reading->tuned_at =
        rf_json_text_is(lines->line, "state", "tuned") ? rf_line_amount(lines, "time") : 0;
    rf_line_copy(lines, "state", loader->state, sizeof(loader->state));
    rf_line_copy(lines, "reason", loader->reason, sizeof(loader->reason));
    rf_line_copy(lines, "limit", loader->limit, sizeof(loader->limit));
    loader->workers = rf_count_or_nan(rf_line_count(lines, "workers"));
    loader->own_workers = rf_count_or_nan(rf_line_count(lines, "own_workers"));
}

/* Averages over several counts describe none of them: workers that were busy at first and rest now
 * would look like ones that wait for storage. So the intervals after the last change count. */
static void find_settled_time(const struct reading *reading, struct rf_rank_record *rank)
{
    for (size_t i = 0; i < reading->total_count; i++) {
        struct total total = reading->totals[i];
        double rest = rank->trained.seconds - total.seconds;

        if (!(fmax(rank->loader.settled_at, reading->draft->first_batch) < reading->tuned_at) ||
            rest <= LEAST_SETTLED * rank->trained.seconds)
            return;
        rank->loader.settled_at = total.time;
        rank->loader.settled_data = (rank->trained.data - total.data) / rest;
    }
}

/* Every rank gives the same reason. */
static void read_probe_off(const struct rf_record_file *lines, struct rf_records *records)
{
    struct rf_strings *warnings = &records->warnings;
    const char *reason = rf_json_text(lines->line, "reason");
    struct rf_message warning =
        rf_message_of("The probe turned itself off: %.300s", reason ? reason : "no reason given");

    records->probe_is_off = true;
    for (size_t i = 0; i < warnings->count; i++)
        if (i >= MOST_WARNINGS || strcmp(warnings->items[i], warning.text) == 0)
            return;
    rf_strings_add_copy(warnings, warning.text);
}

/* A training that hangs, or has ended while its program goes on, still says that it computes. */
static bool is_overdue(const struct reading *reading)
{
    const struct rf_rank_state *state = &reading->draft->rank.state;
    double seconds = state->time - state->since -
                     rf_paused_between(&reading->launch->pauses, state->since, state->time);

    return state->in == RF_PHASE_COMPUTE && seconds > OVERDUE_SECONDS &&
           seconds > OVERDUE_STEPS * state->longest_step;
}

/* The phase that a rank is in, or was killed in, is in no interval. Before the first batch it is
 * start-up, which reaches to the record's end. */
static void count_open_phase(struct reading *reading)
{
    struct rf_rank_draft *draft = reading->draft;
    struct rf_rank_state *state = &draft->rank.state;
    struct rf_epoch_record open = {0, 1, RF_NO_TRAINING, 1};
    double start = fmax(state->since, draft->first_batch), length = fmax(state->time - start, 0);
    bool is_steady = state->in != RF_PHASE_VALIDATION && state->in != RF_PHASE_SAVING;

    if (state->in == RF_PHASE_STARTUP || isnan(draft->first_batch) || is_overdue(reading))
        return;
    if (draft->epoch_count)
        open.epoch = draft->epochs[draft->epoch_count - 1].epoch +
                     draft->epochs[draft->epoch_count - 1].count - 1;
    open.time.seconds = is_steady ? length : 0;
    if (state->in == RF_PHASE_COLLECTIVES)
        open.time.collectives = length;
    if (!is_steady) {
        *(state->in == RF_PHASE_SAVING ? &open.time.saving : &open.time.validation) = length;
    } else if (reading->splits || state->in == RF_PHASE_DATA) {
        open.time.data = state->in == RF_PHASE_DATA ? length : 0;
        open.time.compute = state->in == RF_PHASE_COMPUTE ? length : 0;
    } else {
        open.time.unsplit = length;
    }
    add_interval(reading, open, state->time);
}

static void read_lines(struct reading *reading)
{
    struct rf_record_file *lines = &reading->lines;
    struct rf_rank_record *rank = &reading->draft->rank;
    struct rf_rank_state *state = &rank->state;

    while (rf_record_file_next(lines)) {
        if (rf_line_is(lines, "interval"))
            read_interval(reading);
        else if (rf_line_is(lines, "first_batch"))
            reading->draft->first_batch = rf_line_amount(lines, "time");
        else if (rf_line_is(lines, "inference"))
            reading->only_infers = true;
        else if (rf_line_is(lines, "state"))
            read_state(lines, state);
        else if (rf_line_is(lines, "exception"))
            read_exception(lines, &rank->exception);
        else if (rf_line_is(lines, "loader"))
            read_loader(reading, &rank->loader);
        else if (rf_line_is(lines, "probe_off"))
            read_probe_off(lines, reading->launch->records);
    }
    if (state->in == RF_PHASE_NONE)
        return;
    count_open_phase(reading);
    state->since += rf_paused_between(&reading->launch->pauses, state->since, state->time);
    state->still_since +=
        rf_paused_between(&reading->launch->pauses, state->still_since, state->time);
}

bool rf_progress_file_read(const struct rf_launch_reading *launch, const char *name,
                           struct rf_progress *progress)
{
    struct reading reading = {.launch = launch, .draft = &progress->draft};
    struct rf_record_file *lines = &reading.lines;
    struct rf_rank_draft *draft = &progress->draft;
    struct rf_rank_record *rank = &draft->rank;

    if (!rf_record_file_open(lines, launch->folder, name, &launch->records->warnings))
        return false;
    *progress = (struct rf_progress){.name = name,
                                     .draft = rf_rank_draft_make(),
                                     .is_probes = rf_json_text_is(lines->line, "source", "probe")};
    draft->pid = rf_line_count(lines, "pid");
    rank->rank = rf_line_count(lines, "rank");
    rank->world_size = rf_line_count(lines, "world_size");
    rank->end = rf_line_amount(lines, "time");
    rank->start = fmin(rf_line_amount(lines, "process_start"), rank->end);
    if (!isnan(rank->start))
        read_lines(&reading);
    find_settled_time(&reading, rank);
    free(reading.totals);
    progress->only_infers = reading.only_infers;
    progress->only_tells =
        progress->is_probes && isnan(draft->first_batch) && rank->state.in == RF_PHASE_NONE;
    rank->end = fmax(fmax(rank->end, rank->start), fmax(draft->first_batch, draft->last_batch));
    rank->end = fmax(rank->end, fmax(rank->state.time, rank->exception.time));
    rf_record_file_close(lines);
    return !isnan(rank->start);
}
