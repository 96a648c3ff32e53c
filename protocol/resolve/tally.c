#include "protocol/resolve/tally.h"

#include <string.h>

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

struct tally limit_tallies[] = {
    {.name = "idle_timeout"},        {.name = "max_body_bytes"},
    {.name = "max_bundle_ratio"},    {.name = "max_clocks"},
    {.name = "max_connections"},     {.name = "max_deflate_block_bytes"},
    {.name = "max_head_bytes"},      {.name = "max_head_seconds"},
    {.name = "max_held_bytes"},      {.name = "max_hello_bytes"},
    {.name = "max_interned_bytes"},  {.name = "max_json_tokens"},
    {.name = "max_label_bytes"},     {.name = "max_labels"},
    {.name = "max_line_bytes"},      {.name = "max_machines"},
    {.name = "max_merged_traces"},   {.name = "max_nesting"},
    {.name = "max_packet_bytes"},    {.name = "max_piece_bytes"},
    {.name = "max_sequences"},       {.name = "max_silent_connections"},
    {.name = "max_snapshot_clocks"}, {.name = "max_strangers"},
    {.name = "max_tails"},           {.name = "max_tracks"},
    {.name = "max_window_log"},      {.name = "max_write_stall"},
    {.name = "memory_budget"},       {.name = "source_connections"},
    {.name = "source_rate"},         {.name = "token_connections"},
    {.name = "token_rate"},          {.name = NULL},
};

void tally_limit(const char *message)
{
    struct tally *limit = limit_tallies;
    while (limit->name && !strstr(message, limit->name))
        limit++;
    if (limit->name)
        limit->count++;
}
