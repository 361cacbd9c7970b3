#include "reader.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/tmp/rankfit-progress-XXXXXX";

const char *records_begin(void)
{
    CHECK(mkdtemp(folder) && setenv("RANKFIT_RECORDS", folder, 1) == 0);
    return folder;
}

static glob_t list_files(void)
{
    char pattern[sizeof(folder) + 2];
    glob_t found = {0};

    snprintf(pattern, sizeof(pattern), "%s/*", folder);
    glob(pattern, 0, NULL, &found);
    return found;
}

void records_remove(void)
{
    glob_t found = list_files();

    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    rmdir(folder);
}

size_t records_file_count(void)
{
    glob_t found = list_files();
    size_t count = found.gl_pathc;

    globfree(&found);
    return count;
}

const char *records_path(void)
{
    static char path[PATH_MAX];
    glob_t found = list_files();

    CHECK(found.gl_pathc > 0);
    snprintf(path, sizeof(path), "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static json_object *read_lines(void)
{
    json_object *lines = json_object_new_array();
    json_tokener *tokener = json_tokener_new();
    FILE *file = fopen(records_path(), "r");
    char text[1024];

    CHECK(file != NULL);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    while (fgets(text, sizeof(text), file)) {
        json_object *line = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);

        if (!json_object_is_type(line, json_type_object) || !strchr(text, '\n'))
            FAIL("not a whole line of JSON: %s", text);
        json_object_array_add(lines, line);
        json_tokener_reset(tokener);
    }
    fclose(file);
    json_tokener_free(tokener);
    return lines;
}

static double number_in(json_object *lines, size_t index, const char *type, const char *key)
{
    json_object *line = json_object_array_get_idx(lines, index), *value;
    const char *found = json_object_get_string(json_object_object_get(line, "type"));

    if (!found || strcmp(found, type) != 0 || !json_object_object_get_ex(line, key, &value))
        FAIL("line %zu is no %s with %s: %s", index, type, key, json_object_get_string(line));
    return value ? json_object_get_double(value) : NAN;
}

double read_field(int index, const char *type, const char *key)
{
    json_object *lines = read_lines();
    double value = number_in(lines, index, type, key);

    json_object_put(lines);
    return value;
}

static void add_interval(struct epoch *sum, json_object *lines, size_t index)
{
    double seconds = number_in(lines, index, "interval", "seconds");
    double data = number_in(lines, index, "interval", "data");
    double compute = number_in(lines, index, "interval", "compute");
    double collectives = number_in(lines, index, "interval", "collectives");

    CHECK(data >= 0 && compute >= 0 && !(collectives < 0));
    CHECK(data + compute + (isnan(collectives) ? 0 : collectives) <= seconds);
    sum->intervals++;
    sum->seconds += seconds;
    sum->data += data;
    sum->compute += compute;
    sum->collectives += collectives;
    sum->samples += number_in(lines, index, "interval", "samples");
    sum->steps += number_in(lines, index, "interval", "steps");
}

struct epoch read_epoch(uint64_t number)
{
    json_object *lines = read_lines();
    struct epoch sum = {0};

    CHECK(number_in(lines, 0, "progress", "format") == 1);
    if (json_object_array_length(lines) > 1)
        CHECK(number_in(lines, 1, "first_batch", "seconds") >= 0);
    for (size_t i = 2; i < json_object_array_length(lines); i++)
        if (number_in(lines, i, "interval", "epoch") == (double)number)
            add_interval(&sum, lines, i);
    json_object_put(lines);
    return sum;
}

double nap(double seconds)
{
    double start = seconds_now();

    sleep_seconds(seconds);
    return seconds_now() - start;
}
