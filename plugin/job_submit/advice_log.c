#include "plugin/job_submit/advice_log.h"

#include <slurm/spank.h>
#include <string.h>

#include "planner/arithmetic.h"

enum {
    LONGEST_NAME = 64,
    LONGEST_VALUE = sizeof(struct rf_message),
    /* Three long values and a name, with each byte escaped, and the numbers. */
    LINE_SIZE = 3 * (3 * LONGEST_VALUE + LONGEST_NAME) + 512
};

struct size {
    uint32_t nodes;
    uint32_t gpus;
    uint32_t cpus;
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

/* The least that the job's own flags get it. */
static struct size asked_size(const struct rf_stated *stated)
{
    struct size size = {rf_max(stated->min_nodes, 1), rf_saturate(rf_stated_gpu_total(stated)), 0};
    uint32_t tasks = stated->tasks;

    if (!stated->min_nodes && tasks && stated->tasks_per_node)
        size.nodes = rf_divide_up(tasks, stated->tasks_per_node);
    if (!tasks && stated->tasks_per_gpu)
        tasks = rf_saturate((uint64_t)size.gpus * stated->tasks_per_gpu);
    if (!tasks)
        tasks = rf_saturate((uint64_t)size.nodes * rf_max(stated->tasks_per_node, 1));
    size.cpus = rf_max(rf_saturate((uint64_t)tasks * rf_max(stated->cpus_per_task, 1)),
                       rf_saturate((uint64_t)size.gpus * stated->cpus_per_gpu));
    size.cpus = rf_max(size.cpus, rf_saturate((uint64_t)size.nodes * stated->cpus_per_node));
    return size;
}

static void add_plan(struct rf_text *line, const struct rf_plan *plan, struct size planned)
{
    char buffer[LONGEST_VALUE];
    struct rf_text worlds = rf_text_in(buffer, sizeof(buffer));

    rf_text_add(line, " nodes=%u gpus=%u cpus=%u workers=%u shortfall=%u", planned.nodes,
                planned.gpus, planned.cpus, plan->request.training.workers, plan->cpus.shortfall);
    if (plan->request.is_search)
        rf_text_add(&worlds, "search");
    else
        rf_request_write_worlds(&plan->request, ',', &worlds);
    add_text(line, "worlds", buffer, LONGEST_VALUE);
}

void rf_advice_log(const job_desc_msg_t *job, const struct rf_submission *submission,
                   const struct rf_proposal *proposal, const char *refusal)
{
    char buffer[LINE_SIZE];
    struct rf_text line = rf_text_in(buffer, sizeof(buffer));
    struct size asked, planned = {0};
    const char *verdict = "refuse";

    if (submission->is_question || submission->is_test)
        return;
    asked = asked_size(&submission->stated);
    if (!refusal) {
        const struct rf_grid *grid = &proposal->plan.layout.grid;

        planned = (struct size){grid->nodes, grid->nodes * grid->gpus_per_node,
                                proposal->plan.cpus.total};
        /* Whole nodes hold whatever CPUs the plan finds on them. */
        if (submission->stated.exclusive && asked.nodes == planned.nodes)
            asked.cpus = planned.cpus;
        verdict = asked.gpus == planned.gpus && asked.cpus == planned.cpus ? "keep" : "resize";
    }
    rf_text_add(&line, "rankfit-advice: version=1 verdict=%s uid=%u", verdict, job->user_id);
    add_text(&line, "name", job->name, LONGEST_NAME);
    add_text(&line, "partition", refusal ? job->partition : proposal->partitions, LONGEST_VALUE);
    rf_text_add(&line, " asked_nodes=%u asked_gpus=%u asked_cpus=%u", asked.nodes, asked.gpus,
                asked.cpus);
    if (refusal)
        add_text(&line, "reason", refusal, LONGEST_VALUE);
    else
        add_plan(&line, &proposal->plan, planned);
    slurm_info("%s", buffer);
}
