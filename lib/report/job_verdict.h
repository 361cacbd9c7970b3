/* One verdict for a job or a search that has many worlds. Each world is diagnosed alone, and the
 * diagnosis that cost most GPU time is the job's, if the worlds lost enough in all. Otherwise they
 * are diagnosed together. */
#pragma once

#include "lib/report/diagnosis.h"

struct rf_verdict rf_diagnose_job(const struct rf_records *records);
