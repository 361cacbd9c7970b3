/* Who may change a file and who may read it, by owner and mode. Both follow the whole way to it,
 * through every link, and neither knows of access control lists. */
#pragma once

#include "lib/doctor/checks.h"

struct rf_trust {
    uid_t owner; /* besides root */
    /* Of a file that another account or a group can change, as a site's software admins may. One
     * that anybody can change is always an error. */
    enum rf_level level;
    const char *power; /* what they could then do */
};

/* False, with a finding, if others can change or replace what is at `path`. */
bool rf_check_writers(struct rf_findings *findings, const char *path, struct rf_trust trust);
/* Warns unless every user can reach it and has `rights`, such as S_IROTH. */
void rf_check_readers(const struct rf_installation *machine, struct rf_findings *findings,
                      const char *path, mode_t rights);
