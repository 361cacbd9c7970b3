/* A diagnosis is one reason why GPU time is lost. It knows what it cost, how to say so, and what to
 * do about it; verdict.h chooses among them. They lie in three files: diagnosis_ending.c for a job
 * that failed or hangs, diagnosis_loader.c for the loader and its CPUs, and diagnosis_time.c for
 * the other parts of the ledger. What the loader needs is need.h's matter, whatever the diagnosis.
 * A new one is defined there, declared here, listed in verdict.c
 * and described in docs/report.md. */
#pragma once

#include "lib/report/figures.h"
#include "lib/report/verdict/metrics.h"

/* What a diagnosis looks at: a world, some worlds together, or the whole job. */
struct rf_facts {
    struct rf_job_metrics job;
    struct rf_metrics metrics;
    struct rf_averages mean;
};

struct rf_cost {
    double seconds;   /* of GPU time; 0 if the diagnosis does not hold */
    bool is_notable;  /* enough to keep a job from being healthy */
    bool is_estimate; /* good for a comparison, but no figure to report */
};

struct rf_diagnosis {
    const char *key;              /* for scripts: once given out, it keeps its meaning */
    const char *title;            /* NULL for "unknown" */
    const char *finding, *advice; /* NULL where `explain` words it, or there is none */
    struct rf_cost (*cost)(const struct rf_facts *facts);
    /* Adds the evidence to the report, and may replace the finding or the advice. */
    void (*explain)(const struct rf_facts *facts, json_object *report);
};

extern const struct rf_diagnosis rf_memory_ran_out, rf_failed, rf_hung;
extern const struct rf_diagnosis rf_cpu_starved, rf_too_few_workers, rf_storage_bound,
    rf_workers_restart, rf_cpus_idle;
extern const struct rf_diagnosis rf_gpus_idle, rf_startup_bound, rf_straggler_diagnosis,
    rf_communication_bound, rf_host_bound, rf_validation_bound, rf_saving_bound, rf_healthy,
    rf_unknown;

/* Of steady state: a shorter wait for data is no problem. */
#define RF_WAITS_FOR_DATA 0.1
/* Of a rank's time: a shorter wait for a CPU is not worth a word. */
#define RF_WAITS_FOR_CPU 0.1
/* Of a rank's steady state, in seconds: less says nothing of its steps. */
#define RF_TOO_SHORT 0.5
/* Of the time in steps: a GPU's rest that is notable, and a thread that hardly sleeps. */
#define RF_MUCH_REST 0.3
#define RF_BUSY_THREAD 0.8

/* The share of the GPU time in which the GPUs are known to have computed. */
double rf_fed_share(const struct rf_facts *facts);
/* It is a job's diagnosis only if nothing else is. */
bool rf_is_healthy(const struct rf_facts *facts);

/* A start-up that only a short training notices. */
bool rf_startup_is_brief(const struct rf_facts *facts);
/* A part of the ledger, with its unit. */
struct rf_figure rf_ledger_figure(const struct rf_facts *facts, double seconds);

/* As in "exited with status 1". */
struct rf_message rf_ending_text(const struct rf_process_end *ending);

/* Says what the loader did, if it has workers, or else what the CPUs did. */
void rf_tell_of_workers(const struct rf_facts *facts, json_object *report);
void rf_tell_of_cpus(const struct rf_facts *facts, json_object *report);
/* Adds the reason to the advice, and suggests a CPU for each rank's own thread. */
void rf_advise_of_rank_cpu(const char *reason, json_object *report);
void rf_add_advice(struct rf_message more, json_object *report);

#define RF_PERCENT(share) rf_figure_percent(share).text
#define RF_NUMBER(value) rf_figure_number(value).text
#define RF_EVIDENCE(report, ...) rf_json_append_text(report, "evidence", __VA_ARGS__)
#define RF_FINDING(report, ...) rf_json_add_text(report, "finding", rf_message_of(__VA_ARGS__).text)
#define RF_ADVICE(report, ...) rf_json_add_text(report, "advice", rf_message_of(__VA_ARGS__).text)
#define RF_MORE_ADVICE(report, ...) rf_add_advice(rf_message_of(__VA_ARGS__), report)
