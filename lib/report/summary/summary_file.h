/* The file that holds a job's summary. It is one JSON object, whose first line has every member but
 * the last, "report". So the figures of thousands of jobs can be read without their reports. */
#pragma once

#include "lib/records/stamp.h"
#include "lib/report/verdict/ledger.h"

enum {
    RF_SUMMARY_BYTES = 4 << 20
};

/* Its texts are printable, or NULL. Its numbers are NAN or not negative. */
struct rf_summary {
    uint32_t id; /* 0 outside Slurm */
    uid_t user;  /* the folder's owner */
    char *cluster, *name, *partition, *submit_dir;
    char *training; /* see lib/node/training_name.h */
    enum rf_job_state state;
    double start, end, gpus;
    struct rf_ledger ledger;
    char *diagnosis;     /* a key of diagnosis.h, and never NULL */
    double lost_seconds; /* the GPU-seconds that it cost */
    double planned_workers, suggested_workers, cpus_for_auto; /* see verdict/need.h */
    double joules;                                            /* NAN unless every GPU gave it */
    bool is_pruned;
};

void rf_summary_clear(struct rf_summary *summary);

/* The summary and the records that it was made from. */
struct rf_summary_head {
    struct rf_summary summary;
    struct rf_stamp stamp;
    bool is_settled; /* The job and all its monitors had ended, so no record can grow. */
};

/* After true, the caller clears the head's summary. */
bool rf_summary_file_read(DIR *job, struct rf_summary_head *head);
/* The whole object, with every text made printable; NULL if it cannot be read. */
json_object *rf_summary_file_load(DIR *job);
/* Replaces the file at once, and leaves the folder's time as it was, which orders the jobs. It
 * fails, with errno set, in a folder that is not the caller's. */
bool rf_summary_file_write(DIR *job, const struct rf_summary_head *head, json_object *report);
/* Marks the caller's stored summary as pruned, in place, which works on a full disk too. */
bool rf_summary_file_seal(DIR *job);
/* The report's size in that file. */
size_t rf_summary_report_bytes(json_object *report);
