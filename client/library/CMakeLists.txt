# libtracewell, static and shared.
