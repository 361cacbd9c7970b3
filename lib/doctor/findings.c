#include "lib/doctor/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"

static const char *const level_names[] = {"ok", "note", "warning", "error"};

void rf_find(struct rf_findings *findings, enum rf_level level, const char *code,
             const char *format, ...)
{
    struct rf_finding *finding = rf_allocate(1, sizeof(*finding));
    va_list arguments;

    *finding = (struct rf_finding){.level = level, .check = findings->check, .code = code};
    va_start(arguments, format);
    rf_message_set_list(&finding->message, format, arguments);
    va_end(arguments);
    *(findings->last ? &findings->last->next : &findings->first) = finding;
    findings->last = finding;
}

void rf_fix(struct rf_findings *findings, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&findings->last->fix, format, arguments);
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
    struct rf_message shown;

    for (const char *slot; (slot = strstr(line, "{}")); line = slot + 2) {
        rf_text_add(&command, "%.*s", (int)(slot - line), line);
        add_quoted(&command, path);
    }
    rf_text_add(&command, "%s", line);
    rf_message_set(&shown, "%s", path);
    if (!command.cut && strcmp(shown.text, path) == 0)
        findings->last->command = rf_format("%s", buffer);
}

unsigned rf_findings_count(const struct rf_findings *findings, enum rf_level level)
{
    unsigned count = 0;

    for (const struct rf_finding *each = findings->first; each; each = each->next)
        count += each->level == level;
    return count;
}

void rf_findings_print(const struct rf_findings *findings)
{
    for (const struct rf_finding *each = findings->first; each; each = each->next) {
        printf("%-8s %-13s %s\n", level_names[each->level], each->check, each->message.text);
        if (each->fix.text[0])
            printf("%22s %s\n", "fix:", each->fix.text);
        if (each->command)
            printf("%22s %s\n", "run:", each->command);
    }
}

json_object *rf_findings_json(const struct rf_findings *findings)
{
    json_object *list = json_object_new_array();

    for (const struct rf_finding *each = findings->first; each; each = each->next) {
        json_object *entry = json_object_new_object();

        rf_json_add_text(entry, "check", each->check);
        rf_json_add_text(entry, "level", level_names[each->level]);
        rf_json_add_text(entry, "code", each->code);
        rf_json_add_text(entry, "message", each->message.text);
        rf_json_add_text(entry, "fix", each->fix.text[0] ? each->fix.text : NULL);
        rf_json_add_text(entry, "command", each->command);
        json_object_array_add(list, entry);
    }
    return list;
}

void rf_findings_clear(struct rf_findings *findings)
{
    for (struct rf_finding *each = findings->first, *next; each; each = next) {
        next = each->next;
        free(each->command);
        free(each);
    }
    *findings = (struct rf_findings){0};
}
