/* CPUs are counted as --cpus-per-task counts them, but for the plan's total and its shortfall. */
#include "planner/sizing/raising.h"

#include "lib/base/arithmetic.h"
#include "planner/sizing/plain_slurm.h"
#include "planner/sizing/workers.h"

struct raiser {
    const struct rf_partition *partition;
    const struct rf_job_flags *job_flags;
    struct rf_plan *plan;
    struct rf_plain_shape shape;
    struct rf_plain_cpus own;
    uint32_t node_cpus;
    uint32_t room;           /* what the node with the most GPUs may be raised to */
    struct rf_message limit; /* what sets `room`, as rf_node_demand words it */
};

/* Of ranks that lie in blocks, the first node's load the most. */
static uint32_t need_of(const struct raiser *raiser, const struct rf_training *training,
                        uint32_t gpus)
{
    uint32_t loaders = rf_training_loaders_below(training, raiser->shape.gpus, gpus);

    return loaders * rf_training_need(training, true) +
           (gpus - loaders) * rf_training_need(training, false);
}

static uint32_t need_of_fullest(void *context, const struct rf_training *training)
{
    const struct raiser *raiser = context;

    return need_of(raiser, training, raiser->shape.most_gpus);
}

/* Whether the job's tasks may end up on any number of nodes, each with its own GPUs. That is so for
 * a range of nodes, and on newer releases for more tasks than the GPUs have CPUs. */
static bool has_open_node_count(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plain_shape *shape = &raiser->shape;
    uint32_t cpus = raiser->own.per_gpu * job_flags->gpus_per_node.count;

    if (!job_flags->gpus_per_node.count || job_flags->tasks_per_node || job_flags->exclusive ||
        job_flags->max_nodes == shape->nodes || job_flags->gpus.count)
        return false;
    return (job_flags->max_nodes && job_flags->tasks > shape->nodes) ||
           (cpus && shape->tasks_per_node > cpus);
}

/* Slurm spreads the tasks of --nodes=2 --ntasks=8 by the CPUs that it finds, so with more of them
 * it would spread them otherwise. Of its choices, the even one gives every node its need. */
static bool evens_tasks(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;

    return !raiser->shape.tasks_are_even && job_flags->gpus_per_node.count &&
           !job_flags->cpus_per_gpu && job_flags->max_nodes == raiser->shape.nodes &&
           job_flags->tasks % job_flags->max_nodes == 0;
}

/* Whether the CPUs per GPU rise, as --cpus-per-task cannot give every node just its need. */
static bool goes_by_gpu(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plain_shape *shape = &raiser->shape;
    bool gpus_are_known = job_flags->gpus_per_node.count || shape->fewest_gpus == shape->gpus;
    bool has_cpus_per_task =
        job_flags->cpus_per_task || raiser->own.multiplier > 1 || raiser->own.for_memory > 1;

    if (job_flags->cpus_per_gpu)
        return !job_flags->tasks_per_node;
    /* Beside these, Slurm gives a node too few CPUs for its GPUs, or holds the job. */
    if (job_flags->tasks_per_node || has_cpus_per_task ||
        rf_threads_per_cpu(raiser->partition, raiser->plan) > 1)
        return false;
    /* The CPUs of tasks that follow the GPUs are per GPU too, and keep the tasks in place. */
    return !shape->tasks_follow_gpus &&
           !(gpus_are_known && (shape->tasks_are_even || evens_tasks(raiser)));
}

static void limit_room(struct raiser *raiser, uint32_t cpus, struct rf_message limit)
{
    if (cpus < raiser->room) {
        raiser->room = cpus;
        raiser->limit = limit;
    }
}

static void find_room(struct raiser *raiser)
{
    const struct rf_partition *partition = raiser->partition;
    uint32_t gpus = raiser->shape.most_gpus, memory = raiser->own.memory_per_cpu;
    uint32_t threads = rf_threads_per_cpu(partition, raiser->plan);

    raiser->room = raiser->node_cpus;
    raiser->limit = rf_message_of("it can give");
    limit_room(raiser, rf_product(partition->max_cpus_per_gpu, gpus) / threads,
               rf_message_of("MaxCpusPerGpu=%u allows", partition->max_cpus_per_gpu));
    if (raiser->job_flags->stays_near_gpus)
        limit_room(raiser, raiser->node_cpus / partition->gpus_per_node * gpus,
                   rf_message_of("its GPUs' share of their sockets is"));
    if (memory && partition->memory_per_node)
        limit_room(raiser,
                   rf_product(partition->memory_per_node / memory, raiser->own.multiplier) /
                       threads,
                   rf_message_of("at %u MiB per CPU its memory allows", memory));
    /* Slurm 22.05 then takes a core for each CPU per GPU. */
    if (raiser->job_flags->task_per_core && goes_by_gpu(raiser))
        limit_room(raiser, raiser->node_cpus / raiser->plan->cpus_per_core,
                   rf_message_of("under --ntasks-per-core=1 it can give"));
    if (raiser->job_flags->overcommit)
        limit_room(raiser, 0, rf_message_of("under --overcommit it keeps its"));
}

