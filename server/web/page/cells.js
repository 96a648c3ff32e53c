// A trace as a table's cells, and the small marks in them for its state, labels and problems.

/** @import { Trace } from './types.js' */
import { h } from './dom.js';
import { ago, counted, dateTime, lengthOf, recordedAt, size } from './format.js';
import { explain } from './problems.js';
import { href } from './route.js';

const SHOWN_LABELS = 3;
/** Labels that the server reads from the trace, which tell less than those that people gave. */
const ROUTINE_LABELS = ['arch', 'build_fingerprint', 'chrome_version', 'kernel_release'];

/** @param {Trace} trace */
export const stateBadge = ({ state }) => h('span', `state ${state}`, state);

/**
 * It leads to the traces that share the label.
 * @param {[string, string]} label
 */
export function labelChip([key, value]) {
  const label = `${key}=${value}`;
  const properties = { className: 'chip', href: href('', { label }), title: label };
  return h('a', properties, h('span', 'muted', `${key}=`), value);
}

/** @param {Trace} trace */
export function problemBadge({ problems }) {
  if (problems.length === 0) return null;
  const titles = problems.map((problem) => explain(problem).title);
  const text = titles.length === 1 ? titles[0] : counted(titles.length, 'problem');
  return h('span', { className: 'badge', title: titles.join('\n') }, text);
}

/** @param {Trace} trace */
function labelCell({ labels }) {
  const rank = (/** @type {string} */ key) => Number(ROUTINE_LABELS.includes(key));
  const sorted = Object.entries(labels).sort(([a], [b]) => rank(a) - rank(b));
  const rest = sorted.splice(SHOWN_LABELS).map((label) => label.join('='));
  const more = h('span', { className: 'muted small', title: rest.join('\n') }, `+${rest.length}`);
  return h('td', 'minor', h('div', 'row tight', ...sorted.map(labelChip), rest.length > 0 && more));
}

export const traceHeadings = () => [
  'Source',
  h('th', 'minor', 'Labels'),
  'State',
  h('th', 'minor', 'Recorded'),
  h('th', 'number', 'Length'),
  h('th', 'number', 'Size'),
  h('th', 'minor', 'Received'),
  'Problems',
];

/** @param {Trace} trace */
export const sourceCell = ({ id, source }) =>
  h(
    'td',
    {},
    h('a', { className: 'clipped strong', href: href('trace', { id }), title: source }, source),
  );

/**
 * The ones after its source, which may change.
 * @param {Trace} trace
 */
export const traceCells = (trace) => [
  labelCell(trace),
  h('td', {}, stateBadge(trace), trace.keep && h('span', 'muted', ' · kept')),
  h('td', 'minor', recordedAt(trace)),
  h('td', 'number', lengthOf(trace)),
  h('td', 'number', size(trace.bytes_received)),
  h('td', { className: 'muted minor', title: dateTime(trace.received_ns) }, ago(trace.received_ns)),
  h('td', {}, problemBadge(trace)),
];
