/* What is worth saying in a job's output while it runs, so that its user can still act. An alarm
 * does not depend on the job's verdict, as early on that is mostly start-up, which is spent. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/records/records.h"

enum rf_alarm {
    RF_ALARM_HANG,
    RF_ALARM_IDLE_GPUS,
    RF_ALARM_STARVED_LOADER,
    RF_ALARMS
};

/* NULL unless it holds, and has lasted long enough to be no passing state. Otherwise the caller
 * owns an object with the report's "diagnosis", "finding", "evidence", "advice" and
 * "suggested_options", for rf_report_tell_verdict. */
json_object *rf_alarm_check(const struct rf_records *records, enum rf_alarm alarm);