/* The GPUs or the tasks that share the fullest node's CPUs. */
static uint32_t sharers_of(const struct raiser *raiser)
{
    return goes_by_gpu(raiser) ? raiser->shape.most_gpus
                               : rf_product(raiser->shape.tasks_per_node, raiser->own.multiplier);
}

/* Each sharer gets whole cores. */
static uint32_t cap_of(const struct raiser *raiser)
{
    uint32_t sharers = sharers_of(raiser);

    return rf_max(rf_round_down(raiser->room / sharers, raiser->plan->cpus_per_core) * sharers,
                  raiser->own.fullest);
}

/* Sets the plan's CPUs per task or per GPU. Returns the job's CPUs. */
static uint32_t raise_to(const struct raiser *raiser, uint32_t node_cpus)
{
    struct rf_plan *plan = raiser->plan;
    uint32_t each = rf_round_up(rf_divide_up(node_cpus, sharers_of(raiser)), plan->cpus_per_core);

    plan->cpus_before = raiser->own.fullest;
    if (goes_by_gpu(raiser)) {
        plan->cpus_per_gpu = each;
        return each * raiser->shape.gpus;
    }
    plan->cpus_per_task = each;
    if (raiser->job_flags->cpus_per_gpu) /* the job's steps go by it */
        plan->cpus_per_gpu =
            each * raiser->own.multiplier * raiser->shape.tasks_per_node / raiser->shape.most_gpus;
    return each * raiser->own.multiplier * raiser->shape.tasks;
}

static void add_up(const struct raiser *raiser)
{
    const struct rf_plain_shape *shape = &raiser->shape;
    struct rf_plan *plan = raiser->plan;
    struct rf_cpus *cpus = &plan->cpus;
    uint32_t need = need_of(raiser, &plan->request.training, shape->most_gpus);
    uint32_t threads = rf_threads_per_cpu(raiser->partition, plan);
    uint32_t given = raiser->own.fullest, total = raiser->own.total, needed;

    *cpus = (struct rf_cpus){0};
    rf_workers_count_terms(&plan->request, cpus);
    needed = cpus->loader + cpus->ranks;
    /* Where Slurm spreads the tasks, a job has its CPUs if it has them in all. */
    if (!shape->tasks_are_even && total >= needed)
        given = rf_max(given, need);
    if (given < rf_min(need, cap_of(raiser)) && raiser->own.possible <= cap_of(raiser)) {
        given = rf_max(need, raiser->own.possible);
        if (!shape->tasks_are_even && !shape->tasks_follow_gpus && !goes_by_gpu(raiser))
            given = rf_max(given,
                           rf_product(rf_divide_up(needed, shape->tasks), shape->tasks_per_node));
        given = rf_min(given, cap_of(raiser));
        total = rf_max(total, raise_to(raiser, given));
    } else {
        cpus->kept = (total - rf_min(total, rf_round_up(needed, plan->cpus_per_core))) * threads;
    }
    cpus->total = total * threads;
    cpus->shortfall = rf_max(needed - rf_min(needed, total), need - rf_min(need, given)) * threads;
    cpus->rounding = cpus->total + cpus->shortfall - needed;
}

static struct rf_raised_flags flags_that_keep_shape(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plain_shape *shape = &raiser->shape;
    bool cpus_follow_gpus = shape->tasks_follow_gpus && !job_flags->gpus_per_task.count &&
                            !job_flags->tasks_per_node && shape->nodes > 1 &&
                            raiser->own.multiplier == 1 && !job_flags->task_per_core &&
                            rf_threads_per_cpu(raiser->partition, raiser->plan) == 1;

    return (struct rf_raised_flags){
        /* Slurm 22.05 would look for the CPUs of all those tasks on one node. */
        .min_nodes = job_flags->tasks_per_gpu && !job_flags->min_nodes ? shape->nodes : 0,
        /* On a busy cluster, Slurm would look for the added CPUs on further nodes. */
        .max_nodes = job_flags->max_nodes || job_flags->spreads_tasks ? 0 : shape->nodes,
        .tasks_per_node = evens_tasks(raiser) ? shape->tasks_per_node : 0,
        .counted_tasks = job_flags->tasks_per_gpu
                             ? shape->tasks
                             : rf_max(rf_max(job_flags->tasks, job_flags->min_nodes), 1),
        .cpus_per_gpu_if_packed =
            cpus_follow_gpus ? raiser->plan->cpus_per_task * (shape->tasks / shape->gpus) : 0,
    };
}

