#include "lib/slurm/site_generate.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/slurm/scontrol.h"
#include "planner/request/gpus.h"

enum {
    MOST_TYPES = 32
};

/* The nodes of one partition with one type of GPU, described by the smallest of them. */
struct shape {
    char gpu_type[RF_NAME_SIZE];
    uint32_t nodes;
    uint32_t cpus;
    uint32_t threads_per_core;
    uint32_t gpus;
    uint32_t memory;
    bool nodes_differ;
};

struct shapes {
    struct shape any_type;
    bool needs_any_type; /* some node has untyped GPUs, or several types */
    uint32_t count;
    struct shape typed[MOST_TYPES];
};

static void add_node(struct shape *shape, struct rf_span node, uint32_t gpus)
{
    uint32_t usable_cpus = rf_entry_count(node, "CPUEfctv");
    uint32_t cpus = usable_cpus ? usable_cpus : rf_entry_count(node, "CPUTot");
    uint32_t memory = rf_entry_count(node, "RealMemory") - rf_entry_count(node, "MemSpecLimit");
    bool first = shape->nodes++ == 0;

    shape->nodes_differ |= !first && (cpus != shape->cpus || gpus != shape->gpus);
    shape->cpus = first ? cpus : rf_min(shape->cpus, cpus);
    shape->gpus = first ? gpus : rf_min(shape->gpus, gpus);
    shape->memory = first ? memory : rf_min(shape->memory, memory);
    shape->threads_per_core = rf_max(shape->threads_per_core, rf_node_cpus_per_core(node));
}

static struct shape *shape_of_type(struct shapes *shapes, const char *type)
{
    for (uint32_t i = 0; i < shapes->count; i++)
        if (strcmp(shapes->typed[i].gpu_type, type) == 0)
            return &shapes->typed[i];
    if (shapes->count == MOST_TYPES)
        return NULL;
    memcpy(shapes->typed[shapes->count].gpu_type, type, RF_NAME_SIZE);
    return &shapes->typed[shapes->count++];
}

static void add_gpus_of(struct shapes *shapes, struct rf_span node)
{
    struct rf_span rest = rf_entry_field(node, "Gres");
    uint32_t of_type[MOST_TYPES] = {0}, total = 0;
    struct rf_gpus entry;

    /* A type has an entry per socket on some nodes: gpu:a100:2(S:0),gpu:a100:2(S:1). */
    while (rf_gpus_next(&rest, RF_GPUS_AMONG_RESOURCES, &entry)) {
        struct shape *shape;

        if (!entry.named || entry.count == 0)
            continue;
        shape = entry.type[0] ? shape_of_type(shapes, entry.type) : NULL;
        if (shape)
            of_type[shape - shapes->typed] += entry.count;
        else
            shapes->needs_any_type = true;
        total += entry.count;
    }
    for (uint32_t i = 0; i < shapes->count; i++) {
        if (of_type[i])
            add_node(&shapes->typed[i], node, of_type[i]);
        shapes->needs_any_type |= of_type[i] && of_type[i] != total;
    }
    if (total)
        add_node(&shapes->any_type, node, total);
}

static bool is_in_partition(struct rf_span node, const char *partition)
{
    struct rf_span rest = rf_entry_field(node, "Partitions"), name;

    while (rf_span_next(&rest, ",", &name))
        if (rf_span_is(name, partition))
            return true;
    return false;
}

/* A partition's own limit, per CPU or per node, replaces the cluster's. */
static void write_memory_limit(const char *config, struct rf_span partition, const char *prefix,
                               FILE *out)
{
    struct rf_message per_cpu = rf_message_of("%sMemPerCPU", prefix);
    uint32_t limit = rf_entry_count(partition, per_cpu.text);

    if (!limit && !rf_entry_count(partition, rf_message_of("%sMemPerNode", prefix).text))
        rf_span_to_count(rf_config_value(config, per_cpu.text), UINT32_MAX, &limit);
    if (limit)
        fprintf(out, " %sMemPerCpu=%u", prefix, limit);
}

static uint32_t default_cpus_per_gpu(struct rf_span job_defaults)
{
    struct rf_span entry;
    uint32_t cpus = 0;

    while (rf_span_next(&job_defaults, ",", &entry))
        if (rf_span_skip(&entry, "DefCpuPerGPU="))
            rf_span_to_count(entry, RF_MAX_CPUS_PER_NODE, &cpus);
    return cpus;
}

static void write_default_cpus(const char *config, struct rf_span partition, FILE *out)
{
    uint32_t cpus = default_cpus_per_gpu(rf_entry_field(partition, "JobDefaults"));

    if (!cpus)
        cpus = default_cpus_per_gpu(rf_config_value(config, "JobDefaults"));
    if (cpus)
        fprintf(out, " DefCpuPerGpu=%u", cpus);
}

