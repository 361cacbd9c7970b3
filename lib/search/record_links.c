#include "lib/search/record_links.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/launch/recording.h"
#include "lib/records/folders.h"
#include "lib/search/folder.h"

/* An earlier search in the same folder has another id. */
static struct rf_path links_of(const struct rf_search *search)
{
    return rf_path_of("%s/records/%s", search->folder, rf_path_part(search->id).text);
}

void rf_search_open_records(const struct rf_search *search, const struct rf_allocation *allocation)
{
    uint32_t gpus = search->capacity.gpus;
    struct rf_recorded recorded = {.allocation = allocation,
                                   .gpus = gpus,
                                   .planned_cpus = rf_capacity_places(&search->capacity) *
                                                   rf_max(search->workers, 1),
                                   .name = search->name,
                                   .report = search->is_check ? RF_REPORT_NONE : RF_UNSET,
                                   .notify = search->notify};
    const char *folder = rf_recording_open(&recorded);
    struct rf_path links = links_of(search);
    struct rf_message unused;

    if (!folder || !rf_folder_make(links.text, &unused))
        return;
    /* The links are there already if the search was taken up in the same job. By the second, a
     * prune sees that a search needs these records. */
    (void)!symlink(folder, rf_path_of("%s/%s", links.text, basename(folder)).text);
    (void)!symlink(links.text,
                   rf_path_of("%s/" RF_SEARCH_LINK_PREFIX "%s", folder, basename(links.text)).text);
}

bool rf_search_read_records(const char *folder, struct rf_records *records,
                            struct rf_message *error)
{
    struct rf_search *search;
    struct rf_strings jobs = {0};
    size_t lost = 0;
    struct rf_path links;

    if (!rf_search_is_in(folder))
        return false;
    search = rf_search_load(folder, error);
    if (!search)
        return true;
    links = links_of(search);
    records->search_name = rf_format("%s", search->name);
    rf_folder_list(links.text, "", &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        struct rf_path job = rf_path_of("%s/%s", links.text, jobs.items[i]);
        size_t before = records->allocation_count;

        rf_records_read_job(records, job.text, false);
        lost += records->allocation_count == before;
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
    return true;
}
