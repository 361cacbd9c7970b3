/* This file writes the result through which a candidate answers a search. It is one flat JSON
 * object, so the runtime prints it itself and links no JSON library. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "error.h"

static rankfit_status check_metrics(const struct rankfit_metric *metrics, size_t count)
{
    if (count && !metrics)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_write_result: `metrics` is NULL");
    for (size_t i = 0; i < count; i++) {
        const char *name = metrics[i].name;

        if (!name || !*name)
            return set_error(RANKFIT_ERROR_ARGUMENT, "metric %zu has no name; give it one", i);
        if (strcmp(name, "paused") == 0)
            return set_error(RANKFIT_ERROR_ARGUMENT,
                             "'paused' has its own meaning in a result; rename that metric");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(name, metrics[earlier].name) == 0)
                return set_error(RANKFIT_ERROR_ARGUMENT,
                                 "two metrics are named '%s'; give each once", name);
    }
    return RANKFIT_OK;
}

static void print_metric(FILE *file, const struct rankfit_metric *metric)
{
    fputc('"', file);
    for (const unsigned char *at = (const unsigned char *)metric->name; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            fprintf(file, "\\u%04x", *at);
        else
            fputc(*at, file);
    }
    fputs("\": ", file);
    if (isfinite(metric->value))
        fprintf(file, "%.17g", metric->value);
    else if (isnan(metric->value))
        fputs("NaN", file);
    else
        fputs(metric->value > 0 ? "Infinity" : "-Infinity", file);
}

static bool print_result(FILE *file, const struct rankfit_metric *metrics, size_t count,
                         bool paused)
{
    /* The program's own locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), previous;

    if (!plain)
        return false;
    previous = uselocale(plain);
    fputs(paused ? "{\"paused\": true" : "{", file);
    for (size_t i = 0; i < count; i++) {
        fputs(i || paused ? ", " : "", file);
        print_metric(file, &metrics[i]);
    }
    fputs("}\n", file);
    uselocale(previous);
    freelocale(plain);
    return fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
}

rankfit_status rankfit_write_result(const struct rankfit_metric *metrics, size_t count, bool paused)
{
    const char *path = getenv("RANKFIT_RESULT");
    rankfit_status status = check_metrics(metrics, count);
    char *draft;
    FILE *file;
    bool written;

    if (status || !path || !*path)
        return status;
    if (asprintf(&draft, "%s.%d.new", path, (int)getpid()) < 0)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory for the result's name");
    file = fopen(draft, "we");
    written = file && print_result(file, metrics, count, paused);
    if (file && fclose(file) != 0)
        written = false;
    if (!written || rename(draft, path) != 0) {
        status = set_error(RANKFIT_ERROR_SETUP,
                           "cannot write the result %s: %s; its folder must be writable on this "
                           "node, and have room",
                           path, strerror(errno));
        unlink(draft);
    }
    free(draft);
    return status;
}
