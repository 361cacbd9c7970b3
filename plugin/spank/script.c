#include "plugin/spank/script.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Quotes, backslashes and comments, as sbatch takes them. */
static void copy_words(struct rf_span directive, FILE *words)
{
    bool in_word = false;
    char quote = 0;

    for (size_t i = 0; i < directive.length && (quote || directive.at[i] != '#'); i++) {
        char letter = directive.at[i];

        if (letter == '\\' && i + 1 < directive.length) {
            fputc(directive.at[++i], words);
            in_word = true;
        } else if (quote ? letter == quote : letter == '"' || letter == '\'') {
            quote = (char)(quote ? 0 : letter);
        } else if (quote || !isspace((unsigned char)letter)) {
            fputc(letter, words);
            in_word = true;
        } else if (in_word) {
            fputc('\0', words);
            in_word = false;
        }
    }
    if (in_word)
        fputc('\0', words);
}

static void copy_directives(FILE *script, FILE *words)
{
    char *text = NULL;
    size_t size = 0;

    fwrite("sbatch", 1, sizeof("sbatch"), words);
    while (getline(&text, &size, script) >= 0) {
        struct rf_span line = rf_span_of(text), trimmed = rf_span_trim(line);

        if (trimmed.length && trimmed.at[0] != '#') /* sbatch stops at the first command too */
            break;
        if (rf_span_skip(&line, "#SBATCH"))
            copy_words(line, words);
    }
    free(text);
}

bool rf_script_read(const char *path, struct rf_command_line *directives)
{
    const char *file = path ? path : "/proc/self/fd/0";
    struct stat status;
    FILE *script = stat(file, &status) == 0 && S_ISREG(status.st_mode) ? fopen(file, "re") : NULL;
    size_t length = 0;
    FILE *words;

    *directives = (struct rf_command_line){0};
    if (!script)
        return false;
    words = open_memstream(&directives->store, &length);
    if (words)
        copy_directives(script, words);
    fclose(script);
    return words && fclose(words) == 0 && rf_command_line_split(directives, length, 0);
}

bool rf_script_has_flag(const char *path, const struct rf_flag *flag)
{
    struct rf_command_line directives;
    bool found = rf_script_read(path, &directives) && rf_command_line_find(&directives, flag);

    rf_command_line_free(&directives);
    return found;
}