static void write_line(const char *config, struct rf_span partition, const char *name,
                       const struct shape *shape, struct rf_generated_site *site, FILE *out)
{
    uint32_t most_cpus = rf_entry_count(partition, "MaxCPUsPerNode");

    if (site->line_count < RF_MAX_SITE_LINES)
        site->nodes_differ[site->line_count++] = shape->nodes_differ;
    if (shape->nodes_differ)
        fputs("# These nodes differ, and the next line describes the smallest.\n", out);
    fprintf(out, "PartitionName=%s", name);
    if (rf_span_is(rf_entry_field(partition, "Default"), "YES"))
        fputs(" Default=YES", out);
    if (rf_partition_is_exclusive(partition))
        fputs(" Exclusive=YES", out);
    if (shape->gpu_type[0])
        fprintf(out, " GpuType=%s", shape->gpu_type);
    fprintf(out, " Nodes=%u CpusPerNode=%u ThreadsPerCore=%u GpusPerNode=%u", shape->nodes,
            most_cpus ? rf_min(shape->cpus, most_cpus) : shape->cpus, shape->threads_per_core,
            rf_min(shape->gpus, RF_MAX_GPUS_PER_NODE));
    if (shape->memory > 1) /* Slurm's 1 stands for not configured */
        fprintf(out, " MemoryPerNode=%u", shape->memory);
    write_memory_limit(config, partition, "Def", out);
    write_memory_limit(config, partition, "Max", out);
    write_default_cpus(config, partition, out);
    fputc('\n', out);
}

static void write_partition(const struct rf_cluster_text *cluster, struct rf_span partition,
                            struct rf_generated_site *site, FILE *out)
{
    struct rf_span rest = rf_span_of(cluster->nodes), node;
    struct rf_span name_span = rf_entry_field(partition, "PartitionName");
    struct shapes shapes = {0};
    char name[RF_NAME_SIZE];

    if (!name_span.at)
        return;
    if (!rf_span_copy(name_span, name, sizeof(name))) {
        fprintf(out, "# Left out, as its name is too long: %.*s\n", RF_SHOWN(name_span));
        return;
    }
    while (rf_span_next(&rest, "\n", &node))
        if (is_in_partition(node, name))
            add_gpus_of(&shapes, node);
    if (shapes.any_type.nodes == 0)
        fprintf(out, "# Left out, as it has no GPUs: %s\n", name);
    if (shapes.needs_any_type)
        write_line(cluster->config, partition, name, &shapes.any_type, site, out);
    for (uint32_t i = 0; i < shapes.count; i++)
        write_line(cluster->config, partition, name, &shapes.typed[i], site, out);
}

struct rf_generated_site rf_site_generate(const struct rf_cluster_text *cluster,
                                          struct rf_message *error)
{
    struct rf_span rest = rf_span_of(cluster->partitions), partition;
    struct rf_generated_site site = {0};
    size_t size;
    FILE *out = open_memstream(&site.text, &size);

    if (!out)
        rf_out_of_memory();
    fputs(
        "# rankfit.conf belongs beside slurm.conf, and is read again when it changes.\n"
        "# A key on a partition line overrides the global one.\n"
        "\n"
        "Mode=enforce     # advise: say what would change, change nothing\n"
        "OverheadCpus=1   # per node, in a job of several worlds\n"
        "OnExcess=share   # share: give the cap, keep the workers; reduce: fewer workers; reject\n"
        "\n"
        "# Add MaxCpusPerGpu=N to a line to keep CPUs for the node's other GPUs.\n",
        out);
    while (rf_span_next(&rest, "\n", &partition))
        write_partition(cluster, partition, &site, out);
    if (fclose(out) != 0)
        rf_out_of_memory();
    if (site.line_count)
        return site;
    rf_message_set(error, "no partition has GPUs; slurm.conf needs Gres=gpu:N on its nodes");
    free(site.text);
    return (struct rf_generated_site){0};
}

bool rf_cluster_ask(struct rf_cluster_text *cluster, unsigned timeout, struct rf_message *error)
{
    struct rf_query queries[] = {
        RF_SCONTROL("show", "config"),
        RF_SCONTROL("--all", "--oneliner", "show", "partition"),
        RF_SCONTROL("--all", "--oneliner", "show", "node"),
    };
    char **texts[] = {&cluster->config, &cluster->partitions, &cluster->nodes};

    for (size_t i = 0; i < RF_COUNT_OF(queries); i++) {
        queries[i].patience = timeout;
        *texts[i] = rf_query_finish(queries[i], error);
    }
    return cluster->config && cluster->partitions && cluster->nodes;
}

void rf_cluster_text_clear(struct rf_cluster_text *cluster)
{
    free(cluster->config);
    free(cluster->partitions);
    free(cluster->nodes);
}

char *rf_site_text_of_cluster(struct rf_message *error)
{
    struct rf_cluster_text cluster;
    char *text = NULL;

    if (rf_cluster_ask(&cluster, 0, error))
        text = rf_site_generate(&cluster, error).text;
    else
        rf_message_set(error, "generate needs a running cluster. %s", error->text);
    rf_cluster_text_clear(&cluster);
    return text;
}

struct rf_site *rf_site_of_cluster(struct rf_message *error)
{
    char *text = rf_site_text_of_cluster(error);
    struct rf_site *site = text ? rf_site_create(rf_span_of(text), "the cluster", error) : NULL;

    free(text);
    return site;
}
