/* Gives each progress record of a launch to the rank whose process wrote it. That is the monitor's
 * draft of the same process, or else of the same rank, or else a rank that no monitor has seen. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/records/launch_reader.h"

/* A process's start is known to a clock tick, and its end to a monitor's pause. */
#define START_SLACK 0.05
#define END_SLACK 5.0
/* Two writers in one process each work out its start from the wall clock. */
#define SAME_START 1.0
/* A writer's thread runs at least every 10 s. */
#define SILENT_SECONDS 30.0

/* Finds drafts by their process or their rank's number, in a launch of any size. */
struct index_entry {
    uint32_t key;
    size_t draft;
};

struct index {
    struct index_entry *entries;
    size_t count;
};

static int by_key(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->draft > b->draft) - (a->draft < b->draft);
}

static struct index make_index(const struct rf_launch_reading *launch, bool by_process)
{
    struct index index = {rf_allocate(launch->count, sizeof(*index.entries)), 0};

    for (size_t i = 0; i < launch->count; i++)
        if (!launch->drafts[i].is_rest)
            index.entries[index.count++] = (struct index_entry){
                by_process ? launch->drafts[i].pid : launch->drafts[i].rank.rank, i};
    qsort(index.entries, index.count, sizeof(*index.entries), by_key);
    return index;
}

