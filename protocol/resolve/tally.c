#include "protocol/resolve/tally.h"

struct tally problem_tallies[PROBLEM_KIND_COUNT] = {
    [PROBLEM_MALFORMED] = {.name = "malformed_packet"},
    [PROBLEM_BAD_BUNDLE] = {.name = "bad_bundle"},
    [PROBLEM_LIMIT] = {.name = "over_limit"},
    [PROBLEM_PACKET_LOSS] = {.name = "packet_loss"},
    [PROBLEM_MISSING_STATE] = {.name = "missing_state"},
    [PROBLEM_NO_SEQUENCE] = {.name = "no_sequence_id"},
    [PROBLEM_BAD_TIME] = {.name = "bad_time"},
    [PROBLEM_BAD_SNAPSHOT] = {.name = "bad_clock_snapshot"},
    [PROBLEM_BAD_COUNTER] = {.name = "bad_counter"},
    [PROBLEM_UNLOADABLE] = {.name = "unloadable"},
    [PROBLEM_DEVICE_LOSS] = {.name = "dropped_on_device"},
    [PROBLEM_DAMAGED] = {.name = "damaged"},
    [PROBLEM_BAD_EVENT] = {.name = "malformed_event"},
    [PROBLEM_CUT_OFF] = {.name = "unfinished_json"},
};
