#include "planner/sizing/describe.h"

#include <string.h>

#include "lib/base/arithmetic.h"

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,-"

enum {
    MOST_WORLDS_SPELLED_OUT = 8
};

void rf_describe_loader(const struct rf_plan *plan, struct rf_text *text)
{
    const struct rf_request *request = &plan->request;
    const struct rf_training *training = &request->training;
    uint32_t ranks = rf_request_ranks(request) * (1 + training->neighbours);
    uint32_t each = training->workers * training->worker_cpus;
    uint32_t loaders = each ? plan->cpus.loader / each : ranks;

    if (loaders != ranks)
        rf_text_add(text, "%u loading", loaders);
    else if (request->is_search || request->world_count > MOST_WORLDS_SPELLED_OUT)
        rf_text_add(text, "%u", ranks);
    else
        rf_request_write_worlds(request, '+', text);
    rf_text_add(text, " rank%s x %u worker%s", rf_plural(loaders), training->workers,
                rf_plural(training->workers));
    if (training->worker_cpus > 1)
        rf_text_add(text, " x %u threads", training->worker_cpus);
}

static void write_term(struct rf_text *text, char sign, uint32_t cpus, const char *name)
{
    if (cpus)
        rf_text_add(text, " %c %u %s", sign, cpus, name);
}

void rf_describe_nodes(const struct rf_plan *plan, struct rf_text *text)
{
    const struct rf_grid *grid = &plan->layout.grid;
    bool is_even = grid->nodes * grid->gpus_per_node == rf_plan_gpus(plan);
    uint32_t gpus = is_even ? grid->gpus_per_node : rf_plan_gpus(plan);

    rf_text_add(text, "%u node%s %s %u GPU%s", grid->nodes, rf_plural(grid->nodes),
                is_even ? "x" : "with", gpus, rf_plural(gpus));
}

void rf_describe_arithmetic(const struct rf_plan *plan, struct rf_text *text)
{
    const struct rf_cpus *cpus = &plan->cpus;
    const struct rf_grid *grid = &plan->layout.grid;

    rf_text_add(text, "%u CPU%s = %u loader (", cpus->total, rf_plural(cpus->total), cpus->loader);
    rf_describe_loader(plan, text);
    rf_text_add(text, ")");
    write_term(text, '+', cpus->ranks, "for the ranks");
    write_term(text, '+', cpus->overhead, "overhead");
    write_term(text, '+', cpus->rounding - cpus->kept, "rounding");
    write_term(text, '+', cpus->kept, "that you asked for");
    write_term(text, '-', cpus->shortfall, "shortfall");
    rf_text_add(text, ", on ");
    rf_describe_nodes(plan, text);
    if (rf_plan_is_for_launcher(plan) && plan->request.world_sizes[0] > grid->nodes)
        rf_text_add(text, ", one task per node for a launcher such as torchrun");
}

void rf_describe_auto_workers(const struct rf_request *request, enum rf_workers_source source,
                              struct rf_message *note)
{
    static const char *const sources[] = {
        [RF_WORKERS_PLANNED] = "as planned",
        [RF_WORKERS_OF_SITE] = "the site's default",
        [RF_WORKERS_EVEN_SHARE] = "a GPU's even share of the CPUs",
    };
    uint32_t workers = request->training.workers;

    if (request->learned_from == RF_UNSET)
        rf_message_set(
            note, "--dp-workers=auto takes %u, %s; no report of this training suggests a count",
            workers, sources[source]);
    else if (request->learned_from)
        rf_message_set(note, "--dp-workers=auto takes %u, as the report of job %u suggests",
                       workers, request->learned_from);
    else
        rf_message_set(note,
                       "--dp-workers=auto takes %u, as the report of your last run here suggests",
                       workers);
}

void rf_describe_gpus(const struct rf_proposal *proposal, struct rf_text *text)
{
    rf_text_add(text, "%s%s%u", proposal->gpu_type, proposal->gpu_type[0] ? ":" : "",
                proposal->plan.layout.grid.gpus_per_node);
}

/* Writes a flag whose value has two parts, so that a shell takes it as one word. */
static void write_quoted(struct rf_text *text, const char *flag, const char *own, const char *added)
{
    const char *comma = own && added[0] ? "," : "", *quote;

    own = own ? own : "";
    quote = own[strspn(own, PLAIN_LETTERS)] || added[strspn(added, PLAIN_LETTERS)] ? "'" : "";
    /* No name of Slurm's has a quote. */
    if ((own[0] || added[0]) && !strchr(own, '\''))
        rf_text_add(text, " --%s=%s%s%s%s%s", flag, quote, own, comma, added, quote);
}

/* Slurm's commands take only one of the two flags for CPUs. */
static void write_raised_flags(const struct rf_plan *plan, const struct rf_job_flags *job_flags,
                               struct rf_text *text)
{
    rf_job_flags_write_shape(job_flags, text);
    if (plan->cpus_per_gpu || job_flags->cpus_per_gpu)
        rf_text_add(text, " --cpus-per-gpu=%u",
                    rf_max(plan->cpus_per_gpu, job_flags->cpus_per_gpu));
    else
        rf_text_add(text, " --cpus-per-task=%u", plan->cpus_per_task);
}

void rf_describe_flags(const struct rf_proposal *proposal, const struct rf_job_flags *job_flags,
                       struct rf_text *text)
{
    const struct rf_plan *plan = &proposal->plan;

    rf_text_add(text, "--partition=%s", proposal->partitions);
    if (plan->keeps_tasks) {
        write_raised_flags(plan, job_flags, text);
    } else {
        rf_text_add(text, " --nodes=%u --ntasks-per-node=%u --cpus-per-task=%u --gres=gpu:",
                    plan->layout.grid.nodes, plan->layout.tasks_per_node, plan->cpus_per_task);
        rf_describe_gpus(proposal, text);
    }
    if (job_flags->threads_per_core)
        rf_text_add(text, " --threads-per-core=%u", job_flags->threads_per_core);
    if (job_flags->exclusive)
        rf_text_add(text, " --exclusive");
    if (job_flags->memory_per_node || job_flags->all_memory)
        rf_text_add(text, " --mem=%uM", job_flags->memory_per_node);
    else if (job_flags->memory_per_cpu)
        rf_text_add(text, " --mem-per-cpu=%uM", job_flags->memory_per_cpu);
    else if (job_flags->memory_per_gpu)
        rf_text_add(text, " --mem-per-gpu=%uM", job_flags->memory_per_gpu);
    write_quoted(text, "constraint", job_flags->constraint, "");
    write_quoted(text, "nodelist", job_flags->listed_nodes, "");
    write_quoted(text, "exclude", job_flags->excluded_nodes, proposal->excluded_nodes);
    write_quoted(text, "reservation", job_flags->reservations, "");
    write_quoted(text, "qos", job_flags->qos, "");
    write_quoted(text, "account", job_flags->account, "");
}

void rf_describe_proposal(const struct rf_proposal *proposal, const struct rf_job_flags *job_flags,
                          struct rf_text *text)
{
    rf_text_add(text, "rankfit: %s", proposal->advise_only ? "advice, not applied: " : "");
    rf_describe_arithmetic(&proposal->plan, text);
    for (uint32_t i = 0; i < proposal->note_count; i++)
        rf_text_add(text, "\nrankfit: %s%s", proposal->advise_only ? "if applied: " : "",
                    proposal->notes[i].text);
    if (proposal->advise_only) {
        rf_text_add(text, "\nrankfit: to get that, add ");
        rf_describe_flags(proposal, job_flags, text);
    }
}
