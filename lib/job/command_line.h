/* The command line of sbatch, srun or salloc, which SPANK does not show to a plugin.
 *
 * This is no parser of Slurm's flags. Slurm's own getopt has said where they end, and the few that
 * matter here are looked up among them by name. */
#pragma once

#include "planner/request/slurm_flags.h"

struct rf_command_line {
    char *store;
    char **argv;
    int argc;
    int flags_end;
    char **command;
};

/* `first_operand` is getopt's optind, or 0 before the parsing, to take all words for flags. */
bool rf_command_line_read(struct rf_command_line *line, int first_operand);
/* The same for the NUL-terminated words that are in `store` already. */
bool rf_command_line_split(struct rf_command_line *line, size_t length, int first_operand);
void rf_command_line_free(struct rf_command_line *line);

/* The flag that a word such as --nodes names, or NULL. */
const struct rf_slurm_flag *rf_flag_named(const char *word);
/* The value of the flag's last use, "" for a switch, or NULL if it is not there. */
const char *rf_command_line_find(const struct rf_command_line *line, enum rf_slurm_flag_id flag);
/* 0 if the flag is not there, and UINT32_MAX if its value is no plain number. */
uint32_t rf_command_line_count(const struct rf_command_line *line, enum rf_slurm_flag_id flag);
void rf_command_line_remove(struct rf_command_line *line, enum rf_slurm_flag_id flag);

/* Takes `count` words from among the flags. */
void rf_command_line_drop(struct rf_command_line *line, int index, int count);
/* The first flag that begins so, or NULL. */
const char *rf_command_line_find_prefix(const struct rf_command_line *line, const char *prefix);

/* Whether any of the flags is there. The function's list ends with RF_FLAG_COUNT. */
#define RF_HAS_FLAG(line, ...) \
    rf_command_line_has(line, (const enum rf_slurm_flag_id[]){__VA_ARGS__, RF_FLAG_COUNT})
bool rf_command_line_has(const struct rf_command_line *line, const enum rf_slurm_flag_id *flags);

/* An argv for the caller to free, or NULL. `defaults` go before the user's flags and `overrides`
 * after them. Each is words with spaces between them, and is split in place. */
char **rf_command_line_extend(const struct rf_command_line *line, char *defaults, char *overrides);
