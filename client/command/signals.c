#include "client/command/signals.h"

#include "protocol/base/bytes.h"

#include <signal.h>
#include <stdatomic.h>

#define FATAL_COUNT 3

static atomic_int count;
static volatile sig_atomic_t last;

static void on_signal(int number)
{
    last = number;
    count++;
    if (count >= FATAL_COUNT) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void signals_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &before, NULL);
    }
}

int signals_count(void)
{
    return count;
}

int signals_last(void)
{
    return last;
}
