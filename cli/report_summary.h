/* The few lines that end the output of a job, a run or a search, on standard error. */
#pragma once

void rf_report_summarise(const char *folder);
