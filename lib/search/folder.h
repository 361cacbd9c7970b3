/* Where things lie in a search's folder, its locks and its log. Paths are for the caller to free.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/search/state.h"

/* A name as part of a path: letters, digits and a few signs, never only dots. */
char *rf_path_part(const char *name);

char *rf_log_path(const struct rf_search *search, const struct rf_attempt *attempt);
/* `entry` is a name within that try's folder, or "" for the folder. */
char *rf_try_path(const struct rf_search *search, const struct rf_attempt *attempt, uint32_t number,
                  const char *entry);

#define RF_CHECKPOINT "checkpoint"
#define RF_RESULT "result.json"
#define RF_OUTCOME "outcome.json"
#define RF_SUCCESSES "exited" /* It is there only until the outcome is. */
#define RF_EVENTS_FILE "%s/search.log"

/* The checkpoint that the attempt's next try starts from, or NULL. */
char *rf_resume_path(const struct rf_search *search, const struct rf_attempt *attempt);

enum rf_lock {
    RF_LOCK_CONTROLLER, /* held by `rankfit search` for as long as it runs */
    RF_LOCK_STATE,      /* held from reading the state to writing it */
    RF_LOCK_RUNNERS /* held by a controller and by all that it forks, until the last has ended */
};

/* A descriptor that holds the lock until it is closed, in forked children too. -1 after an error,
 * with errno EAGAIN if another has the lock and `waits` is false. */
int rf_folder_lock(const char *folder, enum rf_lock lock, bool waits, struct rf_message *error);
bool rf_folder_is_locked(const char *folder, enum rf_lock lock);

/* Appends a line to search.log, from which the controller shows it. */
void rf_search_log(const struct rf_search *search, const char *format, ...) RF_PRINTF(2);
