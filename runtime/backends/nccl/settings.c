#include "settings.h"

#include <nccl.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As in NCCL, a line is NAME=VALUE with no space around the name, and the first one counts. */
static bool read_source(const char *name, struct nccl_setting *setting)
{
    FILE *file = fopen(setting->source, "re");
    size_t length = strlen(name), capacity = 0;
    char *line = NULL;
    bool found = false;

    if (!file)
        return false;
    while (!found && getline(&line, &capacity, file) >= 0)
        found = strncmp(line, name, length) == 0 && line[length] == '=';
    if (found)
        setting->value = strtoll(line + length + 1, NULL, 0);
    free(line);
    fclose(file);
    return found;
}

/* NCCL takes the home folder from the user database, and not from HOME. */
static void name_users_file(int version, char path[PATH_MAX])
{
    const char *named = getenv("NCCL_CONF_FILE");
    struct passwd entry, *user = NULL;
    char strings[4096];

    if (named && *named && version >= NCCL_VERSION(2, 23, 0))
        snprintf(path, PATH_MAX, "%s", named);
    else if (getpwuid_r(getuid(), &entry, strings, sizeof(strings), &user) == 0 && user)
        snprintf(path, PATH_MAX, "%s/.nccl.conf", user->pw_dir);
    else
        path[0] = '\0';
}

struct nccl_setting nccl_setting(const char *name, int version)
{
    struct nccl_setting setting = {0, "the environment"};
    const char *given = getenv(name);

    if (given) {
        setting.value = strtoll(given, NULL, 0);
        return setting;
    }
    name_users_file(version, setting.source);
    if (!read_source(name, &setting)) {
        snprintf(setting.source, sizeof(setting.source), "/etc/nccl.conf");
        read_source(name, &setting);
    }
    return setting;
}
