// Lanes of activity over time, on which a window is selected by pointer or by keyboard.

/** @import { Lane, Survey } from './subject.js' */
/** @import { Span } from './types.js' */
import { button, clipped, fill, h, percent } from './dom.js';
import { compact, exactDuration } from './format.js';
import { bars, hue, sum } from './plot.js';
import { earliest, latest } from './subject.js';

const FIRST_LANES = 10;
const TICK_PX = 100;
const GRIP_PX = 6;
const KEY_STEPS = 50;
const CLOCK_STEPS_S = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const HELP =
  'Activity over time. Drag to select a window, or use the keys: left and right move it, ' +
  'with Shift they resize it, Enter zooms to it, and Escape clears it.';

/**
 * The least of 1, 2, 5, 10 and so on that is at least `ns`.
 * @param {number} ns
 */
function roundStep(ns) {
  const power = 10 ** Math.floor(Math.log10(Math.max(ns, 1)));
  return BigInt(power) * BigInt([1, 2, 5].find((each) => each * power >= ns) ?? 10);
}

/**
 * The same, but past ten seconds in the steps of a clock.
 * @param {number} ns
 */
function tickStep(ns) {
  if (ns <= 10e9) return roundStep(ns);
  const step = CLOCK_STEPS_S.find((each) => each * 1e9 >= ns);
  return 1_000_000_000n * (step ? BigInt(step) : 86400n * roundStep(ns / 86400e9));
}

/**
 * @param {Lane} lane
 * @param {string} classes
 */
function laneRow({ name, note, href, events }, classes) {
  const title = href ? h('a', { href, className: 'clipped', title: name }, name) : clipped(name);
  const notes = h('div', 'lane-notes', clipped(note), h('span', {}, compact(sum(events))));
  return h('div', `lane ${classes}`, h('div', 'lane-name', title, notes), bars(events));
}

