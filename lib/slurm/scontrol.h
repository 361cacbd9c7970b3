/* Asking Slurm through scontrol, which outlives an upgrade as libslurm would not. */
#pragma once

#include <sys/types.h>

#include "lib/base/text.h"

struct rf_query {
    pid_t pid;
    int output;
    int start_error;
    int64_t started;
    unsigned patience; /* if the caller sets it, the seconds after which the command is ended */
};

/* Several queries can be under way at once. `command` is NULL-terminated. */
struct rf_query rf_query_start(const char *const *command);
/* What the command printed, for the caller to free; NULL, with its complaint, if it failed. */
char *rf_query_finish(struct rf_query query, struct rf_message *error);

#define RF_SCONTROL(...) rf_query_start((const char *const[]){"scontrol", __VA_ARGS__, NULL})

/* The first Key=value among a record's words; `at` is NULL if there is none, or it is (null). */
struct rf_span rf_record_field(struct rf_span record, const char *key);
/* 0 if it is missing or no number, such as UNLIMITED. */
uint32_t rf_record_count(struct rf_span record, const char *key);
/* From `scontrol show config`, which pads its lines; empty if it is missing, or is (null). */
struct rf_span rf_config_value(const char *config, const char *key);
/* [DAYS-]HH:MM:SS; 0 for anything else. */
double rf_duration_seconds(struct rf_span time);
/* From `scontrol show partition`: each job gets whole nodes. */
bool rf_partition_is_exclusive(struct rf_span record);
/* From `scontrol show node`. It is 1 where slurm.conf counts cores as CPUs. */
uint32_t rf_node_cpus_per_core(struct rf_span record);