static void note_changes(const struct raiser *raiser, struct rf_proposal *proposal)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plan *plan = raiser->plan;
    uint32_t gpus = raiser->shape.gpus;
    uint32_t need = need_of(raiser, &plan->request.training, raiser->shape.most_gpus);

    if (job_flags->cpus_per_gpu && plan->cpus_per_gpu > job_flags->cpus_per_gpu)
        RF_NOTE(proposal, "--cpus-per-gpu raised from %u to %u", job_flags->cpus_per_gpu,
                plan->cpus_per_gpu);
    if (job_flags->cpus_per_task && plan->cpus_per_task > job_flags->cpus_per_task)
        RF_NOTE(proposal, "--cpus-per-task raised from %u to %u", job_flags->cpus_per_task,
                plan->cpus_per_task);
    if (plan->cpus_before && job_flags->memory_per_cpu)
        RF_NOTE(proposal, "under --mem-per-cpu, its memory grows with them");
    if (job_flags->exclusive && job_flags->cpus_per_task && raiser->shape.counts_tasks &&
        need > rf_product(job_flags->cpus_per_task, raiser->shape.tasks_per_node))
        RF_NOTE(proposal,
                "the job has whole nodes, but a step with --cpus-per-task=%u uses too few "
                "of their CPUs; make it %u",
                job_flags->cpus_per_task,
                rf_min(need, raiser->own.fullest) / raiser->shape.tasks_per_node);
    if (gpus > 1)
        RF_NOTE(proposal,
                "the job's tasks are Slurm's; with --dp-world-sizes=%u%s, rankfit starts a "
                "rank on each GPU",
                gpus,
                job_flags->tasks || job_flags->tasks_per_node ? " in place of their count" : "");
}

bool rf_raise_cpus(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                   struct rf_proposal *proposal, struct rf_message *error)
{
    struct rf_plan *plan = &proposal->plan;
    struct raiser raiser = {partition, job_flags, .plan = plan};
    const struct rf_plain_shape *shape = &raiser.shape;

    if (!rf_workers_set_units(partition, job_flags, proposal, error))
        return false;
    raiser.node_cpus = partition->cpus_per_node / rf_threads_per_cpu(partition, plan);
    if (!rf_plain_shape_find(job_flags, partition, raiser.node_cpus, &raiser.shape, error))
        return false;
    raiser.own = rf_plain_cpus_count(job_flags, partition, shape, plan->cpus_per_core);
    if (has_open_node_count(&raiser))
        return RF_FAIL(error,
                       "its nodes, and so its GPUs, are not known; give one number with --nodes");
    plan->request.world_count = 1;
    plan->request.world_sizes[0] = shape->gpus;
    proposal->world_nodes[0] = shape->nodes;
    plan->layout = (struct rf_layout){{shape->nodes, shape->most_gpus, 0}, shape->tasks_per_node};
    plan->own_cpus_per_task = rf_min(job_flags->cpus_per_task, RF_MAX_CPUS_PER_NODE);
    plan->cpus_per_task = rf_max(plan->own_cpus_per_task, 1);
    plan->cpu_multiplier = rf_min(raiser.own.multiplier, RF_MAX_CPUS_PER_NODE);
    find_room(&raiser);

    proposal->failure = RF_PLAN_REFUSED;
    if (!rf_request_check(&plan->request, error) ||
        !rf_workers_choose(
            partition,
            &(struct rf_node_demand){need_of_fullest, &raiser, cap_of(&raiser), raiser.limit},
            proposal, error))
        return false;
    add_up(&raiser);
    proposal->raised = flags_that_keep_shape(&raiser);
    note_changes(&raiser, proposal);
    return true;
}

uint32_t rf_raised_slots(const struct rf_plan *plan, uint32_t node_cpus, uint32_t cpus_per_task)
{
    uint32_t after = rf_plan_cpus_after(plan);
    uint32_t before = rf_divide_up((uint64_t)rf_min(node_cpus, after) * plan->cpus_before, after);

    return rf_max(rf_round_up(before, plan->cpus_per_core) / rf_max(cpus_per_task, 1), 1);
}
