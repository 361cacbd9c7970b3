#include "plugin/job_submit/advice_log.h"

#include <slurm/spank.h>
#include <string.h>

enum {
    LONGEST_NAME = 64,
    LONGEST_VALUE = sizeof(struct rf_message),
    /* Three long values and a name, with each byte escaped, and the numbers. */
    LINE_SIZE = 3 * (3 * LONGEST_VALUE + LONGEST_NAME) + 512
};

/* Encoded as in a web form, so that no text holds a space, an equals sign or a line break. */
static void add_text(struct rf_text *line, const char *key, const char *value, size_t longest)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,-/";

    rf_text_add(line, " %s=", key);
    for (size_t i = 0; value && i < longest && value[i]; i++) {
        if (value[i] == ' ')
            rf_text_add(line, "+");
        else if (strchr(plain, value[i]))
            rf_text_add(line, "%c", value[i]);
        else
            rf_text_add(line, "%%%02X", (unsigned char)value[i]);
    }
}

static void add_plan(struct rf_text *line, const struct rf_plan *plan)
{
    struct rf_text worlds = RF_TEXT(LONGEST_VALUE);

    rf_text_add(line, " nodes=%u gpus=%u cpus=%u workers=%u shortfall=%u", plan->layout.grid.nodes,
                rf_plan_gpus(plan), plan->cpus.total, plan->request.training.workers,
                plan->cpus.shortfall);
    if (plan->request.is_search)
        rf_text_add(&worlds, "search");
    else
        rf_request_write_worlds(&plan->request, ',', &worlds);
    add_text(line, "worlds", worlds.data, LONGEST_VALUE);
}

void rf_advice_log(const job_desc_msg_t *job, const struct rf_submission *submission,
                   const struct rf_proposal *proposal, const char *refusal)
{
    struct rf_text line = RF_TEXT(LINE_SIZE);
    struct rf_job_flags_size asked = submission->asked;
    const char *verdict = "refuse";

    if (submission->is_question || submission->is_test)
        return;
    if (!refusal) {
        asked = rf_submission_size_without(submission, &proposal->plan);
        verdict =
            asked.gpus == rf_plan_gpus(&proposal->plan) && asked.cpus == proposal->plan.cpus.total
                ? "keep"
                : "resize";
    }
    rf_text_add(&line, "rankfit-advice: version=1 verdict=%s uid=%u", verdict, job->user_id);
    add_text(&line, "name", job->name, LONGEST_NAME);
    add_text(&line, "partition", refusal ? job->partition : proposal->partitions, LONGEST_VALUE);
    rf_text_add(&line, " asked_nodes=%u asked_gpus=%u asked_cpus=%u", asked.nodes, asked.gpus,
                asked.cpus);
    if (refusal)
        add_text(&line, "reason", refusal, LONGEST_VALUE);
    else
        add_plan(&line, &proposal->plan);
    slurm_info("%s", line.data);
}
