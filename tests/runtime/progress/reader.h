/* A folder for this process's progress records, and a strict reader of them. */
#ifndef RANKFIT_TESTS_PROGRESS_READER_H
#define RANKFIT_TESTS_PROGRESS_READER_H

#include <json.h>

#include "../support/rank.h"

/* The sums of an epoch's intervals. A null in any of them makes a sum NaN. */
struct epoch {
    int intervals;
    double seconds;
    double data;
    double compute;
    double collectives;
    double samples;
    double steps;
};

/* Makes the folder and names it in RANKFIT_RECORDS. */
const char *records_begin(void);
void records_remove(void);
size_t records_file_count(void);
/* Of the folder's first file. */
const char *records_path(void);

/* Fails unless each line is whole JSON and the lines keep the format's promises. */
struct epoch read_epoch(uint64_t number);
/* A number on line `index` of the file, which must have that type. */
double read_field(int index, const char *type, const char *key);

/* Sleeps, and gives the time that it took. On a loaded machine that is the only figure to trust. */
double nap(double seconds);

/* Each interval loses under a microsecond to rounding. */
#define AT_LEAST(got, least) \
    ((got) >= (least)-1e-5 ? (void)0 : FAIL("%s is %f, under %s, %f", #got, got, #least, least))

#endif
