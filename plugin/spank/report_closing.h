/* A job that srun or salloc has made has no batch script whose end would close its report. So they
 * run `rankfit close-report` as they exit, which marks the job's end and prints its summary. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

/* For every srun and salloc. Whether the job was measured is settled at the exit. */
void rf_report_closing_expect(bool in_job, bool is_quiet);
/* For srun, which does not put the id into its environment as salloc does. */
void rf_report_closing_note_step(spank_t spank);
void rf_report_closing_run(void);
