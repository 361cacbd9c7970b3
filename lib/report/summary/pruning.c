#include "lib/report/summary/pruning.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/records/folders.h"
#include "lib/records/job_list.h"
#include "lib/records/record_file.h"
#include "lib/report/liveness.h"
#include "lib/report/summary/summary.h"
#include "lib/slurm/batch.h"

struct pruner {
    struct rf_pruning result;
    bool is_dry_run;
    char *queue; /* NULL if Slurm does not answer */
    bool has_slurm;
};

/* What rankfit has written into a job's folder, but for the summary. */
struct contents {
    struct rf_strings records;
    struct rf_strings marks;   /* files without content */
    struct rf_strings folders; /* each before the one that holds it */
    bool served_search;
};

/* A recorded end is not enough: a requeued job starts again, and after `rankfit run` a job goes on.
 * A job that this Slurm does not know may be another cluster's, and then only its records tell. */
static enum rf_pruning_outcome judge_life(const struct pruner *pruner,
                                          const struct rf_allocation_record *latest, double changed)
{
    bool has_ended = latest->state == RF_JOB_ENDED;
    uint32_t id = latest->id;

    if (id && rf_queue_find(pruner->queue, &id, "") == RF_BATCH_NOT_OVER)
        return RF_KEPT_RUNNING;
    if (!has_ended && (rf_was_heard_lately(changed) || (!id && rf_run_has_process(latest))))
        return RF_KEPT_RUNNING;
    return id && !pruner->queue && (pruner->has_slurm || !has_ended) ? RF_KEPT_UNKNOWN : RF_PRUNED;
}

static bool is_record(const char *path)
{
    return rf_is_any_record_file(basename(path));
}

