#include "lib/slurm/allocation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/node/process.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/encoding.h"
#include "planner/request/nodelist.h"

/* Slurm numbers the batch, extern and interactive steps from here on. */
#define FIRST_SPECIAL_STEP 0xfffffff0U

/* scontrol answers an array's id with all its tasks. The entry's first line is left out, as the
 * job's name there could be taken for a field. */
static struct rf_span entry_of(const char *text, uint32_t job_id)
{
    struct rf_span rest = rf_span_of(text), line;
    const char *next;

    while (rf_span_next(&rest, "\n", &line))
        if (strncmp(line.at, "JobId=", strlen("JobId=")) == 0 &&
            rf_entry_count(line, "JobId") == job_id)
            break;
    next = rest.at ? strstr(rest.at, "\nJobId=") : NULL;
    return next ? (struct rf_span){rest.at, (size_t)(next - rest.at)} : rest;
}

static uint32_t index_of(const struct rf_allocation *allocation, struct rf_span name)
{
    uint32_t index = 0;

    while (index < allocation->node_count && !rf_span_is(name, allocation->names[index].name))
        index++;
    return index;
}

static void read_node_list(struct rf_allocation *allocation, struct rf_span line)
{
    char *list = rf_entry_copy(line, "NodeList");

    allocation->node_count = rf_nodelist_count(list);
    allocation->names = rf_allocate(allocation->node_count, sizeof(*allocation->names));
    allocation->resources = rf_allocate(allocation->node_count, sizeof(*allocation->resources));
    allocation->gpus = rf_allocate(allocation->node_count, sizeof(*allocation->gpus));
    for (uint32_t i = 0; i < allocation->node_count; i++) {
        rf_nodelist_host(list, i, allocation->names[i].name);
        memcpy(allocation->names[i].address, allocation->names[i].name, RF_HOST_SIZE);
    }
    free(list);
}

/* A bit for each number in the lists that follow `label`, as in gpu:a:2(IDX:0,3),gpu:b:1(IDX:4). */
static uint64_t numbers_of_gpus(const char *gres, const char *label)
{
    char number[RF_HOST_SIZE];
    uint64_t bits = 0;

    for (const char *at = strstr(gres, "gpu:"); at; at = strstr(at + 1, "gpu:")) {
        struct rf_span rest = rf_span_of(at + strcspn(at, "(,")), list;
        char *as_hosts;
        uint32_t bit;

        if (!rf_span_skip(&rest, label) || !rf_span_next(&rest, ")", &list))
            continue;
        as_hosts = rf_format("[%.*s]", (int)list.length, list.at);
        for (uint32_t i = 0; i < RF_MAX_GPUS_PER_NODE && rf_nodelist_host(as_hosts, i, number); i++)
            if (rf_span_to_count(rf_span_of(number), RF_MAX_GPUS_PER_NODE - 1, &bit))
                bits |= UINT64_C(1) << bit;
        free(as_hosts);
    }
    return bits;
}

/* Slurm shows which sockets have GPUs, as in gpu:8(S:0-1), but not which GPUs. Machines divide
 * them evenly, and in order. */
static uint32_t gpus_per_socket(struct rf_span node)
{
    char *gres = rf_entry_copy(node, "Gres");
    uint32_t sockets = (uint32_t)__builtin_popcountll(numbers_of_gpus(gres, "(S:"));
    struct rf_gpus gpus;

    if (!sockets)
        sockets = rf_max(rf_entry_count(node, "Sockets"), 1);
    if (!rf_gpus_parse(gres, RF_GPUS_AMONG_RESOURCES, &gpus))
        gpus.count = 0;
    free(gres);
    return rf_divide_up(gpus.count, sockets);
}

/* Nodes=n[1-2] CPU_IDs=0-24 Mem=25600 GRES=gpu:4(IDX:0-3) */
static void read_node_details(struct rf_allocation *allocation, struct rf_span line)
{
    char *list = rf_entry_copy(line, "Nodes"), *gres = rf_entry_copy(line, "GRES");
    char *ids = rf_entry_copy(line, "CPU_IDs"), *as_hosts = rf_format("[%s]", ids);
    char name[RF_HOST_SIZE];
    struct rf_gpus gpus;

    if (rf_gpus_parse(gres, RF_GPUS_AMONG_RESOURCES, &gpus))
        allocation->gpus_per_node = rf_min(allocation->gpus_per_node, gpus.count);
    for (uint32_t i = 0; rf_nodelist_host(list, i, name); i++) {
        uint32_t index = index_of(allocation, rf_span_of(name));

        if (index == allocation->node_count)
            continue;
        allocation->resources[index] =
            (struct rf_node_resources){rf_nodelist_count(as_hosts), rf_entry_count(line, "Mem")};
        allocation->gpus[index].free = numbers_of_gpus(gres, "(IDX:");
    }
    free(as_hosts);
    free(ids);
    free(gres);
    free(list);
}

