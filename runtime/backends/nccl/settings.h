/* Some of NCCL's settings override what a program configures, or change what it may count on. NCCL
 * takes them from the environment and from its nccl.conf files, and has no call that shows them, so
 * this module looks in the same places. */
#ifndef RANKFIT_NCCL_SETTINGS_H
#define RANKFIT_NCCL_SETTINGS_H

#include <limits.h>

struct nccl_setting {
    long long value;       /* 0 if it is not set */
    char source[PATH_MAX]; /* "the environment", or the file */
};

/* `version` is that of the NCCL which the process has loaded. */
struct nccl_setting nccl_setting(const char *name, int version);

#endif
