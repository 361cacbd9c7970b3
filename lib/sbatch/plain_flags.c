#include "lib/sbatch/plain_flags.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/read_file.h"
#include "lib/job/release.h"
#include "lib/sbatch/batch_script.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/encoding.h"
#include "planner/sizing/describe.h"

#define ADD_FLAG(sbatch, ...) rf_strings_add(&(sbatch)->added, rf_format(__VA_ARGS__))

static const char *value_of(const struct rf_sbatch *sbatch, enum rf_slurm_flag_id flag)
{
    return rf_submit_flags_value(&sbatch->flags, flag);
}

static uint32_t count_of(const struct rf_sbatch *sbatch, enum rf_slurm_flag_id flag)
{
    uint32_t count = 0;

    rf_span_to_count(rf_span_of(value_of(sbatch, flag)), UINT32_MAX, &count);
    return count;
}

static bool mentions(const struct rf_sbatch *sbatch, enum rf_slurm_flag_id flag, const char *word)
{
    const char *value = value_of(sbatch, flag);

    return value && strstr(value, word);
}

/* sbatch derives a job's nodes or tasks from these, and the plan would contradict it. */
static bool can_be_planned(const struct rf_sbatch *sbatch, struct rf_message *error)
{
    static const enum rf_slurm_flag_id unread[] = {RF_FLAG_CLUSTERS, RF_FLAG_EXTRA_NODE_INFO,
                                                   RF_FLAG_CORES_PER_SOCKET, RF_FLAG_NODE_FILE};

    if (rf_submit_flags_is_heterogeneous(&sbatch->flags))
        return RF_FAIL(error, RF_HETEROGENEOUS_REFUSAL);
    for (size_t i = 0; i < RF_COUNT_OF(unread); i++)
        if (value_of(sbatch, unread[i]))
            return RF_FAIL(error, "rankfit sbatch cannot plan for --%s; leave it out",
                           rf_slurm_flags[unread[i]].name);
    if (mentions(sbatch, RF_FLAG_NODE_LIST, "/") || getenv("SLURM_HOSTFILE"))
        return RF_FAIL(error,
                       "rankfit sbatch cannot plan for a file of nodes; name them with --nodelist");
    return !rf_script_has_foreign_request(sbatch->script.at) ||
           value_of(sbatch, RF_FLAG_IGNORE_PBS) ||
           RF_FAIL(error, "rankfit sbatch cannot plan for #PBS or #BSUB lines; write them as "
                          "#SBATCH lines, or add --ignore-pbs");
}

/* --tres-per-task can stand for --gpus-per-task and --cpus-per-task. */
static void read_task_resources(const char *list, struct rf_job_flags *job_flags)
{
    struct rf_span rest = rf_span_of(list), entry;

    if (!job_flags->gpus_per_task.named)
        rf_gpus_parse(list, RF_GPUS_AMONG_RESOURCES, &job_flags->gpus_per_task);
    while (rf_span_next(&rest, ",", &entry))
        if (rf_span_skip(&entry, "cpu=") || rf_span_skip(&entry, "cpu:"))
            rf_span_to_count(entry, UINT32_MAX, &job_flags->cpus_per_task);
}

/* The list lasts as long as the command. If the file cannot be read, sbatch says so. */
static const char *hosts_in(const char *path)
{
    static char *hosts;
    size_t size;
    char *text = rf_read_whole(path, RF_REGULAR_FILE, RF_MAX_NODE_LIST, &size);
    struct rf_span rest = {text, text ? size : 0}, line, host;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, "#", &host) && (host = rf_span_trim(host)).length)
            hosts = rf_join(hosts, ",", rf_message_of("%.*s", (int)host.length, host.at).text);
    free(text);
    return hosts;
}

bool rf_plain_flags_read(struct rf_sbatch *sbatch, struct rf_job_flags *job_flags,
                         struct rf_message *error)
{
    uint32_t sockets = count_of(sbatch, RF_FLAG_SOCKETS_PER_NODE);
    const char *values[RF_JOB_FLAG_COUNT];

