#include "planner/cluster/partitions.h"

#include <string.h>

#define NO_GPUS "no partition has GPUs; slurm.conf needs Gres=gpu:N on its nodes"

static bool may_have_gpus(const struct rf_live_partition *partition)
{
    return partition->shape_count || partition->hides_nodes;
}

struct rf_message rf_partitions_suggest(const struct rf_cluster *cluster)
{
    struct rf_text names = RF_TEXT(200);

    for (uint32_t i = 0; i < cluster->partition_count; i++)
        if (may_have_gpus(&cluster->partitions[i]))
            rf_text_add(&names, "%s%s", names.length ? ", " : "",
                        cluster->partitions[i].group.name);
    return names.length ? rf_message_of("use --partition with one of: %s", names.data)
                        : rf_message_of("%s", NO_GPUS);
}

static const struct rf_live_partition *named(const struct rf_cluster *cluster, struct rf_span name)
{
    for (uint32_t i = 0; i < cluster->partition_count; i++)
        if (rf_span_is(name, cluster->partitions[i].group.name))
            return &cluster->partitions[i];
    return NULL;
}

static void add(struct rf_partitions *partitions, const struct rf_live_partition *partition)
{
    for (uint32_t i = 0; i < partitions->count; i++)
        if (partitions->list[i] == partition)
            return;
    if (partitions->count < RF_MAX_POSSIBLE_PARTITIONS)
        partitions->list[partitions->count++] = partition;
}

static bool find_listed(const struct rf_cluster *cluster, const char *names,
                        struct rf_partitions *partitions, struct rf_message *error)
{
    struct rf_span rest = {names, strnlen(names, RF_MAX_OPTION_LENGTH)}, name;

    for (uint32_t listed = 0; rf_span_next(&rest, ",", &name); listed++) {
        const struct rf_live_partition *partition = named(cluster, name);

        if (listed == RF_MAX_LISTED_PARTITIONS)
            return RF_FAIL(error, "--partition lists more than %d partitions; shorten the list",
                           RF_MAX_LISTED_PARTITIONS);
        if (partition)
            add(partitions, partition);
        else if (!partitions->left_out.text[0])
            rf_message_set(&partitions->left_out, "%s partition '%.*s'",
                           cluster->is_described ? "rankfit.conf does not describe" : "there is no",
                           RF_SHOWN(name));
    }
    return partitions->count > 0 ||
           RF_FAIL(error, "%s; %s", partitions->left_out.text, rf_partitions_suggest(cluster).text);
}

static const struct rf_live_partition *
default_of(const struct rf_site *site, const struct rf_cluster *cluster, bool keeps_tasks)
{
    const struct rf_live_partition *of_site = NULL, *of_slurm = NULL;

    for (uint32_t i = 0; !of_site && i < site->partition_count; i++)
        if (site->partitions[i].is_default)
            of_site = named(cluster, rf_span_of(site->partitions[i].name));
    for (uint32_t i = 0; i < cluster->partition_count; i++)
        if (cluster->partitions[i].settings.is_default && may_have_gpus(&cluster->partitions[i]))
            of_slurm = &cluster->partitions[i];
    return of_slurm && (keeps_tasks || !of_site) ? of_slurm : of_site;
}

bool rf_partitions_find(const struct rf_site *site, const struct rf_cluster *cluster,
                        const struct rf_job_flags *job_flags, bool keeps_tasks,
                        struct rf_partitions *partitions, struct rf_message *error)
{
    const struct rf_live_partition *preferred;

    partitions->count = 0;
    partitions->left_out.text[0] = '\0';
    if (job_flags->partitions)
        return find_listed(cluster, job_flags->partitions, partitions, error);
    preferred = default_of(site, cluster, keeps_tasks);
    for (uint32_t i = 0; i < cluster->partition_count; i++)
        if (preferred ? preferred == &cluster->partitions[i]
                      : may_have_gpus(&cluster->partitions[i]))
            add(partitions, &cluster->partitions[i]);
    if (partitions->count == 0)
        return RF_FAIL(error, "%s", NO_GPUS);
    return partitions->count == 1 || keeps_tasks ||
           RF_FAIL(error, "there is no default partition with GPUs; %s",
                   rf_partitions_suggest(cluster).text);
}
