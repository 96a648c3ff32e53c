// One trace's facts, labels and problems, and the ways to change or delete it.

/** @import { Info, Trace } from './types.js' */
import { download } from './actions.js';
import { call, mayChange, request, tracePath } from './api.js';
import { labelChip } from './cells.js';
import { attempt, button, dialog, fill, form, h } from './dom.js';
import { dateTime, lengthOf, number, recordedAt, size } from './format.js';
import { ticked } from './list.js';
import { explain } from './problems.js';
import { href } from './route.js';

/** @type {Record<string, string>} */
const CLOCKS = {
  manual: 'Set by hand',
  base_time: "The file's base time",
  realtime: "The device's clock",
  timestamps: "The events' own times",
  arrival: 'Guessed from its arrival',
};

/** @param {Trace} trace */
function factsOf(trace) {
  return Object.entries({
    Recorded: recordedAt(trace),
    'Wall time': CLOCKS[trace.wall_offset_origin] ?? trace.wall_offset_origin,
    Length: lengthOf(trace),
    Packets: number(trace.packets),
    Received: `${size(trace.bytes_received)}, at ${dateTime(trace.received_ns)}`,
    Stored: trace.bytes_stored > 0 ? size(trace.bytes_stored) : 'In the journal',
  }).flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]);
}

/** @param {Trace} trace */
function problemsOf({ problems }) {
  return problems.map((problem) => {
    const { title, text } = explain(problem);
    const count = problem.count > 1 && h('span', 'muted', ` × ${number(problem.count)}`);
    const example = h('code', 'muted', problem.example);
    return h('div', 'problem', h('h3', {}, title, count), h('p', {}, text), example);
  });
}

/** @param {Trace} trace */
function confirmDelete({ id, source }) {
  async function remove() {
    box.close();
    await request(tracePath(id), { method: 'DELETE' });
    ticked.delete(id);
    location.replace(href(''));
  }
  const text = h('p', {}, 'The trace from ', h('strong', {}, source), ' will be gone for good.');
  const box = dialog('Delete this trace?', text, button('Delete', remove, 'danger'));
}

export class Details {
  #facts = h('dl');
  #labels = h('div', 'row tight');
  #problems = h('div', 'stack');
  #keep = h('input', { type: 'checkbox' });
  #newLabel = h('input', {
    className: 'grow',
    ariaLabel: 'New label',
    placeholder: 'key=value',
    title: 'KEY=VALUE',
    pattern: '[^=]+=.*',
    required: true,
  });
  #trace;
  #info;

  /**
   * @param {Trace} trace
   * @param {Info} info
   */
  constructor(trace, info) {
    this.#trace = trace;
    this.#info = info;
    this.#keep.disabled = !mayChange(info);
    this.#keep.onchange = () => attempt(() => this.#edit({ keep: this.#keep.checked }));
    const adder = form('row', () => this.#addLabel(), this.#newLabel, h('button', {}, 'Set'));
    const remove = button('Delete…', () => confirmDelete(trace), 'quiet danger');
    const keep = h('label', 'row', this.#keep, 'Keep it past retention');
    this.element = h(
      'div',
      'panels',
      h('section', 'card stack', h('h2', {}, 'Details'), this.#facts),
      h(
        'section',
        'card stack',
        h('h2', {}, 'Labels'),
        this.#labels,
        mayChange(info) && adder,
        h('div', 'row spread', keep, mayChange(info) && remove),
      ),
      h('section', 'card stack', h('h2', {}, 'Problems'), this.#problems),
    );
    this.#showSettings();
    this.#showFacts();
  }

  /** @param {Trace} trace */
  update(trace) {
    const settings = () => JSON.stringify([this.#trace.labels, this.#trace.keep]);
    const before = settings();
    this.#trace = trace;
    if (settings() !== before) this.#showSettings();
    this.#showFacts();
  }

  #showFacts() {
    const trace = this.#trace;
    const save = () => download(`${tracePath(trace.id)}/rejected`, this.#info);
    const hasRejected = trace.problems.some((problem) => explain(problem).setsAside);
    fill(this.#facts, ...factsOf(trace));
    fill(
      this.#problems,
      ...problemsOf(trace),
      hasRejected && h('div', {}, button('Download the unused packets', save)),
      trace.problems.length === 0 && h('p', 'muted', 'None. Everything that was sent is here.'),
    );
  }

  #showSettings() {
    const chips = Object.entries(this.#trace.labels).map(([key, value]) => {
      const remove = button('×', () => this.#edit({ labels: { [key]: null } }), 'quiet');
      remove.ariaLabel = `Remove the label ${key}`;
      return h('span', 'removable', labelChip([key, value]), mayChange(this.#info) && remove);
    });
    fill(this.#labels, ...chips, chips.length === 0 && h('p', 'muted', 'None.'));
    this.#keep.checked = this.#trace.keep;
  }

  async #addLabel() {
    const [key, ...value] = this.#newLabel.value.split('=');
    await this.#edit({ labels: { [key.trim()]: value.join('=').trim() } });
    this.#newLabel.value = '';
  }

  /** @param {{keep?: boolean, labels?: Record<string, string | null>}} body */
  async #edit(body) {
    try {
      this.update(await call(tracePath(this.#trace.id), { method: 'PATCH', body }));
    } finally {
      this.#keep.checked = this.#trace.keep;
    }
  }
}
