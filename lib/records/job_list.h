/* Finds the folders that hold the records of jobs: the caller's own, in each ReportDir and in the
 * home folder, or those of every user. folders.h says how they are laid out. */
#pragma once

#include <sys/types.h>

#include "lib/base/path.h"

struct rf_job_list {
    struct rf_listed_job {
        char *folder;
        double changed; /* when its last launch began, or its job ended */
        uid_t owner;
        bool is_outside_xdg; /* It is in the home folder, while XDG_STATE_HOME names another. */
    } * jobs;                /* the latest first */
    size_t count;
    size_t unreadable; /* of the users' folders */
};

/* Lists the folders whose names begin with `prefix`: the caller's own, and with `of_all_users` also
 * those in every user's folder of ReportDir that the caller may read. */
struct rf_job_list rf_job_list_find(const char *prefix, bool of_all_users);
void rf_job_list_clear(struct rf_job_list *list);

/* Gives "" if the user has no records of that job. Where clusters share a home, it gives this
 * cluster's folder if that is known, and else the latest. `is_elsewhere`, which may be NULL, says
 * that the folder is known to be another cluster's. */
struct rf_path rf_job_folder_find(uint32_t id, bool *is_elsewhere);
/* Where the user's new records go, for a message. For the caller to free. */
char *rf_records_location(void);
