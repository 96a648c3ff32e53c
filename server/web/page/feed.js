// Reads a tail, and keeps a bounded digest of it. In a flood most lines are only counted, and the
// reading takes turns with the rest of the page; what it then cannot take, the server calls a gap.

/** @import { TraceEvent } from './types.js' */
import { request } from './api.js';
import { sleep } from './dom.js';

export const KEPT_EVENTS = 100;
export const MAX_COUNTERS = 12;
const PLOT_MS = 30_000;
const BIN_MS = 100;
const TURN_MS = 8;

/**
 * @typedef {{ms: number, least: number, most: number, last: number}} Bin
 * @typedef {{event: TraceEvent, bins: Bin[]}} Counter With its latest event.
 */

export class Feed {
  received = 0;
  missed = 0;
  hasMoreCounters = false;
  /** @type {Map<string, Counter>} */
  counters = new Map();
  /** @type {string[]} */
  #unshown = [];

  /**
   * The latest events since the last call, oldest first.
   * @returns {TraceEvent[]}
   */
  take() {
    return this.#unshown.splice(0).map((line) => JSON.parse(line));
  }

  /**
   * Returns when the server ends the tail.
   * @param {string} path
   * @param {AbortSignal} signal
   * @param {() => void} onOpen
   */
  async read(path, signal, onOpen) {
    const reader = (await request(path, { signal })).body?.getReader();
    const decoder = new TextDecoder();
    let rest = '';
    let turnStart = performance.now();
    onOpen();
    for (let chunk; (chunk = (await reader?.read())?.value);) {
      const lines = (rest + decoder.decode(chunk, { stream: true })).split('\n');
      rest = lines.pop() ?? '';
      this.#add(lines.filter(Boolean));
      // A hidden page draws nothing, and its timers are slowed too much to wait for.
      if (performance.now() - turnStart > TURN_MS && !document.hidden) {
        await sleep(0);
        turnStart = performance.now();
      }
    }
  }

  /** @param {string[]} lines */
  #add(lines) {
    for (const line of lines) {
      if (line.startsWith('{"type":"gap"')) {
        this.missed += JSON.parse(line).missed;
        continue;
      }
      this.received++;
      if (line.includes('"type":"counter"')) this.#plot(JSON.parse(line));
    }
    this.#unshown = this.#unshown.concat(lines.slice(-KEPT_EVENTS)).slice(-KEPT_EVENTS);
  }

  /** @param {TraceEvent} event */
  #plot(event) {
    const { type, value, trace, pid, tid, name } = event;
    if (type !== 'counter' || typeof value !== 'number') return;
    const key = `${trace} ${pid} ${tid} ${name}`;
    const counter = this.counters.get(key) ?? { event, bins: [] };
    if (counter.bins.length === 0 && this.counters.size === MAX_COUNTERS) {
      this.hasMoreCounters = true;
      return;
    }
    this.counters.set(key, counter);
    counter.event = event;
    const { bins } = counter;
    const ms = Number(event.wall_ns) / 1e6;
    const bin = bins.at(-1);
    if (bin && ms < bin.ms + BIN_MS) {
      bin.least = Math.min(bin.least, value);
      bin.most = Math.max(bin.most, value);
      bin.last = value;
    } else {
      bins.push({ ms, least: value, most: value, last: value });
      while (bins[0].ms < ms - PLOT_MS) bins.shift();
    }
  }
}
