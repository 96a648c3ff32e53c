// Hands a trace to Perfetto's UI in another tab. It goes by postMessage, so only within the browser.

/** @import { Info } from './types.js' */
import { request, withQuery } from './api.js';
import { button, h, notice, sleep } from './dom.js';
import { size } from './format.js';

const PING_MS = 100;
const PATIENCE_MS = 60_000;

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(bytes: number) => void} onProgress
 */
async function fetchTrace(path, signal, onProgress) {
  const response = await request(path, { signal });
  let bytes = 0;
  const meter = new TransformStream({
    transform(chunk, stream) {
      onProgress((bytes += chunk.length));
      stream.enqueue(chunk);
    },
  });
  const buffer = await new Response(response.body?.pipeThrough(meter)).arrayBuffer();
  const fileName = /filename="(.*)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1];
  return { buffer, fileName };
}

/**
 * The tab drops messages until it has loaded, so it is pinged until it answers.
 * @param {Window} tab
 * @param {string} origin
 * @param {AbortSignal} signal
 */
async function greet(tab, origin, signal) {
  let isReady = false;
  /** @param {MessageEvent} event */
  const onMessage = (event) =>
    (isReady ||= event.source === tab && event.origin === origin && event.data === 'PONG');
  addEventListener('message', onMessage, { signal });
  for (let waited = 0; !isReady; waited += PING_MS) {
    signal.throwIfAborted();
    if (tab.closed) throw new DOMException('The tab was closed.', 'AbortError');
    if (waited > PATIENCE_MS) throw new Error(`Perfetto's UI at ${origin} did not answer.`);
    // A tab that is still blank is of our origin, and a ping for another would be logged as an error.
    tab.postMessage('PING', '*');
    await sleep(PING_MS);
  }
}

/**
 * Call it straight from a click, or the browser will not open the tab.
 * @param {Info} info
 * @param {string} path Of a download in Perfetto's format.
 * @param {string} title
 * @param {Record<string, string>} view The UI's parameters for what to show first.
 */
export async function openInPerfetto(info, path, title, view) {
  const address = new URL(info.perfetto_ui);
  address.hash = withQuery('#!/', view);
  const tab = open(address);
  if (!tab) throw new Error('The browser blocked the new tab. Allow pop-ups for this page.');
  const finished = new AbortController();
  const { signal } = finished;
  const status = h('span', {}, 'Fetching the trace');
  const cancel = button('Cancel', () => finished.abort(), 'quiet');
  const shown = notice(status, cancel);
  try {
    const [trace] = await Promise.all([
      fetchTrace(path, signal, (bytes) => {
        status.textContent = `Sending ${size(bytes)} to Perfetto`;
        if (tab.closed) finished.abort();
      }),
      greet(tab, address.origin, signal),
    ]);
    tab.postMessage({ perfetto: { ...trace, title } }, address.origin, [trace.buffer]);
  } catch (error) {
    tab.close();
    throw error;
  } finally {
    finished.abort();
    shown.remove();
  }
}
