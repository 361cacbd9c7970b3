/* The rules that name a job's trouble, and the worker count to try next. docs/report.md has them.
 */
#pragma once

#include "lib/report/signs.h"

#define RF_STARTUP_DOMINATES 0.4

/* What the whole job adds to the signs. NAN where it is not known. */
struct rf_setting {
    double utilisation;
    double cpus_per_gpu; /* granted by Slurm */
    double shortfall;
};

struct rf_verdict {
    enum rf_diagnosis diagnosis;
    struct rf_setting setting;
    struct rf_signs signs; /* of the worlds that have it */
    size_t world_count;
    struct rf_shares shares;
    double workers;   /* to submit next; NAN if the records cannot tell */
    double rank_cpus; /* NAN to leave them */
};

/* A loader that waits for a CPU then is kept off those that it has. */
bool rf_left_cpus_unused(const struct rf_verdict *verdict);

struct rf_verdict rf_diagnose(const struct rf_signs *signs, const struct rf_setting *setting);
/* The trouble that cost most GPU time, if it cost enough; else that of all worlds together. */
struct rf_verdict rf_diagnose_job(const struct rf_records *records);
