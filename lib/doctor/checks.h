/* The doctor's checks, in the order in which they run. Each knows which machines it is for. */
#pragma once

#include "lib/doctor/findings.h"
#include "lib/doctor/survey.h"

typedef void rf_check(struct rf_survey *machine, struct rf_findings *findings);

rf_check rf_check_slurm;
rf_check rf_check_job_submit;
rf_check rf_check_spank;
rf_check rf_check_programs;
rf_check rf_check_site;
rf_check rf_check_submission;
rf_check rf_check_report_dir;
rf_check rf_check_backends;
