#include "tests/planner/support/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "planner/request/nodelist.h"

struct rf_cluster *cluster_of(const node_group *groups, struct rf_cluster_tables rest)
{
    struct rf_text all = RF_TEXT(4096);
    struct rf_partition_record partition = {"gpu", all.data, NULL, {.is_default = true}};
    struct rf_cluster *cluster = NULL;
    char(*names)[RF_HOST_SIZE];
    size_t count = 1;

    for (const node_group *group = groups; group->name; group++) {
        count += rf_nodelist_count(group->name);
        rf_text_add(&all, "%s%s", all.length ? "," : "", group->name);
    }
    names = calloc(count, sizeof(*names));
    rest.nodes = calloc(count, sizeof(*rest.nodes));
    for (const node_group *group = groups; names && rest.nodes && group->name; group++) {
        for (uint32_t i = 0; rf_nodelist_host(group->name, i, names[rest.node_count]); i++) {
            rest.nodes[rest.node_count] = *group;
            rest.nodes[rest.node_count].name = names[rest.node_count];
            rest.node_count++;
        }
    }
    if (!rest.partition_count) {
        rest.partitions = &partition;
        rest.partition_count = 1;
    }
    if (names && rest.nodes)
        cluster = rf_cluster_create(&rest);
    free(names);
    free(rest.nodes);
    return cluster;
}
