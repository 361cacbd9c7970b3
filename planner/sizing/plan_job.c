#include "planner/sizing/plan_job.h"

#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/sizing/raising.h"
#include "planner/sizing/worlds.h"

struct planner {
    struct rf_demand demand;
    const struct rf_request *request;
    struct rf_proposal *proposal;
    struct rf_supply supply;
    uint32_t effort; /* for all of the job's nodes together */
    bool hides_nodes;
};

/* The types of the whole GPUs on nodes that also have slices. */
struct whole_types {
    uint32_t count;
    const char *names[RF_MAX_GPU_TYPES];
};

/* Checks a request for worlds. A search whose file names no GPUs gets those of the job's flags. */
static bool settle_worlds(struct rf_request *request, const struct rf_job_flags *job_flags,
                          struct rf_message *error)
{
    uint64_t gpus = rf_job_flags_gpu_total(job_flags);

    if (!rf_job_flags_check(job_flags, error))
        return false;
    if (request->world_count)
        return true;
    return gpus ? rf_request_spread_search(request, gpus, error)
                : RF_FAIL(error, "the search names no GPUs; set resources.gpus in its file");
}

/* Memory is Slurm's business, but it can grow with the CPUs, so the plan shows it. */
static void note_memory(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                        struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    uint32_t per_gpu = rf_max(plan->cpus_per_gpu, plan->keeps_tasks ? job_flags->cpus_per_gpu : 0);
    uint32_t cpus = rf_max(rf_plan_task_cpus(plan), per_gpu * plan->layout.grid.gpus_per_node);
    uint32_t per_cpu = job_flags->memory_per_cpu;
    uint64_t memory;

    if (job_flags->all_memory) {
        memory = partition->memory_per_node;
    } else if (job_flags->memory_per_node) {
        memory = job_flags->memory_per_node;
    } else if (job_flags->memory_per_gpu) {
        memory = (uint64_t)job_flags->memory_per_gpu * plan->layout.grid.gpus_per_node;
    } else {
        per_cpu = per_cpu ? per_cpu : partition->default_memory_per_cpu;
        memory = (uint64_t)per_cpu * cpus;
    }
    proposal->memory_per_node = rf_saturate(memory);

    if (plan->keeps_tasks) /* its CPUs have been raised no further than the memory allows */
        return;
    if (per_cpu && partition->memory_per_node && memory > partition->memory_per_node)
        RF_NOTE(proposal,
                "%u CPUs at %u MiB each come to more than a node's %u MiB; "
                "give the memory with --mem",
                cpus, per_cpu, partition->memory_per_node);
    else if (partition->max_memory_per_cpu && per_cpu > partition->max_memory_per_cpu)
        RF_NOTE(proposal,
                "%u MiB per CPU is above MaxMemPerCpu=%u, so Slurm will add CPUs to the "
                "plan's; give the memory with --mem",
                per_cpu, partition->max_memory_per_cpu);
}

static void note_idle_gpus(struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    uint32_t ranks = rf_request_ranks(&plan->request), gpus = rf_plan_gpus(plan);

    if (gpus > ranks)
        RF_NOTE(proposal, "%u of the job's %u GPUs will be idle", gpus - ranks, gpus);
}

static bool plan_on(struct planner *planner, const struct rf_offers *offers,
                    struct rf_message *error)
{
    struct rf_proposal *proposal = planner->proposal;
    struct rf_text names = rf_text_in(proposal->partitions, sizeof(proposal->partitions));
    struct rf_job_flags job_flags = *planner->demand.job_flags;
    struct rf_world_job job = {&planner->demand, &planner->supply, &job_flags,
                               planner->request->world_count == 0, &planner->effort};
    struct rf_partition partition;

    rf_offers_tightest(offers, &partition);
    rf_offers_write_partitions(offers, &names);
    job_flags.exclusive |= partition.exclusive;
    proposal->note_count = 0;
    proposal->excluded_nodes[0] = '\0';
    proposal->plan = (struct rf_plan){.request = *planner->request,
                                      .ports = partition.ports,
                                      .cpu_multiplier = 1,
                                      .keeps_tasks = planner->demand.keeps_tasks};
    if (!(proposal->plan.keeps_tasks
              ? rf_raise_cpus(offers, &job_flags, &partition, proposal, error)
              : settle_worlds(&proposal->plan.request, &job_flags, error) &&
                    rf_worlds_plan(&job, offers, &partition, proposal, error)))
        return false;
    note_memory(&partition, &job_flags, proposal);
    note_idle_gpus(proposal);
    return true;
}

/* When no one plan suits all the partitions, this keeps those that can hold the request; and if no
 * plan suits even those, the first of them. */
static bool plan_on_fewer(struct planner *planner, struct rf_message *error)
{
    struct rf_offers *offers = &planner->supply.usable, one;
    struct rf_message reason = {""};
    uint32_t able = 0;

    for (uint32_t i = 0; i < offers->count; i += one.count) {
        one.count = rf_offers_end_of_partition(offers, i) - i;
        memcpy(one.items, offers->items + i, one.count * sizeof(struct rf_offer *));
        if (plan_on(planner, &one, &reason)) {
            memcpy(offers->items + able, one.items, one.count * sizeof(struct rf_offer *));
            able += one.count;
        } else if (i == able) { /* The first that fails stands for them all. */
            *error = reason;
            planner->supply.left_out = planner->proposal->cause;
        }
    }
    if (able == 0)
        return false;
    offers->count = able;
    if (plan_on(planner, offers, &reason))
        return true;
    rf_message_set(&planner->supply.left_out, "no one plan suits all of %s",
                   planner->proposal->partitions);
    offers->count = rf_offers_end_of_partition(offers, 0);
    return plan_on(planner, offers, error);
}

