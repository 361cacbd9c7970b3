#pragma once

#include <stdio.h>

#include "lib/node/site_file.h"

/* From `path`, or with NULL from beside slurm.conf. On success, clear the file afterwards. */
static inline bool rf_config_load(const char *path, struct rf_site_file *file)
{
    *file = (struct rf_site_file){.may_wait = true};
    if (path)
        snprintf(file->path, sizeof(file->path), "%s", path);
    else
        rf_site_file_locate(file);
    return rf_site_file_current(file) != NULL;
}
