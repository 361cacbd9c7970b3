#include "lib/report/summary/summary.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/path.h"
#include "lib/records/epochs.h"
#include "lib/records/folders.h"
#include "lib/report/document.h"
#include "lib/report/liveness.h"

enum {
    MOST_EPOCHS = 500 /* of a world; records that were thinned have fewer */
};

static char *copy_of(const char *text)
{
    return text ? rf_format("%s", text) : NULL;
}

static bool has_open_rank(const struct rf_world_record *worlds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < worlds[i].rank_count; j++)
            if (worlds[i].ranks[j].is_open)
                return true;
    return false;
}

static struct rf_summary_head head_of(const struct rf_records *records, struct rf_stamp stamp)
{
    const struct rf_allocation_record *first = records->allocations;
    const struct rf_allocation_record *latest = &first[records->allocation_count - 1];
    struct rf_verdict verdict = rf_diagnose_job(records);
    struct rf_summary summary = {
        .id = latest->id,
        .user = latest->user,
        .cluster = copy_of(latest->cluster),
        .name = copy_of(latest->name),
        .partition = copy_of(latest->partition),
        .submit_dir = copy_of(latest->submit_dir),
        .training = copy_of(latest->training),
        .state = latest->state,
        .start = first->start,
        .end = latest->end,
        .gpus = latest->gpus,
        .ledger = rf_ledger_of_job(records),
        .diagnosis = copy_of(verdict.diagnosis->key),
        .lost_seconds = verdict.lost_seconds,
        .planned_workers = verdict.facts.metrics.planned_workers,
        .suggested_workers = verdict.need.workers,
        .cpus_for_auto = verdict.need.cpus,
        .joules = verdict.facts.job.gpus.joules,
    };

    if (summary.state == RF_JOB_CUT_SHORT && rf_was_heard_lately(summary.end))
        summary.state = RF_JOB_RUNNING;
    return (struct rf_summary_head){summary, stamp,
                                    summary.state == RF_JOB_ENDED &&
                                        !has_open_rank(records->worlds, records->world_count) &&
                                        !has_open_rank(records->rests, records->rest_count)};
}

/* The report of thousands of ranks or candidates loses its longest lists, until it fits. */
static json_object *trimmed_report(struct rf_records *records)
{
    static const char *const lists[] = {"ranks", "devices", "epochs", "worlds"};
    json_object *report;

    for (size_t i = 0; i < records->world_count; i++)
        records->worlds[i].epoch_count =
            rf_epochs_merge(records->worlds[i].epochs, records->worlds[i].epoch_count, MOST_EPOCHS);
    report = rf_report_of_records(records);
    for (size_t i = 0; i < RF_COUNT_OF(lists); i++) {
        if (rf_summary_report_bytes(report) <= RF_SUMMARY_BYTES)
            break;
        for (size_t j = 0; i == 0 && j < rf_json_count(report, "worlds"); j++)
            rf_json_add_array(rf_json_item(report, "worlds", j), lists[i]);
        if (i > 0)
            rf_json_add_array(report, lists[i]);
        rf_json_append_text(report, "warnings", "The summary has no room for the list of %s.",
                            lists[i]);
    }
    return report;
}

static bool is_own(DIR *job)
{
    struct stat status;

    return fstat(dirfd(job), &status) == 0 && status.st_uid == geteuid();
}

static bool write_summary(DIR *job, const struct rf_summary_head *head, struct rf_records *records)
{
    json_object *report = trimmed_report(records);
    bool written = rf_summary_file_write(job, head, report);

    json_object_put(report);
    return written;
}

/* Without records the summary is all there is. After a prune, some may be left for a while. */
static bool is_fresh(DIR *job, const struct rf_summary_head *head)
{
    struct rf_stamp now;

    if (head->is_settled && !head->summary.is_pruned &&
        rf_stamp_entries(job) == head->stamp.entries)
        return true;
    now = rf_stamp_of(job);
    if (head->summary.is_pruned || !now.bytes)
        return now.changed <= head->stamp.changed;
    return memcmp(&now, &head->stamp, sizeof(now)) == 0;
}

static bool read_fresh(DIR *job, struct rf_summary_head *head)
{
    if (!job || !rf_summary_file_read(job, head))
        return false;
    if (is_fresh(job, head))
        return true;
    rf_summary_clear(&head->summary);
    return false;
}

/* A prune may have sealed a summary while these records were read, and taken some of them. */
static void keep(DIR *job, const struct rf_summary_head *head, struct rf_records *records)
{
    struct rf_summary_head stored = {0};

    if (head->summary.state != RF_JOB_RUNNING && is_own(job) && !read_fresh(job, &stored))
        write_summary(job, head, records);
    rf_summary_clear(&stored.summary);
}

static void close_folder(DIR *job)
{
    if (job)
        closedir(job);
}

