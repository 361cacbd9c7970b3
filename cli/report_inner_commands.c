/* What rankfit itself asks of the reports: the summary at a job's end, and the workers for
 * --dp-workers=auto. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/say.h"
#include "lib/records/job_list.h"
#include "lib/records/job_record.h"
#include "lib/records/record_file.h"
#include "lib/report/learning.h"
#include "lib/report/lookup.h"
#include "lib/report/summary.h"
#include "lib/report/terminal.h"
#include "lib/search/record_links.h"
#include "planner/request/replies.h"

void rf_report_summarise(const char *folder)
{
    struct rf_message unused;
    json_object *report = rf_report_of_folder(folder, rf_search_read_records, &unused);

    rf_report_summary(report, rf_search_is_in(folder) ? folder : NULL, rf_say);
    json_object_put(report);
}

/* close-report JOBID summary|quiet */
int rf_close_report_command(int argc, char **argv)
{
    /* The monitor gives no version, as it is of the same release as the command beside it. */
    const char *version = getenv(RF_PROTOCOL_VARIABLE);
    struct rf_message error;
    uint32_t id;
    struct rf_path folder;
    bool has_end;

    if (version && !rf_protocol_check(version, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    if (argc != 3 || !rf_span_to_count(rf_span_of(argv[1]), UINT32_MAX, &id))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "close-report is for rankfit's own use; see rankfit report");
    folder = rf_job_folder_find(id, NULL);
    if (!folder.text[0])
        return RF_EXIT_DONE;
    has_end = rf_end_record_write(folder.text, &error);
    if (strcmp(argv[2], "summary") == 0)
        rf_report_summarise(folder.text);
    /* A job that has had no records at all has said so at its start. */
    if (!has_end && strcmp(argv[2], "quiet") != 0 && rf_folder_has_records(folder.text, "job"))
        rf_say("this job's records stop early: %s", error.text);
    rf_summary_close(folder.text);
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
