/* A child's environment as data: a list of NAME=VALUE that starts as a copy, is edited, and is
 * given to rf_child_start. The environment of this process stays as it is. */
#pragma once

#include "lib/base/string_list.h"
#include "planner/ranks/variables.h"

/* With NULL, it copies this process's. */
struct rf_strings rf_env_copy(char *const *entries);
/* Returns NULL if the variable is not set. */
const char *rf_env_get(const struct rf_strings *environment, const char *name);
void rf_env_set(struct rf_strings *environment, const char *name, const char *format, ...)
    RF_PRINTF(3);
/* A value that is there stands. */
void rf_env_default(struct rf_strings *environment, const char *name, const char *value);
void rf_env_unset(struct rf_strings *environment, const char *name);
/* Makes the changes that a function of the planner's decides on, such as rf_variables_withdraw. */
void rf_env_apply(struct rf_strings *environment, void (*decide)(struct rf_variables *variables));
