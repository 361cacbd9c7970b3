#include "plugin/job_submit/submission.h"

#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/request/nodelist.h"
#include "plugin/job_submit/job_request.h"

static uint32_t given16(uint16_t value)
{
    return value == NO_VAL16 || value == INFINITE16 ? 0 : value;
}

static uint32_t given32(uint32_t value)
{
    return value == NO_VAL || value == INFINITE ? 0 : value;
}

static const char *given_text(const char *text)
{
    return text && text[0] ? text : NULL;
}

static bool read_gpus(const char *text, enum rf_gpu_spelling spelling, struct rf_gpus *gpus,
                      struct rf_message *error)
{
    if (text && strnlen(text, RF_MAX_OPTION_LENGTH) == RF_MAX_OPTION_LENGTH)
        return RF_FAIL(error, "a GPU flag is longer than %d characters; shorten it",
                       RF_MAX_OPTION_LENGTH);
    return rf_gpus_parse(text, spelling, gpus) ||
           RF_FAIL(error, "cannot read the GPUs in '%.60s'; write them as in --gres=gpu:a100:4",
                   text);
}

/* --cpus-per-gpu and --mem-per-gpu are spelled like a number of GPUs. */
static uint32_t per_gpu(const char *text)
{
    struct rf_message unused;
    struct rf_gpus amount;

    return read_gpus(text, RF_GPUS_AMONG_RESOURCES, &amount, &unused) ? amount.count : 0;
}

static bool read_all_gpus(const job_desc_msg_t *job, struct rf_job_flags *job_flags,
                          struct rf_message *error)
{
    struct rf_gpus per_socket;

    if (!read_gpus(job->tres_per_job, RF_GPUS_AMONG_RESOURCES, &job_flags->gpus, error) ||
        !read_gpus(job->tres_per_node, RF_GPUS_AMONG_RESOURCES, &job_flags->gpus_per_node, error) ||
        !read_gpus(job->tres_per_task, RF_GPUS_AMONG_RESOURCES, &job_flags->gpus_per_task, error) ||
        !read_gpus(job->tres_per_socket, RF_GPUS_AMONG_RESOURCES, &per_socket, error))
        return false;
    if (job_flags->gpus_per_node.named || !per_socket.named)
        return true;
    job_flags->gpus_per_node = per_socket;
    job_flags->gpus_per_node.count =
        rf_product(per_socket.count, rf_max(given16(job->sockets_per_node), 1));
    return true;
}

static void read_memory(const job_desc_msg_t *job, struct rf_job_flags *job_flags)
{
    job_flags->memory_per_gpu = per_gpu(job->mem_per_tres);
    if (job->pn_min_memory == NO_VAL64 || job->pn_min_memory == INFINITE64)
        return;
    if (job->pn_min_memory & MEM_PER_CPU)
        job_flags->memory_per_cpu = rf_saturate(job->pn_min_memory & ~MEM_PER_CPU);
    else
        job_flags->memory_per_node = rf_saturate(job->pn_min_memory);
    job_flags->all_memory = job->pn_min_memory == 0;
}

/* Given no --ntasks, Slurm's commands multiply the nodes, by default one, by --ntasks-per-node or
 * by the sockets, cores and threads; --hint=nomultithread is enough. That count is no wish. */
static uint32_t typed_tasks(const job_desc_msg_t *job)
{
    const uint32_t parts[] = {given16(job->sockets_per_node), given16(job->cores_per_socket),
                              given16(job->threads_per_core)};
    uint64_t per_node = given16(job->ntasks_per_node);

    if (!per_node && (parts[0] || parts[1] || parts[2]))
        per_node = (uint64_t)rf_max(parts[0], 1) * rf_max(parts[1], 1) * rf_max(parts[2], 1);
    if (!rf_control_value(job, RF_CONTROL_TASKS_TYPED) &&
        job->num_tasks == (uint64_t)rf_saturate(per_node) * rf_max(given32(job->min_nodes), 1))
        return 0;
    return given32(job->num_tasks);
}

/* Slurm's commands imply per_task and single, and none binds nothing. */
static bool binds_gpus(const char *binding)
{
    return binding && strnlen(binding, RF_MAX_OPTION_LENGTH) < RF_MAX_OPTION_LENGTH &&
           strstr(binding, "gpu") && !strstr(binding, "per_task") && !strstr(binding, "single") &&
           !strstr(binding, "none");
}

/* Without --mincpus, Slurm's commands fill in the CPUs of a node's tasks. */
static uint32_t typed_cpus_per_node(const job_desc_msg_t *job)
{
    uint32_t cpus = given16(job->pn_min_cpus), per_task = rf_max(given16(job->cpus_per_task), 1);

    return cpus == per_task || cpus == per_task * given16(job->ntasks_per_node) ? 0 : cpus;
}

