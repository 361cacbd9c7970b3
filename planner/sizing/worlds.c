#include "planner/sizing/worlds.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "planner/sizing/plan_placement.h"
#include "planner/sizing/sizing.h"

struct node_wish {
    const struct rf_job_flags *job_flags;
    uint32_t gpus;
};

static uint32_t gpus_of(const struct rf_offer *offer, const void *unused)
{
    (void)unused;
    return offer->line.gpus_per_node;
}

static uint32_t listed_of(const struct rf_offer *offer, const void *unused)
{
    (void)unused;
    return offer->listed;
}

/* The CPUs that such a node can give the job. */
static uint32_t capacity_of(const struct rf_offer *offer, const void *context)
{
    const struct node_wish *wish = context;
    const struct rf_partition *line = &offer->line;
    uint32_t memory = rf_job_flags_memory_per_cpu(wish->job_flags, line->default_memory_per_cpu);
    uint32_t cpus = rf_min(line->cpus_per_node, rf_product(line->max_cpus_per_gpu, wish->gpus));

    return memory && line->memory_per_node ? rf_min(cpus, line->memory_per_node / memory) : cpus;
}

static uint32_t smallness_of(const struct rf_offer *offer, const void *unused)
{
    (void)unused;
    return UINT32_MAX - 1 - offer->line.gpus_per_node * (RF_MAX_CPUS_PER_NODE + 1) -
           offer->line.cpus_per_node;
}

static void add_remark(struct rf_text *remarks, struct rf_message remark)
{
    rf_text_add(remarks, "%s%s", remarks->length ? ", and " : "", remark.text);
}

/* Says why the job has less to choose from than the partition has. */
static void write_remarks(const struct rf_world_job *job, const struct rf_offers *offers,
                          const struct rf_partition *partition, struct rf_text *remarks)
{
    const struct rf_limit *nodes = &partition->limits[RF_LIMIT_NODES];
    const struct rf_limit *gpus = &partition->limits[RF_LIMIT_NODE_GPUS];
    struct rf_text flags = RF_TEXT(80);
    bool nodes_differ = false;

    for (uint32_t i = 0; i < offers->count; i++)
        nodes_differ |= offers->items[i]->line.gpus_per_node != partition->gpus_per_node;
    rf_node_choice_write_flags(job->job_flags, &flags);
    if (job->supply->choice.allowed)
        add_remark(remarks, rf_message_of("under %s", flags.data));
    if (job->supply->has_unfit)
        add_remark(
            remarks,
            rf_message_of("on the nodes that are large enough for its GPU, CPU and memory flags"));
    if (job->demand->slice_type)
        add_remark(remarks, rf_message_of("without the MIG slices %s, which NCCL cannot join",
                                          job->demand->slice_type));
    if (nodes_differ)
        add_remark(remarks, rf_message_of("at %u on each node, as a job's nodes must be alike",
                                          partition->gpus_per_node));
    if (nodes->most == partition->nodes && nodes->most != RF_UNSET)
        add_remark(remarks, rf_message_of("%s%s allows %u node%s", nodes->kind, nodes->name,
                                          nodes->most, rf_plural(nodes->most)));
    if (gpus->most == partition->gpus_per_node)
        add_remark(remarks,
                   rf_message_of("%s%s allows %u on a node", gpus->kind, gpus->name, gpus->most));
    if (partition->min_nodes > 1)
        add_remark(remarks, rf_message_of("it has MinNodes=%u", partition->min_nodes));
}

static bool refuse_layout(const struct rf_world_job *job, const struct rf_offers *offers,
                          const struct rf_partition *partition, struct rf_proposal *proposal,
                          struct rf_message *error)
{
    struct rf_failed_layout failed = {&proposal->plan.request, job->job_flags, partition,
                                      job->world_is_implied, job->effort};
    struct rf_text cause = RF_TEXT(sizeof(error->text)), fix = RF_TEXT(sizeof(error->text));
    struct rf_text remarks = RF_TEXT(sizeof(error->text) / 2);

    rf_layout_explain(&failed, &cause, &fix);
    write_remarks(job, offers, partition, &remarks);
    if (remarks.length)
        rf_text_add(&cause, " (%s)", remarks.data);
    proposal->lacks_nodes = true;
    return rf_refuse(proposal, error, rf_message_of("%s", cause.data),
                     rf_message_of("%s", fix.data));
}

/* If there is no layout, `partition` is the choice of nodes that came to the most GPUs. */
static enum rf_fit find_layout(const struct rf_world_job *job, const struct rf_offers *offers,
                               struct rf_partition *partition, struct rf_plan *plan)
{
    enum rf_fit fit = RF_DOES_NOT_FIT;
    struct rf_offers narrowed;
    struct rf_partition tried;