static size_t first_with(struct index index, uint32_t key)
{
    size_t low = 0, high = index.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (index.entries[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_file_of(const struct rf_rank_draft *draft, const char *name)
{
    struct rf_span rest = rf_span_of(name);

    return rf_span_skip(&rest, draft->progress_name) && strchr(".-", rest.at[0]);
}

/* The latest that had begun by then. With a `name`, it must be that file's process. */
static struct rf_rank_draft *find_owner(const struct rf_launch_reading *launch, struct index index,
                                        const struct rf_rank_draft *progress, const char *name)
{
    uint32_t key = name ? progress->pid : progress->rank.rank;
    struct rf_rank_draft *owner = NULL;

    for (size_t i = first_with(index, key); i < index.count && index.entries[i].key == key; i++) {
        struct rf_rank_draft *other = &launch->drafts[index.entries[i].draft];

        if ((!name || is_file_of(other, name)) &&
            other->rank.start <= progress->rank.end + START_SLACK &&
            (other->rank.is_open || progress->rank.start <= other->rank.end + END_SLACK) &&
            (!owner || other->rank.start > owner->rank.start))
            owner = other;
    }
    return owner;
}

/* How a rank ended is what its last process says. A helper that ran beside it says nothing. */
static void take_ending(struct rf_rank_draft *owner, const struct rf_rank_record *process)
{
    struct rf_rank_record *rank = &owner->rank;

    if (process->end < fmax(owner->last_batch, fmax(rank->state.time, rank->exception.time)))
        return;
    rank->state = process->state;
    rank->exception = process->exception;
}

/* A call that waits with Python's GIL stops the writer too, so only the monitor sees the rank stand
 * still. Loading a library and saving may wait so for a slow disk. */
static void note_silence(struct rf_rank_record *rank)
{
    struct rf_rank_state *state = &rank->state;
    double since = fmax(state->time, rank->quiet_from);

    if (state->in != RF_PHASE_NONE && state->in != RF_PHASE_STARTUP &&
        state->in != RF_PHASE_SAVING && rank->quiet_until - since >= SILENT_SECONDS &&
        rank->quiet_until >= rank->end - SILENT_SECONDS)
        *state = (struct rf_rank_state){RF_PHASE_SILENT, rank->quiet_until,   since,
                                        since,           state->longest_step, ""};
}

/* A rank's script can run one training after another, and each has its start-up. */
static void add_progress(const struct rf_launch_reading *launch, struct rf_rank_draft *owner,
                         const struct rf_rank_draft *progress)
{
    struct rf_rank_record *rank = &owner->rank;
    double ready = isnan(progress->first_batch) ? progress->rank.end : progress->first_batch;
    double begun = isnan(rank->startup) ? rank->start : progress->rank.start;

    if (rank->rank == RF_UNSET || owner->rank_is_guessed) {
        rank->rank = progress->rank.rank;
        rank->world_size = progress->rank.world_size;
    }
    take_ending(owner, &progress->rank);
    if (owner->pid == progress->pid)
        note_silence(rank);
    if (progress->rank.loader.state[0])
        rank->loader = progress->rank.loader;
    rank->startup = rf_sum(
        rank->startup, fmax(ready - begun - rf_paused_between(&launch->pauses, begun, ready), 0));
    rank->end = fmax(rank->end, progress->rank.end);
    rf_training_time_add(&rank->trained, &progress->rank.trained);
    owner->first_batch = fmin(owner->first_batch, progress->first_batch);
    owner->last_batch = fmax(owner->last_batch, progress->last_batch);
    for (size_t i = 0; i < progress->epoch_count; i++)
        *RF_APPEND(owner->epochs, owner->epoch_count) = progress->epochs[i];
}

/* A process that only raised an exception makes no rank. It speaks for the one that it ran in, or
 * else for its task's rest, which stands for a rank if the job has none. A launcher may have a
 * rank's number in its variables, but is older than that rank. */
static void add_exception(struct rf_launch_reading *launch, struct rf_rank_draft *owner,
                          const struct rf_rank_record *process)
{
    if (owner && process->start < owner->rank.start - START_SLACK)
        return;
    for (size_t i = 0; !owner && i < launch->count; i++)
        if (launch->drafts[i].is_rest && launch->drafts[i].rank.rank == process->rank)
            owner = &launch->drafts[i];
    if (owner && process->exception.name[0])
        take_ending(owner, process);
}

/* The length of progress-HOST-PID in the file's name, which may go on with -N. */
static size_t stem_length(const struct rf_progress *progress)
{
    struct rf_message pid = rf_message_of("-%u", progress->draft.pid);
    size_t length = strlen(progress->name) - strlen(".jsonl"), digits = strlen(pid.text);
    const char *dash = memrchr(progress->name, '-', length);

    if (!dash || (length > digits && !strncmp(progress->name + length - digits, pid.text, digits)))
        return length;
    return (size_t)(dash - progress->name);
}

static int by_start(const void *left, const void *right)
{
    const struct rf_progress *a = left, *b = right;
    int order = RF_COMPARE(a->draft.rank.start, b->draft.rank.start);

    return order ? order : strverscmp(a->name, b->name);
}

static int by_process(const void *left, const void *right)
{
    const struct rf_progress *a = left, *b = right;
    int order = RF_COMPARE(a->draft.pid, b->draft.pid);

    if (!order)
        order = RF_COMPARE(stem_length(a), stem_length(b));
    if (!order)
        order = strncmp(a->name, b->name, stem_length(a));
    return order ? order : by_start(left, right);
}

static bool is_same_process(const struct rf_progress *a, const struct rf_progress *b)
{
    return a->draft.pid == b->draft.pid && stem_length(a) == stem_length(b) &&
           strncmp(a->name, b->name, stem_length(a)) == 0 &&
           fabs(a->draft.rank.start - b->draft.rank.start) < SAME_START;
}

/* Where a program records its own progress beside the probe, its times count. How the process
 * ended, and what became of its loader, are known to the probe alone. */
static void prefer_programs(struct rf_progress *files, size_t count)
{
    RF_SORT(files, count, by_process);
    for (size_t first = 0, end; first < count; first = end) {
        struct rf_rank_record *own = NULL;

        for (end = first;
             end < count && (end == first || is_same_process(&files[first], &files[end])); end++)
            own = files[end].is_probes ? own : &files[end].draft.rank;
        for (struct rf_progress *file = &files[first]; own && file < &files[end]; file++) {
            if (!file->is_probes)
                continue;
            own->state = file->draft.rank.state;
            own->exception = file->draft.rank.exception;
            own->loader = file->draft.rank.loader;
            own->end = fmax(own->end, file->draft.rank.end);
            file->only_tells = true;
            file->draft.rank.exception.name[0] = '\0';
        }
    }
    RF_SORT(files, count, by_start);
}

/* Beside a training, a process that only infers is its test, whose batches are no steps. */
static void prefer_trainings(struct rf_progress *files, size_t count)
{
    bool trains = false;

    for (size_t i = 0; i < count; i++)
        trains |= !files[i].only_infers && !isnan(files[i].draft.first_batch);
    for (size_t i = 0; i < count; i++)
        files[i].only_tells |= trains && files[i].only_infers;
}

/* A short training can fall between two samples. It still had the plan of the launch's tasks. */
static struct rf_rank_draft *add_unseen_rank(struct rf_launch_reading *launch, double start)
{
    struct rf_rank_draft *draft = RF_APPEND(launch->drafts, launch->count);

    *draft = rf_rank_draft_make();
    draft->rank.start = draft->rank.end = start;
    if (launch->drafts[0].is_rest) {
        draft->rank.planned_workers = launch->drafts[0].rank.planned_workers;
        draft->rank.planned_rank_cpus = launch->drafts[0].rank.planned_rank_cpus;
    }
    return draft;
}

void rf_launch_read_progress(struct rf_launch_reading *launch, const struct rf_strings *names)
{
    struct index processes = make_index(launch, true), ranks = make_index(launch, false);
    struct rf_progress *files = NULL, read;
    size_t count = 0;

    for (size_t i = 0; i < names->count; i++)
        if (rf_is_record_file(names->items[i], "progress") &&
            rf_progress_file_read(launch, names->items[i], &read))
            *RF_APPEND(files, count) = read;
    prefer_programs(files, count);
    prefer_trainings(files, count);
    for (size_t i = 0; i < count; i++) {
        const struct rf_rank_draft *progress = &files[i].draft;
        struct rf_rank_draft *owner = find_owner(launch, processes, progress, files[i].name);

        if (!owner)
            owner = find_owner(launch, ranks, progress, NULL);
        if (!owner && !files[i].only_tells)
            owner = add_unseen_rank(launch, progress->rank.start);
        if (files[i].only_tells)
            add_exception(launch, owner, &progress->rank);
        else
            add_progress(launch, owner, progress);
        free(progress->epochs);
    }
    free(files);
    free(processes.entries);
    free(ranks.entries);
}
