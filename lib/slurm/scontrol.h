/* Running Slurm's commands, and reading what scontrol prints.
 *
 * rankfit asks through the commands, because they outlive an upgrade of Slurm as a link to libslurm
 * would not. scontrol describes each job, node and partition in an entry of Key=value words. */
#pragma once

#include "lib/base/child.h"
#include "lib/base/text.h"

struct rf_query {
    struct rf_capture capture;
    unsigned patience; /* If the caller sets it, the command is ended after this many seconds. */
};

/* Several queries can be under way at once. `command` is NULL-terminated. */
struct rf_query rf_query_start(const char *const *command);
struct rf_query rf_query_start_in(const char *const *command, char *const *environment);
/* What the command printed, for the caller to free; NULL, with its complaint, if it failed. */
char *rf_query_finish(struct rf_query query, struct rf_message *error);

#define RF_SCONTROL(...) rf_query_start((const char *const[]){"scontrol", __VA_ARGS__, NULL})

/* The first Key=value among an entry's words; `at` is NULL if there is none, or it is (null). */
struct rf_span rf_entry_field(struct rf_span entry, const char *key);
/* The same for the caller to free, and empty if there is none. */
char *rf_entry_copy(struct rf_span entry, const char *key);
/* 0 if it is missing or no number, such as UNLIMITED. */
uint32_t rf_entry_count(struct rf_span entry, const char *key);
/* From `scontrol show config`, which pads its lines; empty if it is missing, or is (null). */
struct rf_span rf_config_value(const char *config, const char *key);
/* [DAYS-]HH:MM:SS; 0 for anything else. */
double rf_duration_seconds(struct rf_span time);
/* From `scontrol show partition`: each job gets whole nodes. */
bool rf_partition_is_exclusive(struct rf_span entry);
/* From `scontrol show node`. It is 1 where slurm.conf counts cores as CPUs. */
uint32_t rf_node_cpus_per_core(struct rf_span entry);
