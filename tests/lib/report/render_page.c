/* Writes the page of any report's JSON, so that the tests need not run a job of each shape. */
#include "lib/base/json_values.h"
#include "lib/report/html/page.h"

int main(void)
{
    struct rf_message error;
    json_object *report = rf_json_load("/dev/stdin", (size_t)1 << 30, &error);

    if (!report) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    rf_report_write_html(report, stdout);
    json_object_put(report);
    return 0;
}
