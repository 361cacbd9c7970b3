/* What the doctor's checks have found. A finding has a level, a message and a code for scripts, and
 * may have a fix in words and a shell line that applies it. */
#pragma once

#include "lib/base/text.h"

enum rf_level {
    RF_OK,
    RF_NOTE, /* not checked, or absent and not needed */
    RF_WARNING,
    RF_ERROR
};

struct rf_finding {
    enum rf_level level;
    const char *check;
    const char *code; /* for scripts: once given out, it keeps its meaning */
    struct rf_message message;
    struct rf_message fix;
    char *command; /* a shell line that applies the fix, or NULL */
};

/* Start from all zeros. */
struct rf_findings {
    const char *check; /* the one under way */
    struct rf_finding *items;
    size_t count;
};

/* Adds a finding. */
void rf_find(struct rf_findings *findings, enum rf_level level, const char *code,
             const char *format, ...) RF_PRINTF(4);
/* These two complete the last finding. */
void rf_fix(struct rf_findings *findings, const char *format, ...) RF_PRINTF(2);
/* Each {} in `line` stands for `path`, quoted. A path that cannot be shown gets no command. */
void rf_fix_by(struct rf_findings *findings, const char *line, const char *path);

unsigned rf_findings_count(const struct rf_findings *findings, enum rf_level level);
void rf_findings_clear(struct rf_findings *findings);
