/* The doctor's checks. Each knows which roles it is for, and adds its findings. A new check is
 * declared here, and listed in doctor.c. */
#pragma once

#include "lib/doctor/findings.h"
#include "lib/doctor/installation.h"

typedef void rf_check(struct rf_installation *machine, struct rf_findings *findings);

rf_check rf_check_slurm;
rf_check rf_check_job_submit;
rf_check rf_check_spank;
rf_check rf_check_programs;
rf_check rf_check_site;
rf_check rf_check_submission;
rf_check rf_check_report_dir;
rf_check rf_check_backends;
rf_check rf_check_wheel_parts;
rf_check rf_check_wheel_cluster;

/* Runs one of rankfit's programs, which must be of this version. */
void rf_check_version(const struct rf_installation *machine, const char *path,
                      struct rf_findings *findings);
/* The path of `name` in the site-packages where pip has installed this command. */
struct rf_path rf_wheel_path(const char *name);

/* Warns of what a line of the rankfit.conf at `path` may say, though its admin can hardly have
 * meant it. `rankfit config check` shows these warnings too. */
void rf_check_partition(const struct rf_partition *line, const char *path,
                        struct rf_findings *findings);
