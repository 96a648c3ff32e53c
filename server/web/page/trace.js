// The views of one trace and of a merge. Both follow their traces while any is open.

/** @import { Trace, Visit } from './types.js' */
import { call, tracePath } from './api.js';
import { problemBadge, sourceCell, stateBadge, traceCells, traceHeadings } from './cells.js';
import { Details } from './details.js';
import { clipped, field, fill, h, repeat, select, table } from './dom.js';
import { Explorer } from './explorer.js';
import { counted } from './format.js';
import { changed, currentRoute, go, href } from './route.js';
import { earliest, latest, Subject } from './subject.js';

const REFRESH_MS = 2000;
const MAX_MERGED = 200;

/**
 * @param {string[]} ids
 * @param {AbortSignal} signal
 * @returns {Promise<Trace[]>}
 */
const describe = (ids, signal) => Promise.all(ids.map((id) => call(tracePath(id), { signal })));

/**
 * @param {Subject} subject
 * @param {Explorer} explorer
 * @param {AbortSignal} signal
 * @param {() => void} onChange
 */
async function follow(subject, explorer, signal, onChange) {
  await explorer.refresh();
  await repeat(REFRESH_MS, signal, async () => {
    const current = subject.traces.map(async (trace) =>
      trace.state === 'open' ? (await describe([trace.id], signal))[0] : trace,
    );
    // The next round tries again, and any action meanwhile says what is wrong.
    const traces = await Promise.all(current).catch(() => subject.traces);
    if (JSON.stringify(traces) === JSON.stringify(subject.traces)) return;
    subject.traces = traces;
    onChange();
    await explorer.refresh();
  });
}

/** @param {Visit} visit */
export async function showTrace(visit) {
  const { root, params, info, signal } = visit;
  const id = params.get('id');
  if (!id) throw new Error('The address names no trace.');
  const subject = new Subject(await describe([id], signal), null);
  const explorer = new Explorer(subject, visit);
  const details = new Details(subject.traces[0], info);
  const title = h('div', 'title');
  function showTitle() {
    const [trace] = subject.traces;
    const watch = h(
      'a',
      { className: 'button', href: href('live', { id: trace.id }) },
      'Watch live',
    );
    const name = h('h1', {}, clipped(trace.source));
    const marks = [stateBadge(trace), problemBadge(trace), h('code', 'muted', trace.id)];
    fill(title, h('div', 'row wide', name, ...marks), trace.state === 'open' && watch);
  }
  showTitle();
  document.title = `${subject.title} · Tracewell`;
  fill(root, title, explorer.element, details.element);
  await follow(subject, explorer, signal, () => {
    showTitle();
    details.update(subject.traces[0]);
  });
}

/** @param {Trace} trace */
const memberRow = (trace) => h('tr', {}, sourceCell(trace), ...traceCells(trace));

/**
 * @param {Trace[]} traces
 * @param {URLSearchParams} params
 */
function mergeOptions(traces, params) {
  const keys = [...new Set(traces.flatMap(({ labels }) => Object.keys(labels)))].sort();
  const names = Object.fromEntries(keys.map((key) => [`label:${key}`, `Label ${key}`]));
  const nameBy = select({ '': 'Source', ...names }, params.get('name_by') ?? '');
  const align = select({ '': 'Wall time', start: 'Their starts' }, params.get('align') ?? '');
  const timeless = { from: '', to: '', zoom_from: '', zoom_to: '' };
  nameBy.onchange = () => go(changed(currentRoute().params, { name_by: nameBy.value }));
  align.onchange = () => go(changed(params, { align: align.value, ...timeless }));
  return h('div', 'row edges', field('Align by', align), field('Name by', nameBy));
}

/**
 * Whether the traces would be mere slivers on their common timeline.
 * @param {Subject} subject
 */
function areFarApart({ placed }) {
  if (placed.length < 2) return false;
  const spread =
    latest(...placed.map(({ to }) => to)) - earliest(...placed.map(({ from }) => from));
  return spread > 100n * latest(...placed.map(({ from, to }) => to - from));
}

/** @param {Visit} visit */
export async function showMerge(visit) {
  const { root, params, signal } = visit;
  const ids = [...new Set(params.getAll('id'))];
  if (ids.length === 0) throw new Error('Tick the traces to merge in the list.');
  if (ids.length > MAX_MERGED)
    throw new Error(`The page merges up to ${MAX_MERGED} traces. For more, use tracewell get.`);
  const options = [...params].filter(([name]) => name === 'align' || name === 'name_by');
  const traces = await describe(ids, signal);
  traces.sort((a, b) => a.source.localeCompare(b.source, 'en', { numeric: true }));
  const subject = new Subject(traces, Object.fromEntries(options));
  const explorer = new Explorer(subject, visit);
  const members = h('tbody');
  const showMembers = () => fill(members, ...subject.traces.map(memberRow));

  const advice = 'These were recorded far apart. To compare them, align them by their starts.';
  showMembers();
  fill(
    root,
    h(
      'div',
      'title',
      h('h1', {}, `Merge of ${counted(ids.length, 'trace')}`),
      mergeOptions(traces, params),
    ),
    areFarApart(subject) && h('p', 'warning', advice),
    explorer.element,
    table(traceHeadings(), members, 'traces'),
  );
  await follow(subject, explorer, signal, showMembers);
}
