/* These are the symbols that slurmctld looks up in a job_submit plugin. Slurm's own header for them
 * is private. */
#pragma once

#include "plugin/slurm_release.h"

#pragma GCC visibility push(default)

extern const char plugin_name[];
extern const char plugin_type[];
extern const uint32_t plugin_version;

int init(void);
void fini(void);
int job_submit(job_desc_msg_t *job, uint32_t user, char **message);
int job_modify(job_desc_msg_t *changes, void *job, uint32_t user RF_JOB_MODIFY_MESSAGE);

#pragma GCC visibility pop