bool rf_summary_read(const char *folder, struct rf_summary *summary)
{
    DIR *job = rf_folder_open(folder);
    struct rf_summary_head head = {0};
    bool found = read_fresh(job, &head);

    *summary = head.summary;
    close_folder(job);
    return found;
}

/* After true, the caller clears the head's summary. It clears the records in any case. */
static bool read_records(const char *folder, struct rf_stamp stamp, struct rf_records *records,
                         struct rf_summary_head *head)
{
    rf_records_read_job(records, folder, false);
    rf_records_finish(records);
    if (!records->allocation_count)
        return false;
    rf_records_warn_of_open_ranks(records);
    *head = head_of(records, stamp);
    return true;
}

bool rf_summary_make(const char *folder, uint64_t *budget, struct rf_summary *summary)
{
    DIR *job = rf_folder_open(folder);
    struct rf_stamp stamp = job ? rf_stamp_of(job) : (struct rf_stamp){0};
    struct rf_summary_head head = {0};
    struct rf_records records = {0};
    bool made = job && stamp.bytes && (!budget || stamp.bytes <= *budget);

    if (made && budget)
        *budget -= stamp.bytes;
    made = made && read_records(folder, stamp, &records, &head);
    if (made)
        keep(job, &head, &records);
    *summary = head.summary;
    rf_records_clear(&records);
    close_folder(job);
    return made;
}

bool rf_summary_of(const char *folder, struct rf_summary *summary)
{
    return rf_summary_read(folder, summary) || rf_summary_make(folder, NULL, summary);
}

void rf_summary_close(const char *folder)
{
    struct rf_summary summary = {0};
    struct rf_records facts = {0};

    if (!folder)
        return;
    rf_records_read_job(&facts, folder, true);
    rf_records_finish(&facts);
    if (facts.allocation_count &&
        facts.allocations[facts.allocation_count - 1].state == RF_JOB_ENDED)
        rf_summary_of(folder, &summary);
    rf_summary_clear(&summary);
    rf_records_clear(&facts);
}

void rf_summary_keep(const char *folder, struct rf_stamp stamp, struct rf_records *records)
{
    DIR *job = rf_folder_open(folder);
    struct rf_summary_head head = {0};

    if (job && records->allocation_count) {
        head = head_of(records, stamp);
        keep(job, &head, records);
    }
    rf_summary_clear(&head.summary);
    close_folder(job);
}

static json_object *stored_report(DIR *job)
{
    json_object *file = rf_summary_file_load(job);
    json_object *report = json_object_object_get(file, "report");

    report = json_object_is_type(json_object_object_get(report, "warnings"), json_type_array) &&
                     rf_json_text(report, "title")
                 ? json_object_get(report)
                 : NULL;
    json_object_put(file);
    return report;
}

json_object *rf_summary_report(const char *folder)
{
    DIR *job = rf_folder_open(rf_path_of("%s/.", folder).text); /* The user may name a link. */
    struct rf_summary_head head = {0};
    json_object *report = NULL;

    if (read_fresh(job, &head) && (head.summary.is_pruned || !rf_stamp_of(job).bytes))
        report = stored_report(job);
    if (report)
        rf_json_add_text(report, "user", rf_user_name(head.summary.user));
    rf_summary_clear(&head.summary);
    close_folder(job);
    return report;
}

/* Once the records are gone, a summary cannot be made again. So the stored one has to do only if no
 * new one can be written, as on a full disk, and then nothing is taken on trust. */
static bool is_complete(DIR *job, const struct rf_summary_head *head)
{
    struct rf_stamp now = rf_stamp_of(job);
    json_object *report = stored_report(job);
    bool has_report = report != NULL;

    json_object_put(report);
    return has_report && memcmp(&now, &head->stamp, sizeof(now)) == 0;
}

static bool write_anew(const char *folder, DIR *job, struct rf_message *error)
{
    struct rf_summary_head head = {0};
    struct rf_records records = {0};
    bool written = (read_records(folder, rf_stamp_of(job), &records, &head) ||
                    RF_FAIL(error, "its records cannot be read")) &&
                   (write_summary(job, &head, &records) ||
                    RF_FAIL(error, "cannot write its summary: %s", strerror(errno)));

    rf_summary_clear(&head.summary);
    rf_records_clear(&records);
    return written;
}

bool rf_summary_seal(const char *folder, struct rf_message *error)
{
    DIR *job = rf_folder_open(folder);
    struct rf_summary_head head = {0};
    bool is_stored = read_fresh(job, &head), sealed = head.summary.is_pruned;

    rf_message_set(error, "it is no folder of yours");
    if (!sealed && job && is_own(job) &&
        (write_anew(folder, job, error) || (is_stored && is_complete(job, &head))))
        sealed = rf_summary_file_seal(job) ||
                 RF_FAIL(error, "cannot write its summary: %s", strerror(errno));
    rf_summary_clear(&head.summary);
    close_folder(job);
    return sealed;
}
