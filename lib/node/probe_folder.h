/* Where the probe's Python files are, for the programs that start tasks. */
#pragma once

#include <unistd.h>

#include "lib/node/process.h"

/* In a build it lies beside `neighbour`, which is a file, and `buffer` gets its path. */
static inline const char *rf_probe_folder(const char *neighbour, char buffer[PATH_MAX])
{
    if (neighbour[0] == '/' && rf_path_beside(neighbour, RF_PROBE_NAME, buffer) &&
        access(buffer, X_OK) == 0)
        return buffer;
    return RF_DATADIR "/" RF_PROBE_NAME;
}
