#include "lib/report/duty_gate.h"

#include "lib/base/arithmetic.h"
#include "lib/report/document.h"

bool rf_report_reaches_duty(json_object *report, double least, struct rf_message *error)
{
    static const struct rf_diagnosis *const barred[] = {&rf_memory_ran_out, &rf_failed, &rf_hung,
                                                        &rf_gpus_idle};
    const char *finding = rf_json_text(report, "finding");
    double duty = rf_report_duty(report);

    for (size_t i = 0; i < RF_COUNT_OF(barred); i++)
        if (rf_json_text_is(report, "diagnosis", barred[i]->key))
            return RF_FAIL(error, "--min-duty is not met, whatever the duty: %s. %.300s",
                           barred[i]->title, finding ? finding : "");
    if (isnan(duty))
        return RF_FAIL(error, "--min-duty needs a duty, and none was measured; that takes a "
                              "DataLoader of PyTorch's, or rankfit.progress()");
    return duty >= least ||
           RF_FAIL(error, "duty %.4g%s is below --min-duty=%g", duty,
                   rf_report_unused_gpus(report) > 0 ? ", counting the unused GPUs," : "", least);
}
