/* The header of a batch script: the comments before its first command. This gives the words of its
 * #SBATCH and #SCRON lines one after the other, split as sbatch splits them. */
#pragma once

#include "lib/base/text.h"
#include "planner/request/bounds.h"

struct rf_script_header {
    struct rf_span lines;   /* The caller sets this to the script, and clears the next three. */
    struct rf_span options; /* what is left of the current line */
    bool skips_scron;       /* as sbatch does */
    bool has_fault;         /* A word was too long, or its quote was not closed. */
    char word[RF_MAX_OPTION_LENGTH + 64];
};

/* Puts the next word into `word`, less its quotes and backslashes. False at the header's end. */
bool rf_script_header_next(struct rf_script_header *header);
