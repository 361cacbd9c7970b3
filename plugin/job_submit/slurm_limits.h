/* This asks slurmctld for the limits that it has cached from the accounting database. Like all of
 * slurm_tables.h, it must not be called under slurmctld's locks. */
#pragma once

#include "planner/cluster/quota.h"
#include "plugin/slurm_release.h"

/* The caller frees both arrays, after a failure too. */
bool rf_accounting_load(struct rf_accounting *accounting);
