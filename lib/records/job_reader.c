#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/allocate.h"
#include "lib/records/lines.h"
#include "lib/records/records.h"

/* The attempts that one folder has added to the records. */
struct job {
    struct rf_records *records;
    const char *folder;
    size_t first;
};

static struct rf_attempt *attempt_for(const struct job *job, const struct rf_lines *lines)
{
    struct rf_records *records = job->records;
    uint32_t id = rf_line_count(lines, "id"), restart = rf_line_count(lines, "restart");
    struct stat status = {0};

    for (size_t i = job->first; i < records->attempt_count; i++)
        if (records->attempts[i].restart == restart)
            return &records->attempts[i];
    stat(job->folder, &status);
    *RF_APPEND(records->attempts, records->attempt_count) = (struct rf_attempt){
        .id = id == RF_UNSET ? 0 : id,
        .restart = restart,
        .name = rf_line_text(lines, "name", NULL),
        .cluster = rf_line_text(lines, "cluster", NULL),
        .partition = rf_line_text(lines, "partition", NULL),
        .submit_dir = rf_line_text(lines, "submit_dir", NULL),
        .host = rf_line_text(lines, "host", NULL),
        .pid = rf_line_count(lines, "pid"),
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
    return &records->attempts[records->attempt_count - 1];
}

/* A step may know of less than the job has. */
static void read_job_file(const struct job *job, const struct rf_lines *lines)
{
    struct rf_attempt *attempt;

    if (isnan(rf_line_amount(lines, "start")))
        return;
    attempt = attempt_for(job, lines);
    attempt->start = fmin(attempt->start, rf_line_amount(lines, "start"));
    attempt->last_launch = fmax(attempt->last_launch, rf_line_amount(lines, "time"));
    attempt->end = fmax(attempt->last_launch, attempt->start);
    attempt->nodes = fmax(attempt->nodes, rf_line_amount(lines, "nodes"));
    attempt->gpus = fmax(attempt->gpus, rf_line_amount(lines, "gpus"));
    attempt->cpus = fmax(attempt->cpus, rf_line_amount(lines, "cpus"));
    attempt->planned_cpus = fmax(attempt->planned_cpus, rf_line_amount(lines, "planned_cpus"));
    attempt->shortfall = fmax(attempt->shortfall, rf_line_amount(lines, "shortfall"));
    attempt->memory = fmax(attempt->memory, rf_line_amount(lines, "memory"));
}

/* The one that was under way at that time, or else the first. NULL if there is none. */
static struct rf_attempt *attempt_at(const struct job *job, double time)
{
    struct rf_attempt *found = NULL;

    for (size_t i = job->first; i < job->records->attempt_count; i++) {
        struct rf_attempt *attempt = &job->records->attempts[i];

        if (!found ||
            (found->start > time ? attempt->start < found->start
                                 : attempt->start <= time && attempt->start > found->start))
            found = attempt;
    }
    return found;
}

/* In a job without a request, each `rankfit run` writes an end, and another may follow. */
static void read_end_file(const struct job *job, const struct rf_lines *lines)
{
    double time = rf_line_amount(lines, "time");
    struct rf_attempt *attempt = attempt_at(job, time);

    if (attempt && time >= attempt->last_launch - 1) {
        attempt->state = RF_JOB_ENDED;
        attempt->end = fmax(attempt->end, time);
    }
}

static void read_files(const struct job *job, const struct rf_strings *names, const char *kind,
                       void (*take)(const struct job *, const struct rf_lines *))
{
    struct rf_lines lines;

    for (size_t i = 0; i < names->count; i++) {
        if (rf_is_record_file(names->items[i], kind) &&
            rf_lines_open(&lines, job->folder, names->items[i], &job->records->warnings)) {
            take(job, &lines);
            rf_lines_close(&lines);
        }
    }
}

/* A job that was killed ends with its last record. Clocks of nodes differ a little. */
static void cover(const struct job *job, const struct rf_world_record *worlds, size_t first,
                  size_t count)
{
    for (size_t i = first; i < count; i++) {
        struct rf_attempt *attempt = attempt_at(job, worlds[i].start + 1);

        if (attempt) {
            attempt->start = fmin(attempt->start, worlds[i].start);
            attempt->end = fmax(attempt->end, rf_world_end(&worlds[i]));
        }
    }
}

void rf_records_read_job(struct rf_records *records, const char *folder, bool facts_only)
{
    struct job job = {records, folder, records->attempt_count};
    size_t first_world = records->world_count, first_rest = records->rest_count;
    struct rf_strings names = {0};

    rf_folder_list(folder, "", &names);
    read_files(&job, &names, "job", read_job_file);
    read_files(&job, &names, "end", read_end_file);
    for (size_t i = 0; i < names.count && !facts_only; i++) {
        char *launch = rf_format("%s/%s", folder, names.items[i]);

        if (rf_is_real_folder(launch))
            rf_records_read_launch(records, launch);
        free(launch);
    }
    cover(&job, records->worlds, first_world, records->world_count);
    cover(&job, records->rests, first_rest, records->rest_count);
    rf_strings_clear(&names);
}