export class Chart {
  #axis = h('div', 'axis');
  #lanes = h('div', 'lanes');
  #selection = h('div', { className: 'selection', hidden: true });
  #cursor = h('div', { className: 'cursor', hidden: true });
  #surface = h(
    'div',
    { className: 'surface', tabIndex: 0, role: 'application', ariaLabel: HELP },
    this.#selection,
    this.#cursor,
  );
  #more = h('div', 'more');
  element = h(
    'div',
    'chart',
    h('div', 'plots', this.#axis, this.#lanes, this.#surface),
    this.#more,
  );

  /** @type {Span} */
  #span = { from: 0n, to: 1n };
  #origin = 0n;
  /** @type {Survey | null} */
  #survey = null;
  /** @type {Span | null} */
  #window = null;
  /** @type {{x: number, anchor: bigint, hasMoved: boolean} | null} */
  #drag = null;
  #showsAll = false;

  /**
   * @param {object} listener
   * @param {(window: Span | null, isFinal: boolean) => void} listener.onSelect
   * @param {() => void} listener.onZoom
   */
  constructor(listener) {
    this.listener = listener;
    this.#surface.onpointerdown = (event) => this.#press(event);
    this.#surface.onpointermove = (event) => this.#move(event);
    this.#surface.onlostpointercapture = () => this.#release();
    this.#surface.onpointerleave = () => (this.#cursor.hidden = true);
    this.#surface.onkeydown = (event) => this.#key(event);
    new ResizeObserver(() => this.#drawAxis()).observe(this.#axis);
  }

  get isDragging() {
    return this.#drag !== null;
  }

  /**
   * @param {Survey} survey
   * @param {bigint} origin The time that the axis counts from.
   */
  draw(survey, origin) {
    this.#survey = survey;
    this.#span = survey.span;
    this.#origin = origin;
    const { lanes, all } = survey;
    const shown = this.#showsAll ? lanes : lanes.slice(0, FIRST_LANES);
    const total = { name: 'All events', note: survey.exact ? 'counted' : 'estimated', events: all };
    fill(
      this.#lanes,
      lanes.length !== 1 && laneRow(total, 'tall'),
      ...shown.map((lane, index) => laneRow(lane, lanes.length > 1 ? hue(index) : 'tall')),
    );
    const showAll = () => {
      this.#showsAll = true;
      this.draw(survey, origin);
    };
    const hidden = lanes.length - shown.length;
    fill(this.#more, hidden > 0 && button(`Show ${hidden} more`, showAll, 'quiet'));
    this.#drawAxis();
    this.select(this.#window);
  }

  /** @param {Span | null} window */
  select(window) {
    this.#window = window;
    this.#selection.hidden = !window;
    if (!window) return;
    const [left, right] = [window.from, window.to].map((time) => this.#shareOf(time));
    Object.assign(this.#selection.style, { left: percent(left), width: percent(right - left) });
  }

  get #length() {
    return Number(this.#span.to - this.#span.from);
  }

  /** @param {bigint} time */
  #clamp(time) {
    return latest(this.#span.from, earliest(time, this.#span.to));
  }

  /** @param {bigint} time */
  #shareOf(time) {
    return Number(this.#clamp(time) - this.#span.from) / this.#length;
  }

  /**
   * Rounded to about a pixel, so that it is short to read and to type.
   * @param {number} x
   */
  #timeAt(x) {
    const { left, width } = this.#surface.getBoundingClientRect();
    const step = roundStep(this.#length / width / 2);
    const ns = Number(this.#span.from - this.#origin) + ((x - left) / width) * this.#length;
    return this.#clamp(this.#origin + BigInt(Math.round(ns / Number(step))) * step);
  }

  #drawAxis() {
    if (!this.#survey || this.#axis.clientWidth === 0) return;
    const step = tickStep((this.#length * TICK_PX) / this.#axis.clientWidth);
    const first = this.#span.from - this.#origin;
    const ticks = [];
    for (let at = (first / step) * step; at < this.#span.to - this.#origin; at += step) {
      const tick = h('span', {}, exactDuration(at));
      const share = this.#shareOf(this.#origin + at);
      tick.style.left = percent(share);
      const hasRoom = (1 - share) * this.#axis.clientWidth > TICK_PX / 2;
      if (at >= first && hasRoom) ticks.push(tick);
    }
    fill(this.#axis, ...ticks);
  }

  /**
   * The edge that stays put if the other is under the pointer.
   * @param {number} x
   */
  #oppositeEdge(x) {
    const { left, right } = this.#selection.getBoundingClientRect();
    if (Math.abs(x - right) <= GRIP_PX) return this.#window?.from;
    return Math.abs(x - left) <= GRIP_PX ? this.#window?.to : undefined;
  }

  /** @param {PointerEvent} event */
  #press({ button: pressed, clientX: x, pointerId }) {
    if (pressed !== 0 || !this.#survey) return;
    this.#surface.setPointerCapture(pointerId);
    this.#drag = { x, anchor: this.#oppositeEdge(x) ?? this.#timeAt(x), hasMoved: false };
  }

  /** @param {PointerEvent} event */
  #move({ clientX: x }) {
    const time = this.#timeAt(x);
    const share = this.#shareOf(time);
    const events = this.#survey?.all ?? [];
    const bucket = events[Math.min(Math.floor(share * events.length), events.length - 1)] ?? 0;
    const rate = compact((1e9 * bucket * events.length) / this.#length);
    const text = `${exactDuration(time - this.#origin)} · ${rate} events/s`;
    fill(this.#cursor, h('span', share > 0.5 ? 'before' : 'after', text));
    this.#cursor.hidden = false;
    this.#cursor.style.left = percent(share);
    this.#surface.classList.toggle('gripping', this.#oppositeEdge(x) !== undefined);

    const drag = this.#drag;
    if (!drag || time === drag.anchor || (!drag.hasMoved && Math.abs(x - drag.x) < 3)) return;
    drag.hasMoved = true;
    const window = { from: earliest(drag.anchor, time), to: latest(drag.anchor, time) };
    this.listener.onSelect(window, false);
  }

  /** A click without a drag clears the selection. */
  #release() {
    const window = this.#drag?.hasMoved ? this.#window : null;
    this.#drag = null;
    this.listener.onSelect(window, true);
  }

  /**
   * @param {bigint} direction
   * @param {boolean} resizes
   */
  #nudged(direction, resizes) {
    const step = roundStep(this.#length / KEY_STEPS);
    if (!this.#window)
      return { from: this.#span.from, to: this.#clamp(this.#span.from + 5n * step) };
    const { from, to } = this.#window;
    if (resizes) return { from, to: latest(this.#clamp(to + direction * step), from + step) };
    const edge = direction > 0n ? to : from;
    const move = this.#clamp(edge + direction * step) - edge;
    return { from: from + move, to: to + move };
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const direction = event.key === 'ArrowLeft' ? -1n : event.key === 'ArrowRight' ? 1n : 0n;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (direction) this.listener.onSelect(this.#nudged(direction, event.shiftKey), true);
    else if (event.key === 'Escape') this.listener.onSelect(null, true);
    else if (event.key === 'Enter') this.listener.onZoom();
    else return;
    event.preventDefault();
  }
}
