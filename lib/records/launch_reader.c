#include "lib/records/launch_reader.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/records/epochs.h"
#include "lib/records/folders.h"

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

static void add_rank(const struct rf_launch_reading *launch, struct rf_world_record *world,
                     struct rf_rank_draft *draft)
{
    rf_rank_draft_sum_up(draft);
    draft->rank.last_batch = draft->last_batch;
    draft->rank.paused = rf_paused_between(&launch->pauses, draft->rank.start, draft->rank.end);
    rf_world_add_epochs(world, draft->epochs, draft->epoch_count);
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
            add_rank(launch, rest, draft);
            continue;
        }
        repeat = i && draft[-1].rank.rank == draft->rank.rank ? repeat + 1 : 0;
        if (first + repeat == records->world_count)
            add_world(&records->worlds, &records->world_count, model);
        add_rank(launch, &records->worlds[first + repeat], draft);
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
        model.shared_gpu = rf_line_count(&lines, "shared_gpu");
        if (model.shared_gpu == RF_UNSET)
            model.shared_gpu = 0;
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
        launch.was_cancelled |= strcmp(names.items[i], RF_CANCELLED_MARK) == 0;
    for (size_t i = 0; i < names.count; i++)
        if (rf_is_record_file(names.items[i], "monitor"))
            rf_monitor_file_read(&launch, names.items[i]);
    rf_pauses_join(&launch.pauses);
    rf_launch_read_progress(&launch, &names);
    rf_lost_probe_warn(&launch);
    model = read_model(&launch, &names);
    make_worlds(&launch, &model);
    for (size_t i = 0; i < launch.count; i++) {
        free(launch.drafts[i].progress_name);
        free(launch.drafts[i].samples);
        free(launch.drafts[i].epochs);
    }
    for (size_t i = 0; i < launch.pauses.count; i++)
        rf_pauses_add(&records->pauses, launch.pauses.items[i]);
    free(launch.pauses.items);
    free(launch.drafts);
    free(model.series);
    rf_strings_clear(&names);
}
