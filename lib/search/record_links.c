#include "lib/search/record_links.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/launch/recording.h"
#include "lib/search/folder.h"

char *rf_search_records_path(const struct rf_search *search)
{
    char *id = rf_path_part(search->id), *path = rf_format("%s/records/%s", search->folder, id);

    free(id);
    return path;
}

void rf_search_open_records(const struct rf_search *search, const struct rf_allocation *allocation)
{
    uint32_t gpus = search->capacity.gpus;
    struct rf_recorded recorded = {allocation, gpus, gpus * rf_max(search->workers, 1),
                                   search->name, search->is_check ? RF_REPORT_NONE : RF_UNSET};
    const char *folder = rf_recording_open(&recorded);
    struct rf_message unused;
    char *links, *link;

    if (!folder)
        return;
    links = rf_search_records_path(search);
    link = rf_format("%s/%s", links, basename(folder));
    if (rf_folder_make(links, &unused))
        (void)!symlink(folder, link); /* it is there if the search was taken up in the same job */
    free(link);
    free(links);
}

bool rf_search_read_records(const char *folder, struct rf_records *records,
                            struct rf_message *error)
{
    struct rf_search *search;
    struct rf_strings jobs = {0};
    size_t lost = 0;
    char *links;

    if (!rf_search_is_in(folder))
        return false;
    search = rf_search_load(folder, error);
    if (!search)
        return true;
    links = rf_search_records_path(search);
    records->search_name = rf_format("%s", search->name);
    rf_folder_list(links, "", &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        char *job = rf_format("%s/%s", links, jobs.items[i]);

        lost += access(job, R_OK) != 0;
        rf_records_read_job(records, job, false);
        free(job);
    }
    if (lost)
        rf_strings_add(
            &records->warnings,
            rf_format("The records of %zu of the search's %zu jobs cannot be read from here.", lost,
                      jobs.count));
    rf_message_set(error, "the search in %s has no records%s", folder,
                   lost ? " left; those that records/ links to are gone, or not yours"
                        : "; no candidate has started, or reports were turned off");
    rf_strings_clear(&jobs);
    rf_search_destroy(search);
    free(links);
    return true;
}
