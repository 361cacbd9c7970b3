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