/* The job's totals, for when Slurm gives no details. */
struct totals {
    uint32_t cpus;
    uint32_t cpus_per_task;
    uint32_t memory;
    struct rf_gpus gpus;
    struct rf_gpus gpus_per_node;
};

/* As 500M or 62.50G, which Slurm does not round. */
static uint32_t mebibytes_in(const char *text)
{
    char *unit;
    double number = strtod(text, &unit);

    number *= *unit == 'T' ? 1 << 20 : *unit == 'G' ? 1 << 10 : 1;
    return number > 0 && number < UINT32_MAX ? (uint32_t)number : 0;
}

static void read_totals(struct totals *totals, struct rf_span line)
{
    struct rf_span key = line, entry;

    if (rf_span_skip(&key, "   NumNodes=")) {
        totals->cpus = rf_entry_count(line, "NumCPUs");
        totals->cpus_per_task = rf_entry_count(line, "CPUs/Task");
    } else if (rf_span_skip(&key, "   TRES=") || rf_span_skip(&key, "   AllocTRES=")) {
        while (rf_span_next(&key, ",", &entry))
            if (rf_span_skip(&entry, "mem="))
                totals->memory = mebibytes_in(entry.at);
    } else if (rf_span_skip(&key, "   TresPerJob=") || rf_span_skip(&key, "   TresPerNode=")) {
        char *text = rf_format("%.*s", (int)key.length, key.at);

        rf_gpus_parse(text, RF_GPUS_AMONG_RESOURCES,
                      rf_entry_field(line, "TresPerJob").at ? &totals->gpus
                                                            : &totals->gpus_per_node);
        free(text);
    }
}

static void divide_evenly(struct rf_allocation *allocation, const struct totals *totals)
{
    uint32_t nodes = allocation->node_count;

    allocation->gpus_per_node = rf_max(totals->gpus_per_node.count, totals->gpus.count / nodes);
    for (uint32_t i = 0; i < nodes; i++)
        allocation->resources[i] =
            (struct rf_node_resources){totals->cpus / nodes, totals->memory / nodes};
}

/* Keys count only at the start of a line, as a job's name or comment can look like one. */
static void read_job(struct rf_allocation *allocation, const char *text)
{
    struct rf_span rest = entry_of(text, allocation->job_id), line;
    struct totals totals = {0};

    while (rf_span_next(&rest, "\n", &line)) {
        struct rf_span key = line;

        if (rf_span_skip(&key, "   AdminComment=")) {
            /* Another plugin's part of the comment may run over several lines. */
            const char *end = strstr(key.at, "\n   Std");
            char *comment =
                rf_format("%.*s", (int)(end ? (size_t)(end - key.at) : key.length), key.at);

            allocation->has_plan = rf_plan_decode(comment, &allocation->plan);
            free(comment);
        } else if (!allocation->names && rf_span_skip(&key, "   NodeList=")) {
            read_node_list(allocation, line);
        } else if (rf_span_skip(&key, "     Nodes=")) {
            read_node_details(allocation, line);
        } else if (rf_span_skip(&key, "   RunTime=")) {
            /* StartTime would be in the user's own format. */
            allocation->start = rf_now() - rf_duration_seconds(rf_entry_field(line, "RunTime"));
        } else {
            read_totals(&totals, line);
        }
    }
    allocation->cpus_per_task = totals.cpus_per_task;
    if (allocation->node_count && allocation->gpus_per_node == UINT32_MAX)
        divide_evenly(allocation, &totals);
}

static void read_nodes(struct rf_allocation *allocation, const char *text)
{
    struct rf_span rest = rf_span_of(text), line;

    while (rf_span_next(&rest, "\n", &line)) {
        uint32_t index = index_of(allocation, rf_entry_field(line, "NodeName"));
        struct rf_span address = rf_entry_field(line, "NodeAddr");

        if (index == allocation->node_count)
            continue;
        if (address.length)
            rf_span_copy(address, allocation->names[index].address, RF_HOST_SIZE);
        allocation->gpus[index].per_socket = gpus_per_socket(line);
        allocation->cpus_per_core = rf_max(allocation->cpus_per_core, rf_node_cpus_per_core(line));
    }
}

/* CPU_IDs has every thread of a core, of which a step under --hint=nomultithread gets one. */
static void count_usable_cpus(struct rf_allocation *allocation)
{
    uint32_t *granted = rf_allocate(allocation->node_count, sizeof(uint32_t));
    bool known =
        rf_counts_per_node(getenv("SLURM_JOB_CPUS_PER_NODE"), granted, allocation->node_count);
    uint32_t threads = allocation->cpus_per_core, used = threads;

    if (allocation->has_plan)
        used = rf_min(allocation->plan.cpus_per_core, threads);
    else if (!rf_span_to_count(rf_span_of(getenv("SLURM_THREADS_PER_CORE")), threads, &used) ||
             !used)
        used = threads;
    for (uint32_t i = 0; i < allocation->node_count; i++) {
        uint32_t *cpus = &allocation->resources[i].cpus;

        *cpus = rf_min(*cpus / threads * used, known ? granted[i] : UINT32_MAX);
    }
    allocation->cpus_per_core = used;
    free(granted);
}

