/* Finds and makes the folders of records. They lie in the site's ReportDir if the user can have a
 * folder there, and else in their own. Paths are for the caller to free, and NULL after a failure.
 *
 *     ReportDir/USER/, or XDG_STATE_HOME/rankfit/
 *       job-ID-CLUSTER/, or outside Slurm run-TIME-HOST-PID/
 *         job-*.jsonl, grant-*.jsonl, end-*.jsonl, summary.json
 *         notice-*                     what has been told while the job ran
 *         search-ID                    a link to each search that the job has served
 *         LAUNCH/                      one per batch script, step or world
 *           launch-*.jsonl, monitor-*.jsonl, progress-*.jsonl
 *           asked, cancelled           see agent/monitor/cancellation.h
 *           ended/task-*               for each task of `rankfit measure` that has ended
 */
#pragma once

#include <sys/types.h>

#include "lib/base/text.h"

#define RF_NOTICE_PREFIX "notice-"
#define RF_ENDED_TASKS_FOLDER "ended"
#define RF_JOB_FOLDER_PREFIX "job-%u-"
#define RF_SCRIPT_FOLDER "script-%u"
#define RF_CANCELLED_MARK "cancelled"
#define RF_SEARCH_LINK_PREFIX "search-"

/* Or the number, where it has no name. Valid until the next call. */
const char *rf_user_name(uid_t user);
/* These two make nothing. Without `heeds_xdg` it is where a job under --export=NONE writes. */
char *rf_state_folder(bool heeds_xdg);
char *rf_user_folder_in(const char *report_dir);

/* Makes the folder of the Slurm job that this process is in, or one for a run outside Slurm. A
 * folder from well before `start` is an earlier job's of the same id, and is set aside. */
char *rf_job_folder_open(double start, struct rf_message *error);
char *rf_launch_folder_open(const char *job_folder, const char *name);

/* Whether the path's name is that of a job's or a run's folder. */
bool rf_is_job_folder(const char *path);
/* Whether a byte cannot be written there for want of room; errno then has the cause. It tries only
 * in a folder of the caller's own. */
bool rf_folder_is_full(const char *folder);