/* A layout that can start now goes before a better one on nodes that are down or reserved. */
static bool plan_on_available(struct planner *planner)
{
    struct rf_message unused;
    bool planned = rf_supply_swap_counts(&planner->supply) &&
                   plan_on(planner, &planner->supply.usable, &unused);

    rf_supply_swap_counts(&planner->supply);
    planner->proposal->lacks_nodes = false;
    return planned;
}

static bool plan_on_supply(struct planner *planner, struct rf_message *error)
{
    const struct rf_supply *supply = &planner->supply;
    struct rf_proposal *proposal = planner->proposal;
    const char *listed = planner->demand.job_flags->partitions;

    /* Such a job keeps its partitions too, so it must suit them all. */
    if (planner->demand.keeps_tasks)
        return plan_on(planner, &supply->usable, error);
    if (!plan_on_available(planner) && !plan_on(planner, &supply->usable, error) &&
        (rf_offers_end_of_partition(&supply->usable, 0) == supply->usable.count ||
         !plan_on_fewer(planner, error)))
        return false;
    proposal->advise_only = rf_offers_advise(&supply->usable);
    if (supply->left_out.text[0] && listed && strcmp(listed, proposal->partitions) != 0)
        RF_NOTE(proposal, "the job can only run in partition %s: %s", proposal->partitions,
                supply->left_out.text);
    return true;
}

static bool find_supply(struct planner *planner, struct rf_message *error)
{
    struct rf_proposal *proposal = planner->proposal;
    bool found;

    rf_supply_clear(&planner->supply);
    found = rf_supply_find(&planner->demand, &planner->supply, error);
    rf_span_copy(rf_span_of(planner->demand.gpu_type), proposal->gpu_type, RF_NAME_SIZE);
    proposal->advise_only = planner->supply.advise_only;
    planner->hides_nodes |= planner->supply.hides_nodes;
    if (planner->supply.lacked_memory)
        proposal->failure = RF_PLAN_NO_MEMORY;
    return found;
}

static struct whole_types whole_types_of(const struct rf_offers *sliced)
{
    struct whole_types found = {0};

    for (uint32_t i = 0; i < sliced->count; i++) {
        const struct rf_shape *shape = sliced->items[i]->shape;

        for (const struct rf_gpu_kind *type = shape->types;
             type < shape->types + shape->type_count && found.count < RF_MAX_GPU_TYPES; type++) {
            uint32_t known = 0;

            while (known < found.count && strcmp(found.names[known], type->name) != 0)
                known++;
            if (known == found.count && !type->is_slice)
                found.names[found.count++] = type->name;
        }
    }
    return found;
}

/* On a node with both, only a type keeps Slurm from giving a job slices in place of whole GPUs. The
 * plan names one only if it must, as newer releases then want it in each step's --gpus too. */
static bool plan_with_some_type(struct planner *planner, struct rf_message *error)
{
    struct rf_demand *demand = &planner->demand;
    bool has_tried = find_supply(planner, error);
    struct whole_types types = {0};
    struct rf_message later;

    if (!demand->gpu_type[0] && !demand->job_flags->gpus_per_node.mixed)
        types = whole_types_of(&planner->supply.sliced);
    demand->slice_type = demand->gpu_type[0] ? NULL : planner->supply.slice_type;
    if (has_tried && plan_on_supply(planner, error))
        return true;
    for (uint32_t i = 0; i < types.count; i++, has_tried = true) {
        struct rf_message *reason = has_tried ? &later : error;

        demand->gpu_type = types.names[i];
        if (find_supply(planner, reason) && plan_on_supply(planner, reason)) {
            RF_NOTE(planner->proposal, "the job takes GPUs of type %s, and so no MIG slices",
                    demand->gpu_type);
            return true;
        }
    }
    return false;
}

/* A search may widen its worlds, unless its user has picked the GPUs. */
static bool needs_whole_gpus(const struct rf_request *request, const char *gpu_type)
{
    return request->is_search ? !gpu_type[0] : rf_request_ranks(request) > request->world_count;
}

bool rf_plan_job(const struct rf_site *site, const struct rf_cluster *cluster,
                 const struct rf_request *request, const struct rf_job_flags *job_flags,
                 struct rf_proposal *proposal, struct rf_message *error)
{
    const char *gpu_type = rf_job_flags_gpu_type(job_flags);
    bool keeps_tasks = rf_request_keeps_tasks(request), planned;
    struct planner planner = {
        .demand = {site, cluster, job_flags, gpu_type, .keeps_tasks = keeps_tasks,
                   .whole_gpus = needs_whole_gpus(request, gpu_type)},
        .request = request,
        .proposal = proposal,
        .effort = RF_MAX_EFFORT,
    };

    proposal->failure = keeps_tasks ? RF_PLAN_SKIPPED : RF_PLAN_REFUSED;
    proposal->cause.text[0] = '\0';
    proposal->lacks_nodes = false;
    planned = plan_with_some_type(&planner, error);
    proposal->lacks_nodes |= !planner.supply.usable.count;
    rf_supply_clear(&planner.supply);
    /* Even if a later try found a plan, as the job must not lose a partition for this. */
    if (proposal->failure == RF_PLAN_NO_MEMORY)
        return RF_FAIL(error, "out of memory; try again");
    if (planned || !proposal->lacks_nodes || !planner.hides_nodes)
        return planned;
    proposal->failure = RF_PLAN_SKIPPED;
    return RF_FAIL(error, "Slurm hides the powered-down nodes that it would need; size it with "
                          "Slurm's own flags, or ask your admin for PrivateData=cloud");
}
