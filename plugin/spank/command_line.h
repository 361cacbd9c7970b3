/* The command line of srun or salloc, which SPANK does not show, and starting it again.
 *
 * This is no parser of Slurm's flags. Slurm's own getopt has said where they end, and the few that
 * matter here are looked up among them by name. */
#pragma once

#include "lib/base/text.h"

struct rf_command_line {
    char *store;
    char **argv;
    int argc;
    int flags_end;
    char **command;
};

/* getopt takes any beginning of `name` that is not ambiguous; `shortest` is the shortest such. */
struct rf_flag {
    const char *name;
    const char *shortest;
    char letter;
    bool takes_value;
};

/* `first_operand` is getopt's optind, or 0 before the parsing, to take all words for flags. */
bool rf_command_line_read(struct rf_command_line *line, int first_operand);
/* The same for the NUL-terminated words that are in `store` already. */
bool rf_command_line_split(struct rf_command_line *line, size_t length, int first_operand);
void rf_command_line_free(struct rf_command_line *line);

/* The value of its last use, "" for a switch, or NULL if it is not there. */
const char *rf_command_line_find(const struct rf_command_line *line, const struct rf_flag *flag);
/* 0 if it is not there, and UINT32_MAX if its value is no plain number. */
uint32_t rf_command_line_count(const struct rf_command_line *line, const struct rf_flag *flag);
void rf_command_line_remove(struct rf_command_line *line, const struct rf_flag *flag);

/* Replaces this process. `defaults` go before the user's flags and `overrides` after them; each is
 * words with spaces between them, and is changed in place. Returns only on failure. */
void rf_command_line_execute(const struct rf_command_line *line, char *defaults, char *overrides,
                             char *const *environment);
