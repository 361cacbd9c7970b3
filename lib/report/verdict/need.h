/* What a rank's loader lacked, and what the next job should ask for.
 *
 * The CPUs follow from the CPU time that was used per second of not waiting for data. That is the
 * same however well the job was fed, so one report finds them, and the next one agrees. They rise
 * only after a wait, and fall only to a wider headroom, so noise does not move them. */
#pragma once

#include "lib/report/verdict/diagnosis.h"

enum rf_loader_trouble {
    RF_NO_TROUBLE, /* or none that the records show */
    RF_RESTARTS,   /* Most of the wait is for workers that start in each epoch. */
    RF_WAS_TUNING, /* The wait ended when the count had settled. */
    RF_LACKS_WORKERS,
    RF_LACKS_CPUS,
    RF_SLEEPS
};

enum rf_loader_trouble rf_loader_trouble_of(const struct rf_facts *facts);
/* Of steady state, at the loader's last count and without its turnover. It is an estimate where no
 * wait was measured. */
double rf_waiting_share(const struct rf_facts *facts);

/* Each is for one rank that loads. */
struct rf_need {
    enum rf_loader_trouble trouble;
    /* For --dp-workers=N, which gives as many workers as CPUs, and so has to cover both. */
    double workers;
    /* For --dp-workers=auto. They are fewer where the loader's count does not follow the CPUs. */
    double cpus;
    bool lacks_workers;  /* The loader's count is too low, whatever CPUs it gets. */
    bool lacks_rank_cpu; /* A spinning rank would take one of those CPUs from the workers. */
};

struct rf_need rf_need_of(const struct rf_facts *facts);
/* The planned workers, or in a job that asked for none those that were seen. */
double rf_present_workers(const struct rf_facts *facts);
/* Whether the GPUs were fed, and most of the CPUs could go. */
bool rf_cpus_were_idle(const struct rf_facts *facts);
/* Whether the count is the script's own, whatever --dp-workers says. */
bool rf_loader_was_left(const struct rf_loader_record *loader);

static inline bool rf_has_no_loader(const struct rf_facts *facts)
{
    return facts->metrics.trained.unsplit > 0 && isnan(facts->mean.data);
}
