#include "plugin/spank/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"

static char *read_arguments(size_t *length)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *text = NULL, block[4096];
    FILE *copy = open_memstream(&text, length);
    bool whole = file && copy;

    for (size_t got; whole && (got = fread(block, 1, sizeof(block), file)) > 0;)
        whole = fwrite(block, 1, got, copy) == got;
    if (file)
        fclose(file);
    if (copy && fclose(copy) == 0 && whole)
        return text;
    free(text);
    return NULL;
}

bool rf_command_line_read(struct rf_command_line *line, int first_operand)
{
    size_t length = 0;

    *line = (struct rf_command_line){.store = read_arguments(&length)};
    return rf_command_line_split(line, length, first_operand);
}

bool rf_command_line_split(struct rf_command_line *line, size_t length, int first_operand)
{
    size_t words = 0;

    if (!line->store)
        return false;
    for (size_t i = 0; i < length; i++)
        words += line->store[i] == '\0';
    line->argv = calloc(words + 2, sizeof(char *));
    if (!line->argv)
        return false;
    for (size_t at = 0; at < length; at += strlen(line->store + at) + 1)
        line->argv[line->argc++] = line->store + at;
    if (line->argc == 0 || first_operand < 0 || first_operand > line->argc)
        return false;

    line->flags_end = first_operand ? first_operand : line->argc;
    line->command = line->argv + line->flags_end;
    if (line->flags_end > 1 && strcmp(line->argv[line->flags_end - 1], "--") == 0)
        line->flags_end--;
    return true;
}

void rf_command_line_free(struct rf_command_line *line)
{
    free(line->argv);
    free(line->store);
}

/* Where the flag's letter is in a word such as -c4 or -lc4; 0 if it is not there. */
static size_t letter_place(const struct rf_flag *flag, struct rf_span word)
{
    static const char switches[] = "EHlOQsuvXZ";

    for (size_t i = 1; flag->letter && i < word.length && word.at[0] == '-'; i++) {
        if (word.at[i] == flag->letter)
            return i;
        if (!strchr(switches, word.at[i]))
            break;
    }
    return 0;
}

static bool is_word(const struct rf_flag *flag, struct rf_span word)
{
    struct rf_span name = word;

    if (letter_place(flag, word))
        return true;
    rf_span_next(&word, "=", &name);
    return name.length >= strlen(flag->shortest) && strncmp(name.at, flag->name, name.length) == 0;
}

/* How many words the flag takes up at `index`: 0 if it is not there. */
static int match(const struct rf_command_line *line, int index, const struct rf_flag *flag,
                 const char **value)
{
    const char *word = line->argv[index];
    size_t name_length = strcspn(word, "="), letter = letter_place(flag, rf_span_of(word));

    if (!is_word(flag, rf_span_of(word)))
        return 0;
    if (letter)
        *value = word[letter + 1] ? word + letter + 1 : NULL;
    else
        *value = word[name_length] ? word + name_length + 1 : NULL;
    if (!*value && flag->takes_value && index + 1 < line->flags_end) {
        *value = line->argv[index + 1];
        return 2;
    }
    if (!*value)
        *value = "";
    return 1;
}

const char *rf_command_line_find(const struct rf_command_line *line, const struct rf_flag *flag)
{
    const char *value = NULL;

    for (int i = 1; i < line->flags_end; i++)
        i += match(line, i, flag, &value) == 2;
    return value;
}

uint32_t rf_command_line_count(const struct rf_command_line *line, const struct rf_flag *flag)
{
    const char *value = rf_command_line_find(line, flag);
    uint32_t count = UINT32_MAX;

    if (!value)
        return 0;
    rf_span_to_count(rf_span_of(value), UINT32_MAX, &count);
    return count;
}

void rf_command_line_remove(struct rf_command_line *line, const struct rf_flag *flag)
{
    for (int i = 1; i < line->flags_end;) {
        const char *value;
        int words = match(line, i, flag, &value);
        size_t letter = letter_place(flag, rf_span_of(line->argv[i]));

        if (letter > 1) { /* the switches before it stay */
            line->argv[i++][letter] = '\0';
            words--;
        }
        memmove(line->argv + i, line->argv + i + words,
                (size_t)(line->argc + 1 - i - words) * sizeof(char *));
        line->argc -= words;
        line->flags_end -= words;
        line->command -= words;
        i += words == 0 && letter <= 1;
    }
}

static char **add_words(char **out, char *text)
{
    char *rest = NULL;

    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        *out++ = word;
    return out;
}

void rf_command_line_execute(const struct rf_command_line *line, char *defaults, char *overrides,
                             char *const *environment)
{
    size_t most = (size_t)line->argc + strlen(defaults) + strlen(overrides) + 1;
    char **words = calloc(most, sizeof(char *)), **out = words;
    char program[PATH_MAX];

    if (words && rf_process_program(program)) {
        *out++ = line->argv[0];
        out = add_words(out, defaults);
        for (int i = 1; i < line->flags_end; i++)
            *out++ = line->argv[i];
        out = add_words(out, overrides);
        for (int i = line->flags_end; i < line->argc; i++)
            *out++ = line->argv[i];
        execve(program, words, environment);
    }
    free(words);
}
