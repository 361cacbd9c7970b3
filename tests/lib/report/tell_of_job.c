/* Prints what a job's output would be told of the records in a folder, with the clock at their
 * last line: the alarms that are due, or the summary. */
#include <stdarg.h>
#include <string.h>

#include "lib/report/document.h"
#include "lib/report/terminal.h"
#include "lib/report/verdict/alarms.h"

RF_PRINTF(1) static void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct rf_records records = {0};
    json_object *told;

    if (argc != 3)
        return 2;
    rf_records_read_job(&records, argv[2], false);
    rf_records_finish(&records);
    if (strcmp(argv[1], "summary") == 0) {
        told = rf_report_of_records(&records);
        rf_report_summary(told, NULL, print_line);
        json_object_put(told);
    }
    for (enum rf_alarm alarm = 0; strcmp(argv[1], "alarms") == 0 && alarm < RF_ALARMS; alarm++) {
        told = rf_alarm_check(&records, alarm);
        if (told)
            rf_report_tell_verdict(told, print_line);
        json_object_put(told);
    }
    rf_records_clear(&records);
    return 0;
}
