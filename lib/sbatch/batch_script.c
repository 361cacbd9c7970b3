#include "lib/sbatch/batch_script.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"

/* No header has this line, as it is no comment. */
#define END_OF_PREAMBLE "\nexit # The script follows as it was submitted.\n"

bool rf_script_is_sound(struct rf_span script)
{
    return strlen(script.at) == script.length && !strstr(script.at, "\r\n") &&
           rf_span_skip(&script, "#!");
}

bool rf_script_has_foreign_request(const char *script)
{
    return strstr(script, "\n#PBS -l") || strstr(script, "\n#BSUB -n");
}

/* Takes the next line of the header, and leaves `rest` at the first command if there is none. */
static bool next_comment(struct rf_span *rest, struct rf_span *line)
{
    struct rf_span after = *rest, trimmed;

    if (!rf_span_next(&after, "\n", line))
        return false;
    trimmed = rf_span_trim(*line);
    if (trimmed.length && trimmed.at[0] != '#')
        return false;
    *rest = after;
    return true;
}

static void write_for_shell(const char *text, FILE *out)
{
    fputc('\'', out);
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
    fputc('\'', out);
}

/* sbatch joins the words of all lines. Only a file's name can hold a line break. */
static void write_directive(const char *prefix, const char *word, FILE *out)
{
    /* A bare hetjob parts the components. */
    const char *quote = strpbrk(word, " \t\n\r\v\f\\\"'#:") ? "\"" : "";

    fprintf(out, "#SBATCH %s%s", prefix, quote);
    for (; *word; word++) {
        if (*word == '\\' || *word == '"')
            fputc('\\', out);
        fputc(*word == '\n' ? ' ' : *word, out);
    }
    fprintf(out, "%s\n", quote);
}

static void write_header(const char *script, const struct rf_preamble *preamble, FILE *out)
{
    struct rf_span rest = rf_span_of(script), line;

    /* With -p, bash reads no BASH_ENV. Unlike dash, it passes exported functions on. */
    fputs("#!/bin/bash -p\n", out);
    if (preamble->name)
        write_directive("--job-name=", preamble->name, out);
    for (int i = 1; i < preamble->directives->argc; i++)
        write_directive("", preamble->directives->argv[i], out);
    /* Slurm's plugins read other comments, such as those for burst buffers. */
    rf_span_next(&rest, "\n", &line);
    while (next_comment(&rest, &line))
        if (!rf_span_skip(&line, "#SBATCH"))
            fprintf(out, "%.*s\n", (int)line.length, line.at);
}

char *rf_script_with_preamble(const char *script, const struct rf_preamble *preamble)
{
    const struct rf_variables *variables = preamble->variables;
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        rf_out_of_memory();
    write_header(script, preamble, out);
    for (size_t i = 0; i < variables->count; i++) {
        const char *value = variables->changes[i].value;

        fprintf(out, value ? "export %s=" : "unset %s", variables->changes[i].name);
        if (value)
            write_for_shell(value, out);
        fputc('\n', out);
    }
    fputs("exec ", out);
    write_for_shell(preamble->self, out);
    fprintf(out, " start-script \"$0\" \"$@\"" END_OF_PREAMBLE "%s", script);
    if (fclose(out) != 0)
        rf_out_of_memory();
    return text;
}

static bool is_for_login_shell(const char *script)
{
    struct rf_span rest = {script, strcspn(script, "\n")}, word;
    bool is_shell = false;
    uint32_t unused;

    while (rf_span_next(&rest, " \t/", &word)) {
        if (is_shell &&
            (rf_span_is(word, "--login") ||
             (rf_span_skip(&word, "-") && word.at[0] != '-' && memchr(word.at, 'l', word.length))))
            return true;
        is_shell |= rf_span_to_choice(word, "sh|bash|dash|ksh|zsh", &unused);
    }
    return false;
}

static bool write_script(const char *path, const char *script, const char *shims)
{
    struct rf_span commands = rf_span_of(script), line;
    FILE *out = fopen(path, "we");
    bool is_written;

    if (!out)
        return false;
    while (next_comment(&commands, &line))
        continue;
    if (shims && commands.at && is_for_login_shell(script)) {
        fprintf(out, "%.*sPATH=", (int)(commands.at - script), script);
        write_for_shell(shims, out);
        fputs(":$PATH; ", out);
        script = commands.at;
    }
    is_written = fputs(script, out) >= 0;
    return fclose(out) == 0 && is_written;
}

char *rf_script_restore(const char *path, const char *shims, struct rf_message *error)
{
    size_t size;
    char *whole = rf_file_read(path, INT32_MAX, &size, error), *script = NULL;
    const char *end = whole ? strstr(whole, END_OF_PREAMBLE) : NULL;

    if (whole && !end)
        rf_message_set(error, "start-script is for rankfit's own use; see rankfit sbatch");
    else if (end && !write_script(path, end + strlen(END_OF_PREAMBLE), shims))
        rf_message_set(
            error, "cannot write %s: %s; submit the job with the flags that `rankfit plan` shows",
            path, strerror(errno));
    else if (end)
        script = rf_format("%s", end + strlen(END_OF_PREAMBLE));
    free(whole);
    return script;
}