    rf_submit_flags_for_plan(&sbatch->flags, values);
    if (!values[RF_FLAG_TASKS_PER_GPU])
        values[RF_FLAG_TASKS_PER_GPU] = value_of(sbatch, RF_FLAG_TASKS_PER_TRES);
    if (mentions(sbatch, RF_FLAG_EXCLUDE, "/"))
        values[RF_FLAG_EXCLUDE] = hosts_in(values[RF_FLAG_EXCLUDE]);
    if (!can_be_planned(sbatch, error) || !rf_slurm_flags_read(values, job_flags, error))
        return false;
    read_task_resources(value_of(sbatch, RF_FLAG_TRES_PER_TASK), job_flags);
    if (!job_flags->gpus_per_node.named && rf_gpus_parse(value_of(sbatch, RF_FLAG_GPUS_PER_SOCKET),
                                                         RF_GPUS_ALONE, &job_flags->gpus_per_node))
        job_flags->gpus_per_node.count =
            rf_product(job_flags->gpus_per_node.count, rf_max(sockets, 1));
    job_flags->overcommit = value_of(sbatch, RF_FLAG_OVERCOMMIT) != NULL;
    job_flags->task_per_core = count_of(sbatch, RF_FLAG_TASKS_PER_CORE) == 1;
    job_flags->binds_gpus =
        (value_of(sbatch, RF_FLAG_GPU_BIND) && !mentions(sbatch, RF_FLAG_GPU_BIND, "none")) ||
        mentions(sbatch, RF_FLAG_TRES_BIND, "gpu");
    job_flags->spreads_tasks =
        value_of(sbatch, RF_FLAG_TASKS_PER_SOCKET) || value_of(sbatch, RF_FLAG_SPREAD_JOB);
    job_flags->stays_near_gpus = sockets || mentions(sbatch, RF_FLAG_GRES_FLAGS, "enforce-binding");
    return true;
}

/* Keeps the other resources of --tres-per-task. */
static void drop_task_resources(struct rf_sbatch *sbatch, bool and_gpus)
{
    struct rf_span rest = rf_span_of(value_of(sbatch, RF_FLAG_TRES_PER_TASK)), entry;
    char *kept = NULL;

    while (rf_span_next(&rest, ",", &entry)) {
        struct rf_message text = rf_message_of("%.*s", (int)entry.length, entry.at);

        if (!rf_span_skip(&entry, "cpu") && !(and_gpus && strstr(text.text, "gpu")))
            kept = rf_join(kept, ",", text.text);
    }
    rf_sbatch_remove(sbatch, RF_FLAG_TRES_PER_TASK);
    if (kept)
        ADD_FLAG(sbatch, "--tres-per-task=%s", kept);
    free(kept);
}

static void set_cpus_per_task(struct rf_sbatch *sbatch, uint32_t cpus, bool drops_gpus)
{
    drop_task_resources(sbatch, drops_gpus);
    rf_sbatch_remove(sbatch, RF_FLAG_CPUS_PER_GPU);
    ADD_FLAG(sbatch, "--cpus-per-task=%u", cpus);
}

static void set_gpus(struct rf_sbatch *sbatch, const struct rf_job_flags *job_flags,
                     const struct rf_proposal *proposal)
{
    struct rf_span rest = rf_span_of(value_of(sbatch, RF_FLAG_GRES)), entry;
    struct rf_text gpus = RF_TEXT(RF_NAME_SIZE + 16);
    char *resources = NULL;
    struct rf_gpus own;

    if (strcmp(proposal->gpu_type, rf_job_flags_gpu_type(job_flags)) != 0) {
        rf_sbatch_remove(sbatch, RF_FLAG_GPUS);
        rf_sbatch_remove(sbatch, RF_FLAG_GPUS_PER_NODE);
    } else if (!rf_gpus_parse(rest.at, RF_GPUS_AMONG_RESOURCES, &own) || own.named ||
               value_of(sbatch, RF_FLAG_GPUS_PER_NODE)) {
        return;
    }
    while (rf_span_next(&rest, ",", &entry)) {
        struct rf_message text = rf_message_of("%.*s", (int)entry.length, entry.at);

        if (!rf_gpus_next(&entry, RF_GPUS_AMONG_RESOURCES, &own))
            resources = rf_join(resources, ",", text.text);
    }
    rf_text_add(&gpus, "gpu:");
    rf_describe_gpus(proposal, &gpus);
    resources = rf_join(resources, ",", gpus.data);
    ADD_FLAG(sbatch, "--gres=%s", resources);
    free(resources);
}

static void lay_out(struct rf_sbatch *sbatch, const struct rf_job_flags *job_flags,
                    const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    const char *own_list = job_flags->excluded_nodes;

    ADD_FLAG(sbatch, "--partition=%s", proposal->partitions);
    ADD_FLAG(sbatch, "--nodes=%u", plan->layout.grid.nodes);
    ADD_FLAG(sbatch, "--ntasks=%u", rf_plan_tasks(plan));
    ADD_FLAG(sbatch, "--ntasks-per-node=%u", plan->layout.tasks_per_node);
    set_cpus_per_task(sbatch, plan->cpus_per_task, true);
    set_gpus(sbatch, job_flags, proposal);
    if (proposal->excluded_nodes[0])
        ADD_FLAG(sbatch, "--exclude=%s%s%s", own_list ? own_list : "", own_list ? "," : "",
                 proposal->excluded_nodes);
    /* Any binding would hide the other ranks' GPUs from NCCL. */
    if (mentions(sbatch, RF_FLAG_TRES_BIND, "gpu"))
        rf_sbatch_remove(sbatch, RF_FLAG_TRES_BIND);
    rf_sbatch_remove(sbatch, RF_FLAG_GPU_BIND);
    rf_sbatch_remove(sbatch, RF_FLAG_GPUS_PER_TASK);
    rf_sbatch_remove(sbatch, RF_FLAG_TASKS_PER_GPU);
    rf_sbatch_remove(sbatch, RF_FLAG_TASKS_PER_TRES);
}

