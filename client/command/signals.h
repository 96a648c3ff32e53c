/* Interruptions by SIGINT, SIGTERM and SIGHUP, for commands that have something to finish first. */
#pragma once

/* From now on they are only counted, and make a wait in poll() return. The third one kills. */
void signals_catch(void);
int signals_count(void);
int signals_last(void);
