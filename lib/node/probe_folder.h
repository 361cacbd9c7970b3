/* Finds the probe's Python files, for the programs that start tasks. A task loads the probe from
 * the first folder on its PYTHONPATH, and a container has to be shown that folder. */
#pragma once

#include <limits.h>

#include "planner/ranks/probe_variables.h"

/* In a build it lies beside `neighbour`, which is a file, and `buffer` gets its path. */
const char *rf_probe_folder(const char *neighbour, char buffer[PATH_MAX]);
/* This is rf_variables_place_probe with that folder. */
void rf_probe_place(const char *neighbour, struct rf_variables *variables);

/* Copies the first folder on a task's PYTHONPATH, with no slash at its end, if it is the probe's.
 */
bool rf_probe_folder_on(const char *python_path, char folder[PATH_MAX]);
