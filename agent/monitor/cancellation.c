#include "agent/monitor/cancellation.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/monitor/ending.h"
#include "lib/base/path.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"
#include "lib/records/folders.h"
#include "lib/slurm/scontrol.h"

static bool job_is_being_ended(void)
{
    struct rf_message id = rf_message_of("%u", rf_count_in_environment("SLURM_JOB_ID"));
    struct rf_query query = RF_SCONTROL("--all", "--oneliner", "show", "job", id.text);
    struct rf_span rest, line;
    bool is_ending = false;
    uint32_t unused;
    char *text;

    query.patience = RF_LAST_SAMPLE_SECONDS - 1; /* The last sample is still to be written. */
    text = rf_query_finish(query, NULL);
    /* An array's id brings all its tasks. */
    for (rest = rf_span_of(text); rf_span_next(&rest, "\n", &line);)
        if (rf_span_skip(&line, rf_message_of("JobId=%s ", id.text).text))
            is_ending = rf_span_to_choice(
                rf_entry_field(line, "JobState"),
                "COMPLETING|CANCELLED|TIMEOUT|DEADLINE|PREEMPTED|NODE_FAIL|PENDING|REQUEUED",
                &unused);
    free(text);
    return is_ending;
}

/* It is true for one process alone, also on a shared file system. */
static bool make_mark(const char *folder, const char *name)
{
    return mknod(rf_path_of("%s/%s", folder, name).text, S_IFREG | S_IRUSR | S_IRGRP, 0) == 0;
}

static bool script_was_cancelled(const char *folder)
{
    struct rf_path mark = rf_path_of("%s/../" RF_SCRIPT_FOLDER "/" RF_CANCELLED_MARK, folder,
                                     rf_count_in_environment("SLURM_RESTART_COUNT"));

    return access(mark.text, F_OK) == 0;
}

void rf_cancellation_note(const char *folder, bool is_script, int status)
{
    bool was_cancelled = false;

    /* One task of a step may get such a signal while the job goes on. The script's mark may come
     * while a busy controller fails to answer. */
    if (rf_status_is_of_stop(status))
        was_cancelled = is_script;
    else if (status != 0 && status != RF_NO_STATUS && make_mark(folder, "asked"))
        was_cancelled =
            script_was_cancelled(folder) || job_is_being_ended() || script_was_cancelled(folder);
    if (was_cancelled)
        make_mark(folder, RF_CANCELLED_MARK);
}
