/* A pool of threads that count primes: scopes, flows, a counter and a log message.
 * usage: TRACEWELL_SERVER=127.0.0.1:7740 workers */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <tracewell.h>

enum {
    WORKERS = 3,
    JOBS = 24,
    NUMBERS_PER_JOB = 20000
};

static atomic_uint next_job;
static atomic_uint primes;

static bool is_prime(unsigned number)
{
    for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number >= 2;
}

static unsigned count_primes(unsigned from, unsigned to)
{
    TRACEWELL_SCOPE("math", "count primes", tracewell_uint("from", from), tracewell_uint("to", to));
    unsigned count = 0;
    for (unsigned number = from; number < to; number++)
        count += is_prime(number);
    return count;
}

static void *work(void *name)
{
    tracewell_name_thread(name);
    for (unsigned job; (job = next_job++) < JOBS;) {
        TRACEWELL_SCOPE("jobs", "job", tracewell_uint("number", job), tracewell_flow_end(job + 1));
        primes += count_primes(job * NUMBERS_PER_JOB, (job + 1) * NUMBERS_PER_JOB);
        TRACEWELL_COUNTER("jobs", atomic_load(&primes), "primes found");
    }
    return NULL;
}

int main(void)
{
    if (!tracewell_start(NULL))
        fprintf(stderr, "not tracing: %s\n", tracewell_get_status().error);

    for (unsigned job = 0; job < JOBS; job++)
        TRACEWELL_INSTANT("jobs", "queued", tracewell_flow(job + 1));
    static char names[WORKERS][16];
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        snprintf(names[i], sizeof names[i], "worker %d", i + 1);
        if (pthread_create(&workers[i], NULL, work, names[i]) != 0)
            return 1;
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    TRACEWELL_LOG("jobs", TRACEWELL_INFO, "all jobs are done", tracewell_uint("primes", primes));

    /* Returning would end the trace too, but only this tells how it went. */
    const bool is_delivered = tracewell_shutdown(10000);
    const struct tracewell_status status = tracewell_get_status();
    if (!is_delivered)
        fprintf(stderr, "the trace was not delivered: %s\n", status.error);
    else if (status.trace_id[0] != 0)
        puts(status.trace_id);
    return !is_delivered;
}