    for (uint32_t gpus = UINT32_MAX;
         fit == RF_DOES_NOT_FIT && (gpus = rf_offers_score_below(offers, gpus_of, NULL, gpus));) {
        if (!rf_offers_narrow(offers, gpus_of, NULL, gpus, 1, &narrowed))
            continue;
        rf_offers_tightest(&narrowed, &tried);
        fit = rf_layout_find(&plan->request, job->job_flags, &tried, job->effort, &plan->layout);
        if (rf_product(tried.nodes, gpus) > rf_product(partition->nodes, partition->gpus_per_node))
            *partition = tried;
    }
    return fit;
}

static bool lay_out(const struct rf_world_job *job, const struct rf_offers *offers,
                    struct rf_partition *partition, struct rf_proposal *proposal,
                    struct rf_placed_world **placement, struct rf_message *error)
{
    struct rf_plan *plan = &proposal->plan;
    enum rf_fit fit = find_layout(job, offers, partition, plan);
    const struct rf_limit *limit = &partition->limits[RF_LIMIT_GPUS];

    if (fit == RF_FITS && rf_plan_gpus(plan) > limit->most)
        return rf_refuse(proposal, error,
                         rf_message_of("the job needs %u GPUs, and %s%s allows %u",
                                       rf_plan_gpus(plan), limit->kind, limit->name, limit->most),
                         rf_message_of("use fewer, or another --qos"));
    /* Only now, so that no batch is suggested for a world that cannot run. */
    if (fit == RF_FITS && !rf_request_check(&plan->request, error))
        return false;
    if (fit == RF_FITS)
        fit = rf_plan_place_within(plan, job->effort, placement);
    if (fit == RF_FIT_OUT_OF_MEMORY)
        proposal->failure = RF_PLAN_NO_MEMORY;
    if (fit == RF_FITS || fit == RF_FIT_OUT_OF_MEMORY)
        return fit == RF_FITS;
    return refuse_layout(job, offers, partition, proposal, error);
}

/* The CPUs that the job would take of a node that had any number. */
static uint32_t wanted_cpus(const struct rf_world_job *job, const struct rf_offers *offers,
                            const struct rf_placed_world *placement, struct rf_proposal *proposal)
{
    struct rf_plan *plan = &proposal->plan;
    struct rf_training training = plan->request.training;
    struct rf_job_flags job_flags = *job->job_flags;
    struct rf_partition ample;
    struct rf_message unused;
    bool sized;

    rf_offers_tightest(offers, &ample);
    ample.cpus_per_node = RF_MAX_CPUS_PER_NODE;
    ample.max_cpus_per_gpu = RF_UNSET;
    ample.overhead_cpus = ample.memory_per_node = 0;
    job_flags.exclusive = false;
    sized = rf_size_cpus(&ample, &job_flags, placement, proposal, &unused);
    plan->request.training = training;
    proposal->note_count = 0;
    return sized ? rf_divide_up(plan->cpus.total, plan->layout.grid.nodes) : RF_MAX_CPUS_PER_NODE;
}

static void choose_nodes(const struct rf_world_job *job, struct rf_offers *chosen,
                         const struct rf_placed_world *placement, struct rf_proposal *proposal)
{
    struct rf_grid grid = proposal->plan.layout.grid;
    struct node_wish wish = {job->job_flags, grid.gpus_per_node};
    uint32_t listed = 0;

    rf_offers_keep_best(chosen, gpus_of, NULL, grid.gpus_per_node, grid.nodes);
    for (uint32_t i = rf_offers_end_of_partition(chosen, 0); i-- > 0;)
        listed += chosen->items[i]->listed;
    if (listed >= grid.nodes)
        rf_offers_keep_best(chosen, listed_of, NULL, 1, grid.nodes);
    if (chosen->count > 1)
        rf_offers_keep_best(chosen, capacity_of, &wish,
                            wanted_cpus(job, chosen, placement, proposal), grid.nodes);
    if (job->job_flags->exclusive)
        rf_offers_keep_best(chosen, smallness_of, NULL, UINT32_MAX, grid.nodes);
}

bool rf_worlds_plan(const struct rf_world_job *job, const struct rf_offers *offers,
                    struct rf_partition *partition, struct rf_proposal *proposal,
                    struct rf_message *error)
{
    struct rf_placed_world *placement = NULL;
    struct rf_offers chosen = *offers;
    bool sized;

    if (!lay_out(job, offers, partition, proposal, &placement, error))
        return false;
    for (uint32_t i = 0; i < proposal->plan.request.world_count; i++)
        proposal->world_nodes[i] = placement[i].node_count;
    choose_nodes(job, &chosen, placement, proposal);
    rf_offers_tightest(&chosen, partition);
    sized = rf_size_cpus(partition, job->job_flags, placement, proposal, error);
    free(placement);
    if (job->job_flags->binds_gpus)
        RF_NOTE(proposal, "--gpu-bind is dropped: a rank sees its world's GPUs on its node, and "
                          "LOCAL_RANK indexes its own");
    return sized && rf_hold_to_offers(job->demand, job->supply, &chosen, proposal, error);
}
