#include "lib/slurm/cluster_text.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/string_list.h"
#include "lib/slurm/accounting.h"
#include "lib/slurm/scontrol.h"

struct reader {
    const char *config;
    struct rf_cluster_tables tables;
    struct rf_strings texts; /* that the tables point to */
};

bool rf_cluster_ask(struct rf_cluster_text *text, unsigned timeout, struct rf_message *error)
{
    struct rf_query queries[] = {
        RF_SCONTROL("show", "config"),
        RF_SCONTROL("--all", "--oneliner", "show", "partition"),
        RF_SCONTROL("--all", "--future", "--oneliner", "show", "node"),
        RF_SCONTROL("--oneliner", "show", "reservation"),
    };
    char **texts[] = {&text->config, &text->partitions, &text->nodes, &text->reservations};

    for (size_t i = 0; i < RF_COUNT_OF(queries); i++) {
        queries[i].patience = timeout;
        *texts[i] = rf_query_finish(queries[i], texts[i] == &text->reservations ? NULL : error);
    }
    return text->config && text->partitions && text->nodes;
}

void rf_cluster_text_clear(struct rf_cluster_text *text)
{
    free(text->config);
    free(text->partitions);
    free(text->nodes);
    free(text->reservations);
}

static const char *field(struct reader *reader, struct rf_span entry, const char *key)
{
    return rf_strings_add(&reader->texts, rf_entry_copy(entry, key));
}

/* Moves to the next line that describes a thing with that key. */
static bool next_entry(struct rf_span *rest, const char *key, struct rf_span *entry)
{
    while (rf_span_next(rest, "\n", entry))
        if (rf_entry_field(*entry, key).length)
            return true;
    return false;
}

static bool lists(struct rf_span list, const char *word)
{
    struct rf_span item;

    while (rf_span_next(&list, ",", &item))
        if (rf_span_is_any_case(item, word))
            return true;
    return false;
}

/* A state is written as in IDLE+DRAIN, and may end in a sign. */
static bool has_any(struct rf_span state, const char *choices)
{
    struct rf_span word;
    uint32_t unused;

    while (rf_span_next(&state, "+*~#%$@^!-", &word))
        if (rf_span_to_choice(word, choices, &unused))
            return true;
    return false;
}

static void read_nodes(struct reader *reader, struct rf_span rest)
{
    struct rf_span node;
    size_t count = 0;

    while (next_entry(&rest, "NodeName", &node)) {
        uint32_t usable_cpus = rf_entry_count(node, "CPUEfctv");
        uint32_t memory = rf_entry_count(node, "RealMemory");
        struct rf_span state = rf_entry_field(node, "State");

        *RF_APPEND(reader->tables.nodes, count) = (struct rf_node_record){
            .name = field(reader, node, "NodeName"),
            .gres = rf_span_skip(&state, "FUTURE") ? NULL : field(reader, node, "Gres"),
            .features = field(reader, node, "AvailableFeatures"),
            .cpus = usable_cpus ? usable_cpus : rf_entry_count(node, "CPUTot"),
            .cpus_per_core = rf_node_cpus_per_core(node),
            .memory = memory - rf_min(memory, rf_entry_count(node, "MemSpecLimit")),
            .is_out = has_any(rf_entry_field(node, "State"), "down|drain|fail"),
        };
    }
    reader->tables.node_count = rf_saturate(count);
}

/* A partition's own setting, per CPU or per node, replaces the cluster's. */
static uint32_t memory_setting(const char *config, struct rf_span partition, const char *prefix,
                               const char *unit)
{
    struct rf_message key = rf_message_of("%sMemPer%s", prefix, unit);
    uint32_t value = rf_entry_count(partition, key.text);

    if (!rf_entry_count(partition, rf_message_of("%sMemPerCPU", prefix).text) &&
        !rf_entry_count(partition, rf_message_of("%sMemPerNode", prefix).text))
        rf_span_to_count(rf_config_value(config, key.text), UINT32_MAX, &value);
    return value;
}

