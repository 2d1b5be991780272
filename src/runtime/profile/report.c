/* A profile as a table. */
#include "runtime/profile/profile.h"

#include <math.h>

static void add_figure(twi_text *text, int width, int decimals, double value, const char *unit) {
    if (isnan(value))
        twi_text_printf(text, "%*s", width, "unknown");
    else
        twi_text_printf(text, "%*.*f%s", width, decimals, value, unit);
}

static void add_entry(twi_text *text, const tnw_profile_entry *entry) {
    const double figures[] = {entry->total_seconds * 1e3, entry->mean_seconds * 1e6,
                              entry->gb_per_second,       entry->gflop_per_second,
                              entry->peak_share * 100,    entry->launch_seconds * 1e6};
    twi_text_printf(text, "%7llu", (unsigned long long)entry->calls);
    for (size_t i = 0; i < TWI_COUNT(figures); i++) {
        twi_text_add(text, " ");
        add_figure(text, 10, i ? 2 : 3, figures[i], "");
    }
    twi_text_printf(text, "  %s\n", entry->name);
}

static void add_line(twi_text *text, const char *label, double value, const char *unit) {
    twi_text_printf(text, "%-17s", label);
    add_figure(text, 0, 3, value, unit);
    twi_text_add(text, "\n");
}

void twi_write_report(const twi_profile *profile, twi_text *text) {
    const tnw_profile_summary *summary = &profile->summary;
    twi_text_printf(text, "%7s %10s %10s %10s %10s %10s %10s  kernel\n", "calls", "total ms",
                    "mean us", "GB/s", "GFLOP/s", "% of peak", "launch us");
    for (size_t i = 0; i < profile->rows.count; i++)
        add_entry(text, &profile->rows.items[i]->entry);
    twi_text_printf(text, "\n%-17s%llu\n", "calls", (unsigned long long)summary->calls);
    add_line(text, "wall time", summary->wall_seconds * 1e3, " ms");
    add_line(text, "device time", summary->device_seconds * 1e3, " ms");
    add_line(text, "launch overhead", summary->launch_seconds * 1e6, " us a call");
    add_line(text, "peak, copy", summary->peak_gb_per_second, " GB/s");
    add_line(text, "peak, matmul", summary->peak_gflop_per_second, " GFLOP/s");
}
