#include "base/interrupt.h"

#include "base/system/clock.h"
#include "base/system/float_mode.h"

const twi_error twi_interrupted = {TNW_ERROR_INTERRUPTED, "the evaluation was interrupted"};

bool twi_should_stop(twi_interrupt *interrupt) {
    if (!interrupt || !interrupt->should_stop)
        return false;
    twi_float_mode mode = twi_float_mode_enter();
    if (!interrupt->stopped && twi_now() >= interrupt->next_time) {
        if (interrupt->next_time > 0)
            TWI_IN_CALLERS_MODE(interrupt->stopped = interrupt->should_stop(interrupt->user));
        interrupt->next_time = twi_now() + TWI_INTERRUPT_SECONDS;
    }
    twi_float_mode_leave(mode);
    return interrupt->stopped;
}

tnw_status twi_check_interrupt(twi_interrupt *interrupt, twi_error *error) {
    if (!twi_should_stop(interrupt))
        return TNW_OK;
    *error = twi_interrupted;
    return error->code;
}
