/* Refuses a duty log that is a table, where pip has built rankfit on a machine without libcsv. */
#include "lib/records/duty_log_rows.h"

bool rf_log_read_csv(const char *text, struct rf_log_rows *rows, struct rf_log_notes *notes)
{
    (void)text;
    (void)rows;
    return RF_LOG_FAIL(
        notes, 1,
        "this is not JSON Lines, and to read a table rankfit must be built with "
        "libcsv; give JSON Lines, or install libcsv's headers and then rankfit again");
}
