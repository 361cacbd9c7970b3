#include "lib/node/training_name.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BETWEEN_COMMANDS ";&|\n"

struct naming {
    struct rf_text scripts, plain;
    struct rf_span before; /* the previous word */
    bool is_after_script, has_program;
    char folder[PATH_MAX];
};

static bool has(struct rf_span word, char letter)
{
    return memchr(word.at, letter, word.length) != NULL;
}

static bool has_digit(struct rf_span word)
{
    for (size_t i = 0; i < word.length; i++)
        if (isdigit((unsigned char)word.at[i]))
            return true;
    return false;
}

static bool is_script(struct rf_span word)
{
    const char *dot = memrchr(word.at, '.', word.length);
    uint32_t unused;

    return dot && rf_span_to_choice((struct rf_span){dot, (size_t)(word.at + word.length - dot)},
                                    ".py|.sh|.bash|.sbatch|.slurm|.job|.jl|.r", &unused);
}

/* train.sh, ./train.sh and its whole path are the same. */
static void add_word(const struct naming *naming, struct rf_text *name, struct rf_span word)
{
    struct rf_span inside = word;

    if (naming->folder[0] && rf_span_skip(&inside, naming->folder) && rf_span_skip(&inside, "/"))
        word = inside;
    rf_span_skip(&word, "./");
    rf_text_add(name, "%s%.*s", name->length ? " " : "", (int)word.length, word.at);
}

/* What follows an option may be its value, unless it is the first program of this folder. */
static void take_plain_word(struct naming *naming, struct rf_span word)
{
    struct rf_span before = naming->before, rest = word;
    bool is_program = !naming->has_program && rf_span_skip(&rest, "./");
    bool may_be_value = rf_span_skip(&before, "-") && !has(before, '=') && !rf_span_is(before, "-");

    if (is_program)
        naming->plain = rf_text_in(naming->plain.data, naming->plain.size);
    if (is_program || !naming->plain.length || !(may_be_value || has_digit(word)))
        add_word(naming, &naming->plain, word);
    naming->has_program |= is_program;
}

static void take_word(struct naming *naming, struct rf_span word)
{
    bool is_operand = word.at[0] != '-' && !has(word, '=');
    bool names_script = is_operand && (is_script(word) || (rf_span_is(naming->before, "-m") &&
                                                           !isdigit((unsigned char)word.at[0])));
    bool is_subcommand = is_operand && naming->is_after_script && !has_digit(word) &&
                         !has(word, '/') && !has(word, '.');

    if (names_script || is_subcommand)
        add_word(naming, &naming->scripts, word);
    if (is_operand)
        take_plain_word(naming, word);
    naming->is_after_script = names_script;
    naming->before = word;
}

static void take_words(struct naming *naming, struct rf_span rest)
{
    for (struct rf_span word; rf_span_next(&rest, BETWEEN_COMMANDS " \t\"'()\\", &word);) {
        if (word.length)
            take_word(naming, word);
        if (strspn(word.at + word.length, BETWEEN_COMMANDS))
            naming->is_after_script = false;
    }
}

struct rf_message rf_training_name(char *const *command)
{
    struct naming naming = {.scripts = RF_TEXT(256), .plain = RF_TEXT(256)};

    if (!getcwd(naming.folder, sizeof(naming.folder)))
        naming.folder[0] = '\0';
    for (; *command; command++)
        take_words(&naming, rf_span_of(*command));
    return rf_message_of("%s", naming.scripts.length ? naming.scripts.data : naming.plain.data);
}

void rf_training_name_adopt(char *const *command)
{
    struct rf_message name = rf_training_name(command);

    if (name.text[0])
        setenv(RF_TRAINING_VARIABLE, name.text, 0);
}
