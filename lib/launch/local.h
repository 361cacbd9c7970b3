#pragma once

#include "lib/launch/worlds.h"
#include "lib/node/binding.h"

struct rf_machine {
    hwloc_topology_t topology; /* NULL if hwloc cannot read it */
    hwloc_bitmap_t cpus;       /* that this process may use */
    uint32_t cpu_count;
    uint32_t gpu_count;
};

/* Afterwards one of the variables lists the GPUs, if there are any. */
bool rf_machine_find_gpus(uint32_t *count, struct rf_message *error);
void rf_machine_find_cpus(struct rf_machine *machine);
void rf_machine_clear(struct rf_machine *machine);

/* Creates the run's worlds as processes on this machine, within its visible GPUs and this
 * process's CPUs. Returns an exit status, after printing any error. */
int rf_local_prepare(struct rf_run *run);
