/* What rankfit itself asks of the reports: a running job's notices, the summary at its end, and the
 * workers for --dp-workers=auto. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/say.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"
#include "lib/records/grant_record.h"
#include "lib/records/job_list.h"
#include "lib/records/job_record.h"
#include "lib/records/record_file.h"
#include "lib/report/lookup.h"
#include "lib/report/notices.h"
#include "lib/report/summary/learning.h"
#include "lib/report/summary/summary.h"
#include "lib/report/terminal.h"
#include "lib/search/record_links.h"
#include "planner/request/replies.h"

/* A shell, a build or a simulation that the site has watched has no use for a summary. */
static void summarise(const char *folder, bool only_if_trained)
{
    struct rf_message unused;
    json_object *report = rf_report_of_folder(folder, rf_search_read_records, &unused);

    if (!only_if_trained || rf_json_count(report, "epochs"))
        rf_report_summary(report, rf_search_is_in(folder) ? folder : NULL, rf_say);
    json_object_put(report);
}

void rf_report_summarise(const char *folder)
{
    summarise(folder, false);
}

static bool has_ended(const char *folder)
{
    struct rf_records records = {0};
    bool ended;

    rf_records_read_job(&records, folder, true);
    rf_records_finish(&records);
    ended = records.allocation_count &&
            records.allocations[records.allocation_count - 1].state == RF_JOB_ENDED;
    rf_records_clear(&records);
    return ended;
}

/* close-report JOBID summary|watched|quiet */
int rf_close_report_command(int argc, char **argv)
{
    /* The monitor gives no version, as it is of the same release as the command beside it. */
    const char *version = getenv(RF_PROTOCOL_VARIABLE);
    struct rf_message error;
    uint32_t id;
    struct rf_path folder;
    bool is_elsewhere, is_quiet, has_end;

    if (version && !rf_protocol_check(version, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (argc != 3 || !rf_span_to_count(rf_span_of(argv[1]), UINT32_MAX, &id))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "close-report is for rankfit's own use; see rankfit report");
    rf_process_end_after(RF_SUMMARY_SECONDS); /* A disk that hangs may not hold up the job. */
    is_quiet = strcmp(argv[2], "quiet") == 0;
    folder = rf_job_folder_find(id, &is_elsewhere);
    /* Under ReportOn=gpu this runs for jobs without records too, which may have a namesake. */
    if (!folder.text[0] ||
        (strcmp(argv[2], "summary") != 0 && (is_elsewhere || has_ended(folder.text))))
        return RF_EXIT_DONE;
    rf_grant_record_write(folder.text, true);
    has_end = rf_end_record_write(folder.text, &error);
    if (!is_quiet)
        summarise(folder.text, strcmp(argv[2], "watched") == 0);
    /* A job that has had no records at all has said so at its start. */
    if (!has_end && !is_quiet && rf_folder_has_records(folder.text, "job"))
        rf_say("this job's records stop early: %s", error.text);
    rf_summary_close(folder.text);
    return RF_EXIT_DONE;
}

/* tell-notices FOLDER summary|quiet, with the job's output as descriptor 3 */
int rf_tell_notices_command(int argc, char **argv)
{
    if (argc != 3)
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "tell-notices is for rankfit's own use; see rankfit report --watch");
    rf_notices_tell(argv[1], STDERR_FILENO + 1, strcmp(argv[2], "quiet") == 0);
    return RF_EXIT_DONE;
}

int rf_learn_workers_command(int argc, char **argv)
{
    struct rf_message error;
    struct rf_learned learned;

    (void)argc, (void)argv;
    if (!rf_protocol_check(getenv(RF_PROTOCOL_VARIABLE), &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    learned = rf_learned_workers();
    puts(rf_reply_of(&rf_learned_format, &learned).text);
    return RF_EXIT_DONE;
}
