// The chart, the selected window and what can be done with it. The URL holds the window and zoom.

/** @import { Subject, Survey } from './subject.js' */
/** @import { Span, Visit } from './types.js' */
import { Actions } from './actions.js';
import { Chart } from './chart.js';
import { attempt, blank, button, field, fill, h } from './dom.js';
import { dateTime, duration, parseDuration, seconds, size } from './format.js';
import { sum } from './plot.js';
import { remember } from './route.js';

const BUCKETS = 300;
/** Perfetto has about 2 GB in a browser, and needs some four times a download's size. */
const BROWSER_LIMIT_BYTES = 500e6;
const TOO_LARGE =
  'This is probably more than Perfetto can open in a browser. Select a shorter window.';

/**
 * @param {URLSearchParams} params
 * @returns {Span | null}
 */
function spanIn(params, prefix = '') {
  const edges = [params.get(`${prefix}from`), params.get(`${prefix}to`)];
  if (!edges.every((edge) => /^-?\d+$/.test(edge ?? ''))) return null;
  const [from, to] = edges.map((edge) => BigInt(edge ?? 0));
  return from < to ? { from, to } : null;
}

/** @param {Span | null} span */
const paramsOf = (span, prefix = '') => ({
  [`${prefix}from`]: span ? `${span.from}` : '',
  [`${prefix}to`]: span ? `${span.to}` : '',
});

/**
 * @param {Survey} survey
 * @param {Span} window
 */
function bytesWithin({ span, bytes }, window) {
  const [from, to] = [window.from, window.to].map(
    (time) => (bytes.length * Number(time - span.from)) / Number(span.to - span.from),
  );
  return sum(bytes.map((each, i) => each * Math.max(Math.min(to, i + 1) - Math.max(from, i), 0)));
}

export class Explorer {
  #chart = new Chart({
    onSelect: (window, isFinal) => this.#select(window, isFinal),
    onZoom: () => this.#zoomTo(this.#window),
  });
  #from = h('input', { size: 12, spellcheck: false, onchange: () => this.#readEdges() });
  #to = h('input', { size: 12, spellcheck: false, onchange: () => this.#readEdges() });
  #zoomIn = button('Zoom to window', () => this.#zoomTo(this.#window));
  #zoomOut = button('Zoom out', () => this.#zoomTo(null));
  #hint = h('span', 'muted grow');
  #summary = h('output', 'summary');
  #warning = h('p', { className: 'warning', role: 'alert' });
  #content = h('div', 'card');
  /** @type {Survey | null} */
  #survey = null;
  #drawing = new AbortController();
  #measuring = new AbortController();
  #subject;
  #signal;
  #actions;
  #window;
  #zoom;

  /**
   * @param {Subject} subject
   * @param {Visit} visit
   */
  constructor(subject, { params, info, signal }) {
    this.#subject = subject;
    this.#signal = signal;
    this.#actions = new Actions(subject, info);
    this.#window = spanIn(params);
    this.#zoom = spanIn(params, 'zoom_');
    const edges = h('div', 'row edges', field('From', this.#from), field('To', this.#to));
    this.element = h(
      'section',
      'stack',
      h(
        'div',
        'card window stack',
        h('div', 'row spread', this.#summary, this.#warning, this.#actions.buttons),
        this.#actions.command,
      ),
      this.#content,
    );
    this.tools = h('div', 'row tools', this.#hint, edges, this.#zoomIn, this.#zoomOut);
    this.#select(this.#window, false);
  }

  /** Draws the subject as it now is, unless that would move it under the user's hand. */
  async refresh() {
    const whole = this.#subject.span;
    if (!whole) return fill(this.#content, blank('There are no events to chart'));
    if (this.#chart.isDragging) return;
    this.#drawing.abort();
    this.#drawing = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#drawing.signal]);
    if (!this.tools.isConnected) fill(this.#content, this.tools, this.#chart.element);
    this.#content.ariaBusy = 'true';
    try {
      this.#survey = await this.#subject.survey(this.#zoom ?? whole, BUCKETS, signal);
      this.#chart.draw(this.#survey, whole.from);
      if (!this.#chart.isDragging) this.#select(this.#window, true);
    } finally {
      if (!signal.aborted) this.#content.ariaBusy = null;
    }
  }

  /** @param {Span | null} span */
  #zoomTo(span) {
    this.#zoom = span;
    remember(paramsOf(span, 'zoom_'));
    attempt(() => this.refresh());
  }

  #readEdges() {
    const origin = this.#subject.span?.from ?? 0n;
    const [from, to] = [this.#from, this.#to].map((input) => {
      const ns = parseDuration(input.value);
      input.setCustomValidity(ns === null ? 'Give a time from the start, such as 1.5 s.' : '');
      return ns;
    });
    if (from !== null && to !== null && from < to)
      this.#select({ from: origin + from, to: origin + to }, true);
    else if (from !== null && to !== null) this.#to.setCustomValidity('It must be after From.');
    for (const input of [this.#from, this.#to]) input.title = input.validationMessage;
  }

  /** @param {number | null} bytes */
  #showSize(bytes) {
    const span = this.#window ?? this.#subject.span;
    const start = span && span.from + this.#subject.wallOffset;
    const name = this.#window ? 'Window' : this.#subject.merge ? 'Whole merge' : 'Whole trace';
    const facts = [span && duration(span.to - span.from), bytes !== null && `about ${size(bytes)}`];
    fill(
      this.#summary,
      h('span', 'muted', name, start !== null && ` from ${dateTime(start)}`),
      h('strong', {}, facts.filter(Boolean).join(' · ')),
    );
    this.#warning.textContent = (bytes ?? 0) > BROWSER_LIMIT_BYTES ? TOO_LARGE : '';
  }

  /**
   * The chart's buckets give a size at once, but are too coarse for a narrow window, and do not
   * cover what is outside the zoom. So the server is asked when the window has settled.
   * @param {Span} span
   * @param {boolean} isFinal
   */
  #estimate(span, isFinal) {
    const survey = this.#survey;
    const isCovered = survey && survey.span.from <= span.from && span.to <= survey.span.to;
    this.#showSize(isCovered ? bytesWithin(survey, span) : null);
    if (!isFinal || !(this.#window ?? this.#zoom)) return;
    const signal = AbortSignal.any([this.#signal, this.#measuring.signal]);
    attempt(async () => this.#showSize((await this.#subject.survey(span, 1, signal)).bytes[0]));
  }

  /**
   * @param {Span | null} window
   * @param {boolean} isFinal
   */
  #select(window, isFinal) {
    const hasChanged = window !== this.#window;
    this.#window = window;
    this.#measuring.abort();
    this.#measuring = new AbortController();
    this.#chart.select(window);
    this.#actions.select(window);
    this.#hint.textContent = window ? 'Click to clear the window' : 'Drag to select a window';
    this.#zoomIn.disabled = !window;
    this.#zoomOut.disabled = !this.#zoom;
    if (isFinal) remember(paramsOf(window));
    const whole = this.#subject.span;
    if (!whole) return this.#showSize(null);
    const span = window ?? whole;
    this.#estimate(span, isFinal);
    if (!hasChanged && this.tools.querySelector('input:focus')) return;
    this.#from.value = seconds(span.from - whole.from);
    this.#to.value = seconds(span.to - whole.from);
    for (const input of [this.#from, this.#to]) input.setCustomValidity('');
  }
}
