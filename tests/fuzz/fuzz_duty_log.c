/* A user's training log, as CSV or JSON Lines. */
#include <math.h>

#include "lib/records/duty_log.h"
#include "tests/fuzz/input.h"

static void require_sound(const struct rf_epoch_record *epoch)
{
    double compute = epoch->time.compute, seconds = epoch->time.seconds;

    REQUIRE(epoch->rank_count > 0 && seconds > 0 && isfinite(seconds));
    REQUIRE(isnan(compute) || (compute >= 0 && compute / seconds <= 1.021));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_message error = {""};
    struct rf_duty_log log;

    if (rf_duty_log_read(scratch_file("log", input_start(data, size)), &log, &error)) {
        REQUIRE(log.count > 0);
        for (size_t i = 0; i < log.count; i++)
            require_sound(&log.epochs[i]);
        rf_duty_log_clear(&log);
    } else {
        require_message(&error);
    }
    input_end();
    return 0;
}
