/* A user's training log, as CSV or JSON Lines. */
#include <math.h>

#include "lib/records/duty_log.h"
#include "tests/fuzz/input.h"

static void require_sound(const struct rf_duty_epoch *epoch)
{
    REQUIRE(epoch->world_size > 0 && epoch->seconds > 0 && isfinite(epoch->seconds));
    REQUIRE(isnan(epoch->gpu_seconds) ||
            (epoch->gpu_seconds >= 0 &&
             epoch->gpu_seconds / (epoch->world_size * epoch->seconds) <= 1.021));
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
