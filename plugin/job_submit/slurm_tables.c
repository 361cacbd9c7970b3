#include "plugin/job_submit/slurm_tables.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "lib/base/arithmetic.h"
#include "plugin/job_submit/slurm_limits.h"

struct answers {
    slurm_conf_t *conf;
    node_info_msg_t *nodes;
    partition_info_msg_t *partitions;
    reserve_info_msg_t *reservations;
};

static uint32_t if_set(uint32_t value)
{
    return value == NO_VAL || value == INFINITE ? 0 : value;
}

static struct rf_node_record node_of(const node_info_t *node)
{
    uint64_t reserved = node->mem_spec_limit < node->real_memory ? node->mem_spec_limit : 0;

    return (struct rf_node_record){
        .name = node->name,
        .gres = (node->node_state & NODE_STATE_BASE) == NODE_STATE_FUTURE ? NULL : node->gres,
        .features = node->features,
        .cpus = node->cpus_efctv ? node->cpus_efctv : node->cpus,
        /* slurm.conf may count cores as CPUs. */
        .cpus_per_core = node->sockets * node->cores == node->cpus ? 1 : node->threads,
        .memory = rf_saturate(node->real_memory - reserved),
        .is_out = (node->node_state & NODE_STATE_BASE) == NODE_STATE_DOWN ||
                  node->node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL),
    };
}

/* A partition's own setting, per CPU or per node, replaces the cluster's. */
static uint32_t memory_setting(uint64_t own, uint64_t of_cluster, bool per_cpu)
{
    uint64_t setting = own & ~MEM_PER_CPU && own < NO_VAL64 ? own : of_cluster;

    return setting < NO_VAL64 && ((setting & MEM_PER_CPU) != 0) == per_cpu
               ? rf_saturate(setting & ~MEM_PER_CPU)
               : 0;
}

static uint32_t cpus_per_gpu_in(void *job_defaults)
{
    void *entries = job_defaults ? slurm_list_iterator_create(job_defaults) : NULL;
    const job_defaults_t *entry;
    uint32_t cpus = 0;

    while (entries && (entry = slurm_list_next(entries)))
        if (entry->type == JOB_DEF_CPU_PER_GPU && entry->value <= RF_MAX_CPUS_PER_NODE)
            cpus = (uint32_t)entry->value;
    if (entries)
        slurm_list_iterator_destroy(entries);
    return cpus;
}

static struct rf_partition_record partition_of(const partition_info_t *partition,
                                               const slurm_conf_t *conf)
{
    uint32_t cpus_per_gpu = cpus_per_gpu_in(partition->job_defaults_list);
    uint64_t most_memory = partition->max_mem_per_cpu;
    struct rf_partition_settings settings = {
        .is_default = partition->flags & PART_FLAG_DEFAULT,
        .exclusive =
            (partition->max_share & ~SHARED_FORCE) == 0 || partition->flags & RF_EXCLUSIVE_TOPOLOGY,
        .min_nodes = if_set(partition->min_nodes),
        .max_nodes = if_set(partition->max_nodes),
        .max_cpus_per_node = if_set(partition->max_cpus_per_node),
        .max_memory_per_node = memory_setting(most_memory, conf->max_mem_per_cpu, false),
        .max_memory_per_cpu = memory_setting(most_memory, conf->max_mem_per_cpu, true),
        .default_memory_per_cpu =
            memory_setting(partition->def_mem_per_cpu, conf->def_mem_per_cpu, true),
        .default_cpus_per_gpu =
            cpus_per_gpu ? cpus_per_gpu : cpus_per_gpu_in(conf->job_defaults_list),
    };

    return (struct rf_partition_record){partition->name, partition->nodes, partition->qos_char,
                                        settings};
}

static void fill_tables(const struct answers *answers, struct rf_cluster_tables *tables)
{
    /* A node that Slurm hides keeps its place, without a name. */
    for (uint32_t i = 0; i < answers->nodes->record_count; i++)
        if (answers->nodes->node_array[i].name)
            tables->nodes[tables->node_count++] = node_of(&answers->nodes->node_array[i]);
    for (uint32_t i = 0; i < answers->partitions->record_count; i++)
        tables->partitions[tables->partition_count++] =
            partition_of(&answers->partitions->partition_array[i], answers->conf);
    for (uint32_t i = 0; i < answers->reservations->record_count; i++) {
        const reserve_info_t *reservation = &answers->reservations->reservation_array[i];
        bool confines = !(reservation->flags & (RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES));

        tables->reservations[tables->reservation_count++] = (struct rf_reservation_record){
            reservation->name, confines ? reservation->node_list : NULL,
            rf_reserved_cpus(rf_span_of(reservation->tres_str)),
            reservation->start_time <= time(NULL) && time(NULL) < reservation->end_time};
    }
    tables->hides_cloud_nodes = RF_HIDES_CLOUD_NODES(answers->conf);
}

static struct rf_cluster *cluster_of(const struct answers *answers)
{
    struct rf_cluster_tables tables = {
        .nodes = calloc(answers->nodes->record_count + 1, sizeof(*tables.nodes)),
        .partitions = calloc(answers->partitions->record_count + 1, sizeof(*tables.partitions)),
        .reservations =
            calloc(answers->reservations->record_count + 1, sizeof(*tables.reservations)),
    };
    struct rf_cluster *cluster = NULL;

    if (tables.nodes && tables.partitions && tables.reservations &&
        (!(answers->conf->accounting_storage_enforce & RF_ENFORCE_LIMITS) ||
         rf_accounting_load(&tables.accounting))) {
        fill_tables(answers, &tables);
        cluster = rf_cluster_create(&tables);
    }
    free(tables.nodes);
    free(tables.partitions);
    free(tables.reservations);
    free(tables.accounting.qos);
    free(tables.accounting.associations);
    return cluster;
}

struct rf_cluster *rf_cluster_load(void)
{
    struct answers answers = {0};
    struct rf_cluster *cluster = NULL;
    int cause;

    if (slurm_load_ctl_conf(0, &answers.conf) == SLURM_SUCCESS && answers.conf &&
        slurm_load_partitions(0, &answers.partitions, SHOW_ALL | SHOW_LOCAL) == SLURM_SUCCESS &&
        answers.partitions &&
        slurm_load_node(0, &answers.nodes, SHOW_ALL | SHOW_LOCAL | SHOW_FUTURE) == SLURM_SUCCESS &&
        answers.nodes && slurm_load_reservations(0, &answers.reservations) == SLURM_SUCCESS &&
        answers.reservations)
        cluster = cluster_of(&answers);
    cause = errno;
    slurm_free_conf(answers.conf);
    slurm_free_partition_info_msg(answers.partitions);
    slurm_free_node_info_msg(answers.nodes);
    slurm_free_reservation_info_msg(answers.reservations);
    errno = cause;
    return cluster;
}
