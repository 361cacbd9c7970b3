/* A ledger holds GPU-seconds by what they went to, and its parts add up to its total. There is one
 * for each epoch, rank, world and job. Duty is the share of compute in its steady state, which is
 * the time within epochs, without validation and saving. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/records/records.h"

enum rf_ledger_part {
    RF_PART_COMPUTE,
    RF_PART_DATA,
    RF_PART_COLLECTIVES,
    RF_PART_VALIDATION,
    RF_PART_SAVING,
    RF_PART_STARTUP,
    RF_PART_IDLE,
    RF_PART_NOT_MEASURED,
    RF_LEDGER_PARTS
};

extern const struct rf_ledger_part_name {
    const char *key, *name;
    bool is_outside_epochs;
} rf_ledger_parts[RF_LEDGER_PARTS];

struct rf_ledger {
    double total;
    /* NAN where nothing was measured. The remainder is the part that is not measured. */
    double parts[RF_PART_NOT_MEASURED];
    struct rf_training_time steady;
};

struct rf_ledger rf_ledger_empty(void);
void rf_ledger_add(struct rf_ledger *sum, const struct rf_ledger *part);
/* For ranks that each drive several GPUs. */
void rf_ledger_multiply(struct rf_ledger *ledger, double factor);

/* The part of steady state that is divided into compute and waiting, as that of a loop without a
 * loader is not. Duty is compute over that. Both are NAN if there is none. */
double rf_split_seconds(const struct rf_training_time *time);
double rf_duty_of(const struct rf_training_time *time);

struct rf_ledger rf_ledger_of_steady_state(const struct rf_training_time *time);
/* With validation and saving. */
struct rf_ledger rf_ledger_of_training(const struct rf_training_time *time);
/* A rank holds one GPU, or its part of a shared one, from its start to its end. */
struct rf_ledger rf_ledger_of_rank(const struct rf_rank_record *rank);
struct rf_ledger rf_ledger_of_world(const struct rf_world_record *world);
/* It covers the job's allocations, of which what no rank has held is idle. A rank that drives
 * several GPUs counts for each. */
struct rf_ledger rf_ledger_of_job(const struct rf_records *records);

/* Adds "duty", that of the steady state, and "ledger". */
void rf_ledger_describe(const struct rf_ledger *ledger, json_object *object);
json_object *rf_ledger_json(const struct rf_ledger *ledger);
