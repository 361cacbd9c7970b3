/* A job's summary: the few figures that `--dp-workers=auto` and the totals need, and its report.
 *
 * It is kept in the job's folder when the job ends, and is all that `rankfit prune` leaves there.
 * Records may still grow after that, and a job that is killed writes none. So a summary notes the
 * stamp of its records, and whoever finds it stale or missing makes it anew. Only the folder's
 * owner ever writes it, and nothing in it is trusted when it is read. */
#pragma once

#include "lib/report/summary/summary_file.h"

/* None of these asks Slurm: a job without an end counts as running while its records are fresh.
 * After true, the caller clears the summary. */

/* Reads the stored summary, or else makes it. */
bool rf_summary_of(const char *folder, struct rf_summary *summary);
/* False if the stored one is missing, damaged or stale. It writes nothing. */
bool rf_summary_read(const char *folder, struct rf_summary *summary);
/* Makes it from the records, and keeps it if the job is over and the caller's own. It takes their
 * bytes from `*budget`, unless that is NULL. False if there are none, or more than the budget. */
bool rf_summary_make(const char *folder, uint64_t *budget, struct rf_summary *summary);

/* For whoever may have ended the job. It does nothing if the summary is there, or not due yet. */
void rf_summary_close(const char *folder);
/* For a caller that has read the records itself, after it took `stamp`. It merges their epochs. */
void rf_summary_keep(const char *folder, struct rf_stamp stamp, struct rf_records *records);

/* The stored report, for a job whose records are gone or being pruned; else NULL. */
json_object *rf_summary_report(const char *folder);
/* Makes sure that the summary is on the disk and outlives the records. */
bool rf_summary_seal(const char *folder, struct rf_message *error);
