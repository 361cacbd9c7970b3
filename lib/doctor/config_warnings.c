#include "lib/doctor/config_warnings.h"

#include "lib/node/rendezvous.h"

size_t rf_config_warnings(const struct rf_partition *partition,
                          struct rf_config_warning warnings[RF_MOST_CONFIG_WARNINGS])
{
    struct rf_port_range ephemeral = rf_ephemeral_ports();
    size_t count = 0;

    if (partition->cpus_per_node / partition->threads_per_core < partition->gpus_per_node)
        warnings[count++] = (struct rf_config_warning){
            "few_cores",
            "count threads in CpusPerNode, not cores",
            {"fewer cores than GPUs, so no job can use all of a node's GPUs"},
        };
    if (partition->ports.first >= ephemeral.first && partition->ports.last <= ephemeral.last) {
        warnings[count].code = "ephemeral_ports";
        warnings[count].fix = "choose a range outside them";
        rf_message_set(&warnings[count++].cause,
                       "PortRange lies within the kernel's ephemeral ports, %u-%u, where any "
                       "connection may take one",
                       ephemeral.first, ephemeral.last);
    }
    return count;
}
