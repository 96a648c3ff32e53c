// Getting a trace, a merge or a window: in Perfetto, as a file, as a command or as a share link.

/** @import { Subject } from './subject.js' */
/** @import { Info, Span } from './types.js' */
import { serverUrl, share, urlOf } from './api.js';
import { attempt, button, dialog, field, fill, h, select, snippet } from './dom.js';
import { dateTime } from './format.js';
import { openInPerfetto } from './perfetto.js';

const FORMATS = {
  pftrace: 'Perfetto trace',
  json: 'Chrome JSON',
  ndjson: 'NDJSON',
  csv: 'CSV',
  systrace: 'Systrace',
};
const LIFETIMES = { '1h': '1 hour', '24h': '1 day', '7d': '1 week', '30d': '30 days' };

/**
 * The browser streams it to disk by itself. It cannot add a token, so it gets a brief share link.
 * @param {string} path
 * @param {Info} info
 */
export async function download(path, info) {
  const href = info.tokens ? (await share(path, '5m')).url : urlOf(path);
  h('a', { href, download: '' }).click();
}

/** @param {string} word */
const quoted = (word) => (/^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * @param {Subject} subject
 * @param {Span | null} window
 * @param {string} format
 */
function commandFor(subject, window, format) {
  const ids = subject.traces.map(({ id }) => id);
  const options = Object.entries(subject.options(window)).flatMap(([name, value]) => [
    `--${name.replace('_', '-')}`,
    value,
  ]);
  const file = `${subject.merge ? 'merge' : ids[0].slice(0, 8)}.${format}`;
  // A lone id is a merge only if it is given as a selector.
  const traces = subject.merge && ids.length === 1 ? ['--id', ...ids] : ids;
  const words = ['tracewell', 'get', ...traces, ...options, '-o', file, '--server', serverUrl()];
  return words.map(quoted).join(' ');
}

/** @param {string} path */
function showShare(path) {
  const lifetime = select(LIFETIMES, '24h');
  const result = h('div', 'stack');
  async function create() {
    fill(result);
    const { url, expires_ns } = await share(path, lifetime.value);
    fill(result, snippet(url), h('p', 'muted', `It works until ${dateTime(expires_ns)}.`));
  }
  lifetime.onchange = () => attempt(create);
  const text = 'Anyone with this link can make this one download, and nothing else, with no token.';
  dialog('Share link', h('div', 'stack', h('p', {}, text), field('Expires in', lifetime), result));
  return create();
}

export class Actions {
  #format = select(FORMATS, 'pftrace');
  /** @type {Span | null} */
  #window = null;
  #subject;
  command = h('div');

  /**
   * @param {Subject} subject
   * @param {Info} info
   */
  constructor(subject, info) {
    this.#subject = subject;
    this.#format.ariaLabel = 'Format';
    this.#format.onchange = () => this.select(this.#window);
    const path = (format = this.#format.value) => subject.path(this.#window, format);
    const open = () => {
      const window = this.#window;
      const view = window && { visStart: `${window.from}`, visEnd: `${window.to}` };
      return openInPerfetto(info, path('pftrace'), subject.title, view ?? {});
    };
    const save = button('Download', () => download(path(), info));
    this.buttons = h(
      'div',
      'row',
      h('div', 'joined', this.#format, save),
      info.tokens && button('Share', () => showShare(path())),
      button('Open in Perfetto', open, 'primary'),
    );
  }

  /** @param {Span | null} window */
  select(window) {
    const command = commandFor(this.#subject, window, this.#format.value);
    this.#window = window;
    if (this.command.querySelector('code')?.textContent !== command)
      fill(this.command, snippet(command));
  }
}
