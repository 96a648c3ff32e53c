# Programs that use libtracewell.
