#include "lib/doctor/slurm_files.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "lib/base/allocate.h"

enum {
    LARGEST_FILE = 64 << 20,
    DEEPEST_INCLUDE = 16
};

static const char blanks[] = " \t\r";

static bool next_word(struct rf_span *rest, struct rf_span *word)
{
    while (rf_span_next(rest, blanks, word))
        if (word->length)
            return true;
    return false;
}

static char *read_included(const char *path, unsigned depth, struct rf_message *error)
{
    size_t size;

    if (depth <= DEEPEST_INCLUDE)
        return rf_file_read(path, LARGEST_FILE, &size, error);
    rf_message_set(error, "%s includes itself", path);
    errno = ELOOP;
    return NULL;
}

/* Drops comments and escapes, and joins continued lines. */
static void simplify(char *text)
{
    char *out = text;

    for (const char *in = text; *in;) {
        const char *after = in[0] == '\\' ? in + 1 + strspn(in + 1, blanks) : NULL;

        if (in[0] == '#') {
            in += strcspn(in, "\n");
        } else if (after && in[1] != '#' && (!*after || *after == '\n' || *after == '#')) {
            in = after + strcspn(after, "\n");
            in += *in == '\n';
        } else {
            in += after != NULL;
            *out++ = *in++;
        }
    }
    *out = '\0';
}

static void add_pair(struct rf_slurm_conf *conf, struct rf_span key, struct rf_span value)
{
    key = rf_span_trim(key);
    rf_strings_add(&conf->keys, rf_format("%.*s", (int)key.length, key.at));
    rf_strings_add(&conf->values, rf_format("%.*s", (int)value.length, value.at));
}

static void add_pairs(struct rf_slurm_conf *conf, struct rf_span rest)
{
    struct rf_span key, value;

    while (rf_span_next(&rest, "=", &key) && rest.at) {
        rest = rf_span_trim(rest);
        rf_span_next(&rest, rf_span_skip(&rest, "\"") ? "\"" : blanks, &value);
        add_pair(conf, key, value);
    }
}

/* %c in an Include stands for the cluster's name. */
static struct rf_path included_path(const struct rf_slurm_conf *conf, const char *top,
                                    struct rf_span name)
{
    const char *cluster = rf_slurm_conf_value(conf, "ClusterName");
    struct rf_text path = RF_TEXT(PATH_MAX);

    while (name.length) {
        if (cluster && rf_span_skip(&name, "%c")) {
            for (const char *letter = cluster; *letter; letter++)
                rf_text_add(&path, "%c", tolower((unsigned char)*letter));
        } else {
            rf_text_add(&path, "%c", *name.at++);
            name.length--;
        }
    }
    return rf_path_from(top, path.data);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_INCLUDE bounds it
static bool read_conf(struct rf_slurm_conf *conf, const char *top, const char *path, unsigned depth,
                      struct rf_message *error)
{
    char *text = read_included(path, depth, error);
    struct rf_span rest, line;
    bool sound = text != NULL;

    if (text)
        simplify(text);
    for (rest = rf_span_of(text); sound && rf_span_next(&rest, "\n", &line);) {
        struct rf_span words = line, first, name;

        if (!next_word(&words, &first) || !rf_span_is_any_case(first, "include"))
            add_pairs(conf, line);
        else if (next_word(&words, &name) && !memchr(name.at, '*', name.length))
            sound = read_conf(conf, top, included_path(conf, top, name).text, depth + 1, error);
    }
    free(text);
    return sound;
}

bool rf_slurm_conf_read(struct rf_slurm_conf *conf, const char *path, struct rf_message *error)
{
    return read_conf(conf, path, path, 0, error);
}

void rf_slurm_conf_take_running(struct rf_slurm_conf *conf, const char *text)
{
    struct rf_span rest = rf_span_of(text), line, key;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, "=", &key) && line.at && !rf_span_is(rf_span_trim(line), "(null)"))
            add_pair(conf, key, rf_span_trim(line));
}

const char *rf_slurm_conf_value(const struct rf_slurm_conf *conf, const char *key)
{
    for (size_t i = conf->keys.count; i-- > 0;)
        if (strcasecmp(conf->keys.items[i], key) == 0)
            return conf->values.items[i][0] ? conf->values.items[i] : NULL;
    return NULL;
}

void rf_slurm_conf_clear(struct rf_slurm_conf *conf)
{
    rf_strings_clear(&conf->keys);
    rf_strings_clear(&conf->values);
}

static void add_other_plugin(struct rf_plugstack *stack, const char *name)
{
    if (stack->count)
        rf_strings_add_copy(&stack->later, name);
    if (stack->pyxis == RF_NO_PYXIS && strcmp(basename(name), "spank_pyxis.so") == 0)
        stack->pyxis = stack->count ? RF_PYXIS_AFTER : RF_PYXIS_BEFORE;
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_INCLUDE bounds it
static bool read_stack(struct rf_plugstack *stack, const char *path, unsigned depth,
                       struct rf_message *error)
{
    char *text = read_included(path, depth, error);
    bool sound = text || errno == ENOENT;
    struct rf_span rest = rf_span_of(text), line, words, keyword, named;

    for (unsigned number = 1; sound && rf_span_next(&rest, "\n", &line); number++) {
        char name[PATH_MAX];

        if (!rf_span_next(&line, "#", &words) || !next_word(&words, &keyword) ||
            !next_word(&words, &named) || !rf_span_copy(named, name, sizeof(name)))
            continue;
        if (rf_span_is(keyword, "include")) {
            glob_t found = {0};

            glob(rf_path_from(path, name).text, 0, NULL, &found);
            for (size_t i = 0; sound && i < found.gl_pathc; i++)
                sound = read_stack(stack, found.gl_pathv[i], depth + 1, error);
            globfree(&found);
        } else if (!rf_span_is(keyword, "required") && !rf_span_is(keyword, "optional")) {
            continue;
        } else if (strcmp(basename(name), "spank_rankfit.so") != 0) {
            add_other_plugin(stack, name);
        } else if (stack->count++ == 0) {
            rf_span_copy(rf_span_of(path), stack->file, sizeof(stack->file));
            rf_span_copy(named, stack->plugin, sizeof(stack->plugin));
            stack->line = number;
            stack->required = rf_span_is(keyword, "required");
        }
    }
    free(text);
    return sound;
}

bool rf_plugstack_read(struct rf_plugstack *stack, const char *path, struct rf_message *error)
{
    *stack = (struct rf_plugstack){0};
    return read_stack(stack, path, 0, error);
}
