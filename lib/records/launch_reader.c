#include "lib/records/launch_reader.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"

/* A process's start is known to a clock tick, and its end to a monitor's pause. */
#define START_SLACK 0.05
#define END_SLACK 5.0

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

static void add_epochs(struct rf_epoch_record **epochs, size_t *count,
                       const struct rf_rank_draft *from)
{
    for (size_t i = 0; i < from->epoch_count; i++)
        *RF_APPEND(*epochs, *count) = from->epochs[i];
}

/* A rank's script can run one training after another, and each has its start-up. */
static void add_progress(struct rf_rank_draft *owner, const struct rf_rank_draft *progress)
{
    struct rf_rank_record *rank = &owner->rank;
    double ready = isnan(progress->first_batch) ? progress->rank.end : progress->first_batch;
    double begun = isnan(rank->startup) ? rank->start : progress->rank.start;

    if (rank->rank == RF_UNSET) {
        rank->rank = progress->rank.rank;
        rank->world_size = progress->rank.world_size;
    }
    rank->startup = rf_sum(rank->startup, fmax(ready - begun, 0));
    rank->end = fmax(rank->end, progress->rank.end);
    rf_training_time_add(&rank->trained, &progress->rank.trained);
    owner->first_batch = fmin(owner->first_batch, progress->first_batch);
    owner->last_batch = fmax(owner->last_batch, progress->last_batch);
    add_epochs(&owner->epochs, &owner->epoch_count, progress);
}

static void read_progress(struct rf_launch_reading *launch, const struct rf_strings *names)
{
    struct index processes = make_index(launch, true), ranks = make_index(launch, false);

    for (size_t i = 0; i < names->count; i++) {
        struct rf_rank_draft progress, *owner;

        if (!rf_is_record_file(names->items[i], "progress") ||
            !rf_progress_file_read(launch, names->items[i], &progress))
            continue;
        owner = find_owner(launch, processes, &progress, names->items[i]);
        if (!owner)
            owner = find_owner(launch, ranks, &progress, NULL);
        if (!owner) {
            owner = RF_APPEND(launch->drafts, launch->count);
            *owner = rf_rank_draft_make();
            owner->rank.start = owner->rank.end = progress.rank.start;
        }
        add_progress(owner, &progress);
        free(progress.epochs);
    }
    free(processes.entries);
    free(ranks.entries);
}

static int by_epoch(const void *left, const void *right)
{
    const struct rf_epoch_record *a = left, *b = right;

    return (a->epoch > b->epoch) - (a->epoch < b->epoch);
}

/* Leaves each epoch once, in order. Within one rank, its parts are no further ranks. */
static void join_epochs(struct rf_epoch_record *epochs, size_t *count, bool of_one_rank)
{
    size_t kept = 0;

    if (*count)
        qsort(epochs, *count, sizeof(*epochs), by_epoch);
    for (size_t i = 0; i < *count; i++) {
        struct rf_epoch_record *last = kept ? &epochs[kept - 1] : NULL;

        if (!last || last->epoch != epochs[i].epoch) {
            epochs[kept++] = epochs[i];
            continue;
        }
        last->rank_count += of_one_rank ? 0 : epochs[i].rank_count;
        rf_training_time_add(&last->time, &epochs[i].time);
    }
    *count = kept;
}

static int by_rank_and_start(const void *left, const void *right)
{
    const struct rf_rank_draft *a = left, *b = right;

    if (a->is_rest != b->is_rest)
        return a->is_rest - b->is_rest;
    if (a->rank.rank != b->rank.rank)
        return a->rank.rank < b->rank.rank ? -1 : 1;
    return (a->rank.start > b->rank.start) - (a->rank.start < b->rank.start);
}

static struct rf_world_record *add_world(struct rf_world_record **worlds, size_t *count,
                                         const struct rf_world_record *model)
{
    struct rf_world_record *world = RF_APPEND(*worlds, *count);

    *world = *model;
    world->series = rf_format("%s", model->series);
    return world;
}

static void add_rank(struct rf_world_record *world, struct rf_rank_draft *draft)
{
    size_t epochs_before = world->epoch_count;

    rf_rank_draft_sum_up(draft);
    join_epochs(draft->epochs, &draft->epoch_count, true);
    add_epochs(&world->epochs, &world->epoch_count, draft);
    if (epochs_before) /* at once, so that the list stays as short as the epochs */
        join_epochs(world->epochs, &world->epoch_count, false);
    world->start = fmin(world->start, draft->rank.start);
    world->launched = fmin(world->launched, world->start);
    *RF_APPEND(world->ranks, world->rank_count) = draft->rank;
}

/* A rank's number comes again when a launcher restarts its world, or a script starts the next. */
static void make_worlds(struct rf_launch_reading *launch, const struct rf_world_record *model)
{
    struct rf_records *records = launch->records;
    struct rf_world_record *rest = NULL;
    size_t first = records->world_count, repeat = 0;

    if (launch->count)
        qsort(launch->drafts, launch->count, sizeof(*launch->drafts), by_rank_and_start);
    for (size_t i = 0; i < launch->count; i++) {
        struct rf_rank_draft *draft = &launch->drafts[i];

        if (draft->is_rest) {
            rest = rest ? rest : add_world(&records->rests, &records->rest_count, model);
            add_rank(rest, draft);
            continue;
        }
        repeat = i && draft[-1].rank.rank == draft->rank.rank ? repeat + 1 : 0;
        if (first + repeat == records->world_count)
            add_world(&records->worlds, &records->world_count, model);
        add_rank(&records->worlds[first + repeat], draft);
    }
}

static struct rf_world_record read_model(const struct rf_launch_reading *launch,
                                         const struct rf_strings *names)
{
    struct rf_world_record model = {.rung = RF_UNSET,
                                    .target = RF_UNSET,
                                    .is_script = launch->is_script,
                                    .start = NAN,
                                    .launched = NAN};
    struct rf_record_file lines;

    for (size_t i = 0; i < names->count && !model.series; i++) {
        if (!rf_is_record_file(names->items[i], "launch") ||
            !rf_record_file_open(&lines, launch->folder, names->items[i],
                                 &launch->records->warnings))
            continue;
        model.series = rf_line_text(&lines, "series", NULL);
        model.launched = rf_line_amount(&lines, "time");
        model.rung = rf_line_count(&lines, "rung");
        model.target = rf_line_count(&lines, "target");
        rf_record_file_close(&lines);
    }
    if (!model.series)
        model.series = rf_format("world 0");
    return model;
}

void rf_records_read_launch(struct rf_records *records, const char *folder)
{
    struct rf_launch_reading launch = {.records = records, .folder = folder};
    struct rf_strings names = {0};
    struct rf_world_record model;

    rf_folder_list(folder, "", &names);
    for (size_t i = 0; i < names.count; i++)
        if (rf_is_record_file(names.items[i], "monitor"))
            rf_monitor_file_read(&launch, names.items[i]);
    read_progress(&launch, &names);
    model = read_model(&launch, &names);
    make_worlds(&launch, &model);
    for (size_t i = 0; i < launch.count; i++) {
        free(launch.drafts[i].progress_name);
        free(launch.drafts[i].samples);
        free(launch.drafts[i].epochs);
    }
    free(launch.drafts);
    free(model.series);
    rf_strings_clear(&names);
}
