#include "plugin/spank/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "planner/request/bounds.h"
#include "plugin/script_header.h"

static void copy_directives(FILE *script, FILE *words)
{
    char *text = NULL, buffer[RF_MAX_OPTION_LENGTH];
    struct rf_text word = rf_text_in(buffer, sizeof(buffer));
    size_t size = 0;

    fwrite("sbatch", 1, sizeof("sbatch"), words);
    while (getline(&text, &size, script) >= 0) {
        struct rf_span line = rf_span_of(text);

        if (!rf_directive_open(&line))
            break;
        while (rf_directive_next_word(&line, &word))
            fwrite(buffer, 1, word.length + 1, words);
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
