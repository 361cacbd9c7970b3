#include "plugin/spank/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool has_flag(struct rf_span directive, const struct rf_flag *flag)
{
    struct rf_span word;

    while (rf_span_next(&directive, " \t", &word) && !rf_span_skip(&word, "#"))
        if (rf_flag_is_word(flag, word))
            return true;
    return false;
}

bool rf_script_has_flag(const char *path, const struct rf_flag *flag)
{
    struct stat status;
    FILE *file =
        path && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    bool found = false;
    char *text = NULL;
    size_t size = 0;

    if (!file)
        return false;
    while (!found && getline(&text, &size, file) >= 0) {
        struct rf_span line = rf_span_of(text), trimmed = rf_span_trim(line);

        if (trimmed.length && trimmed.at[0] != '#') /* sbatch stops at the first command too */
            break;
        found = rf_span_skip(&line, "#SBATCH") && has_flag(rf_span_trim(line), flag);
    }
    free(text);
    fclose(file);
    return found;
}
