/* The doctor's checks, in the order in which they run. Each knows which machines it is for. */
#ifndef RANKFIT_CLI_DOCTOR_CHECKS_H
#define RANKFIT_CLI_DOCTOR_CHECKS_H

#include "cli/doctor/findings.h"
#include "cli/doctor/survey.h"

typedef void rf_check(struct rf_survey *machine, struct rf_findings *findings);

rf_check rf_check_slurm;
rf_check rf_check_job_submit;
rf_check rf_check_spank;
rf_check rf_check_programs;
rf_check rf_check_site;
rf_check rf_check_submission;
rf_check rf_check_report_dir;
rf_check rf_check_backends;

#endif
