/* tenweft devices */
#include "cli/cli.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <string.h>

static const char *kind_name(tnw_device_kind kind) {
    static const char *const names[] = {"discrete", "integrated", "other", "software", "cpu"};
    return (size_t)kind < TWI_COUNT(names) ? names[kind] : "other";
}

static void write_device(twi_json_writer *writer, const tnw_device_info *d) {
    twi_json_begin_object(writer, NULL);
    twi_json_put_integer(writer, "index", d->index);
    twi_json_put_string(writer, "name", d->name);
    twi_json_put_string(writer, "kind", kind_name(d->kind));
    twi_json_put_string(writer, "api", d->api);
    twi_json_put_string(writer, "driver", d->driver);
    twi_json_put_string(writer, "runtime", d->runtime);
    twi_json_begin_object(writer, "limits");
    twi_json_put_size(writer, "max_buffer_bytes", d->max_buffer_bytes);
    twi_json_put_size(writer, "max_binding_bytes", d->max_binding_bytes);
    twi_json_put_size(writer, "max_workgroups", d->max_workgroups);
    twi_json_put_size(writer, "max_invocations", d->max_invocations);
    twi_json_put_size(writer, "max_workgroup_bytes", d->max_workgroup_bytes);
    twi_json_put_size(writer, "max_storage_buffers", d->max_storage_buffers);
    twi_json_end_object(writer);
    twi_json_begin_object(writer, "features");
    twi_json_put_bool(writer, "f16", d->has_f16);
    twi_json_put_bool(writer, "subgroups", d->has_subgroups);
    twi_json_put_bool(writer, "timestamps", d->has_timestamps);
    twi_json_put_bool(writer, "matrix_units", d->has_matrix_units);
    twi_json_end_object(writer);
    twi_json_put_string(writer, "matrix_note", d->matrix_note);
    twi_json_end_object(writer);
}

static int print_json(const tnw_device_list *list, const tnw_device_info *cpu) {
    twi_text text = {0};
    twi_json_writer writer = {&text, .line_depth = 2};
    twi_json_begin_array(&writer, NULL);
    for (int i = 0; i < tnw_device_list_count(list); i++)
        write_device(&writer, tnw_device_list_at(list, i));
    write_device(&writer, cpu);
    twi_json_end_array(&writer);
    return cli_print_json(&writer) ? CLI_OK : cli_fail(CLI_FAILED, "out of memory");
}

static void print_text(const tnw_device_info *d) {
    printf("%d: ", d->index);
    escape_terminal(stdout, d->name, strlen(d->name));
    printf("\n   kind        %s, on %s\n   driver      ", kind_name(d->kind), d->api);
    escape_terminal(stdout, d->driver, strlen(d->driver));
    printf("\n   runtime     %s", d->runtime);
    printf("\n   buffers     %" PRIu64 " MiB each, %" PRIu64 " MiB a binding, %" PRIu32
           " a kernel\n",
           d->max_buffer_bytes >> 20, d->max_binding_bytes >> 20, d->max_storage_buffers);
    printf("   workgroups  %" PRIu32 " invocations, %" PRIu32 " KiB, %" PRIu32 " an axis\n",
           d->max_invocations, d->max_workgroup_bytes >> 10, d->max_workgroups);
    printf("   features    f16 %s, subgroups %s, timestamps %s\n", d->has_f16 ? "yes" : "no",
           d->has_subgroups ? "yes" : "no", d->has_timestamps ? "yes" : "no");
    printf("   matrices    %s: %s\n", d->has_matrix_units ? "on matrix units" : "no matrix units",
           d->matrix_note);
}

static void print_cpu_text(const tnw_device_info *d) {
    fputs("cpu: ", stdout);
    escape_terminal(stdout, d->name, strlen(d->name));
    putchar('\n');
}

static int print_list(const tnw_device_list *list, const tnw_device_info *cpu) {
    int count = tnw_device_list_count(list);
    for (int i = 0; i < count; i++)
        print_text(tnw_device_list_at(list, i));
    if (count == 0)
        puts("No WebGPU adapter was found.");
    print_cpu_text(cpu);
    return CLI_OK;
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
    int code = error ? cli_fail(CLI_NO_DEVICE, "%s", error)
                     : (json ? print_json : print_list)(list, tnw_context_device(cpu));
    tnw_device_list_free(list);
    tnw_close(cpu);
    return code;
}
