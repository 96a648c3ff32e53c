// Searching every trace for slices: the longest ones, or groups with their distributions.

/** @import { Findings, Group, Hit, Info, Visit } from './types.js' */
import { call, withQuery } from './api.js';
import { blank, button, clipped, fill, h, percent, table } from './dom.js';
import { FILTERS, filterForm } from './filters.js';
import { argumentsOf, counted, dateTime, duration, number, placeOf } from './format.js';
import { Histograms } from './histogram.js';
import { openInPerfetto } from './perfetto.js';
import { changed, href } from './route.js';

const FIELDS = [
  { name: 'name', label: 'Slice name', example: 'DrawFrame*' },
  { name: 'min_dur', label: 'At least', example: '16ms' },
  {
    name: 'group_by',
    label: 'Group by',
    example: 'name, label:model',
    suggestions: ['name', 'process', 'source', 'trace', 'label:', 'arg:'],
  },
  { name: 'over', label: 'Share longer than', example: '16ms' },
  { name: 'arg', label: 'Arguments', example: 'jank_type=!None' },
  FILTERS.process,
  FILTERS.category,
  FILTERS.source,
  FILTERS.label,
  FILTERS.since,
];
const DURATIONS = /** @type {const} */ (['median', 'p90', 'p99', 'max', 'total']);

/**
 * The trace's own view, with the hit's window selected and a little more than that in sight.
 * @param {Hit} hit
 */
function windowLink(hit) {
  const query = new URL(hit.url, location.href).searchParams;
  const [from, to] = [BigInt(query.get('from') ?? 0), BigInt(query.get('to') ?? 0)];
  const zoom = { zoom_from: `${from - 2n * (to - from)}`, zoom_to: `${to + 2n * (to - from)}` };
  return href('trace', { id: hit.trace, from: `${from}`, to: `${to}`, ...zoom });
}

/**
 * @param {Hit} hit
 * @param {Info} info
 */
function openers(hit, info) {
  const slice = { ts: hit.ts, dur: hit.dur };
  const open = button('Perfetto', () => openInPerfetto(info, hit.url, hit.source, slice));
  open.title = 'Open this window in Perfetto';
  const window = h('a', { className: 'button', href: windowLink(hit) }, 'Window');
  return h('td', 'openers', h('div', 'joined', window, open));
}

/**
 * @param {Hit[]} hits
 * @param {Info} info
 */
function hitTable(hits, info) {
  const rows = hits.map((hit) => {
    const bar = h('span');
    bar.style.width = percent(Number(hit.dur) / Number(hits[0].dur));
    return h(
      'tr',
      {},
      h('td', 'number strong', duration(hit.dur)),
      h('td', 'minor', h('div', 'meter', bar)),
      h('td', {}, clipped(hit.name ?? '', 'strong'), clipped(argumentsOf(hit), 'muted small')),
      h('td', 'minor', clipped(hit.source), clipped(placeOf(hit), 'muted small')),
      h('td', 'muted minor', dateTime(hit.wall_ns)),
      openers(hit, info),
    );
  });
  const headings = [
    h('th', 'number', 'Duration'),
    h('th', 'minor'),
    'Slice',
    h('th', 'minor', 'Where'),
  ];
  return table([...headings, h('th', 'minor', 'When'), 'Open'], h('tbody', {}, ...rows), 'hits');
}

/**
 * @param {string} name
 * @param {string} label
 * @param {URLSearchParams} params
 */
function sortHeading(name, label, params) {
  const [sorted, order] = (params.get('sort') ?? 'total').split(':');
  const ariaSort = sorted !== name ? null : order === 'asc' ? 'ascending' : 'descending';
  const sort = ariaSort === 'descending' ? `${name}:asc` : name;
  const link = h('a', { href: href('find', changed(params, { sort })) }, label);
  return h('th', { className: 'number', ariaSort }, link);
}

/**
 * The search for a group's own slices.
 * @param {Group} group
 * @param {URLSearchParams} params
 */
