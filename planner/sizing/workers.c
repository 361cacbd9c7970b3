#include "planner/sizing/workers.h"

#include "lib/base/arithmetic.h"
#include "planner/sizing/describe.h"

bool rf_workers_set_units(const struct rf_partition *partition,
                          const struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                          struct rf_message *error)
{
    uint32_t threads = partition->threads_per_core;
    uint32_t used = job_flags->threads_per_core ? job_flags->threads_per_core : threads;
    struct rf_training *training = &proposal->plan.request.training;

    if (used > threads || threads % used)
        return rf_refuse(proposal, error,
                         rf_message_of("--threads-per-core=%u does not divide cores of %u thread%s",
                                       used, threads, rf_plural(threads)),
                         rf_message_of("use %u", threads));
    proposal->plan.cpus_per_core = used;
    training->worker_cpus = partition->cpu_unit == RF_UNIT_CORE ? used : 1;
    if (training->rank_cpus == RF_UNSET)
        training->rank_cpus = partition->rank_cpus;
    return true;
}

static uint32_t default_workers(const struct rf_partition *partition, const struct rf_plan *plan)
{
    const struct rf_training *training = &plan->request.training;
    uint32_t share = partition->even_share;

    if (partition->default_workers != RF_UNSET)
        return partition->default_workers;
    share /= 1 + training->neighbours;
    share = rf_round_down(share / rf_threads_per_cpu(partition, plan), plan->cpus_per_core);
    share -= rf_min(share, training->rank_cpus);
    return rf_min(share / training->worker_cpus, RF_MAX_WORKERS);
}

/* RF_UNSET if the ranks do not fit even without workers. */
static uint32_t most_workers(const struct rf_node_demand *demand, struct rf_training training)
{
    uint32_t fitting = 0, too_many = training.workers;

    training.workers = 0;
    if (demand->need(demand->context, &training) > demand->cap)
        return RF_UNSET;
    while (fitting + 1 < too_many) {
        training.workers = (fitting + too_many) / 2;
        *(demand->need(demand->context, &training) <= demand->cap ? &fitting : &too_many) =
            training.workers;
    }
    return fitting;
}

/* Applies OnExcess to workers that need more than the cap. */
static bool handle_excess(const struct rf_partition *partition, const struct rf_node_demand *demand,
                          bool defaulted, struct rf_proposal *proposal, struct rf_message *error)
{
    struct rf_training *training = &proposal->plan.request.training;
    uint32_t policy = defaulted ? RF_EXCESS_REDUCE : partition->on_excess;
    uint32_t refusing = proposal->plan.keeps_tasks ? RF_EXCESS_REJECT : RF_EXCESS_REDUCE;
    uint32_t fitting = most_workers(demand, *training);
    struct rf_message limit =
        rf_message_of("%u CPUs on a node, and %s %u", demand->need(demand->context, training),
                      demand->limit.text, demand->cap);
    struct rf_message excess =
        rf_message_of("%u workers per rank need %s", training->workers, limit.text);

    if (fitting == RF_UNSET && partition->on_excess >= refusing)
        return rf_refuse(proposal, error,
                         rf_message_of("ranks with %u CPUs of their own need %s",
                                       training->rank_cpus, limit.text),
                         rf_message_of("lower --dp-rank-cpus"));
    if (fitting == RF_UNSET) {
        RF_NOTE(proposal, "the ranks need %s, so they share them", limit.text);
    } else if (policy == RF_EXCESS_REJECT) {
        return rf_refuse(proposal, error, excess, rf_message_of("use --dp-workers=%u", fitting));
    } else if (policy == RF_EXCESS_SHARE) {
        RF_NOTE(proposal, "%s, so they share them; --dp-workers=%u would fit", excess.text,
                fitting);
    } else {
        RF_NOTE(proposal, "%s, so the workers are reduced to %u", excess.text, fitting);
        training->workers = fitting;
    }
    return true;
}

bool rf_workers_choose(const struct rf_partition *partition, const struct rf_node_demand *demand,
                       struct rf_proposal *proposal, struct rf_message *error)
{
    struct rf_request *request = &proposal->plan.request;
    bool defaulted = request->training.workers == RF_UNSET;

    if (defaulted)
        request->training.workers = default_workers(partition, &proposal->plan);
    if (request->auto_workers)
        rf_describe_auto_workers(request,
                                 !defaulted                               ? RF_WORKERS_PLANNED
                                 : partition->default_workers != RF_UNSET ? RF_WORKERS_OF_SITE
                                                                          : RF_WORKERS_EVEN_SHARE,
                                 rf_proposal_note(proposal));
    if (request->training.origin == RF_ORIGIN_AUTO &&
        request->training.loader_mode != RF_LOADER_KEEP)
        RF_NOTE(proposal, "under auto, that count only sizes the CPUs; the workers of a PyTorch "
                          "loader are tuned while it trains");
    return demand->need(demand->context, &request->training) <= demand->cap ||
           handle_excess(partition, demand, defaulted || request->auto_workers, proposal, error);
}

void rf_workers_count_terms(const struct rf_request *request, struct rf_cpus *cpus)
{
    const struct rf_training *training = &request->training;
    uint32_t loaders = 0;

    for (uint32_t i = 0; i < request->world_count; i++)
        loaders +=
            rf_training_loaders_below(training, request->world_sizes[i], request->world_sizes[i]);
    cpus->loader = loaders * training->workers * training->worker_cpus;
    cpus->ranks = loaders * rf_training_need(training, true) - cpus->loader +
                  (rf_request_ranks(request) - loaders) * rf_training_need(training, false);
    cpus->loader *= 1 + training->neighbours;
    cpus->ranks *= 1 + training->neighbours;
}
