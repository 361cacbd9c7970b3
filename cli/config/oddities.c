#include "cli/config/oddities.h"

#include "planner/host/rendezvous.h"

size_t rf_partition_oddities(const struct rf_partition *partition,
                             struct rf_oddity oddities[RF_MOST_ODDITIES])
{
    struct rf_port_range ephemeral = rf_ephemeral_ports();
    size_t count = 0;

    if (partition->cpus_per_node / partition->threads_per_core < partition->gpus_per_node)
        oddities[count++] = (struct rf_oddity){
            "few_cores",
            "count threads in CpusPerNode, not cores",
            {"fewer cores than GPUs, so no job can use all of a node's GPUs"},
        };
    if (partition->ports.first >= ephemeral.first && partition->ports.last <= ephemeral.last) {
        oddities[count].code = "ephemeral_ports";
        oddities[count].fix = "choose a range outside them";
        rf_message_set(&oddities[count++].cause,
                       "PortRange lies within the kernel's ephemeral ports, %u-%u, where any "
                       "connection may take one",
                       ephemeral.first, ephemeral.last);
    }
    return count;
}