static uint32_t cpus_per_gpu_in(struct rf_span job_defaults)
{
    struct rf_span entry;
    uint32_t cpus = 0;

    while (rf_span_next(&job_defaults, ",", &entry))
        if (rf_span_skip(&entry, "DefCpuPerGPU="))
            rf_span_to_count(entry, RF_MAX_CPUS_PER_NODE, &cpus);
    return cpus;
}

static struct rf_partition_settings settings_of(const char *config, struct rf_span partition)
{
    uint32_t cpus_per_gpu = cpus_per_gpu_in(rf_entry_field(partition, "JobDefaults"));

    return (struct rf_partition_settings){
        .is_default = rf_span_is(rf_entry_field(partition, "Default"), "YES"),
        .exclusive = rf_partition_is_exclusive(partition),
        .min_nodes = rf_entry_count(partition, "MinNodes"),
        .max_nodes = rf_entry_count(partition, "MaxNodes"),
        .max_cpus_per_node = rf_entry_count(partition, "MaxCPUsPerNode"),
        .max_memory_per_node = memory_setting(config, partition, "Max", "Node"),
        .max_memory_per_cpu = memory_setting(config, partition, "Max", "CPU"),
        .default_memory_per_cpu = memory_setting(config, partition, "Def", "CPU"),
        .default_cpus_per_gpu =
            cpus_per_gpu ? cpus_per_gpu : cpus_per_gpu_in(rf_config_value(config, "JobDefaults")),
    };
}

static void read_partitions(struct reader *reader, struct rf_span rest)
{
    struct rf_span partition;
    size_t count = 0;

    while (next_entry(&rest, "PartitionName", &partition))
        *RF_APPEND(reader->tables.partitions, count) = (struct rf_partition_record){
            field(reader, partition, "PartitionName"), field(reader, partition, "Nodes"),
            field(reader, partition, "QoS"), settings_of(reader->config, partition)};
    reader->tables.partition_count = rf_saturate(count);
}

static void read_reservations(struct reader *reader, struct rf_span rest)
{
    struct rf_span reservation;
    size_t count = 0;

    while (next_entry(&rest, "ReservationName", &reservation)) {
        struct rf_span flags = rf_entry_field(reservation, "Flags");
        bool confines = !lists(flags, "FLEX") && !lists(flags, "ANY_NODES");

        *RF_APPEND(reader->tables.reservations, count) = (struct rf_reservation_record){
            field(reader, reservation, "ReservationName"),
            confines ? field(reader, reservation, "Nodes") : NULL,
            rf_reserved_cpus(rf_entry_field(reservation, "TRES")),
            rf_span_is(rf_entry_field(reservation, "State"), "ACTIVE")};
    }
    reader->tables.reservation_count = rf_saturate(count);
}

struct rf_cluster *rf_cluster_of_text(const struct rf_cluster_text *text)
{
    struct rf_span version = rf_config_value(text->config, "SLURM_VERSION");
    struct reader reader = {.config = text->config};
    struct rf_cluster_tables *tables = &reader.tables;
    struct rf_cluster *cluster;

    read_nodes(&reader, rf_span_of(text->nodes));
    read_partitions(&reader, rf_span_of(text->partitions));
    read_reservations(&reader, rf_span_of(text->reservations));
    tables->hides_cloud_nodes = rf_span_compare(version, rf_span_of("23.02")) < 0 &&
                                !lists(rf_config_value(text->config, "PrivateData"), "cloud");
    if (lists(rf_config_value(text->config, "AccountingStorageEnforce"), "limits"))
        tables->accounting = rf_accounting_ask(rf_config_value(text->config, "ClusterName"));
    cluster = rf_cluster_create(tables);
    if (!cluster)
        rf_out_of_memory();
    free(tables->nodes);
    free(tables->partitions);
    free(tables->reservations);
    free(tables->accounting.qos);
    free(tables->accounting.associations);
    rf_strings_clear(&reader.texts);
    return cluster;
}