function hitsLink({ key }, params) {
  const query = changed(params, { group_by: '', over: '', sort: '', limit: '' });
  for (const [by, value] of Object.entries(key)) {
    if (value === null) continue;
    const glob = value.replace(/[*?[]/g, '[$&]').replace(/^!|\\/g, '?');
    const [, kind, name] = /^(\w+):?(.*)$/s.exec(by) ?? [];
    if (name) {
      for (const old of query.getAll(kind)) if (old.startsWith(`${name}=`)) query.delete(kind, old);
      query.append(kind, `${name}=${kind === 'label' ? value : glob}`);
    } else if (value) query.set(kind === 'trace' ? 'id' : kind, glob);
  }
  return href('find', query);
}

/**
 * @param {Group[]} groups
 * @param {URLSearchParams} params
 * @param {Info} info
 */
function groupTable(groups, params, info) {
  const histograms = new Histograms(groups);
  const over = params.get('over');
  const rows = groups.map((group) => {
    const keys = Object.values(group.key).map((key) =>
      key === null
        ? h('span', 'muted', 'none')
        : h('a', { href: hitsLink(group, params) }, clipped(key, 'strong')),
    );
    return h(
      'tr',
      {},
      ...keys.map((key) => h('td', {}, key)),
      h('td', {}, histograms.draw(group)),
      h('td', 'number', number(group.count)),
      ...DURATIONS.map((name) => h('td', 'number', duration(group[name]))),
      over && h('td', 'number', `${(100 * (group.over ?? 0)).toFixed(1)}%`),
      openers(group.longest, info),
    );
  });
  const sorts = ['count', ...DURATIONS].map((name) => sortHeading(name, name, params));
  if (over) sorts.push(sortHeading('over', `> ${over}`, params));
  const headings = [...Object.keys(groups[0].key), h('th', {}, histograms.axis()), ...sorts];
  return table([...headings, 'Longest'], h('tbody', {}, ...rows), 'groups');
}

function examples() {
  /** @type {[string, Record<string, string>][]} */
  const searches = [
    ['The longest slices of all', { name: '*' }],
    ['Where the time goes, by name', { group_by: 'name' }],
    ['How often each device takes over 16 ms', { group_by: 'source', over: '16ms', sort: 'over' }],
  ];
  const links = searches.map(([text, query]) => h('a', { href: href('find', query) }, text));
  return blank('Find the slow slice in every trace at once', h('div', 'stack', ...links));
}

/**
 * The form has fields that mean something only for groups, which the API would refuse.
 * @param {URLSearchParams} params
 */
function queryOf(params) {
  if (!params.has('group_by')) return changed(params, { over: '', sort: '' });
  const isUnsortable = !params.has('over') && params.get('sort')?.startsWith('over');
  return isUnsortable ? changed(params, { sort: '' }) : params;
}

/** @param {Visit} visit */
export async function showFind({ root, params, info, signal }) {
  const status = h('p', { className: 'muted', role: 'status' });
  root.append(
    h('div', 'title', h('h1', {}, 'Find'), status),
    filterForm(FIELDS, params, h('button', 'primary', 'Find')),
  );
  if (params.size === 0) return root.append(examples());

  status.textContent = 'Searching…';
  const query = queryOf(params);
  const started = performance.now();
  /** @type {Findings} */
  const found = await call(withQuery('/v1/find', query), { signal }).finally(() => fill(status));
  const took = duration(Math.round(performance.now() - started) * 1e6);
  const count = 'hits' in found ? found.hits.length : found.groups.length;
  const shown =
    'hits' in found
      ? `The longest ${counted(count, 'slice')}`
      : `${number(count)} of ${counted(found.group_count, 'group')}`;
  status.textContent = `${count > 0 ? shown : 'None'} · searched ${counted(found.traces, 'trace')} in ${took}`;
  if (count === 0)
    root.append(blank('No slice matches', h('p', {}, 'Names are globs: try *part*.')));
  else if ('hits' in found) root.append(hitTable(found.hits, info));
  else root.append(groupTable(found.groups, query, info));
}
