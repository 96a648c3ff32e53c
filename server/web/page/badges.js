// The small marks that stand for a trace's state, labels and problems.

/** @import { Trace } from './types.js' */
import { h } from './dom.js';
import { counted } from './format.js';
import { explain } from './problems.js';
import { href } from './route.js';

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
