// What the chart shows and the buttons fetch: one trace in its own time, or a merge in wall time.

/** @import { Activity, Span, Trace } from './types.js' */
import { call, tracePath, withQuery } from './api.js';
import { shortProcess } from './format.js';
import { sum } from './plot.js';
import { href } from './route.js';

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} note
 * @property {string} [href]
 * @property {number[]} events In each bucket.
 *
 * @typedef {{span: Span, exact: boolean, bytes: number[], all: number[], lanes: Lane[]}} Survey
 */

/** @param {bigint[]} times */
export const earliest = (...times) => times.reduce((a, b) => (a < b ? a : b));
/** @param {bigint[]} times */
export const latest = (...times) => times.reduce((a, b) => (a > b ? a : b));

/** @param {number[][]} rows */
const addUp = (rows) => rows[0].map((_, index) => sum(rows.map((row) => row[index])));

/** @param {Activity} activity */
const allEvents = ({ processes, others }) => addUp([others, ...processes.map((p) => p.events)]);

/**
 * @param {Activity} activity
 * @returns {Lane[]}
 */
function processLanes({ processes, others }) {
  const lanes = processes.map(({ pid, name, machine, events }) => ({
    name: shortProcess(name) || `Process ${pid}`,
    note: machine ? `pid ${pid} on machine ${machine}` : `pid ${pid}`,
    events,
  }));
  const rest = { name: 'Everything else', note: 'kernel and others', events: others };
  return lanes.length > 0 && sum(others) > 0 ? [...lanes, rest] : lanes;
}

export class Subject {
  /**
   * @param {Trace[]} traces
   * @param {Record<string, string> | null} merge Its options, or null for one trace.
   */
  constructor(traces, merge) {
    this.traces = traces;
    this.merge = merge;
  }

  get title() {
    return this.merge ? `Merge of ${this.traces.length}` : this.traces[0].source;
  }

  /** The traces that have events, with how far each moves and the time that it then covers. */
  get placed() {
    const timed = this.traces.flatMap((trace) => {
      if (trace.start_ns === null || trace.end_ns === null) return [];
      const offset = this.merge ? BigInt(trace.wall_offset_ns) : 0n;
      const [from, to] = [BigInt(trace.start_ns) + offset, BigInt(trace.end_ns) + offset + 1n];
      return [{ trace, offset, from, to }];
    });
    if (this.merge?.align !== 'start' || timed.length === 0) return timed;
    const from = earliest(...timed.map((each) => each.from));
    return timed.map((each) => {
      const move = from - each.from;
      return { trace: each.trace, offset: each.offset + move, from, to: each.to + move };
    });
  }

  /** @returns {Span | null} */
  get span() {
    const { placed } = this;
    if (placed.length === 0) return null;
    return {
      from: earliest(...placed.map(({ from }) => from)),
      to: latest(...placed.map(({ to }) => to)),
    };
  }

  /** Add it to a time to get Unix time. */
  get wallOffset() {
    return this.merge ? 0n : BigInt(this.traces[0].wall_offset_ns);
  }

  /**
   * The API's parameters for a download, which are the command's options too.
   * @param {Span | null} window
   * @returns {Record<string, string>}
   */
  options(window) {
    return { ...this.merge, ...(window && { from: `${window.from}`, to: `${window.to}` }) };
  }

  /**
   * @param {Span | null} window
   * @param {string} format
   */
  path(window, format) {
    const query = new URLSearchParams(this.merge ? this.traces.map(({ id }) => ['id', id]) : []);
    for (const [name, value] of Object.entries(this.options(window))) query.set(name, value);
    if (format !== 'pftrace') query.set('format', format);
    return withQuery(this.merge ? '/v1/merge' : `${tracePath(this.traces[0].id)}/download`, query);
  }

  /**
   * @param {Trace} trace
   * @param {number[]} events
   * @returns {Lane}
   */
  #deviceLane({ id, source, labels }, events) {
    const key = this.merge?.name_by?.slice('label:'.length) ?? '';
    const name = (Object.hasOwn(labels, key) && labels[key]) || source;
    const note = name === source ? id.slice(0, 8) : source;
    return { name, note, href: href('trace', { id }), events };
  }

  /**
   * A lane for each process, or in a merge for each device. Some trace must have events.
   * @param {Span} span
   * @param {number} buckets
   * @param {AbortSignal} signal
   * @returns {Promise<Survey>}
   */
  async survey(span, buckets, signal) {
    const { placed } = this;
    /** @type {Activity[]} */
    const parts = await Promise.all(
      placed.map(({ trace, offset }) => {
        const window = { from: `${span.from - offset}`, to: `${span.to - offset}` };
        const query = { ...window, buckets: `${buckets}` };
        return call(withQuery(`${tracePath(trace.id)}/activity`, query), { signal });
      }),
    );
    const totals = parts.map(allEvents);
    return {
      span,
      exact: parts.every(({ exact }) => exact),
      bytes: addUp(parts.map(({ bytes }) => bytes)),
      all: addUp(totals),
      lanes: this.merge
        ? placed.map(({ trace }, index) => this.#deviceLane(trace, totals[index]))
        : processLanes(parts[0]),
    };
  }
}