static bool read_job_flags(const job_desc_msg_t *job, bool keeps_tasks,
                           struct rf_job_flags *job_flags, struct rf_message *error)
{
    *job_flags = (struct rf_job_flags){
        .partitions = given_text(job->partition),
        .constraint = given_text(job->features),
        .listed_nodes = given_text(job->req_nodes),
        .excluded_nodes = given_text(job->exc_nodes),
        .reservations = given_text(job->reservation),
        .qos = given_text(job->qos),
        .account = given_text(job->account),
        .user = job->user_id,
        .min_nodes = given32(job->min_nodes),
        .max_nodes = given32(job->max_nodes),
        .tasks = keeps_tasks ? given32(job->num_tasks) : typed_tasks(job),
        .tasks_per_node = given16(job->ntasks_per_node),
        .tasks_per_gpu = given16(job->ntasks_per_tres),
        .cpus_per_task = given16(job->cpus_per_task),
        .cpus_per_gpu = per_gpu(job->cpus_per_tres),
        .cpus_per_node = typed_cpus_per_node(job),
        .threads_per_core = given16(job->threads_per_core),
        .exclusive = job->shared == JOB_SHARED_NONE,
        .overcommit = job->overcommit != NO_VAL8 && job->overcommit != 0,
        .task_per_core = job->ntasks_per_core == 1,
        .binds_gpus = binds_gpus(job->tres_bind),
        .spreads_tasks = given16(job->ntasks_per_socket) || job->bitflags & SPREAD_JOB,
        .stays_near_gpus = given16(job->sockets_per_node) || job->bitflags & GRES_ENFORCE_BIND,
    };
    if (job_flags->cpus_per_gpu && keeps_tasks) /* Slurm's commands derive it for --gpus-per-task */
        job_flags->cpus_per_task = 0;
    if (!job_flags->min_nodes && job->req_nodes &&
        strnlen(job->req_nodes, RF_MAX_NODE_LIST) < RF_MAX_NODE_LIST)
        job_flags->min_nodes = rf_nodelist_count(job->req_nodes);
    read_memory(job, job_flags);
    return read_all_gpus(job, job_flags, error);
}

/* An srun or salloc that has started again with the plan's flags sends the rest as its answer. */
static bool read_answer(const job_desc_msg_t *job, struct rf_submission *submission,
                        struct rf_message *error)
{
    const char *text = rf_control_value(job, RF_CONTROL_ANSWER);
    struct rf_job_flags *job_flags = &submission->job_flags;
    struct rf_answer answer;

    submission->is_answered = text != NULL;
    if (!text)
        return true;
    if (!rf_decode(&rf_answer_format, text, &answer))
        return RF_FAIL(error, RF_CONTROLLER_MISMATCH);
    submission->request.training.origin = answer.origin;
    if (!rf_request_keeps_tasks(&submission->request))
        return job_flags->gpus_per_node.named ||
               read_gpus(answer.gpus_per_node, RF_GPUS_ALONE, &job_flags->gpus_per_node, error);
    job_flags->cpus_per_task = answer.cpus_per_task;
    job_flags->cpus_per_gpu = answer.cpus_per_gpu;
    return true;
}

bool rf_submission_read(const job_desc_msg_t *job, struct rf_submission *submission,
                        enum rf_plan_failure *failure, struct rf_message *error)
{
    const char *version = rf_control_value(job, RF_PROTOCOL_VARIABLE);
    bool keeps_tasks;

    submission->is_question = rf_control_value(job, RF_CONTROL_QUESTION) != NULL;
    submission->is_test = rf_control_value(job, RF_CONTROL_TEST_ONLY) != NULL;
    submission->can_retry = version && (submission->is_question || !submission->is_test);
    *failure = RF_PLAN_REFUSED;
    if (!rf_job_read_request(job, &submission->request, error))
        return false;
    keeps_tasks = rf_request_keeps_tasks(&submission->request);
    if (keeps_tasks)
        *failure = RF_PLAN_SKIPPED;
    /* One component's options leak into the next, so none of them can be planned. For scrontab's
     * jobs, slurmctld leaves that field at 0. */
    if (job->het_job_offset != NO_VAL && !job->crontab_entry)
        return RF_FAIL(error, RF_HETEROGENEOUS_REFUSAL);
    /* A batch job may come without our SPANK plugin, but srun and salloc need its part. */
    if (version ? strcmp(version, RF_PROTOCOL_VERSION) != 0 : !job->script)
        return RF_FAIL(error, RF_CONTROLLER_MISMATCH);
    if (!read_job_flags(job, keeps_tasks, &submission->job_flags, error))
        return false;
    submission->asked = rf_job_flags_size(&submission->job_flags);
    return read_answer(job, submission, error);
}

struct rf_job_flags_size rf_submission_size_without(const struct rf_submission *submission,
                                                    const struct rf_plan *plan)
{
    struct rf_job_flags_size size = submission->asked;

    if (plan->keeps_tasks) {
        size.nodes = plan->layout.grid.nodes;
        size.gpus = rf_plan_gpus(plan);
    }
    /* Whole nodes hold whatever CPUs the plan finds on them. */
    if (plan->keeps_tasks
            ? !plan->cpus_before
            : submission->job_flags.exclusive && size.nodes == plan->layout.grid.nodes)
        size.cpus = plan->cpus.total;
    return size;
}
