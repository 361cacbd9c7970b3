/* This file writes the result through which a candidate answers a search. It is one flat JSON
 * object, so the runtime prints it itself and links no JSON library.
 *
 * The ranks' metrics are averaged with no collective, as a script may report on only some of its
 * ranks. Each adds its own to a file beside the result, and writes the mean of all that are in. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "error.h"

enum {
    LONGEST_NAME = 511
};

/* One metric of one rank. */
struct part {
    long rank, order;
    double weight, value;
    char name[LONGEST_NAME + 1];
};

static rankfit_status check_metrics(const struct rankfit_metric *metrics, size_t count)
{
    if (count && !metrics)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_write_result: `metrics` is NULL");
    for (size_t i = 0; i < count; i++) {
        const char *name = metrics[i].name;

        if (!name || !*name)
            return set_error(RANKFIT_ERROR_ARGUMENT, "metric %zu has no name; give it one", i);
        if (strlen(name) > LONGEST_NAME)
            return set_error(RANKFIT_ERROR_ARGUMENT,
                             "metric '%.40s' needs a name of at most %d bytes", name, LONGEST_NAME);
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

static rankfit_status cannot_write(const char *path)
{
    return set_error(RANKFIT_ERROR_SETUP,
                     "cannot write the result %s: %s; its folder must be writable on this node, "
                     "and have room and locks",
                     path, strerror(errno));
}

static rankfit_status replace_result(const char *path, const struct rankfit_metric *metrics,
                                     size_t count, bool paused)
{
    rankfit_status status = RANKFIT_OK;
    char *draft;
    FILE *file;
    bool written;

    if (asprintf(&draft, "%s.%d.new", path, (int)getpid()) < 0)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory for the result's name");
    file = fopen(draft, "we");
    written = file && print_result(file, metrics, count, paused);
    if (file && fclose(file) != 0)
        written = false;
    if (!written || rename(draft, path) != 0) {
        status = cannot_write(path);
        unlink(draft);
    }
    free(draft);
    return status;
}

/* A rank's latest value comes first, and the sums do not depend on which rank was quickest. */
static int compare_parts(const void *one, const void *other)
{
    const struct part *first = one, *second = other;
    int names = strcmp(first->name, second->name);

    if (names)
        return names;
    return (int)(first->rank != second->rank ? first->rank - second->rank
                                             : second->order - first->order);
}

/* Returns how many there are. Ranks that agree on a value give exactly that value. */
static size_t take_means(struct part *parts, size_t count, struct rankfit_metric *means)
{
    size_t found = 0;
    double total = 0;

    qsort(parts, count, sizeof(*parts), compare_parts);
    for (const struct part *part = parts; part < parts + count; part++) {
        bool is_first = part == parts || strcmp(part->name, part[-1].name) != 0;
        double *mean = &means[found - !is_first].value;

        if (is_first) {
            means[found++] = (struct rankfit_metric){part->name, NAN};
            total = 0;
        }
        if (part->weight == 0 || (!is_first && part->rank == part[-1].rank))
            continue;
        *mean = total == 0 || *mean == part->value
                    ? part->value
                    : (*mean * total + part->value * part->weight) / (total + part->weight);
        total += part->weight;
    }
    return found;
}

static rankfit_status write_means(const char *path, FILE *file, bool needs_rank_0)
{
    long size = ftell(file);
    size_t count = size > 0 ? (size_t)size / sizeof(struct part) : 0;
    struct part *parts = calloc(count + 1, sizeof(*parts));
    struct rankfit_metric *means = calloc(count + 1, sizeof(*means));
    rankfit_status status = RANKFIT_OK;

    if (!parts || !means || size < 0 || fseek(file, 0, SEEK_SET) != 0 ||
        fread(parts, sizeof(*parts), count, file) != count)
        status = cannot_write(path);
    for (size_t i = 0; !status && i < count; i++) {
        parts[i].order = (long)i;
        parts[i].name[sizeof(parts[i].name) - 1] = '\0';
        needs_rank_0 = needs_rank_0 && parts[i].rank != 0;
    }
    if (!status && !needs_rank_0)
        status = replace_result(path, means, take_means(parts, count, means), false);
    free(means);
    free(parts);
    return status;
}

/* On a network's file system, the lock also makes the other nodes' parts visible. */
static rankfit_status add_parts(const char *path, struct part part,
                                const struct rankfit_metric *metrics, size_t count,
                                bool needs_rank_0)
{
    struct flock lock = {.l_type = F_WRLCK};
    char name[PATH_MAX + sizeof(".ranks")];
    rankfit_status status;
    FILE *file;
    bool added;

    snprintf(name, sizeof(name), "%s.ranks", path);
    file = fopen(name, "a+e");
    added = file && TEMP_FAILURE_RETRY(fcntl(fileno(file), F_OFD_SETLKW, &lock)) == 0 &&
            fseek(file, 0, SEEK_END) == 0;
    for (size_t i = 0; added && i < count; i++) {
        part.value = metrics[i].value;
        snprintf(part.name, sizeof(part.name), "%s", metrics[i].name);
        added = fwrite(&part, sizeof(part), 1, file) == 1;
    }
    status =
        added && fflush(file) == 0 ? write_means(path, file, needs_rank_0) : cannot_write(path);
    if (file)
        fclose(file);
    return status;
}

static long job_number(const char *name)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : 0;
}

rankfit_status rankfit_write_result(const struct rankfit_metric *metrics, size_t count, bool paused)
{
    const char *path = getenv("RANKFIT_RESULT");
    rankfit_status status = check_metrics(metrics, count);

    if (status || !path || !*path)
        return status;
    if (paused || job_number("WORLD_SIZE") < 2)
        return replace_result(path, metrics, count, paused);
    return add_parts(path, (struct part){job_number("RANK"), .weight = 1}, metrics, count, false);
}

rankfit_status rankfit_write_rank_result(int rank, const struct rankfit_metric *metrics,
                                         size_t count, double weight)
{
    const char *path = getenv("RANKFIT_RESULT");
    rankfit_status status = check_metrics(metrics, count);

    if (rank < 0 || !(weight >= 0 && isfinite(weight)))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the rank is %d and its weight %g; give each as a number from 0 up", rank,
                         weight);
    if (status || !path || !*path)
        return status;
    return add_parts(path, (struct part){rank, .weight = weight}, metrics, count, rank != 0);
}
