#include "agent/monitor/lost_probe.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/monitor/identify.h"
#include "lib/base/path.h"
#include "lib/node/probe_folder.h"
#include "lib/node/procfs.h"

static bool is_python(pid_t pid)
{
    char program[PATH_MAX] = "";

    return readlink(rf_path_of("/proc/%d/exe", (int)pid).text, program, sizeof(program) - 1) > 0 &&
           strncmp(basename(program), "python", strlen("python")) == 0;
}

/* What follows one of -c, -m, -W and -X is its value. */
static bool has_isolating_flag(pid_t pid)
{
    char words[256];
    size_t length = rf_proc_read(pid, 0, "cmdline", words, sizeof(words));

    for (size_t at = strlen(words) + 1; at < length && words[at] == '-';
         at += strlen(words + at) + 1) {
        const char *found = strpbrk(words + at + 1, "EIScmWX-");

        if (found)
            return strchr("EIS", *found) != NULL;
    }
    return false;
}

static const char *cause_in(pid_t pid)
{
    char folder[PATH_MAX];
    struct rf_span rest, entry;
    bool is_hidden = false;

    /* A program that sets its title has overwritten its variables. */
    if (!is_python(pid) || !rf_variable_of(pid, "PATH"))
        return NULL;
    if (has_isolating_flag(pid))
        return "flag";
    for (rest = rf_span_of(rf_variable_of(pid, "PYTHONPATH")); rest.at;) {
        if (rf_probe_folder_on(rest.at, folder))
            return is_hidden ? "hidden" : NULL;
        rf_span_next(&rest, ":", &entry);
        is_hidden = is_hidden || access(rf_path_of("/proc/%d/%s/%.*s/sitecustomize.py", (int)pid,
                                                   entry.at[0] == '/' ? "root" : "cwd",
                                                   (int)entry.length, entry.at)
                                            .text,
                                        F_OK) == 0;
    }
    return "path";
}

static bool has_loaded_pytorch(pid_t pid)
{
    FILE *maps = fopen(rf_path_of("/proc/%d/maps", (int)pid).text, "re");
    char line[PATH_MAX];
    bool found = false;

    while (maps && !found && fgets(line, sizeof(line), maps))
        found = strstr(line, "/libtorch_python.so") != NULL;
    if (maps)
        (void)fclose(maps);
    return found;
}

const char *rf_lost_probe_cause(pid_t pid)
{
    const char *cause = cause_in(pid);

    return cause && has_loaded_pytorch(pid) ? cause : NULL;
}
