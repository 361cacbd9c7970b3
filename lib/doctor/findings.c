#include "lib/doctor/findings.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"

void rf_find(struct rf_findings *findings, enum rf_level level, const char *code,
             const char *format, ...)
{
    struct rf_finding *finding = RF_APPEND(findings->items, findings->count);
    va_list arguments;

    *finding = (struct rf_finding){.level = level, .check = findings->check, .code = code};
    va_start(arguments, format);
    rf_message_set_list(&finding->message, format, arguments);
    va_end(arguments);
}

void rf_fix(struct rf_findings *findings, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&findings->items[findings->count - 1].fix, format, arguments);
    va_end(arguments);
}

static void add_quoted(struct rf_text *line, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,+-/";

    if (!word[strspn(word, plain)]) {
        rf_text_add(line, "%s", word);
        return;
    }
    rf_text_add(line, "'");
    for (; *word; word++)
        rf_text_add(line, *word == '\'' ? "'\\'%c" : "%c", *word);
    rf_text_add(line, "'");
}

void rf_fix_by(struct rf_findings *findings, const char *line, const char *path)
{
    char buffer[8 * sizeof(struct rf_message)];
    struct rf_text command = rf_text_in(buffer, sizeof(buffer));

    for (const char *slot; (slot = strstr(line, "{}")); line = slot + 2) {
        rf_text_add(&command, "%.*s", (int)(slot - line), line);
        add_quoted(&command, path);
    }
    rf_text_add(&command, "%s", line);
    if (!command.cut && strcmp(rf_message_of("%s", path).text, path) == 0)
        findings->items[findings->count - 1].command = rf_format("%s", buffer);
}

unsigned rf_findings_count(const struct rf_findings *findings, enum rf_level level)
{
    unsigned count = 0;

    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].level == level;
    return count;
}

void rf_findings_clear(struct rf_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].command);
    free(findings->items);
    *findings = (struct rf_findings){0};
}
