/* The options in the header of a batch script, as in `#SBATCH --dp-workers=6`, split into words as
 * sbatch splits them. */
#pragma once

#include "lib/base/text.h"

/* False at the first command, where the header ends. Otherwise `line` is left with its options:
 * none, unless it is a directive of sbatch or scrontab. */
bool rf_directive_open(struct rf_span *line);
/* Moves the next word to `word`, less its quotes and backslashes. False at the end or a comment. */
bool rf_directive_next_word(struct rf_span *options, struct rf_text *word);
