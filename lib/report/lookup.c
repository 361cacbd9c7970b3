#include "lib/report/lookup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/records/folders.h"
#include "lib/records/job_list.h"
#include "lib/records/record_file.h"
#include "lib/report/document.h"
#include "lib/report/liveness.h"
#include "lib/report/summary/summary.h"
#include "lib/slurm/scontrol.h"

static void explain_empty(const char *folder, struct rf_message *error)
{
    if (!rf_is_job_folder(folder))
        rf_message_set(error, "%s holds no records; name a job's id, a search's folder or a log",
                       folder);
    else if (rf_folder_is_full(rf_path_from(folder, ".").text))
        rf_message_set(error,
                       "%s has no records, as none can be written in %s: %s; make room there, as "
                       "with rankfit prune",
                       basename(folder), rf_path_from(folder, "").text, strerror(errno));
    else
        rf_message_set(error,
                       "%s has no records in %s; it is just starting, or its output says why they "
                       "could not be written",
                       basename(folder), rf_path_from(folder, "").text);
}

/* A job's summary is kept on the way, as its records have just been read. */
static json_object *report_of_records(const char *folder, rf_search_reader *read_search,
                                      struct rf_message *error)
{
    DIR *job = rf_is_job_folder(folder) ? rf_folder_open(folder) : NULL;
    struct rf_stamp stamp = job ? rf_stamp_of(job) : (struct rf_stamp){0};
    struct rf_records records = {0};
    json_object *report = NULL;
    bool is_search = read_search(folder, &records, error);

    if (!is_search) {
        rf_records_read_job(&records, folder, false);
        rf_records_read_launch(&records, folder);
    }
    rf_records_finish(&records);
    if (records.allocation_count || records.world_count) {
        rf_records_ask_if_running(&records);
        rf_records_warn_of_open_ranks(&records);
        report = rf_report_of_records(&records);
    } else if (!is_search && records.warnings.count) {
        rf_message_set(error, "%s", records.warnings.items[0]);
    } else if (!is_search) {
        explain_empty(folder, error);
    }
    if (job && !is_search)
        rf_summary_keep(folder, stamp, &records);
    if (job)
        closedir(job);
    rf_records_clear(&records);
    return report;
}

json_object *rf_report_of_folder(const char *folder, rf_search_reader *read_search,
                                 struct rf_message *error)
{
    json_object *stored;

    if (access(folder, R_OK | X_OK) != 0) {
        rf_message_set(error, "cannot read %s: %s", folder, strerror(errno));
        return NULL;
    }
    stored = rf_summary_report(folder);
    return stored ? stored : report_of_records(folder, read_search, error);
}

/* The file is a duty log, or else one of our own progress files, which stands for its folder. */
static json_object *report_of_file(const char *path, rf_search_reader *read_search,
                                   struct rf_message *error)
{
    json_object *report = NULL;
    struct rf_duty_log log;

    if (rf_duty_log_read(path, &log, error)) {
        report = rf_report_of_log(&log, path);
        rf_duty_log_clear(&log);
    } else if (rf_is_record_file(basename(path), "progress")) {
        report = rf_report_of_folder(rf_path_from(path, ".").text, read_search, error);
    }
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

/* If the last job has no records, an older one must not pass for it. On a full disk it may not even
 * have a folder. */
static json_object *report_of_last_job(rf_search_reader *read_search, struct rf_message *error)
{
    struct rf_job_list list = rf_job_list_find("", false);
    char *place = rf_records_location();
    json_object *report = NULL;
    bool is_found = false;

    for (size_t i = 0; i < list.count && !is_found; i++) {
        report = rf_report_of_folder(list.jobs[i].folder, read_search, error);
        is_found = report || rf_is_job_folder(list.jobs[i].folder);
    }
    if (report && rf_folder_is_full(place))
        rf_json_append_text(report, "warnings",
                            "A later job may have no records, as none can be written in %s: %s.",
                            place, strerror(errno));
    rf_job_list_clear(&list);
    free(place);
    return is_found ? report : refuse_job("any job", error);
}

/* An array's task, as squeue shows it, has an id of its own. */
static bool find_id(const char *name, uint32_t *id)
{
    struct rf_span task = rf_span_of(name), array;
    struct rf_message unused;
    char *text;

    if (!rf_span_next(&task, "_", &array) || !rf_span_to_count(array, UINT32_MAX, id))
        return false;
    if (!task.at)
        return true;
    if (!rf_span_to_count(task, UINT32_MAX, id))
        return false;
    text = rf_query_finish(RF_SCONTROL("--all", "--oneliner", "show", "job", name), &unused);
    *id = rf_entry_count(rf_span_of(text), "JobId");
    free(text);
    return true;
}

json_object *rf_report_find(const char *name, rf_search_reader *read_search,
                            struct rf_message *error)
{
    struct rf_message which;
    struct stat status;
    struct rf_path folder = {""};
    uint32_t id;
    bool is_id, is_elsewhere;

    if (!name)
        return report_of_last_job(read_search, error);
    is_id = find_id(name, &id);
    if (is_id)
        folder = rf_job_folder_find(id, &is_elsewhere);
    if (folder.text[0]) {
        json_object *report = rf_report_of_folder(folder.text, read_search, error);

        if (report && is_elsewhere)
            rf_json_append_text(
                report, "warnings",
                "This cluster's job %u has no records; these are another's, from %s.", id,
                folder.text);
        return report;
    }
    if (stat(name, &status) == 0)
        return (S_ISDIR(status.st_mode) ? rf_report_of_folder : report_of_file)(name, read_search,
                                                                                error);
    if (!is_id) {
        rf_message_set(error, "cannot read %.300s: %s; name a job's id, a search's folder or a log",
                       name, strerror(errno));
        return NULL;
    }
    rf_message_set(&which, "job %.24s%s", name,
                   id ? "" : " (sacct -o JobIDRaw has the id of an array's task)");
    return refuse_job(which.text, error);
}
