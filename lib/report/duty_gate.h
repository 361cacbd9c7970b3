/* The check of `rankfit report --min-duty`, with which a short trial decides whether a long run
 * starts. Duty alone would pass a job that trains well on one of its eight GPUs, or until it dies.
 */
#pragma once

#include "lib/base/json_values.h"

bool rf_report_reaches_duty(json_object *report, double least, struct rf_message *error);
