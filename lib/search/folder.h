/* Where things lie in a search's folder, and its locks and its log.
 *
 * Each attempt has a log, candidates/N-NAME/rungR.log, and beside that a folder rungR-tryT for each
 * try. All processes of a search write what happens to search.log, from which the controller shows
 * it, as they may be jobs on other nodes. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/search/state.h"

/* This is in a candidate's folder, for whatever else the candidate writes in any rung. */
#define RF_OUTPUT "output"
/* These are in a try's folder. */
#define RF_CHECKPOINT "checkpoint"
#define RF_RESULT "result.json"
#define RF_OUTCOME "outcome.json"
#define RF_SUCCESSES "exited" /* This is removed once the outcome is stored. */

#define RF_FINAL_TARGET "final_target" /* a key of the result */

enum {
    RF_LARGEST_RESULT = 16 << 20
};

/* Makes a name fit for a path: it keeps letters, digits and a few marks, and never only dots. */
struct rf_path rf_path_part(const char *name);
struct rf_path rf_candidate_path(const struct rf_search *search, const struct rf_attempt *attempt,
                                 const char *entry);
struct rf_path rf_log_path(const struct rf_search *search, const struct rf_attempt *attempt);
/* `entry` is a name within the folder of the attempt's latest try, or "" for that folder. */
struct rf_path rf_try_path(const struct rf_search *search, const struct rf_attempt *attempt,
                           const char *entry);
struct rf_path rf_checkpoint_path(const struct rf_search *search, const struct rf_attempt *attempt,
                                  uint32_t try_number);
/* Whether the candidate is known to size its schedule by the final target. */
bool rf_follows_final(const struct rf_search *search, const struct rf_attempt *done);
/* Gives the checkpoint that the attempt's next try starts from, or an empty path if there is none,
 * it has been pruned, or its schedule is for another final target. */
struct rf_path rf_resume_path(const struct rf_search *search, const struct rf_attempt *attempt);

enum rf_lock {
    RF_LOCK_CONTROLLER, /* `rankfit search` holds it for as long as it runs. */
    RF_LOCK_STATE,      /* Whoever reads the state to change it holds this until it is written. */
    RF_LOCK_RUNNERS,    /* A controller and all that it forks hold it, until the last has ended. */
    RF_LOCK_READINGS    /* A runner holds it while it adds one; see readings.h. */
};

/* Returns a descriptor that holds the lock until it is closed, in forked children too. After an
 * error it returns -1, with errno EAGAIN if another has the lock and `waits` is false. */
int rf_folder_lock(const char *folder, enum rf_lock lock, bool waits, struct rf_message *error);
bool rf_folder_is_locked(const char *folder, enum rf_lock lock);

struct rf_path rf_search_log_path(const char *folder);
/* A line that cannot be appended to search.log becomes a notice. */
void rf_search_log(const struct rf_search *search, const char *format, ...) RF_PRINTF(2);
