/* `rankfit doctor` checks this machine's part of the installation, and changes nothing. It gathers
 * the facts once, runs the checks in order, and shows their findings as text or as JSON. */
#pragma once

#include "lib/doctor/checks.h"

/* `machine` has what the command line gave, and is cleared. Returns what --json prints. */
json_object *rf_doctor_run(struct rf_installation *machine);
void rf_doctor_write_text(json_object *result, FILE *out);
