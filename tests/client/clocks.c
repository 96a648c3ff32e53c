/* Devices with clocks of their own record one moment, and a merge must put it at one time. */
#include "client/upload/clock_meter.h"
#include "protocol/base/limits.h"
#include "tests/client/checks.h"
#include "tests/client/relay.h"
#include "tests/client/shifted_clock.h"
#include "tests/support/stream.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define HOUR_NS (3600 * NS_PER_S)
#define READING_NS (20 * NS_PER_US) /* the two clocks cannot be read at quite one moment */

struct device {
    const char *name;
    struct clock_shifts shifts;
    struct process *command;
    const char *id;
};

static void set_clocks(const struct device *device)
{
    const int file = open(scratch_path(device->name), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    stream_write(file, (struct bytes){(const uint8_t *)&device->shifts, sizeof device->shifts});
    close(file);
}

static struct process *push_from(const struct server *server, const struct device *device,
                                 const char *path)
{
    set_clocks(device);
    return process_start(LIST("env", "LD_PRELOAD=" SHIFTED_CLOCK_LIBRARY,
                              "ASAN_OPTIONS=verify_asan_link_order=0",
                              format("SHIFTED_CLOCK=%s", scratch_path(device->name)), TRACEWELL),
                         LIST("push", "--server", server->url, "--spool", spool_path(), "--source",
                              device->name, path));
}

static struct bytes snapshot_of(const struct device *device)
{
    const struct clock_reading now = clock_read();
    return TRACE(format("snapshot{clock{id:6 ts:%" PRId64 "} clock{id:1 ts:%" PRId64 "}}",
                        now.boottime_ns + device->shifts.boottime_ns,
                        now.realtime_ns + device->shifts.realtime_ns));
}

static struct bytes event_of(const struct device *device, struct clock_reading moment)
{
    return TRACE(format("seq:1 ts:%" PRId64 " event{type:3 name:'now'}",
                        moment.boottime_ns + device->shifts.boottime_ns));
}

static void begin_recording(const struct server *server, struct device *device)
{
    device->command = push_from(server, device, "-");
    stream_write(device->command->input, snapshot_of(device));
    device->id = next_id(device->command);
}

static int64_t ns_at(const json_t *json, const char *path)
{
    return strtoll(json_at(json, path), NULL, 10);
}

/* Ends the recordings with one moment, and requires that a merge shows it at its true time. */
static void assert_lined_up(const struct server *server, const struct device *devices, size_t count)
{
    const struct clock_reading moment = clock_read();
    int64_t uncertainty = 0;
    for (size_t i = 0; i < count; i++) {
        stream_write(devices[i].command->input, event_of(&devices[i], moment));
        output_of(process_finish(devices[i].command));
        const int64_t own = ns_at(describe(server, devices[i].id), "clock_error.uncertainty_ns");
        uncertainty = MAX(uncertainty, own);
    }
    const json_t *events = ndjson_of(output_of(COMMAND(server, "get", "--source", "*", "--json")));
    assert_int_equal(json_array_size(events), count);
    for (size_t i = 0; i < count; i++)
        assert_in_range(llabs(ns_at(json_array_get(events, i), "wall_ns") - moment.realtime_ns), 0,
                        uncertainty + READING_NS);
}

DEFINE_TEST(devices_with_other_boot_times_and_wrong_clocks_line_up)
{
    const struct server *server = server_start(NULL);
    const int64_t to_1970 = NS_PER_S - clock_read().realtime_ns;
    struct device devices[] = {{.name = "right", .shifts = {0, 0}},
                               {.name = "older", .shifts = {0, 50 * HOUR_NS}},
                               {.name = "wrong", .shifts = {-3 * HOUR_NS, 7 * HOUR_NS}},
                               {.name = "unset", .shifts = {to_1970, HOUR_NS}}};
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        begin_recording(server, &devices[i]);
    assert_lined_up(server, devices, COUNT_OF(devices));
}

DEFINE_TEST(so_they_do_after_a_step_whether_or_not_the_recorder_noticed_it)
{
    const struct server *server = server_start(NULL);
    struct device devices[] = {{.name = "right", .shifts = {0, 0}},
                               {.name = "noticed", .shifts = {-3 * HOUR_NS, 5 * HOUR_NS}},
                               {.name = "unnoticed", .shifts = {2 * HOUR_NS, 9 * HOUR_NS}}};
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        begin_recording(server, &devices[i]);
    for (size_t i = 1; i < COUNT_OF(devices); i++) {
        devices[i].shifts.realtime_ns = 40 * NS_PER_S;
        set_clocks(&devices[i]);
    }
    stream_write(devices[1].command->input, snapshot_of(&devices[1]));
    assert_lined_up(server, devices, COUNT_OF(devices));
}

DEFINE_TEST(a_slow_link_does_not_pull_apart_tiny_files_from_devices_that_agree)
{
    const struct server *server = server_start(NULL);
    const struct server *links[] = {server,
                                    relay_start(server, (struct faults){.delay_us = 30000})};
    const struct device devices[] = {{.name = "near", .shifts = {2 * NS_PER_S, HOUR_NS}},
                                     {.name = "far", .shifts = {2 * NS_PER_S, 2 * HOUR_NS}}};
    const struct clock_reading moment = clock_read();
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        const char *path =
            scratch_file("t", joined(snapshot_of(&devices[i]), event_of(&devices[i], moment)));
        const char *id = only_id(process_finish(push_from(links[i], &devices[i], path)));
        assert_string_equal(json_at(describe(server, id), "clock_error.applied"), "true");
    }
    const json_t *events = ndjson_of(output_of(COMMAND(server, "get", "--source", "*", "--json")));
    assert_in_range(ns_at(events, "1.wall_ns") - ns_at(events, "0.wall_ns"), 0, READING_NS);
    assert_in_range(llabs(ns_at(events, "0.wall_ns") - moment.realtime_ns), 0, NS_PER_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(devices_with_other_boot_times_and_wrong_clocks_line_up),
        TEST(so_they_do_after_a_step_whether_or_not_the_recorder_noticed_it),
        TEST(a_slow_link_does_not_pull_apart_tiny_files_from_devices_that_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
