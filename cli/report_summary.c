#include "cli/report_summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/records/job_list.h"
#include "lib/records/record_file.h"
#include "lib/report/document.h"
#include "lib/report/explanation.h"
#include "lib/report/liveness.h"
#include "lib/report/terminal.h"
#include "lib/search/record_links.h"
#include "lib/slurm/scontrol.h"

static void read_search(const char *folder, struct rf_records *records, struct rf_message *error)
{
    struct rf_search *search = rf_search_load(folder, error);
    struct rf_strings jobs = {0};
    size_t lost = 0;
    char *links;

    if (!search)
        return;
    links = rf_search_records_path(search);
    records->search_name = rf_format("%s", search->name);
    rf_folder_list(links, "", &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        char *job = rf_format("%s/%s", links, jobs.items[i]);

        lost += access(job, R_OK) != 0;
        rf_records_read_job(records, job, false);
        free(job);
    }
    if (lost)
        rf_strings_add(
            &records->warnings,
            rf_format("The records of %zu of the search's %zu jobs cannot be read from here.", lost,
                      jobs.count));
    rf_message_set(error, "the search in %s has no records%s", folder,
                   lost ? " left; those that records/ links to are gone, or not yours"
                        : "; no candidate has started, or reports were turned off");
    rf_strings_clear(&jobs);
    rf_search_destroy(search);
    free(links);
}

static json_object *report_of_folder(const char *folder, struct rf_message *error)
{
    struct rf_records records = {0};
    json_object *report = NULL;

    if (access(folder, R_OK | X_OK) != 0) {
        rf_message_set(error, "cannot read %s: %s", folder, strerror(errno));
    } else if (rf_search_is_in(folder)) {
        read_search(folder, &records, error);
    } else {
        rf_records_read_job(&records, folder, false);
        rf_records_read_launch(&records, folder);
        rf_message_set(error, "%s holds no records; name a job's id, a search's folder or a log",
                       folder);
    }
    rf_records_finish(&records);
    if (records.allocation_count || records.world_count) {
        rf_records_ask_if_running(&records);
        report = rf_report_of_records(&records);
    } else if (records.warnings.count && !records.search_name) {
        rf_message_set(error, "%s", records.warnings.items[0]);
    }
    rf_records_clear(&records);
    return report;
}

static json_object *report_of_log(const char *path, struct rf_message *error)
{
    struct rf_duty_log log;
    json_object *report;

    if (!rf_duty_log_read(path, &log, error))
        return NULL;
    report = rf_report_of_log(&log, path);
    rf_duty_log_clear(&log);
    return report;
}

/* One of our own files, where a log was expected. */
static json_object *report_of_record_file(const char *path, struct rf_message *error)
{
    char *folder = rf_format("%.*s.", (int)(basename(path) - path), path);
    json_object *report = report_of_folder(folder, error);

    free(folder);
    return report;
}

static json_object *refuse_job(const char *which, struct rf_message *error)
{
    char *place = rf_records_location();

    rf_message_set(error,
                   "you have no records of %s in %s; a job has them once it starts, if it has a "
                   "--dp- option or uses rankfit run, and can write there",
                   which, place);
    free(place);
    return NULL;
}

static json_object *report_of_last_job(struct rf_message *error)
{
    struct rf_job_list list = rf_job_list_own("");
    json_object *report = NULL;

    for (size_t i = 0; i < list.count && !report; i++)
        report = report_of_folder(list.jobs[i].folder, error);
    rf_job_list_clear(&list);
    return report ? report : refuse_job("any job", error);
}

/* An array's task, as squeue shows it, has an id of its own. */
static bool find_id(const char *subject, uint32_t *id)
{
    struct rf_span task = rf_span_of(subject), array;
    struct rf_message unused;
    char *text;

    if (!rf_span_next(&task, "_", &array) || !rf_span_to_count(array, UINT32_MAX, id))
        return false;
    if (!task.at)
        return true;
    if (!rf_span_to_count(task, UINT32_MAX, id))
        return false;
    text = rf_query_finish(RF_SCONTROL("--all", "--oneliner", "show", "job", subject), &unused);
    *id = rf_entry_count(rf_span_of(text), "JobId");
    free(text);
    return true;
}

json_object *rf_report_of(const char *subject, struct rf_message *error)
{
    struct stat status;
    json_object *report;
    char *folder = NULL, which[96];
    uint32_t id;
    bool is_id, is_elsewhere;

    if (!subject)
        return report_of_last_job(error);
    is_id = find_id(subject, &id);
    if (is_id && (folder = rf_job_folder_find(id, &is_elsewhere))) {
        report = report_of_folder(folder, error);
        if (report && is_elsewhere)
            rf_report_say(report, "warnings",
                          "This cluster's job %u has no records; these are another's, from %s.", id,
                          folder);
        free(folder);
        return report;
    }
    if (stat(subject, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return report_of_folder(subject, error);
        report = report_of_log(subject, error);
        return report || !rf_is_record_file(basename(subject), "progress")
                   ? report
                   : report_of_record_file(subject, error);
    }
    if (!is_id) {
        rf_message_set(error, "cannot read %.300s: %s; name a job's id, a search's folder or a log",
                       subject, strerror(errno));
        return NULL;
    }
    snprintf(which, sizeof(which), "job %.24s%s", subject,
             id ? "" : " (sacct -o JobIDRaw has the id of an array's task)");
    return refuse_job(which, error);
}

void rf_report_summarise(const char *folder)
{
    struct rf_message unused;
    json_object *report = report_of_folder(folder, &unused);

    if (report)
        rf_report_print_summary(report, rf_search_is_in(folder) ? folder : NULL);
    json_object_put(report);
}
