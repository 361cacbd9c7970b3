#include "lib/node/apptainer_call.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/read_file.h"
#include "lib/base/text.h"

enum {
    LONGEST_SCRIPT = 1 << 16,
    /* The command, or what a shell is given: `./run.sh`, `bash run.sh`, `bash -l run.sh`. */
    WORDS_THAT_MAY_BE_SCRIPTS = 3
};

struct reader {
    enum {
        ELSEWHERE,
        AFTER_PROGRAM,
        AMONG_FLAGS
    } place;
    bool follows_operand;
    struct rf_apptainer_call call;
};

static bool is_one_of(struct rf_span word, const char *choices)
{
    uint32_t unused;

    return rf_span_to_choice(word, choices, &unused);
}

/* By its name, its path, or a variable such as $APPTAINER. */
static bool names_program(struct rf_span word)
{
    struct rf_span last = word;

    while (rf_span_next(&word, "/$", &last))
        continue;
    return is_one_of(last, "apptainer|singularity");
}

/* These count wherever they stand, as a script may collect its flags in a variable. */
static void read_long_flag(struct rf_span word, struct rf_apptainer_call *call)
{
    call->drops_variables |= is_one_of(word, "--cleanenv|--containall|--compat|APPTAINER_CLEANENV|"
                                             "APPTAINER_CONTAINALL|APPTAINER_COMPAT");
    call->refuses_mounts |= is_one_of(word, "--writable|APPTAINER_WRITABLE|SINGULARITY_WRITABLE");
}

static void read_short_flags(struct rf_span word, struct rf_apptainer_call *call)
{
    /* What follows one of -B, -H, -o, -S and -W is its value. */
    for (size_t i = 1; i < word.length && !strchr("-BHoSW", word.at[i]); i++) {
        call->drops_variables |= word.at[i] == 'e' || word.at[i] == 'C';
        call->refuses_mounts |= word.at[i] == 'w';
    }
}

/* One operand may be a flag's value. Two in a row mean that the image has come. */
static void read_word(struct rf_span word, struct reader *reader)
{
    bool is_flag = word.at[0] == '-', is_operand = !is_flag && word.at[0] != '$';

    read_long_flag(word, &reader->call);
    if (names_program(word)) {
        reader->place = AFTER_PROGRAM;
    } else if (reader->place == AFTER_PROGRAM && is_operand) {
        reader->place = is_one_of(word, "exec|run|shell") ? AMONG_FLAGS : ELSEWHERE;
        reader->call.is_found |= reader->place == AMONG_FLAGS;
        reader->call.refuses_mounts |= is_one_of(word, "build");
        is_operand = false;
    } else if (reader->place == AMONG_FLAGS && is_flag) {
        read_short_flags(word, &reader->call);
    } else if (reader->place == AMONG_FLAGS && is_operand && reader->follows_operand) {
        reader->place = ELSEWHERE;
    }
    reader->follows_operand = is_operand;
}

static void read_text(struct rf_span rest, struct reader *reader)
{
    struct rf_span word;

    while (rf_span_next(&rest, " \t\r\n\\\"'`;&|()", &word)) {
        struct rf_span name;

        /* Of NAME=--flag both parts count; of --flag=VALUE, the flag. */
        if (word.length && rf_span_next(&word, "=", &name) && name.length)
            read_word(name, reader);
        read_long_flag(word, &reader->call);
    }
}

static void read_script(const char *path, struct reader *reader)
{
    char *text = malloc(LONGEST_SCRIPT);
    size_t length = text ? rf_read_start(path, RF_REGULAR_FILE, text, LONGEST_SCRIPT) : 0;

    if (length && !memchr(text, '\0', length))
        read_text((struct rf_span){text, length}, reader);
    free(text);
}

struct rf_apptainer_call rf_apptainer_call_in(char *const *words, char *const *environment)
{
    struct reader reader = {0};

    for (size_t i = 0; words[i]; i++)
        read_text(rf_span_of(words[i]), &reader);
    for (size_t i = 0; i < WORDS_THAT_MAY_BE_SCRIPTS && words[i]; i++) {
        reader.place = ELSEWHERE;
        read_script(words[i], &reader);
    }
    for (size_t i = 0; reader.call.is_found && environment[i]; i++) {
        reader.place = ELSEWHERE;
        read_text(rf_span_of(environment[i]), &reader);
    }
    return reader.call;
}
