// The list of traces, which keeps itself current.

/** @import { Info, Trace, TracePage, Visit } from './types.js' */
import { call, mayChange, serverUrl, withQuery } from './api.js';
import { sourceCell, traceCells, traceHeadings } from './cells.js';
import { blank, button, fill, h, messageOf, repeat, snippet, table } from './dom.js';
import { FILTERS, filterForm } from './filters.js';
import { ago, counted } from './format.js';
import { changed, href } from './route.js';
import { acceptUploads } from './upload.js';

const PAGE_TRACES = '50';
const REFRESH_MS = 2000;
const STATES = { '': 'Any', open: 'Open', complete: 'Complete', partial: 'Partial' };

/**
 * The ids for a merge, which may be from several pages and filters.
 * @type {Set<string>}
 */
export const ticked = new Set();

/** A row lasts as long as its trace is listed, so that a refresh does not disturb the user. */
class Row {
  #shown = '';

  /**
   * @param {Trace} trace
   * @param {() => void} onTick
   */
  constructor(trace, onTick) {
    const { id, source } = trace;
    this.tick = h('input', { type: 'checkbox', ariaLabel: `Tick ${source} for a merge` });
    this.tick.onchange = () => {
      if (!ticked.delete(id)) ticked.add(id);
      onTick();
    };

    this.fixed = [h('td', 'tick', this.tick), sourceCell(trace)];
    this.element = h('tr', {}, ...this.fixed);
  }

  /** @param {Trace} trace */
  update(trace) {
    const shown = JSON.stringify(trace) + ago(trace.received_ns);
    if (shown === this.#shown) return;
    this.#shown = shown;
    while (this.element.cells.length > this.fixed.length) this.element.deleteCell(-1);
    this.element.append(...traceCells(trace));
  }
}

class TraceTable {
  /** @type {Map<string, Row>} */
  #rows = new Map();
  #body = h('tbody');
  #all = h('input', { type: 'checkbox', ariaLabel: 'Tick all on this page' });
  mergeBar = h('div', 'merge-bar card row');
  element = table([h('th', 'tick', this.#all), ...traceHeadings()], this.#body, 'traces');

  constructor() {
    this.#all.onchange = () => {
      for (const id of this.#rows.keys()) ticked[this.#all.checked ? 'add' : 'delete'](id);
      this.#showTicks();
    };
    this.#showTicks();
  }

  #showTicks() {
    for (const [id, row] of this.#rows) row.tick.checked = ticked.has(id);
    this.#all.checked = [...this.#rows.keys()].every((id) => ticked.has(id));
    const merge = href('merge', new URLSearchParams([...ticked].map((id) => ['id', id])));
    const untick = () => {
      ticked.clear();
      this.#showTicks();
    };
    this.mergeBar.hidden = ticked.size === 0;
    fill(
      this.mergeBar,
      h('span', {}, `${counted(ticked.size, 'trace')} ticked`),
      button('Untick', untick, 'quiet'),
      h('a', { className: 'button primary', href: merge }, 'Merge'),
    );
  }

  /** @param {Trace[]} traces */
  update(traces) {
    const focused = document.activeElement;
    const old = this.#rows;
    this.#rows = new Map();
    traces.forEach((trace, index) => {
      const row = old.get(trace.id) ?? new Row(trace, () => this.#showTicks());
      row.update(trace);
      row.tick.checked = ticked.has(trace.id);
      this.#rows.set(trace.id, row);
      if (this.#body.rows[index] !== row.element)
        this.#body.insertBefore(row.element, this.#body.rows.item(index));
    });
    while (this.#body.rows.length > traces.length) this.#body.deleteRow(-1);
    this.#all.checked = traces.every(({ id }) => ticked.has(id));
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }
}

/** @param {Info} info */
function welcome(info) {
  const server = serverUrl();
  const header = info.tokens ? ' -H "Authorization: Bearer $TRACEWELL_TOKEN"' : '';
  return blank(
    'No traces yet',
    mayChange(info) &&
      h('p', {}, 'Drop a Perfetto trace, Chrome JSON or ftrace text on this page.'),
    info.tokens && h('p', {}, 'For these, set TRACEWELL_TOKEN to a token that may upload.'),
    h('h3', {}, 'Send a file'),
    snippet(`tracewell push --server ${server} trace.pftrace`),
    h('h3', {}, 'Send while recording'),
    snippet(`tracebox -c config.txtpb --txt -o - | tracewell push --server ${server} -`),
    h('h3', {}, 'Or use curl'),
    snippet(`curl${header} --data-binary @trace.pftrace '${server}/v1/traces?source=laptop'`),
  );
}

/** @param {Visit} visit */
export async function showList({ root, params, info, signal }) {
  const traces = new TraceTable();
  const none = params.size > 0 ? blank('No trace matches these filters') : welcome(info);
  const fault = h('p', { className: 'fault', role: 'alert' });
  const newest = h('a', { href: href('', changed(params, { cursor: '' })) }, '← Newest');
  const older = h('a', {}, 'Older →');
  newest.className = older.className = 'button';
  newest.hidden = !params.has('cursor');
  traces.element.hidden = none.hidden = older.hidden = true;

  async function refresh() {
    try {
      const query = changed(params, { limit: params.get('limit') ?? PAGE_TRACES });
      /** @type {TracePage} */
      const page = await call(withQuery('/v1/traces', query), { signal });
      traces.update(page.traces);
      none.hidden = page.traces.length > 0;
      traces.element.hidden = !none.hidden;
      older.hidden = page.next === null;
      older.href = href('', changed(params, { cursor: page.next ?? '' }));
      fault.textContent = '';
    } catch (error) {
      fault.textContent = messageOf(error);
    }
  }

  const state = { name: 'state', label: 'State', choices: STATES };
  fill(
    root,
    h('div', 'title', h('h1', {}, 'Traces'), mayChange(info) && acceptUploads(signal, refresh)),
    filterForm([FILTERS.source, FILTERS.label, state, FILTERS.since], params),
    fault,
    traces.element,
    none,
    h('div', 'row end', newest, older),
    traces.mergeBar,
  );
  await refresh();
  await repeat(REFRESH_MS, signal, refresh);
}
