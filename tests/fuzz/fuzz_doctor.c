/* What `rankfit doctor` reads, in parts: slurm.conf or plugstack.conf, a file that it includes,
 * and a plugin's file. Whatever an include names, it gets the second part and no real file. */
#include <errno.h>
#include <glob.h>

#include "lib/doctor/installation.h"
#include "lib/doctor/plugin_file.h"
#include "lib/doctor/slurm_files.h"
#include "tests/fuzz/input.h"

char *__wrap_rf_file_read(const char *path, size_t largest, size_t *size, struct rf_message *error);
int __wrap_glob64(const char *pattern, int flags, void *on_error, glob_t *found);
void __wrap_globfree64(glob_t *found);

enum {
    MOST_FILES = 32
};

static const char *texts[2];
static int files_read;

char *__wrap_rf_file_read(const char *path, size_t largest, size_t *size, struct rf_message *error)
{
    const char *text = texts[files_read++ > 0];

    (void)largest;
    *size = strlen(text);
    if (files_read <= MOST_FILES)
        return strdup(text);
    rf_message_set(error, "cannot read %s", path);
    errno = EACCES;
    return NULL;
}

int __wrap_glob64(const char *pattern, int flags, void *on_error, glob_t *found)
{
    static char *paths[] = {"included.conf", NULL};

    (void)pattern, (void)flags, (void)on_error;
    *found = (glob_t){.gl_pathc = 1, .gl_pathv = paths};
    return 0;
}

void __wrap_globfree64(glob_t *found)
{
    (void)found;
}

static void read_configuration(void)
{
    struct rf_slurm_conf conf = {0};
    struct rf_message error = {""};
    struct rf_plugstack stack;

    files_read = 0;
    if (!rf_slurm_conf_read(&conf, "slurm.conf", &error))
        require_message(&error);
    rf_slurm_conf_take_running(&conf, texts[0]);
    REQUIRE(conf.keys.count == conf.values.count);
    rf_job_submit_place(&conf, NULL);
    rf_version_parse(rf_span_of(rf_slurm_conf_value(&conf, "SLURM_VERSION")));
    rf_slurm_conf_clear(&conf);

    files_read = 0;
    if (!rf_plugstack_read(&stack, "plugstack.conf", &error))
        require_message(&error);
    REQUIRE(!stack.count || strstr(stack.plugin, "spank_rankfit.so"));
    rf_strings_clear(&stack.later);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);
    struct rf_message error = {""};

    for (size_t i = 0; i < RF_COUNT_OF(texts); i++)
        texts[i] = input_text(input_part(&input));
    read_configuration();
    if (input.length && !rf_plugin_file_version(scratch_file("plugin.so", input), "spank", &error))
        require_message(&error);
    input_end();
    return 0;
}