static bool is_mark(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

static void add_paths(struct rf_strings *paths, const char *folder, const char *prefix,
                      bool (*is_wanted)(const char *path))
{
    struct rf_strings names = {0};

    rf_folder_list(folder, prefix, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct rf_path path = rf_path_of("%s/%s", folder, names.items[i]);

        if (!is_wanted || is_wanted(path.text))
            rf_strings_add_copy(paths, path.text);
    }
    rf_strings_clear(&names);
}

static void add_launch(struct contents *contents, const char *folder)
{
    struct rf_path ended = rf_path_of("%s/" RF_ENDED_TASKS_FOLDER, folder);
    size_t before = contents->records.count;

    add_paths(&contents->records, folder, "", is_record);
    if (contents->records.count == before)
        return;
    add_paths(&contents->marks, folder, "", is_mark);
    if (rf_is_real_folder(ended.text)) {
        add_paths(&contents->marks, ended.text, "", is_mark);
        rf_strings_add_copy(&contents->folders, ended.text);
    }
    rf_strings_add_copy(&contents->folders, folder);
}

static struct contents contents_of(const char *folder)
{
    struct contents contents = {0};
    struct rf_strings paths = {0};

    add_paths(&contents.records, folder, "", is_record);
    add_paths(&contents.marks, folder, RF_NOTICE_PREFIX, is_mark);
    add_paths(&paths, folder, "", NULL);
    for (size_t i = 0; i < paths.count; i++) {
        if (rf_is_real_folder(paths.items[i]))
            add_launch(&contents, paths.items[i]);
        else if (rf_span_skip((struct rf_span[]){rf_span_of(basename(paths.items[i]))},
                              RF_SEARCH_LINK_PREFIX))
            contents.served_search = true;
    }
    rf_strings_clear(&paths);
    return contents;
}

/* The summary lacks a record that cannot be read, as a later release's. An older search has left no
 * link, and shows only by a launch with a rung. */
static bool inspect_records(struct contents *contents, struct rf_message *error)
{
    for (size_t i = 0; i < contents->records.count; i++) {
        const char *path = contents->records.items[i];
        struct rf_strings faults = {0};
        struct rf_record_file file;
        bool opens =
            rf_record_file_open(&file, rf_path_from(path, ".").text, basename(path), &faults);
        bool is_left_out = !opens && faults.count;

        if (opens) {
            contents->served_search |= rf_line_count(&file, "rung") != RF_UNSET;
            rf_record_file_close(&file);
        }
        if (is_left_out)
            rf_message_set(error, "its records stay, as its summary would lack %s",
                           faults.items[0]);
        rf_strings_clear(&faults);
        if (is_left_out)
            return false;
    }
    return true;
}

/* A folder that holds something of the user's stays. The job's time orders the jobs, so it is put
 * back. */
static bool remove_contents(const char *folder, const struct contents *contents,
                            struct timespec changed, struct rf_message *error)
{
    bool removed = true;

    for (size_t i = 0; i < contents->marks.count; i++)
        unlink(contents->marks.items[i]);
    for (size_t i = 0; i < contents->records.count; i++)
        if (unlink(contents->records.items[i]) != 0 && errno != ENOENT)
            removed = RF_FAIL(error, "cannot remove %s: %s", basename(contents->records.items[i]),
                              strerror(errno));
    for (size_t i = 0; i < contents->folders.count; i++)
        rmdir(contents->folders.items[i]);
    utimensat(AT_FDCWD, folder, (struct timespec[]){{0, UTIME_OMIT}, changed}, AT_SYMLINK_NOFOLLOW);
    return removed;
}

/* A prune that was interrupted may have left launches alone, and its summary then vouches for it.
 * False if the folder is no job's. */
static bool judge(const struct pruner *pruner, const char *folder, double changed,
                  enum rf_pruning_outcome *outcome)
{
    struct rf_summary summary = {0};
    struct rf_records facts = {0};
    bool is_job = rf_summary_read(folder, &summary) && summary.is_pruned;

    *outcome = RF_PRUNED;
    rf_records_read_job(&facts, folder, true);
    rf_records_finish(&facts);
    if (!is_job && facts.allocation_count) {
        is_job = true;
        *outcome = judge_life(pruner, &facts.allocations[facts.allocation_count - 1], changed);
    }
    rf_summary_clear(&summary);
    rf_records_clear(&facts);
    return is_job;
}

/* A search whose folder is not found may have been moved, or lie on a disk that is not mounted
 * here. So its jobs always stay. */
static void prune_job(struct pruner *pruner, const char *folder, struct rf_stamp stamp,
                      struct timespec changed)
{
    struct rf_pruning *result = &pruner->result;
    struct contents contents = contents_of(folder);
    struct rf_message error;
    bool is_readable = inspect_records(&contents, &error);

    if (contents.served_search) {
        result->jobs[RF_KEPT_FOR_SEARCH]++;
    } else if (is_readable &&
               (pruner->is_dry_run || (rf_summary_seal(folder, &error) &&
                                       remove_contents(folder, &contents, changed, &error)))) {
        result->jobs[RF_PRUNED]++;
        result->bytes += stamp.bytes;
        rf_strings_add_copy(&result->pruned, folder);
    } else {
        rf_strings_add(&result->failures, rf_format("%s: %s", folder, error.text));
    }
    rf_strings_clear(&contents.records);
    rf_strings_clear(&contents.marks);
    rf_strings_clear(&contents.folders);
}

struct rf_pruning rf_prune(double before, bool is_dry_run)
{
    struct rf_job_list list = rf_job_list_find("", false);
    struct pruner pruner = {.is_dry_run = is_dry_run,
                            .queue = rf_queue_read(),
                            .has_slurm = rf_program_find("squeue").text[0]};

    for (size_t i = list.count; i-- > 0;) {
        DIR *job = rf_folder_open(list.jobs[i].folder);
        struct rf_stamp stamp = {0};
        enum rf_pruning_outcome outcome;
        struct stat status;
        double changed;

        if (job && fstat(dirfd(job), &status) == 0 && status.st_uid == geteuid())
            stamp = rf_stamp_of(job);
        if (job)
            closedir(job);
        changed = (double)stamp.changed / 1e6;
        if (!stamp.bytes || changed >= before ||
            !judge(&pruner, list.jobs[i].folder, changed, &outcome))
            continue;
        if (list.jobs[i].is_outside_xdg)
            outcome = RF_KEPT_ELSEWHERE;
        if (outcome == RF_PRUNED)
            prune_job(&pruner, list.jobs[i].folder, stamp, status.st_mtim);
        else
            pruner.result.jobs[outcome]++;
    }
    free(pruner.queue);
    rf_job_list_clear(&list);
    return pruner.result;
}

void rf_pruning_clear(struct rf_pruning *pruning)
{
    rf_strings_clear(&pruning->pruned);
    rf_strings_clear(&pruning->failures);
}
