/* Finds rankfit.conf and keeps what it says. slurmctld asks for the site with every job, so the
 * file is read again only when stat shows a change, and an admin's edit needs no restart. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "planner/request/site.h"

/* Start from all zeros and a path. Not safe to share between threads without a lock. */
struct rf_site_file {
    char path[PATH_MAX];
    bool may_wait;  /* for a pipe, as in --config <(...) */
    bool is_named;  /* by the user, so it must exist */
    bool is_absent; /* The site then has the defaults. */
    struct rf_site *site;
    struct rf_message error;
    struct stat seen;
    bool settled; /* any later change will show in `seen` */
};

/* Sets the path to rankfit.conf beside slurm.conf, or under configless Slurm to its usual place. */
void rf_site_file_locate(struct rf_site_file *file);
/* The file as it is now, valid until the next call; or NULL, with `error` set. Costs one stat. */
const struct rf_site *rf_site_file_current(struct rf_site_file *file);
/* For the command: reads `path`, which may be a pipe, or with NULL the file beside slurm.conf. */
bool rf_site_file_load(const char *path, struct rf_site_file *file);
void rf_site_file_clear(struct rf_site_file *file);
