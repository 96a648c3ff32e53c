#include "protocol/events/atrace.h"

#include "protocol/base/text.h"

/* A name may hold the separator, so the value is what follows the last one. */
static bool split_value(struct bytes text, struct atrace *marker)
{
    const uint8_t *bar = text.size > 0 ? memrchr(text.data, '|', text.size) : NULL;
    if (!bar)
        return false;
    marker->name = bytes_between(text.data, bar);
    marker->value = bytes_between(bar + 1, text.data + text.size);
    return true;
}

bool atrace_parse(struct bytes text, struct atrace *marker)
{
    while (text.size > 0 && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == 0))
        text.size--;
    const struct bytes phase = bytes_split(&text, '|');
    if (phase.size != 1)
        return false;
    *marker = (struct atrace){.phase = (char)phase.data[0]};
    marker->has_pid = text_parse_signed(bytes_split(&text, '|'), &marker->pid);
    if (marker->phase == 'E' || !marker->has_pid)
        return marker->phase == 'E';
    if (marker->phase == 'G' || marker->phase == 'H' || marker->phase == 'N')
        marker->track = bytes_split(&text, '|');
    switch (marker->phase) {
    case 'B':
    case 'I':
    case 'N':
        marker->name = text;
        return true;
    case 'C':
        marker->name = bytes_split(&text, '|');
        marker->value = bytes_split(&text, '|');
        return marker->value.size > 0;
    case 'S':
    case 'F':
    case 'G':
        return split_value(text, marker);
    case 'H':
        if (!split_value(text, marker))
            marker->value = text;
        return true;
    default:
        return false;
    }
}