/* A job submitted from a step inherits that step's variables, so Slurm has to confirm it. */
static bool is_inside_step(uint32_t job_id)
{
    char *text;
    uint32_t step;
    bool running;

    if (!rf_span_to_count(rf_span_of(getenv("SLURM_STEP_ID")), FIRST_SPECIAL_STEP - 1, &step))
        return false;
    text = rf_query_finish(RF_SCONTROL("show", "step", rf_message_of("%u.%u", job_id, step).text),
                           NULL);
    running = rf_span_is(rf_entry_field(rf_span_of(text), "State"), "RUNNING");
    free(text);
    return running;
}

static bool has_no_mpi_type(void)
{
    const char *chosen = getenv("SLURM_MPI_TYPE");
    char *config = chosen ? NULL : rf_query_finish(RF_SCONTROL("show", "config"), NULL);
    struct rf_span type = chosen ? rf_span_of(chosen) : rf_config_value(config, "MpiDefault");
    bool has_none = type.length == 0 || rf_span_is(type, "none");

    free(config);
    return has_none;
}

bool rf_allocation_read(uint32_t job_id, struct rf_allocation *allocation, struct rf_message *error)
{
    const struct rf_plan *plan = &allocation->plan;
    struct rf_message id = rf_message_of("%u", job_id);
    struct rf_query job = RF_SCONTROL("--all", "--details", "show", "job", id.text);
    /* Without the variable, the command ends a word sooner, and shows all nodes. */
    struct rf_query nodes =
        RF_SCONTROL("--all", "--oneliner", "show", "node", getenv("SLURM_JOB_NODELIST"));
    char *job_text, *nodes_text;

    *allocation =
        (struct rf_allocation){.job_id = job_id, .gpus_per_node = UINT32_MAX, .cpus_per_core = 1};
    allocation->needs_pmix = rf_process_wants_mpi() && has_no_mpi_type();
    nodes_text = rf_query_finish(nodes, error);
    job_text = rf_query_finish(job, error);
    if (!job_text && !nodes_text) /* Under PrivateData=nodes, --details crashes scontrol 22.05. */
        job_text = rf_query_finish(RF_SCONTROL("--all", "show", "job", id.text), error);
    read_job(allocation, job_text);
    if (!allocation->has_plan)
        allocation->has_plan = rf_plan_decode(getenv(RF_JOB_PLAN_VARIABLE), &allocation->plan);
    if (allocation->has_plan)
        allocation->overhead_cpus = rf_divide_up(plan->cpus.overhead, plan->layout.grid.nodes);
    /* PrivateData=nodes hides them. Their names then stand for their addresses. */
    if (nodes_text)
        read_nodes(allocation, nodes_text);
    else if (allocation->has_plan)
        allocation->cpus_per_core = plan->cpus_per_core;
    if (allocation->node_count) {
        count_usable_cpus(allocation);
        allocation->inside_step = is_inside_step(job_id);
    } else {
        rf_message_set(error,
                       "cannot read job %u, which SLURM_JOB_ID names (%s); unset that to "
                       "run on this machine",
                       job_id, job_text ? "it holds no nodes" : error->text);
    }
    free(nodes_text);
    free(job_text);
    return allocation->node_count > 0;
}

void rf_allocation_clear(struct rf_allocation *allocation)
{
    free(allocation->names);
    free(allocation->resources);
    free(allocation->gpus);
}

static bool is_listed(const char *list, const char *wanted)
{
    char name[RF_HOST_SIZE];

    for (uint32_t i = 0; rf_nodelist_host(list, i, name); i++)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

struct rf_job_status rf_job_status_of(uint32_t job_id, const struct rf_allocation *part)
{
    char *text = rf_query_finish(
        RF_SCONTROL("--all", "show", "job", rf_message_of("%u", job_id).text), NULL);
    struct rf_span entry = entry_of(text, job_id), state = rf_entry_field(entry, "JobState");
    double limit = rf_duration_seconds(rf_entry_field(entry, "TimeLimit"));
    double used = rf_duration_seconds(rf_entry_field(entry, "RunTime"));
    char *nodes = rf_entry_copy(entry, "NodeList");
    struct rf_job_status job = {
        .is_ending = state.at && !rf_span_is(state, "RUNNING") && !rf_span_is(state, "SUSPENDED") &&
                     !rf_span_is(state, "RESIZING"),
        .node_count = rf_entry_count(entry, "NumNodes"),
        .time_left = limit > 0 ? fmax(limit - used, 1) : 0,
    };

    for (uint32_t i = 0; part && nodes[0] && i < part->node_count; i++)
        if (!is_listed(nodes, part->names[i].name))
            job.lost_node = part->names[i].name;
    free(nodes);
    free(text);
    return job;
}