/* The tasks that Slurm would have derived from the GPUs, or 0. */
static uint32_t implied_tasks(const struct rf_job_flags *job_flags,
                              const struct rf_raised_flags *raised)
{
    if (job_flags->tasks_per_gpu)
        return raised->counted_tasks;
    if (!job_flags->gpus_per_task.count || job_flags->tasks_per_node)
        return 0;
    return job_flags->gpus.count ? job_flags->gpus.count / job_flags->gpus_per_task.count
                                 : job_flags->min_nodes;
}

/* job_submit changes a job after sbatch has derived its tasks, and flags come before that. So the
 * tasks are stated where the new flags would hide them, and the nodes are left open where sbatch
 * would take other tasks from them. */
static void keep_shape(struct rf_sbatch *sbatch, const struct rf_job_flags *job_flags,
                       const struct rf_raised_flags *raised)
{
    uint32_t least = rf_max(rf_max(raised->min_nodes, job_flags->min_nodes), 1),
             most = raised->max_nodes;
    uint32_t tasks = job_flags->tasks ? job_flags->tasks : implied_tasks(job_flags, raised);
    bool counts_parts = job_flags->threads_per_core || value_of(sbatch, RF_FLAG_SOCKETS_PER_NODE);
    bool derives_tasks = job_flags->tasks_per_node ? most > 1 : counts_parts && least == most;

    if (tasks && !job_flags->tasks)
        ADD_FLAG(sbatch, "--ntasks=%u", tasks);
    if (raised->tasks_per_node) {
        ADD_FLAG(sbatch, "--ntasks-per-node=%u", raised->tasks_per_node);
        rf_variables_drop(&sbatch->variables, "SLURM_NTASKS_PER_NODE");
    }
    if (most && (tasks ? tasks >= most : !derives_tasks)) {
        ADD_FLAG(sbatch, "--nodes=%u-%u", least, most);
        ADD_FLAG(sbatch, "--use-min-nodes");
    }
}

/* sbatch takes CPUs per task or per GPU, where job_submit may set both. srun goes by the variables,
 * so those are made the same as under the plugin. */
static void raise_cpus(struct rf_sbatch *sbatch, const struct rf_job_flags *job_flags,
                       const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    struct rf_variables *variables = &sbatch->variables;
    uint32_t if_packed = proposal->raised.cpus_per_gpu_if_packed;

    if (job_flags->cpus_per_gpu && job_flags->tasks_per_node) {
        set_cpus_per_task(sbatch, plan->cpus_per_task, false);
        rf_variables_drop(variables, "SLURM_CPUS_PER_TASK");
        rf_variables_set(variables, "SLURM_CPUS_PER_GPU", "%u", plan->cpus_per_gpu);
    } else if (plan->cpus_per_gpu) {
        ADD_FLAG(sbatch, "--cpus-per-gpu=%u", plan->cpus_per_gpu);
    } else if (if_packed && !rf_release_spreads_tasks_by_gpus(rf_slurm_release())) {
        rf_sbatch_remove(sbatch, RF_FLAG_CPUS_PER_TASK);
        ADD_FLAG(sbatch, "--cpus-per-gpu=%u", if_packed);
        rf_variables_set(variables, "SLURM_CPUS_PER_TASK", "%u", plan->cpus_per_task);
    } else {
        set_cpus_per_task(sbatch, plan->cpus_per_task, false);
    }
    if (!job_flags->cpus_per_gpu)
        rf_variables_drop(variables, "SLURM_CPUS_PER_GPU");
    keep_shape(sbatch, job_flags, &proposal->raised);
}

void rf_plain_flags_write(struct rf_sbatch *sbatch, const struct rf_job_flags *job_flags,
                          const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    struct rf_text text = RF_TEXT(RF_ENCODED_PLAN_SIZE);

    rf_plan_encode(plan, &text);
    rf_variables_set(&sbatch->variables, RF_JOB_PLAN_VARIABLE, "%s", text.data);
    if (!plan->keeps_tasks)
        lay_out(sbatch, job_flags, proposal);
    else if (plan->cpus_before)
        raise_cpus(sbatch, job_flags, proposal);
}
