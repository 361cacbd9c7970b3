#include "cli/report_summary.h"

#include "cli/say.h"
#include "lib/report/lookup.h"
#include "lib/report/terminal.h"
#include "lib/search/record_links.h"

void rf_report_summarise(const char *folder)
{
    struct rf_message unused;
    json_object *report = rf_report_of_folder(folder, rf_search_read_records, &unused);
    struct rf_strings lines = rf_report_summary(report, rf_search_is_in(folder) ? folder : NULL);

    for (size_t i = 0; i < lines.count; i++)
        rf_say("%s", lines.items[i]);
    rf_strings_clear(&lines);
    json_object_put(report);
}
