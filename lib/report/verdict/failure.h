/* Finds out whether a job failed, which rank is to blame, and whether it lacked memory. One rank's
 * end takes the others down, so the rank to blame is the first with a reason of its own. A job that
 * was told to end has not failed, nor has one that trained again afterwards. */
#pragma once

#include "lib/records/records.h"

enum rf_lack {
    RF_LACKS_NOTHING,
    RF_LACKS_MEMORY,
    RF_LACKS_GPU_MEMORY,
    RF_LACKS_SHARED_MEMORY
};

struct rf_failure {
    const struct rf_world_record *world; /* NULL if nothing has failed */
    const struct rf_rank_record *rank;
    /* The rank's own, or with `is_of_task` that of its launcher or script, where no more is known.
     * NULL if there is none, or if it was no failure. */
    const struct rf_process_end *ending;
    bool is_of_task;
    enum rf_lack lack;
    const struct rf_node_record *node; /* the rank's, or NULL */
    bool is_in_slurm;
    /* The GPU time that is surely lost: the world's start-up, which must be paid again, and its
     * time from the failure on. Its training is left out, as a program can save in ways that no
     * record shows. NAN if the start-up is not known. */
    double lost_seconds;
};

struct rf_failure rf_failure_of_world(const struct rf_records *records,
                                      const struct rf_world_record *world);
/* A search has failed only if each of its worlds has. */
struct rf_failure rf_failure_of_job(const struct rf_records *records);
/* NULL unless the job's last batch script has failed, which a side step may have caused. */
const struct rf_process_end *rf_script_failure(const struct rf_records *records);
