/* What the rankfit command replies when the SPANK plugin runs it on the submitting machine.
 *
 * The command on a user's PATH may be of another release than the site's plugin, and a login node
 * may be upgraded at another time than the controller. So the caller gives its version of the
 * protocol in a variable, and each reply is a word of codec.h whose tag has that version too.
 * Raise the version when an argument, a key or a control value changes its meaning. */
#pragma once

#include "planner/request/request.h"

#define RF_PROTOCOL_VARIABLE "RANKFIT_PROTOCOL"
#define RF_PROTOCOL_VERSION "2"

#define RF_COMMAND_MISMATCH                                                           \
    "the rankfit command on PATH is of another release than Slurm's rankfit plugin; " \
    "put the cluster's own first on PATH"

/* `rankfit search-numbers FILE` replies with a struct rf_search_size. */
extern const struct rf_format rf_search_size_format;
/* `rankfit learn-workers` replies with a struct rf_learned. */
extern const struct rf_format rf_learned_format;
/* `rankfit plan-advice` replies with the least struct rf_job_size that the plan needs, or zeros.
 * The plan's sbatch flags follow on the same line, and the further lines are for the user. */
extern const struct rf_format rf_needs_format;

/* `object` is the struct of that format. */
struct rf_message rf_reply_of(const struct rf_format *format, const void *object);

/* For the command: whether `version`, the caller's RF_PROTOCOL_VARIABLE or NULL, is its own. */
static inline bool rf_protocol_check(const char *version, struct rf_message *error)
{
    return rf_span_is(rf_span_of(version), RF_PROTOCOL_VERSION) ||
           RF_FAIL(error, RF_COMMAND_MISMATCH);
}
