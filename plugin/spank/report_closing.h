/* A job that srun or salloc has made has no batch script whose end would close its report. So they
 * run `rankfit close-report` as they exit, which marks the job's end and prints its summary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* This srun or salloc makes a job with a request, and so will close its report. */
void rf_report_closing_expect(bool is_quiet);
/* For srun, which does not put the id into its environment as salloc does. */
void rf_report_closing_set_job(uint32_t id);
void rf_report_closing_run(void);
