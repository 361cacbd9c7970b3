#include "lib/report/pruning.h"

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
#include "lib/report/summary.h"
#include "lib/slurm/batch.h"

struct pruner {
    struct rf_pruning result;
    bool is_dry_run;
    char *queue; /* NULL if Slurm does not answer */
};

/* A recorded end is not enough: a requeued job starts again, and after `rankfit run` a job goes on.
 * A job that this Slurm does not know may be another cluster's, and then only its records tell. */
static enum rf_pruning_outcome judge_life(const struct pruner *pruner,
                                          const struct rf_allocation_record *latest, double changed)
{
    uint32_t id = latest->id;

    if (id && rf_queue_find(pruner->queue, &id, "") == RF_BATCH_NOT_OVER)
        return RF_KEPT_RUNNING;
    if (latest->state == RF_JOB_ENDED)
        return RF_PRUNED;
    if (rf_was_heard_lately(changed) || (!id && rf_run_has_process(latest)))
        return RF_KEPT_RUNNING;
    return id && !pruner->queue ? RF_KEPT_UNKNOWN : RF_PRUNED;
}

static bool is_launch(const char *path)
{
    return rf_is_real_folder(path) &&
           (rf_folder_has_records(path, "monitor") || rf_folder_has_records(path, "progress") ||
            rf_folder_has_records(path, "launch"));
}

static bool has_rung(const char *launch)
{
    struct rf_strings names = {0}, unused = {0};
    struct rf_record_file file;
    bool has = false;

    rf_folder_list(launch, "launch", &names);
    if (names.count && rf_record_file_open(&file, launch, names.items[0], &unused)) {
        has = rf_line_count(&file, "rung") != RF_UNSET;
        rf_record_file_close(&file);
    }
    rf_strings_clear(&names);
    rf_strings_clear(&unused);
    return has;
}

/* A search's job has a link to each search that it served. Where it has none, the search cannot be
 * looked for, and may still be there. */
static bool is_needed_by_search(const char *folder, const struct rf_strings *names)
{
    bool has_link = false, has_candidates = false;

    for (size_t i = 0; i < names->count; i++) {
        struct rf_path path = rf_path_of("%s/%s", folder, names->items[i]);

        if (rf_span_skip((struct rf_span[]){rf_span_of(names->items[i])}, RF_SEARCH_LINK_PREFIX)) {
            if (access(path.text, F_OK) == 0 || errno != ENOENT)
                return true;
            has_link = true;
        }
        has_candidates = has_candidates || (rf_is_real_folder(path.text) && has_rung(path.text));
    }
    return has_candidates && !has_link;
}

/* The folder's time orders the jobs, so it is put back. */
static bool remove_records(const char *folder, const struct rf_strings *names,
                           struct timespec changed, struct rf_message *error)
{
    bool removed = true;

    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        struct rf_path path = rf_path_of("%s/%s", folder, name);

        if ((rf_is_record_file(name, "job") || rf_is_record_file(name, "end") ||
             rf_is_record_file(name, "grant") ||
             strncmp(name, RF_NOTICE_PREFIX, strlen(RF_NOTICE_PREFIX)) == 0 ||
             is_launch(path.text)) &&
            !rf_tree_remove(path.text))
            removed = RF_FAIL(error, "cannot remove %s: %s", name, strerror(errno));
    }
    utimensat(AT_FDCWD, folder, (struct timespec[]){{0, UTIME_OMIT}, changed}, AT_SYMLINK_NOFOLLOW);
    return removed;
}

/* A prune that was interrupted may have left launches alone, and its summary then vouches for it.
 * False if the folder is no job's. */
static bool judge(const struct pruner *pruner, const char *folder, const struct rf_strings *names,
                  double changed, enum rf_pruning_outcome *outcome)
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
        if (*outcome == RF_PRUNED && is_needed_by_search(folder, names))
            *outcome = RF_KEPT_FOR_SEARCH;
    }
    rf_summary_clear(&summary);
    rf_records_clear(&facts);
    return is_job;
}

static void prune_job(struct pruner *pruner, const char *folder, struct rf_stamp stamp,
                      struct timespec changed)
{
    struct rf_pruning *result = &pruner->result;
    struct rf_strings names = {0};
    enum rf_pruning_outcome outcome;
    struct rf_message error;

    rf_folder_list(folder, "", &names);
    if (!judge(pruner, folder, &names, (double)stamp.changed / 1e6, &outcome)) {
        rf_strings_clear(&names);
        return;
    }
    if (outcome != RF_PRUNED) {
        result->jobs[outcome]++;
    } else if (pruner->is_dry_run || (rf_summary_seal(folder, &error) &&
                                      remove_records(folder, &names, changed, &error))) {
        result->jobs[outcome]++;
        result->bytes += stamp.bytes;
        rf_strings_add_copy(&result->pruned, folder);
    } else {
        rf_strings_add(&result->failures, rf_format("%s: %s", folder, error.text));
    }
    rf_strings_clear(&names);
}

struct rf_pruning rf_prune(double before, bool is_dry_run)
{
    struct rf_job_list list = rf_job_list_find("", false);
    struct pruner pruner = {.is_dry_run = is_dry_run, .queue = rf_queue_read()};

    for (size_t i = list.count; i-- > 0;) {
        DIR *job = rf_folder_open(list.jobs[i].folder);
        struct rf_stamp stamp = {0};
        struct stat status;

        if (job && fstat(dirfd(job), &status) == 0 && status.st_uid == geteuid())
            stamp = rf_stamp_of(job);
        if (job)
            closedir(job);
        if (stamp.bytes && (double)stamp.changed / 1e6 < before)
            prune_job(&pruner, list.jobs[i].folder, stamp, status.st_mtim);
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
