/* Reads one `progress` record, in which a training has written its own times, into a draft. */
#include "lib/base/allocate.h"
#include "lib/records/launch_reader.h"

/* An epoch comes in several intervals. */
static void read_interval(const struct rf_record_file *lines, struct rf_rank_draft *draft)
{
    struct rf_training_time time = {
        rf_line_amount(lines, "seconds"), rf_line_amount(lines, "compute"),
        rf_line_amount(lines, "data"),    rf_line_amount(lines, "collectives"),
        rf_line_amount(lines, "samples"),
    };
    double number = rf_line_amount(lines, "epoch"), end = rf_line_amount(lines, "time");
    struct rf_epoch_record *epoch =
        draft->epoch_count ? &draft->epochs[draft->epoch_count - 1] : NULL;

    if (isnan(time.seconds + time.compute + time.data + number + end))
        return;
    time.seconds = fmax(time.seconds, rf_sum(time.compute + time.data, time.collectives));
    if (!epoch || epoch->epoch != (int64_t)number) {
        epoch = RF_APPEND(draft->epochs, draft->epoch_count);
        *epoch = (struct rf_epoch_record){(int64_t)number, 1, RF_NO_TRAINING};
    }
    rf_training_time_add(&epoch->time, &time);
    rf_training_time_add(&draft->rank.trained, &time);
    draft->first_batch = isnan(draft->first_batch) ? end - time.seconds : draft->first_batch;
    draft->last_batch = fmax(draft->last_batch, end);
}

bool rf_progress_file_read(const struct rf_launch_reading *launch, const char *name,
                           struct rf_rank_draft *draft)
{
    struct rf_rank_record *rank = &draft->rank;
    struct rf_record_file lines;

    if (!rf_record_file_open(&lines, launch->folder, name, &launch->records->warnings))
        return false;
    *draft = rf_rank_draft_make();
    draft->pid = rf_line_count(&lines, "pid");
    rank->rank = rf_line_count(&lines, "rank");
    rank->world_size = rf_line_count(&lines, "world_size");
    rank->end = rf_line_amount(&lines, "time");
    rank->start = fmin(rf_line_amount(&lines, "process_start"), rank->end);
    while (!isnan(rank->start) && rf_record_file_next(&lines)) {
        if (rf_line_is(&lines, "interval"))
            read_interval(&lines, draft);
        else if (rf_line_is(&lines, "first_batch"))
            draft->first_batch = rf_line_amount(&lines, "time");
    }
    rank->end = fmax(fmax(rank->end, rank->start), fmax(draft->first_batch, draft->last_batch));
    rf_record_file_close(&lines);
    return !isnan(rank->start);
}
