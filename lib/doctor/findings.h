/* What the doctor's checks have found. A finding has a level, a message and a code for scripts, and
 * may have a fix in words and a shell line that applies it. Findings are kept as the JSON objects
 * that `rankfit doctor --json` prints, and the text is made from those. */
#pragma once

#include "lib/base/json_values.h"

enum rf_level {
    RF_OK,
    RF_NOTE, /* not checked, or absent and not needed */
    RF_WARNING,
    RF_ERROR
};

/* Start from zeros and a new JSON array. */
struct rf_findings {
    json_object *list, *last;
    unsigned count, warnings, errors;
    const char *check; /* the one under way */
    bool is_lenient;   /* While this is set, an error is added as a warning. */
};

/* Adds a finding. Once a code has been given out, it keeps its meaning. */
void rf_find(struct rf_findings *findings, enum rf_level level, const char *code,
             const char *format, ...) RF_PRINTF(4);
/* These two complete the last finding. */
void rf_fix(struct rf_findings *findings, const char *format, ...) RF_PRINTF(2);
/* Each {} in `line` stands for `path`, quoted. A path that cannot be shown gets no command. */
void rf_fix_by(struct rf_findings *findings, const char *line, const char *path);
