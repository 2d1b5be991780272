/* tenweft devices */
#include "cli/cli.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <string.h>

static const char *kind_name(tnw_device_kind kind) {
    static const char *const names[] = {"discrete", "integrated", "other", "software", "cpu"};
    return (size_t)kind < CLI_COUNT(names) ? names[kind] : "other";
}

static void print_json_field(const char *key, const char *value) {
    printf(", \"%s\": ", key);
    escape_json(stdout, value);
}

static void print_json(const tnw_device_info *d) {
    printf("  {\"index\": %d", d->index);
    print_json_field("name", d->name);
    print_json_field("kind", kind_name(d->kind));
    print_json_field("api", d->api);
    print_json_field("driver", d->driver);
    printf(",\n   \"limits\": {\"max_buffer_bytes\": %" PRIu64 ", \"max_binding_bytes\": %" PRIu64
           ", \"max_workgroups\": %" PRIu32 ", \"max_invocations\": %" PRIu32
           ", \"max_workgroup_bytes\": %" PRIu32 ", \"max_storage_buffers\": %" PRIu32 "},\n",
           d->max_buffer_bytes, d->max_binding_bytes, d->max_workgroups, d->max_invocations,
           d->max_workgroup_bytes, d->max_storage_buffers);
    printf("   \"features\": {\"f16\": %s, \"subgroups\": %s, \"timestamps\": %s}}",
           d->has_f16 ? "true" : "false", d->has_subgroups ? "true" : "false",
           d->has_timestamps ? "true" : "false");
}

static void print_text(const tnw_device_info *d) {
    printf("%d: ", d->index);
    escape_terminal(stdout, d->name, strlen(d->name));
    printf("\n   kind        %s, on %s\n   driver      ", kind_name(d->kind), d->api);
    escape_terminal(stdout, d->driver, strlen(d->driver));
    printf("\n   buffers     %" PRIu64 " MiB each, %" PRIu64 " MiB a binding, %" PRIu32
           " a kernel\n",
           d->max_buffer_bytes >> 20, d->max_binding_bytes >> 20, d->max_storage_buffers);
    printf("   workgroups  %" PRIu32 " invocations, %" PRIu32 " KiB, %" PRIu32 " an axis\n",
           d->max_invocations, d->max_workgroup_bytes >> 10, d->max_workgroups);
    printf("   features    f16 %s, subgroups %s, timestamps %s\n", d->has_f16 ? "yes" : "no",
           d->has_subgroups ? "yes" : "no", d->has_timestamps ? "yes" : "no");
}

static void print_cpu_text(const tnw_device_info *d) {
    fputs("cpu: ", stdout);
    escape_terminal(stdout, d->name, strlen(d->name));
    putchar('\n');
}

static void print_list(const tnw_device_list *list, const tnw_device_info *cpu, bool json) {
    int count = tnw_device_list_count(list);
    if (!json) {
        for (int i = 0; i < count; i++)
            print_text(tnw_device_list_at(list, i));
        if (count == 0)
            puts("No WebGPU adapter was found.");
        print_cpu_text(cpu);
        return;
    }
    puts("[");
    for (int i = 0; i < count; i++) {
        print_json(tnw_device_list_at(list, i));
        puts(",");
    }
    print_json(cpu);
    puts("\n]");
}

int cli_devices(char **args, int count) {
    bool json = false;
    const cli_option options[] = {{"--json", &json, NULL}, {0}};
    if (cli_parse(args, count, options, 0, 0) < 0)
        return CLI_USAGE;
    tnw_context *cpu = cli_open("cpu");
    if (!cpu)
        return CLI_NO_DEVICE;
    tnw_device_list *list = tnw_list_devices();
    const char *error = tnw_device_list_error(list);
    int code = error ? cli_fail(CLI_NO_DEVICE, "%s", error) : CLI_OK;
    if (!error)
        print_list(list, tnw_context_device(cpu), json);
    tnw_device_list_free(list);
    tnw_close(cpu);
    return code;
}
