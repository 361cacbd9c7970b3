/* Finds the CPUs that a Slurm step really has on this node, in the kernel's numbers. Slurm tells a
 * task only its own mask, the other tasks' masks, and cores in a numbering of its own. */
#pragma once

#include <hwloc.h>

#include "lib/node/step_facts.h"

/* Widens `cpus` from one task's affinity mask to the step's. Evidence that does not agree with the
 * mask is ignored, so the result never leaves the step. */
void rf_step_cpus_widen(hwloc_topology_t topology, const struct rf_step_facts *step,
                        hwloc_bitmap_t cpus);
