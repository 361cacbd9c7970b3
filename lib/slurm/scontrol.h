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
/* Returns what the command printed, for the caller to free. If it failed, this returns NULL, and
 * puts its complaint in `error` unless that is NULL. */
char *rf_query_finish(struct rf_query query, struct rf_message *error);

#define RF_QUERY(...) rf_query_start((const char *const[]){__VA_ARGS__, NULL})
#define RF_SCONTROL(...) RF_QUERY("scontrol", __VA_ARGS__)

/* As lib/job/release.h counts it; 0 if Slurm's commands do not say. */
uint32_t rf_slurm_release(void);

/* Finds the first Key=value in an entry. `at` is NULL if there is none, or if it is (null). */
struct rf_span rf_entry_field(struct rf_span entry, const char *key);
/* Gives a copy of that value for the caller to free, which is empty if there is none. */
char *rf_entry_copy(struct rf_span entry, const char *key);
/* Gives 0 if the field is missing or is no number, as UNLIMITED is. */
uint32_t rf_entry_count(struct rf_span entry, const char *key);
/* Reads `scontrol show config`, which pads its lines. A missing value, or (null), is empty. */
struct rf_span rf_config_value(const char *config, const char *key);
/* Reads [DAYS-]HH:MM:SS, and gives 0 for anything else. */
double rf_duration_seconds(struct rf_span time);
/* Says of an entry of `scontrol show partition` whether each job gets whole nodes. */
bool rf_partition_is_exclusive(struct rf_span entry);
/* Reads an entry of `scontrol show node`, and gives 1 where slurm.conf counts cores as CPUs. */
uint32_t rf_node_cpus_per_core(struct rf_span entry);
