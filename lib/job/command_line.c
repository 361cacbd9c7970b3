#include "lib/job/command_line.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/read_file.h"

/* Linux gives a program at most 6 MiB of arguments. */
enum {
    LONGEST_COMMAND_LINE = 8 << 20
};

bool rf_command_line_read(struct rf_command_line *line, int first_operand)
{
    size_t length = 0;

    *line = (struct rf_command_line){0};
    line->store = rf_read_whole("/proc/self/cmdline", RF_ANY_FILE, LONGEST_COMMAND_LINE, &length);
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
static size_t letter_place(const struct rf_slurm_flag *flag, const char *word)
{
    static const char switches[] = "EHlOQsuvXZ";
    const char *letter = flag->letter && word[0] == '-' ? strchr(word, flag->letter) : NULL;

    return letter && letter <= word + 1 + strspn(word + 1, switches) ? (size_t)(letter - word) : 0;
}

static bool is_name_of(const struct rf_slurm_flag *flag, struct rf_span name)
{
    return flag && rf_span_skip(&name, "--") && name.length >= strlen(flag->shortest) &&
           strncmp(name.at, flag->name, name.length) == 0;
}

const struct rf_slurm_flag *rf_flag_named(const char *word)
{
    for (int i = 0; i < RF_FLAG_COUNT; i++)
        if (is_name_of(&rf_slurm_flags[i], rf_span_of(word)))
            return &rf_slurm_flags[i];
    return NULL;
}

/* How many words the flag takes up at `index`: 0 if it is not there. */
static int match(const struct rf_command_line *line, int index, const struct rf_slurm_flag *flag,
                 const char **value)
{
    const char *word = line->argv[index];
    struct rf_span name = {word, strcspn(word, "=")};
    size_t letter = letter_place(flag, word);

    if (letter)
        *value = word[letter + 1] ? word + letter + 1 : NULL;
    else if (is_name_of(flag, name) || is_name_of(flag->alias, name))
        *value = word[name.length] ? word + name.length + 1 : NULL;
    else
        return 0;
    if (!*value && flag->argument && index + 1 < line->flags_end) {
        *value = line->argv[index + 1];
        return 2;
    }
    if (!*value)
        *value = "";
    return 1;
}

const char *rf_command_line_find(const struct rf_command_line *line, enum rf_slurm_flag_id flag)
{
    const char *value = NULL;

    for (int i = 1; i < line->flags_end; i++)
        i += match(line, i, &rf_slurm_flags[flag], &value) == 2;
    return value;
}

bool rf_command_line_has(const struct rf_command_line *line, const enum rf_slurm_flag_id *flags)
{
    while (*flags != RF_FLAG_COUNT && !rf_command_line_find(line, *flags))
        flags++;
    return *flags != RF_FLAG_COUNT;
}

uint32_t rf_command_line_count(const struct rf_command_line *line, enum rf_slurm_flag_id flag)
{
    const char *value = rf_command_line_find(line, flag);
    uint32_t count = UINT32_MAX;

    if (!value)
        return 0;
    rf_span_to_count(rf_span_of(value), UINT32_MAX, &count);
    return count;
}

void rf_command_line_drop(struct rf_command_line *line, int index, int count)
{
    memmove(line->argv + index, line->argv + index + count,
            (size_t)(line->argc + 1 - index - count) * sizeof(char *));
    line->argc -= count;
    line->flags_end -= count;
    line->command -= count;
}

const char *rf_command_line_find_prefix(const struct rf_command_line *line, const char *prefix)
{
    for (int i = 1; i < line->flags_end; i++)
        if (strncmp(line->argv[i], prefix, strlen(prefix)) == 0)
            return line->argv[i];
    return NULL;
}

void rf_command_line_remove(struct rf_command_line *line, enum rf_slurm_flag_id flag)
{
    for (int i = 1; i < line->flags_end;) {
        const char *value;
        int words = match(line, i, &rf_slurm_flags[flag], &value);
        size_t letter = letter_place(&rf_slurm_flags[flag], line->argv[i]);

        if (letter > 1) { /* the switches before it stay */
            line->argv[i++][letter] = '\0';
            words--;
        }
        rf_command_line_drop(line, i, words);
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

char **rf_command_line_extend(const struct rf_command_line *line, char *defaults, char *overrides)
{
    size_t most = (size_t)line->argc + strlen(defaults) + strlen(overrides) + 1;
    char **argv = calloc(most, sizeof(char *)), **out = argv;

    for (int i = 0; argv && i < line->argc; i++) {
        *out++ = line->argv[i];
        if (i == 0)
            out = add_words(out, defaults);
        if (i + 1 == line->flags_end)
            out = add_words(out, overrides);
    }
    return argv;
}
