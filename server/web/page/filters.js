// A form whose fields are a view's parameters.

import { field, form, h, select } from './dom.js';
import { href, currentRoute, go } from './route.js';

/**
 * @typedef {object} Filter
 * @property {string} name Of the parameter.
 * @property {string} label
 * @property {string} [example]
 * @property {Record<string, string>} [choices] Else it is text, in which commas part the values.
 * @property {string[]} [suggestions]
 */

/** @satisfies {Record<string, Filter>} */
export const FILTERS = {
  source: { name: 'source', label: 'Source', example: 'pixel-*' },
  label: { name: 'label', label: 'Labels', example: 'build=412' },
  since: {
    name: 'since',
    label: 'Recorded',
    choices: {
      '': 'Any time',
      '-15m': 'Last 15 minutes',
      '-1h': 'Last hour',
      '-24h': 'Last 24 hours',
      '-7d': 'Last 7 days',
      '-30d': 'Last 30 days',
    },
  },
  process: { name: 'process', label: 'Process', example: 'com.example.*' },
  category: { name: 'category', label: 'Category', example: 'gpu, !debug*' },
};

/** @param {string[]} values */
const join = (values) => values.map((value) => value.replaceAll(',', '\\,')).join(', ');

/** @param {string} text */
const split = (text) =>
  text
    .split(/(?<!\\),/)
    .map((value) => value.replaceAll('\\,', ',').trim())
    .filter(Boolean);

/**
 * @param {Filter} filter
 * @param {URLSearchParams} params
 */
function controlOf({ name, label, example, choices, suggestions }, params) {
  const value = join(params.getAll(name));
  const control = choices
    ? select({ ...choices, [value]: choices[value] ?? value }, value)
    : h('input', { value, placeholder: example, spellcheck: false, autocomplete: 'off' });
  Object.assign(control, { name, id: `filter-${name}` });
  if (choices) control.onchange = () => control.form?.requestSubmit();
  const element = field(label, control);
  if (suggestions) {
    const options = suggestions.map((each) => new Option(each));
    element.append(h('datalist', { id: `${control.id}-list` }, ...options));
    control.setAttribute('list', `${control.id}-list`);
  }
  return element;
}

/**
 * Parameters that it has no field for stay as they are, apart from the place in a list.
 * @param {Filter[]} filters
 * @param {URLSearchParams} params
 * @param {HTMLButtonElement} submitter
 */
export function filterForm(filters, params, submitter = h('button', {}, 'Filter')) {
  // Its id, like the fields', lets the focus return once the view has been made again.
  submitter.id = 'filter-submit';

  function submit() {
    const next = new URLSearchParams(params);
    next.delete('cursor');
    for (const [name, text] of new FormData(element)) {
      next.delete(name);
      for (const value of split(String(text))) next.append(name, value);
    }
    go(next);
  }

  const clear = h('a', { href: href(currentRoute().view), className: 'button quiet' }, 'Clear');
  const element = form(
    { className: 'filters', role: 'search' },
    submit,
    ...filters.map((filter) => controlOf(filter, params)),
    params.has('id') && controlOf({ name: 'id', label: 'Trace' }, params),
    h('div', 'row', submitter, params.size > 0 && clear),
  );
  return element;
}
