// Small traces in Chrome's JSON, whose times are microseconds.

/** 2023-11-14 22:13:20 UTC. A time as late as this is taken for wall time. */
export const EPOCH_US = 1_700_000_000_000_000;

/**
 * @param {number} pid
 * @param {string} name
 */
export const processNamed = (pid, name) => ({ ph: 'M', pid, name: 'process_name', args: { name } });

/**
 * @param {string} name
 * @param {number} ms After the epoch.
 * @param {object} rest An instant in process 1, unless this says otherwise.
 */
export const event = (name, ms, rest = {}) => ({
  ph: 'i',
  pid: 1,
  tid: 1,
  ts: EPOCH_US + 1000 * ms,
  name,
  ...rest,
});

/**
 * Eleven ticks a second apart in the process `app`, and one event in `helper`.
 * @param {number} startMs
 */
export const ticks = (startMs = 0) =>
  JSON.stringify([
    processNamed(1, 'app'),
    processNamed(2, 'helper'),
    event('hello', startMs, { pid: 2, tid: 2 }),
    ...[...Array(11).keys()].map((i) => event(`tick ${i}`, startMs + 1000 * i)),
  ]);

/**
 * The source and name of each event of an NDJSON download.
 * @param {Buffer} ndjson
 */
export const eventsIn = (ndjson) =>
  String(ndjson)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map(({ source, name }) => `${source}: ${name}`);
