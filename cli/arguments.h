/* Parses a subcommand's options with getopt_long. The subcommand describes them in one table, from
 * which come the parsing, the errors and --help. */
#pragma once

#include "planner/request/request.h"

enum {
    RF_MAX_FLAGS = 32
};

struct rf_flag_entry {
    const char *name;
    char letter;
    const char *argument; /* NULL for a switch */
    const char *help;
};

struct rf_syntax {
    const char *usage;
    bool takes_request; /* the --dp- options */
    bool takes_command; /* the first operand ends the options */
    int most_operands;  /* if it takes no command */
    const struct rf_flag_entry *flags;
    size_t flag_count;
};

struct rf_arguments {
    const char *request[RF_OPTION_COUNT];
    const char *flags[RF_MAX_FLAGS]; /* by index in the syntax: the value, "" or NULL */
    char **operands;                 /* NULL-terminated */
};

/* False if the command is over, with `*status` set: after --help, or after printing an error. */
bool rf_arguments_parse(const struct rf_syntax *syntax, int argc, char **argv,
                        struct rf_arguments *arguments, int *status);
/* Reads 12h, 30d or 8w as seconds. NAN if it is no age. */
double rf_age_read(const char *text);
