/* Reads a job's folder. Its job files say what each allocation had and its end files when that
 * ended, and each subfolder is a launch, which launch_reader turns into worlds. */
#include <string.h>
#include <sys/stat.h>

#include "lib/base/allocate.h"
#include "lib/records/record_file.h"
#include "lib/records/records.h"

/* The allocations that one folder has added to the records. */
struct job {
    struct rf_records *records;
    const char *folder;
    size_t first;
};

static struct rf_allocation_record *allocation_for(const struct job *job,
                                                   const struct rf_record_file *file)
{
    struct rf_records *records = job->records;
    uint32_t id = rf_line_count(file, "id"), restart = rf_line_count(file, "restart");
    struct stat status = {0};

    for (size_t i = job->first; i < records->allocation_count; i++)
        if (records->allocations[i].restart == restart)
            return &records->allocations[i];
    stat(job->folder, &status);
    *RF_APPEND(records->allocations, records->allocation_count) = (struct rf_allocation_record){
        .id = id == RF_UNSET ? 0 : id,
        .restart = restart,
        .name = rf_line_text(file, "name", NULL),
        .cluster = rf_line_text(file, "cluster", NULL),
        .partition = rf_line_text(file, "partition", NULL),
        .submit_dir = rf_line_text(file, "submit_dir", NULL),
        .host = rf_line_text(file, "host", NULL),
        .pid = rf_line_count(file, "pid"),
        .user = status.st_uid,
        .start = NAN,
        .state = RF_JOB_CUT_SHORT,
        .nodes = NAN,
        .gpus = NAN,
        .cpus = NAN,
        .planned_cpus = NAN,
        .shortfall = NAN,
        .memory = NAN,
    };
    return &records->allocations[records->allocation_count - 1];
}

/* A shell under salloc may run one training after another. */
static void read_training(struct rf_allocation_record *allocation,
                          const struct rf_record_file *file)
{
    char *training = rf_line_text(file, "training", NULL);

    if (!allocation->training) {
        allocation->training = training;
        return;
    }
    if (training && strcmp(training, allocation->training) != 0)
        allocation->training[0] = '\0';
    free(training);
}

/* A step may know of less than the job has. */
static void read_job_file(const struct job *job, const struct rf_record_file *file)
{
    struct rf_allocation_record *allocation;

    if (isnan(rf_line_amount(file, "start")))
        return;
    allocation = allocation_for(job, file);
    read_training(allocation, file);
    allocation->start = fmin(allocation->start, rf_line_amount(file, "start"));
    allocation->last_launch = fmax(allocation->last_launch, rf_line_amount(file, "time"));
    allocation->end = fmax(allocation->last_launch, allocation->start);
    allocation->nodes = fmax(allocation->nodes, rf_line_amount(file, "nodes"));
    allocation->gpus = fmax(allocation->gpus, rf_line_amount(file, "gpus"));
    allocation->cpus = fmax(allocation->cpus, rf_line_amount(file, "cpus"));
    allocation->planned_cpus = fmax(allocation->planned_cpus, rf_line_amount(file, "planned_cpus"));
    allocation->has_planned_ranks |= rf_line_amount(file, "planned_ranks") > 0;
    allocation->shortfall = fmax(allocation->shortfall, rf_line_amount(file, "shortfall"));
    allocation->memory = fmax(allocation->memory, rf_line_amount(file, "memory"));
}

/* The controller's word overrules the tasks' guesses. */
static void read_grant_file(const struct job *job, const struct rf_record_file *file)
{
    for (size_t i = job->first; i < job->records->allocation_count; i++) {
        struct rf_allocation_record *allocation = &job->records->allocations[i];

        if (allocation->restart != rf_line_count(file, "restart"))
            continue;
        allocation->has_grant = true;
        allocation->has_script = rf_line_count(file, "script") == 1;
        if (rf_line_amount(file, "gpus") > 0)
            allocation->gpus = rf_line_amount(file, "gpus");
        allocation->nodes = fmax(allocation->nodes, rf_line_amount(file, "nodes"));
        allocation->cpus = fmax(allocation->cpus, rf_line_amount(file, "cpus"));
        allocation->start = fmin(allocation->start, rf_line_amount(file, "start"));
    }
}

/* Finds the allocation that was under way at that time, or else the first, or else NULL. */
static struct rf_allocation_record *allocation_at(const struct job *job, double time)
{
    struct rf_allocation_record *found = NULL;

    for (size_t i = job->first; i < job->records->allocation_count; i++) {
        struct rf_allocation_record *allocation = &job->records->allocations[i];

        if (!found ||
            (found->start > time ? allocation->start < found->start
                                 : allocation->start <= time && allocation->start > found->start))
            found = allocation;
    }
    return found;
}

/* In a job without a request, each `rankfit run` writes an end, and another may follow. */
static void read_end_file(const struct job *job, const struct rf_record_file *file)
{
    double time = rf_line_amount(file, "time");
    struct rf_allocation_record *allocation = allocation_at(job, time);

    if (allocation && time >= allocation->last_launch - 1) {
        allocation->state = RF_JOB_ENDED;
        allocation->end = fmax(allocation->end, time);
    }
}

static void read_files(const struct job *job, const struct rf_strings *names, const char *prefix,
                       void (*take)(const struct job *, const struct rf_record_file *))
{
    struct rf_record_file file;

    for (size_t i = 0; i < names->count; i++) {
        if (rf_is_record_file(names->items[i], prefix) &&
            rf_record_file_open(&file, job->folder, names->items[i], &job->records->warnings)) {
            take(job, &file);
            rf_record_file_close(&file);
        }
    }
}

/* A job that was killed ends with its last record. Clocks of nodes differ a little. */
static void cover(const struct job *job, const struct rf_world_record *worlds, size_t first,
                  size_t count)
{
    for (size_t i = first; i < count; i++) {
        struct rf_allocation_record *allocation = allocation_at(job, worlds[i].start + 1);

        if (allocation) {
            allocation->start = fmin(allocation->start, worlds[i].start);
            allocation->end = fmax(allocation->end, rf_world_end(&worlds[i]));
        }
    }
}

void rf_records_read_job(struct rf_records *records, const char *folder, bool facts_only)
{
    struct job job = {records, folder, records->allocation_count};
    size_t first_world = records->world_count, first_rest = records->rest_count;
    struct rf_strings names = {0};

    records->pauses.count = 0;
    rf_folder_list(folder, "", &names);
    read_files(&job, &names, "job", read_job_file);
    read_files(&job, &names, "grant", read_grant_file);
    read_files(&job, &names, "end", read_end_file);
    for (size_t i = 0; i < names.count && !facts_only; i++) {
        struct rf_path launch = rf_path_of("%s/%s", folder, names.items[i]);

        if (rf_is_real_folder(launch.text))
            rf_records_read_launch(records, launch.text);
    }
    cover(&job, records->worlds, first_world, records->world_count);
    cover(&job, records->rests, first_rest, records->rest_count);
    rf_pauses_join(&records->pauses);
    for (size_t i = job.first; i < records->allocation_count; i++)
        records->allocations[i].paused = rf_paused_between(
            &records->pauses, records->allocations[i].start, records->allocations[i].end);
    rf_strings_clear(&names);
}
