/* Goes from what the user names to its report: a job's id, a folder of records, a search's folder
 * or a duty log. An id that has records wins over a file of the same name. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/records/records.h"

/* The report cannot see the search's code, so the caller supplies this. If a search is in `folder`,
 * it adds the search's records, sets `error` to why there may be none, and returns true. */
typedef bool rf_search_reader(const char *folder, struct rf_records *records,
                              struct rf_message *error);

/* Both give NULL after an error. Without a `name`, the report is that of the user's last job. */
json_object *rf_report_find(const char *name, rf_search_reader *read_search,
                            struct rf_message *error);
json_object *rf_report_of_folder(const char *folder, rf_search_reader *read_search,
                                 struct rf_message *error);
