#include "lib/doctor/findings.h"

#include <string.h>

void rf_find(struct rf_findings *findings, enum rf_level level, const char *code,
             const char *format, ...)
{
    static const char *const level_names[] = {"ok", "note", "warning", "error"};
    struct rf_message message;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&message, format, arguments);
    va_end(arguments);
    if (findings->is_lenient && level == RF_ERROR)
        level = RF_WARNING;
    findings->count++;
    findings->warnings += level == RF_WARNING;
    findings->errors += level == RF_ERROR;
    findings->last = rf_json_append_object(findings->list);
    rf_json_add_text(findings->last, "check", findings->check);
    rf_json_add_text(findings->last, "level", level_names[level]);
    rf_json_add_text(findings->last, "code", code);
    rf_json_add_text(findings->last, "message", message.text);
    rf_json_add_text(findings->last, "fix", NULL);
    rf_json_add_text(findings->last, "command", NULL);
}

void rf_fix(struct rf_findings *findings, const char *format, ...)
{
    struct rf_message fix;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&fix, format, arguments);
    va_end(arguments);
    rf_json_add_text(findings->last, "fix", fix.text);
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
    struct rf_text command = RF_TEXT(8 * sizeof(struct rf_message));

    for (const char *slot; (slot = strstr(line, "{}")); line = slot + 2) {
        rf_text_add(&command, "%.*s", (int)(slot - line), line);
        add_quoted(&command, path);
    }
    rf_text_add(&command, "%s", line);
    if (!command.cut && strcmp(rf_message_of("%s", path).text, path) == 0)
        rf_json_add_text(findings->last, "command", command.data);
}
