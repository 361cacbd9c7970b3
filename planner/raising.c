/* CPUs are counted as --cpus-per-task counts them, but for the plan's total and its shortfall. */
#include "planner/raising.h"

#include "planner/arithmetic.h"
#include "planner/plain_shape.h"
#include "planner/workers.h"

struct raiser {
    const struct rf_partition *partition;
    const struct rf_stated *stated;
    struct rf_plan *plan;
    struct rf_plain_shape shape;
    uint32_t node_cpus;
    uint32_t multiplier; /* by which Slurm raises --cpus-per-task for MaxMemPerCPU */
    uint32_t own;        /* what the flags give the node with the most GPUs */
    uint32_t own_total;
    uint32_t room; /* what that node may be raised to */
    char limit[64];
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

static uint32_t memory_per_cpu(const struct raiser *raiser)
{
    const struct rf_stated *stated = raiser->stated;

    /* Beside --mem-per-gpu, Slurm 22.05 still refuses a job whose default memory would not fit. */
    if (stated->memory_per_node || stated->all_memory)
        return 0;
    return stated->memory_per_cpu ? stated->memory_per_cpu
                                  : raiser->partition->default_memory_per_cpu;
}

/* The CPUs that Slurm gives a node for its --mem under MaxMemPerCPU. */
static uint32_t cpus_for_memory(const struct raiser *raiser)
{
    const struct rf_partition *partition = raiser->partition;
    uint64_t per_cpu =
        (uint64_t)partition->max_memory_per_cpu * rf_threads_per_cpu(partition, raiser->plan);
    uint32_t memory =
        raiser->stated->all_memory ? partition->memory_per_node : raiser->stated->memory_per_node;

    return per_cpu ? rf_divide_up(memory, per_cpu) : 0;
}

static uint32_t in_cores(const struct raiser *raiser, uint32_t cpus)
{
    uint32_t most = rf_round_down(RF_MAX_CPUS_PER_NODE, raiser->partition->threads_per_core) /
                    rf_threads_per_cpu(raiser->partition, raiser->plan);

    return rf_round_up(rf_min(cpus, most), raiser->plan->cpus_per_core);
}

/* The user's or the site's, where that counts. */
static uint32_t own_cpus_per_gpu(const struct raiser *raiser)
{
    const struct rf_stated *stated = raiser->stated;

    /* Beside --ntasks-per-node, Slurm 22.05 does not hold to them on unequal nodes. */
    if (stated->overcommit ||
        (stated->tasks_per_node && raiser->shape.fewest_gpus != raiser->shape.most_gpus))
        return 0;
    if (stated->cpus_per_gpu || stated->cpus_per_task || stated->tasks_per_gpu)
        return rf_min(stated->cpus_per_gpu, RF_MAX_CPUS_PER_NODE);
    return raiser->partition->default_cpus_per_gpu;
}

/* Whether the job's tasks may end up on any number of nodes, each with its own GPUs. That is so for
 * a range of nodes, and on newer releases for more tasks than the GPUs have CPUs. */
static bool has_open_node_count(const struct raiser *raiser)
{
    const struct rf_stated *stated = raiser->stated;
    const struct rf_plain_shape *shape = &raiser->shape;
    uint32_t cpus = own_cpus_per_gpu(raiser) * stated->gpus_per_node.count;

    if (!stated->gpus_per_node.count || stated->tasks_per_node || stated->exclusive ||
        stated->max_nodes == shape->nodes || stated->gpus.count)
        return false;
    return (stated->max_nodes && stated->tasks > shape->nodes) ||
           (cpus && shape->tasks_per_node > cpus);
}

static void count_own_cpus(struct raiser *raiser)
{
    const struct rf_stated *stated = raiser->stated;
    const struct rf_plain_shape *shape = &raiser->shape;
    uint32_t most = raiser->partition->max_memory_per_cpu, per_task, floor;
    uint32_t per_gpu = own_cpus_per_gpu(raiser);
    /* Older releases give an overcommitted node one task's CPUs. */
    uint32_t tasks = stated->overcommit ? 1 : shape->tasks_per_node;

    raiser->multiplier = most ? rf_max(rf_divide_up(memory_per_cpu(raiser), most), 1) : 1;
    per_task = rf_min(rf_product(rf_max(stated->cpus_per_task, 1), raiser->multiplier),
                      RF_MAX_CPUS_PER_NODE);
    /* Beside a task count, newer releases take --mincpus only as the size of node to look for.
     * And 22.05 adds no CPUs for the memory of tasks that are tied to GPUs. */
    floor =
        rf_max(stated->tasks_per_gpu || stated->gpus_per_task.count ? 0 : cpus_for_memory(raiser),
               shape->counts_tasks || raiser->multiplier > 1 ? 0 : stated->cpus_per_node);
    if (stated->exclusive)
        floor = raiser->node_cpus;
    raiser->own =
        in_cores(raiser, rf_max(rf_max(tasks * per_task, floor), shape->most_gpus * per_gpu));
    raiser->own_total = shape->tasks_are_even && shape->fewest_gpus == shape->most_gpus
                            ? shape->nodes * raiser->own
                            : rf_max(rf_max(rf_product(shape->tasks, per_task),
                                            shape->nodes * in_cores(raiser, floor)),
                                     shape->gpus * per_gpu);
    raiser->own_total = rf_min(raiser->own_total, shape->nodes * raiser->own);
}

/* Slurm spreads the tasks of --nodes=2 --ntasks=8 by the CPUs that it finds, so with more of them
 * it would spread them otherwise. Of its choices, the even one gives every node its need. */
static bool evens_tasks(const struct raiser *raiser)
{
    const struct rf_stated *stated = raiser->stated;

    return !raiser->shape.tasks_are_even && stated->gpus_per_node.count && !stated->cpus_per_gpu &&
           stated->max_nodes == raiser->shape.nodes && stated->tasks % stated->max_nodes == 0;
}

/* Whether the CPUs per GPU rise, as --cpus-per-task cannot give every node just its need. */
static bool goes_by_gpu(const struct raiser *raiser)
{
    const struct rf_stated *stated = raiser->stated;
    const struct rf_plain_shape *shape = &raiser->shape;
    bool gpus_are_known = stated->gpus_per_node.count || shape->fewest_gpus == shape->gpus;
    bool has_cpus_per_task =
        stated->cpus_per_task || raiser->multiplier > 1 || cpus_for_memory(raiser) > 1;

    if (stated->cpus_per_gpu)
        return !stated->tasks_per_node;
    /* Beside these, Slurm gives a node too few CPUs for its GPUs, or holds the job. */
    if (stated->tasks_per_node || has_cpus_per_task ||
        rf_threads_per_cpu(raiser->partition, raiser->plan) > 1)
        return false;
    /* The CPUs of tasks that follow the GPUs are per GPU too, and keep the tasks where they were.
     */
    return !shape->tasks_follow_gpus &&
           !(gpus_are_known && (shape->tasks_are_even || evens_tasks(raiser)));
}

/* True if `cpus` is the tightest limit so far, whose words the caller then writes. */
static bool lowers_room(struct raiser *raiser, uint32_t cpus, struct rf_text *words)
{
    if (cpus >= raiser->room)
        return false;
    raiser->room = cpus;
    *words = rf_text_in(raiser->limit, sizeof(raiser->limit));
    return true;
}

static void find_room(struct raiser *raiser)
{
    const struct rf_partition *partition = raiser->partition;
    uint32_t gpus = raiser->shape.most_gpus, memory = memory_per_cpu(raiser);
    uint32_t threads = rf_threads_per_cpu(partition, raiser->plan);
    struct rf_text words = rf_text_in(raiser->limit, sizeof(raiser->limit));

    raiser->room = raiser->node_cpus;
    rf_text_add(&words, "it can give");
    if (lowers_room(raiser, rf_product(partition->max_cpus_per_gpu, gpus) / threads, &words))
        rf_text_add(&words, "MaxCpusPerGpu=%u allows", partition->max_cpus_per_gpu);
    if (raiser->stated->stays_near_gpus &&
        lowers_room(raiser, raiser->node_cpus / partition->gpus_per_node * gpus, &words))
        rf_text_add(&words, "its GPUs' share of their sockets is");
    if (memory && partition->memory_per_node &&
        lowers_room(raiser,
                    rf_product(partition->memory_per_node / memory, raiser->multiplier) / threads,
                    &words))
        rf_text_add(&words, "at %u MiB per CPU its memory allows", memory);
    /* Slurm 22.05 then takes a core for each CPU per GPU. */
    if (raiser->stated->task_per_core && goes_by_gpu(raiser) &&
        lowers_room(raiser, raiser->node_cpus / raiser->plan->cpus_per_core, &words))
        rf_text_add(&words, "under --ntasks-per-core=1 it can give");
    if (raiser->stated->overcommit && lowers_room(raiser, 0, &words))
        rf_text_add(&words, "under --overcommit it keeps its");
}

/* The GPUs or the tasks that share the fullest node's CPUs. */
static uint32_t sharers_of(const struct raiser *raiser)
{
    return goes_by_gpu(raiser) ? raiser->shape.most_gpus
                               : rf_product(raiser->shape.tasks_per_node, raiser->multiplier);
}

/* Each sharer gets whole cores. */
static uint32_t cap_of(const struct raiser *raiser)
{
    uint32_t sharers = sharers_of(raiser);

    return rf_max(rf_round_down(raiser->room / sharers, raiser->plan->cpus_per_core) * sharers,
                  raiser->own);
}

/* Sets the plan's CPUs per task or per GPU. Returns the job's CPUs. */
static uint32_t raise_to(const struct raiser *raiser, uint32_t node_cpus)
{
    struct rf_plan *plan = raiser->plan;
    uint32_t each = in_cores(raiser, rf_divide_up(node_cpus, sharers_of(raiser)));

    plan->cpus_before = raiser->own;
    if (goes_by_gpu(raiser)) {
        plan->cpus_per_gpu = each;
        return each * raiser->shape.gpus;
    }
    plan->cpus_per_task = each;
    if (raiser->stated->cpus_per_gpu) /* the job's steps go by it */
        plan->cpus_per_gpu =
            each * raiser->multiplier * raiser->shape.tasks_per_node / raiser->shape.most_gpus;
    return each * raiser->multiplier * raiser->shape.tasks;
}

static void add_up(const struct raiser *raiser)
{
    const struct rf_plain_shape *shape = &raiser->shape;
    struct rf_plan *plan = raiser->plan;
    struct rf_cpus *cpus = &plan->cpus;
    uint32_t need = need_of(raiser, &plan->request.training, shape->most_gpus);
    uint32_t threads = rf_threads_per_cpu(raiser->partition, plan);
    /* Slurm may or may not give these, so a raise must not fall below them. */
    uint32_t asked = rf_max(rf_max(raiser->stated->cpus_per_node, cpus_for_memory(raiser)),
                            rf_product(raiser->stated->cpus_per_gpu, shape->most_gpus));
    uint32_t given = raiser->own, total = raiser->own_total, needed;

    *cpus = (struct rf_cpus){0};
    rf_workers_count_terms(&plan->request, cpus);
    needed = cpus->loader + cpus->ranks;
    /* Where Slurm spreads the tasks, a job has its CPUs if it has them in all. */
    if (!shape->tasks_are_even && total >= needed)
        given = rf_max(given, need);
    if (given < rf_min(need, cap_of(raiser)) && asked <= cap_of(raiser)) {
        given = rf_max(need, asked);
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

static void note_changes(const struct raiser *raiser, struct rf_proposal *proposal)
{
    const struct rf_stated *stated = raiser->stated;
    const struct rf_plan *plan = raiser->plan;
    uint32_t gpus = raiser->shape.gpus;
    uint32_t need = need_of(raiser, &plan->request.training, raiser->shape.most_gpus);

    if (stated->cpus_per_gpu && plan->cpus_per_gpu > stated->cpus_per_gpu)
        rf_message_set(rf_proposal_note(proposal), "--cpus-per-gpu raised from %u to %u",
                       stated->cpus_per_gpu, plan->cpus_per_gpu);
    if (stated->cpus_per_task && plan->cpus_per_task > stated->cpus_per_task)
        rf_message_set(rf_proposal_note(proposal), "--cpus-per-task raised from %u to %u",
                       stated->cpus_per_task, plan->cpus_per_task);
    if (plan->cpus_before && stated->memory_per_cpu)
        rf_message_set(rf_proposal_note(proposal),
                       "under --mem-per-cpu, its memory grows with them");
    if (stated->exclusive && stated->cpus_per_task && raiser->shape.counts_tasks &&
        need > rf_product(stated->cpus_per_task, raiser->shape.tasks_per_node))
        rf_message_set(rf_proposal_note(proposal),
                       "the job has whole nodes, but a step with --cpus-per-task=%u uses too few "
                       "of their CPUs; make it %u",
                       stated->cpus_per_task,
                       rf_min(need, raiser->own) / raiser->shape.tasks_per_node);
    if (gpus > 1)
        rf_message_set(rf_proposal_note(proposal),
                       "the job's tasks are Slurm's; with --dp-world-sizes=%u%s, rankfit starts a "
                       "rank on each GPU",
                       gpus,
                       stated->tasks || stated->tasks_per_node ? " in place of their count" : "");
}

bool rf_raise_cpus(const struct rf_partition *partition, const struct rf_stated *stated,
                   struct rf_proposal *proposal, struct rf_message *error)
{
    struct rf_plan *plan = &proposal->plan;
    struct raiser raiser = {partition, stated, plan, .multiplier = 1};
    const struct rf_plain_shape *shape = &raiser.shape;

    if (partition->gpus_per_node == 0)
        return RF_FAIL(error, RF_NO_GPUS_REFUSAL, partition->name);
    if (!rf_workers_set_units(partition, stated, plan, error))
        return false;
    raiser.node_cpus = partition->cpus_per_node / rf_threads_per_cpu(partition, plan);
    if (!rf_plain_shape_find(stated, partition, raiser.node_cpus, &raiser.shape, error))
        return false;
    if (has_open_node_count(&raiser))
        return RF_FAIL(error,
                       "its nodes, and so its GPUs, are not known; give one number with --nodes");
    plan->request.world_count = 1;
    plan->request.world_sizes[0] = shape->gpus;
    proposal->world_nodes[0] = shape->nodes;
    plan->layout = (struct rf_layout){{shape->nodes, shape->most_gpus, 0}, shape->tasks_per_node};
    plan->own_cpus_per_task = rf_min(stated->cpus_per_task, RF_MAX_CPUS_PER_NODE);
    plan->cpus_per_task = rf_max(plan->own_cpus_per_task, 1);
    count_own_cpus(&raiser);
    if (raiser.multiplier > 1)
        plan->own_cpus_per_task =
            rf_min(rf_product(plan->cpus_per_task, raiser.multiplier), RF_MAX_CPUS_PER_NODE);
    find_room(&raiser);

    proposal->goes_in_unsized = false;
    if (!rf_request_check(&plan->request, error) ||
        !rf_workers_choose(
            partition,
            &(struct rf_node_demand){need_of_fullest, &raiser, cap_of(&raiser), raiser.limit},
            proposal, error))
        return false;
    add_up(&raiser);
    proposal->tasks = shape->tasks;
    proposal->cpus_follow_gpus = shape->tasks_follow_gpus && !stated->gpus_per_task.count &&
                                 !stated->tasks_per_node && shape->nodes > 1 &&
                                 raiser.multiplier == 1 && !stated->task_per_core &&
                                 rf_threads_per_cpu(partition, plan) == 1;
    proposal->evens_tasks = evens_tasks(&raiser);
    note_changes(&raiser, proposal);
    return true;
}

uint32_t rf_raised_slots(const struct rf_plan *plan, uint32_t node_cpus, uint32_t cpus_per_task)
{
    uint32_t after = rf_plan_cpus_after(plan);
    uint32_t before = rf_divide_up((uint64_t)rf_min(node_cpus, after) * plan->cpus_before, after);

    return rf_max(rf_round_up(before, plan->cpus_per_core) / rf_max(cpus_per_task, 1), 1);
}
