/* A profile in Chrome's JSON trace format. Kernels' names need no escaping. */
#include "runtime/profile/profile.h"

#include <math.h>

enum { HOST_TRACK = 1, DEVICE_TRACK = 2 };

/* From integers, as %f would follow the program's locale. */
static void add_microseconds(twi_text *text, const char *key, double seconds) {
    long long nanoseconds = llround(fmax(seconds, 0) * 1e9);
    twi_text_printf(text, ",\"%s\":%lld.%03lld", key, nanoseconds / 1000, nanoseconds % 1000);
}

static void add_count(twi_text *text, double count) {
    if (isnan(count))
        twi_text_add(text, "\"unknown\"");
    else
        twi_text_printf(text, "%.0f", count);
}

static void add_slice(twi_text *text, int track, const twi_profile_row *row, double start,
                      double seconds) {
    if (isnan(seconds))
        return;
    twi_text_printf(text, ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"cat\":\"%s\",\"name\":\"%s\"",
                    track, track == HOST_TRACK ? "launch" : "kernel", row->entry.name);
    add_microseconds(text, "ts", start);
    add_microseconds(text, "dur", seconds);
    twi_text_printf(text, ",\"args\":{\"bytes\":%.0f,\"flops\":", row->work.bytes);
    add_count(text, row->work.flops);
    twi_text_add(text, "}}");
}

static void add_label(twi_text *text, const char *what, int track, const char *label) {
    twi_text_printf(text,
                    "\n{\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"name\":\"%s_name\","
                    "\"args\":{\"name\":\"%s\"}}",
                    track, what, label);
}

void twi_write_trace(const twi_profile *profile, twi_text *text) {
    twi_text_add(text, "{\"traceEvents\":[");
    add_label(text, "process", HOST_TRACK, "tenweft");
    twi_text_add(text, ",");
    add_label(text, "thread", HOST_TRACK, "launches");
    twi_text_add(text, ",");
    add_label(text, "thread", DEVICE_TRACK, "device");
    for (size_t i = 0; i < profile->calls.count; i++) {
        const twi_profile_call *call = &profile->calls.items[i];
        add_slice(text, HOST_TRACK, call->row, call->issued, call->launch_seconds);
        add_slice(text, DEVICE_TRACK, call->row, call->start + profile->clock_offset,
                  call->seconds);
    }
    twi_text_printf(text, "\n],\"otherData\":{\"calls_left_out\":%llu}}\n",
                    (unsigned long long)(profile->summary.calls - profile->calls.count));
}
