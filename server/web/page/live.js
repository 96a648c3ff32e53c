// Events as they arrive. It draws a few times a second, however many there are.

/** @import { Counter } from './feed.js' */
/** @import { TraceEvent, Visit } from './types.js' */
import { Refusal, withQuery } from './api.js';
import { blank, button, clipped, fill, h, repeat, sleep, table } from './dom.js';
import { Feed, KEPT_EVENTS, MAX_COUNTERS } from './feed.js';
import { FILTERS, filterForm } from './filters.js';
import { argumentsOf, clockTime, compact, counted, duration, number, placeOf } from './format.js';
import { bars, hue, steps } from './plot.js';
import { changed, href } from './route.js';

const DRAW_MS = 250;
const RETRY_MS = 2000;
const RATE_SECONDS = 60;
const LEVELS = { '': 'All', debug: 'Debug', info: 'Info', warn: 'Warnings', error: 'Errors' };
const FIELDS = [
  FILTERS.source,
  FILTERS.label,
  { name: 'name', label: 'Event name', example: 'frame*' },
  FILTERS.process,
  FILTERS.category,
  { name: 'min_level', label: 'Logs from', choices: LEVELS },
];

/** @param {TraceEvent} event */
function eventRow(event) {
  if (event.type === 'gap') {
    const text = `Missed ${counted(event.missed ?? 0, 'event')}. They are stored all the same.`;
    return h('tr', 'gap', h('td', { colSpan: 6 }, text));
  }
  const { value, dur, level, type } = event;
  const amount = typeof value === 'number' ? number(value) : (value ?? (dur && duration(dur)));
  const details = [amount, argumentsOf(event), event.late && '(late)'].filter(Boolean).join('  ');
  const kind = h('span', 'kind', level ?? type);
  kind.dataset.kind = level ?? type;
  return h(
    'tr',
    {},
    h('td', 'muted', clockTime(event.wall_ns)),
    h('td', {}, h('a', { href: href('trace', { id: event.trace }) }, event.source)),
    h('td', 'muted minor', placeOf(event)),
    h('td', {}, kind),
    h('td', 'strong', event.name),
    h('td', { className: 'minor', title: details }, details),
  );
}

/**
 * @param {string} classes
 * @param {{name: string, note: string, value: string, range: string}} text
 * @param {SVGElement} plot
 */
function tile(classes, { name, note, value, range }, plot) {
  const head = h('div', 'tile-line', clipped(name), h('strong', {}, value));
  const foot = h('div', 'tile-line muted small', clipped(note), h('span', {}, range));
  return h('div', `card tile ${classes}`, head, plot, foot);
}

/**
 * @param {Counter} counter
 * @param {number} index
 */
function counterTile({ event, bins }, index) {
  const least = Math.min(...bins.map((bin) => bin.least));
  const most = Math.max(...bins.map((bin) => bin.most));
  const [start, end] = [bins[0].ms, bins[bins.length - 1].ms];
  const points = bins.flatMap((bin) =>
    [bin.least, bin.most, bin.last].map((value) => ({
      x: (bin.ms - start) / (end - start || 1),
      y: most > least ? (value - least) / (most - least) : 0.5,
    })),
  );
  const text = {
    name: event.name ?? '',
    note: event.source,
    value: number(Number(event.value)),
    range: `${compact(least)} to ${compact(most)}`,
  };
  return tile(hue(index), text, steps(points));
}

/** Events a second, measured once a second. */
class Rate {
  #rates = Array(RATE_SECONDS).fill(0);
  #since = performance.now();
  #before = 0;

  /** @param {Feed} feed */
  sample({ received, missed }) {
    const now = performance.now();
    if (now - this.#since < 1000) return;
    this.#rates.shift();
    this.#rates.push((1000 * (received + missed - this.#before)) / (now - this.#since));
    this.#since = now;
    this.#before = received + missed;
  }

  /** @param {Feed} feed */
  tile({ received, missed }) {
    const text = {
      name: 'Events a second',
      note: `${number(received)} received`,
      value: compact(Math.round(this.#rates[RATE_SECONDS - 1])),
      range: missed > 0 ? `${number(missed)} missed` : '',
    };
    return tile('rate', text, bars(this.#rates, 0.2));
  }
}

/**
 * Keeps the tail open, through restarts of the server too, until it is refused or the user leaves.
 * @param {Feed} feed
 * @param {Visit} visit
 * @param {HTMLElement} status
 */
async function listen(feed, { params, signal }, status) {
  const path = withQuery('/v1/tail', changed(params, { format: 'ndjson' }));
  const onOpen = () => fill(status, h('span', 'state open', 'connected'));
  while (!signal.aborted) {
    await feed.read(path, signal, onOpen).catch((error) => {
      if (error instanceof Refusal && error.status < 500) throw error;
    });
    fill(status, h('span', 'state partial', 'reconnecting'));
    await sleep(RETRY_MS);
  }
}

/** @param {Visit} visit */
export async function showLive(visit) {
  const feed = new Feed();
  const rate = new Rate();
  const status = h('span', { role: 'status' });
  const tiles = h('div', 'tiles');
  const body = h('tbody');
  const [place, details] = [h('th', 'minor', 'Where'), h('th', 'minor', 'Details')];
  const log = table(['Time', 'Source', place, 'Type', 'Name', details], body, 'events');
  const crowded = h(
    'p',
    'muted',
    `Only ${MAX_COUNTERS} counters are plotted. Filter to see others.`,
  );
  const waiting = blank('Waiting for events', h('p', {}, 'They appear here as devices send them.'));
  let isPaused = false;

  function draw() {
    rate.sample(feed);
    if (isPaused) return;
    body.prepend(...feed.take().reverse().map(eventRow));
    while (body.rows.length > KEPT_EVENTS) body.deleteRow(-1);
    fill(tiles, rate.tile(feed), ...[...feed.counters.values()].map(counterTile));
    crowded.hidden = !feed.hasMoreCounters;
    waiting.hidden = body.rows.length > 0;
    log.hidden = !waiting.hidden;
  }

  const pause = button('Pause', () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? 'Resume' : 'Pause';
    pause.className = isPaused ? 'primary' : '';
  });
  const content = h('div', 'stack', tiles, crowded, log, waiting);
  visit.root.append(
    h('div', 'title', h('div', 'row wide', h('h1', {}, 'Live'), status), pause),
    filterForm(FIELDS, visit.params),
    content,
  );
  draw();
  repeat(DRAW_MS, visit.signal, draw);
  await listen(feed, visit, status).finally(() => content.remove());
}
