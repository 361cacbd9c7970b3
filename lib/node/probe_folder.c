#include "lib/node/probe_folder.h"

#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"

const char *rf_probe_folder(const char *neighbour, char buffer[PATH_MAX])
{
    if (neighbour[0] == '/' && rf_path_beside(neighbour, RF_PROBE_NAME, buffer) &&
        access(buffer, X_OK) == 0)
        return buffer;
    return RF_DATADIR "/" RF_PROBE_NAME;
}

void rf_probe_place(const char *neighbour, struct rf_variables *variables)
{
    char buffer[PATH_MAX];

    rf_variables_place_probe(variables, rf_probe_folder(neighbour, buffer));
}

bool rf_probe_folder_on(const char *python_path, char folder[PATH_MAX])
{
    struct rf_span rest = rf_span_of(python_path), first;

    if (!rf_span_next(&rest, ":", &first) || !rf_span_copy(first, folder, PATH_MAX) ||
        folder[0] != '/')
        return false;
    if (folder[first.length - 1] == '/')
        folder[first.length - 1] = '\0';
    return strcmp(basename(folder), RF_PROBE_NAME) == 0;
}
