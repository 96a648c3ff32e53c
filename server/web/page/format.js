// Numbers, times and names as people read them. Sizes are powers of 1000, as in the command.

/** @import { Trace, TraceEvent } from './types.js' */

const SECOND = 1_000_000_000n;
const DURATION_UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, min: 60e9, h: 3600e9, d: 86400e9 };
const SIZE_UNITS = { B: 1, kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12 };
const COUNT_UNITS = { '': 1, k: 1e3, M: 1e6, G: 1e9 };

/**
 * To three digits, in the largest unit that it fills.
 * @param {number} value
 * @param {Record<string, number>} units In rising order.
 */
function scaled(value, units, space = ' ') {
  const all = Object.entries(units);
  const rounded = Math.abs(Number(value.toPrecision(3)));
  const [name, size] = all.findLast(([, each]) => rounded >= each) ?? all[0];
  return `${Number((value / size).toPrecision(3))}${space}${name}`;
}

/**
 * To three digits, or past a minute to two units.
 * @param {bigint | number | string} ns
 */
export const duration = (ns) =>
  Number(ns) < 60e9
    ? scaled(Number(ns), DURATION_UNITS)
    : partsOf((BigInt(ns) / SECOND) * SECOND)
        .slice(0, 2)
        .join(' ');

/** @param {number} bytes */
export const size = (bytes) => scaled(Math.round(bytes), SIZE_UNITS);

/** @param {number} value */
export const compact = (value) => scaled(value, COUNT_UNITS, '');

const numbers = new Intl.NumberFormat('en', { maximumSignificantDigits: 15 });
const fractions = new Intl.NumberFormat('en', { maximumSignificantDigits: 6 });

/** @param {number} value */
export const number = (value) => (Number.isInteger(value) ? numbers : fractions).format(value);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/**
 * With no more decimals than it takes to be exact.
 * @param {bigint} ns Not negative.
 * @param {bigint} unit A power of ten.
 */
function decimal(ns, unit) {
  const fraction = String(unit + (ns % unit)).slice(1);
  return `${ns / unit}${`.${fraction}`.replace(/\.?0*$/, '')}`;
}

/** @param {bigint} ns */
export const seconds = (ns) => `${ns < 0n ? `-${decimal(-ns, SECOND)}` : decimal(ns, SECOND)} s`;

/**
 * Such as "1 h" and "2.5 s". It stops at seconds, or at the first unit if that is smaller.
 * @param {bigint} ns Not negative.
 */
function partsOf(ns) {
  const parts = [];
  for (const [name, each] of Object.entries(DURATION_UNITS).reverse()) {
    const unit = BigInt(each);
    if (unit <= SECOND && ns > 0n && (ns >= unit || parts.length > 0))
      return [...parts, `${decimal(ns, unit)} ${name}`];
    if (ns >= unit) parts.push(`${ns / unit} ${name}`);
    ns %= unit;
  }
  return parts;
}

/** @param {bigint} ns */
export const exactDuration = (ns) =>
  ns < 0n ? `-${partsOf(-ns).join(' ')}` : partsOf(ns).join(' ') || '0';

/**
 * Reads a time such as "1.5 s" or "20ms". With no unit it is seconds.
 * @param {string} text
 */
export function parseDuration(text) {
  /** @type {Record<string, number | undefined>} */
  const units = { ...DURATION_UNITS, us: 1e3, m: 60e9, '': 1e9 };
  const [, sign, whole, fraction = '', name] =
    /^\s*(-?)(?=\.?\d)(\d*)(?:\.(\d*))?\s*([a-zµ]*)\s*$/.exec(text) ?? [];
  const unit = units[name];
  if (typeof unit !== 'number') return null;
  return (BigInt(sign + whole + fraction) * BigInt(unit)) / 10n ** BigInt(fraction.length);
}

/**
 * In the browser's time zone, as 2027-01-04T09:30:00.250Z is spelled.
 * @param {bigint | string} wallNs
 */
function localTime(wallNs) {
  const date = new Date(Number(BigInt(wallNs) / 1_000_000n));
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString();
}

/** @param {bigint | string} wallNs */
export const dateTime = (wallNs) => localTime(wallNs).slice(0, 19).replace('T', ' ');

/** @param {bigint | string} wallNs */
export const clockTime = (wallNs) => localTime(wallNs).slice(11, 23);

/** @param {string} wallNs */
export function ago(wallNs) {
  const ns = Date.now() * 1e6 - Number(wallNs);
  const unit = Object.entries(DURATION_UNITS).findLast(([, each]) => ns >= each);
  return unit && ns >= 60e9 ? `${Math.floor(ns / unit[1])} ${unit[0]} ago` : 'just now';
}

/** @param {Trace} trace */
export const recordedAt = ({ start_ns, wall_offset_ns }) =>
  start_ns === null ? '–' : dateTime(BigInt(start_ns) + BigInt(wall_offset_ns));

/** @param {Trace} trace */
export const lengthOf = ({ start_ns, end_ns }) =>
  start_ns === null || end_ns === null ? '–' : duration(BigInt(end_ns) - BigInt(start_ns));

/**
 * Many processes are named by their whole command line, whose folders say least.
 * @param {string} name
 */
export const shortProcess = (name) => name.replace(/^\/\S*\/(?=\S)/, '');

/** @param {TraceEvent} event */
export function placeOf({ name, process, pid, thread, tid, track }) {
  const lane = thread ?? (track === name ? undefined : track) ?? tid;
  const parts = [process ? shortProcess(process).split(' -')[0] : pid, lane];
  return parts.filter((part) => part !== undefined).join(' / ');
}

/** @param {TraceEvent} event */
export const argumentsOf = ({ args = {} }) =>
  Object.entries(args)
    .map(([key, value]) => `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join('  ');
