#include "plugin/spank/neighbours.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static const struct link_map *this_plugin(void)
{
    static const char in_this_plugin;
    void *library = NULL;
    Dl_info unused;

    return dladdr1(&in_this_plugin, &unused, &library, RTLD_DL_LINKMAP) ? library : NULL;
}

/* The library stays loaded, as Slurm holds it too. */
static const void *symbol_of(const struct link_map *library, const char *name)
{
    void *handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD), *symbol;

    if (!handle)
        return NULL;
    symbol = dlsym(handle, name);
    dlclose(handle);
    return symbol;
}

const char *rf_plugin_file(void)
{
    const struct link_map *library = this_plugin();

    return library ? library->l_name : "";
}

bool rf_plugin_is_loaded(const char *name)
{
    const struct link_map *library = this_plugin();

    while (library && library->l_next)
        library = library->l_next;
    for (; library; library = library->l_prev) {
        const char *its_name = symbol_of(library, "plugin_name");

        if (its_name && strcmp(its_name, name) == 0)
            return true;
    }
    return false;
}

const char *rf_later_plugin_with(const char *hook)
{
    const struct link_map *library = this_plugin();

    while (library && (library = library->l_next))
        if (symbol_of(library, hook))
            return library->l_name;
    return NULL;
}
