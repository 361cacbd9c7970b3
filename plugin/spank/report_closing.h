/* The submitting process's part in reports. The rankfit command does the reading and writing. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>
#include <stdint.h>

/* For --dp-workers=auto: tells job_submit what the user's reports suggest. */
void rf_reporting_hand_over(spank_t spank);

/* This srun or salloc makes a job with a request, and so will close its report. */
void rf_report_closing_expect(bool is_quiet);
/* For srun, which does not put the id into its environment as salloc does. */
void rf_report_closing_set_job(uint32_t id);
void rf_report_closing_run(void);
