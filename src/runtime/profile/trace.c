/* A profile in Chrome's JSON trace format. */
#include "base/json/writer.h"
#include "runtime/profile/profile.h"

#include <math.h>

enum { HOST_TRACK = 1, DEVICE_TRACK = 2 };

static double microseconds(double seconds) { return round(fmax(seconds, 0) * 1e9) / 1e3; }

static void begin_event(twi_json_writer *writer, const char *phase, int track, const char *name) {
    twi_json_begin_object(writer, NULL);
    twi_json_put_string(writer, "ph", phase);
    twi_json_put_integer(writer, "pid", 1);
    twi_json_put_integer(writer, "tid", track);
    twi_json_put_string(writer, "name", name);
}

static void add_slice(twi_json_writer *writer, int track, const twi_profile_row *row, double start,
                      double seconds) {
    if (isnan(seconds))
        return;
    begin_event(writer, "X", track, row->entry.name);
    twi_json_put_string(writer, "cat", track == HOST_TRACK ? "launch" : "kernel");
    twi_json_put_number(writer, "ts", microseconds(start));
    twi_json_put_number(writer, "dur", microseconds(seconds));
    twi_json_begin_object(writer, "args");
    twi_json_put_number(writer, "bytes", round(row->work.bytes));
    if (isnan(row->work.flops))
        twi_json_put_string(writer, "flops", "unknown");
    else
        twi_json_put_number(writer, "flops", round(row->work.flops));
    twi_json_end_object(writer);
    twi_json_end_object(writer);
}

static void add_label(twi_json_writer *writer, const char *kind, int track, const char *label) {
    begin_event(writer, "M", track, kind);
    twi_json_begin_object(writer, "args");
    twi_json_put_string(writer, "name", label);
    twi_json_end_object(writer);
    twi_json_end_object(writer);
}

void twi_write_trace(const twi_profile *profile, twi_text *text) {
    twi_json_writer writer = {text, .line_depth = 2};
    twi_json_begin_object(&writer, NULL);
    twi_json_begin_array(&writer, "traceEvents");
    add_label(&writer, "process_name", HOST_TRACK, "tenweft");
    add_label(&writer, "thread_name", HOST_TRACK, "launches");
    add_label(&writer, "thread_name", DEVICE_TRACK, "device");
    for (size_t i = 0; i < profile->calls.count; i++) {
        const twi_profile_call *call = &profile->calls.items[i];
        add_slice(&writer, HOST_TRACK, call->row, call->issued, call->launch_seconds);
        add_slice(&writer, DEVICE_TRACK, call->row, call->start + profile->clock_offset,
                  call->seconds);
    }
    twi_json_end_array(&writer);
    twi_json_begin_object(&writer, "otherData");
    twi_json_put_size(&writer, "calls_left_out", profile->summary.calls - profile->calls.count);
    twi_json_end_object(&writer);
    twi_json_end_object(&writer);
}
