// Uploading files that are dropped on the page or chosen in a dialog.

import { upload } from './api.js';
import { attempt, button, clipped, h, messageOf, notice, toast } from './dom.js';

/** Files go one at a time, which leaves the browser connections for the rest of the page. */
let queue = Promise.resolve();

/**
 * Its source is its name, up to the endings.
 * @param {File} file
 * @param {() => unknown} onStored
 */
function send(file, onStored) {
  const source = file.name.replace(/(.)(\.[^.]*?)?(\.gz|\.zst)?$/, '$1');
  const bar = h('progress', { max: file.size, value: 0, ariaLabel: `Upload of ${file.name}` });
  const shown = notice(clipped(file.name), bar);
  async function post() {
    try {
      await upload(file, source, (sent) => (bar.value = sent));
      toast(`Stored ${file.name}`);
    } catch (error) {
      throw new Error(`${file.name}: ${messageOf(error)}`, { cause: error });
    } finally {
      shown.remove();
      onStored();
    }
  }
  queue = queue.then(() => attempt(post));
}

/**
 * Takes dropped files until the signal is aborted, and returns the control that chooses some.
 * @param {AbortSignal} signal
 * @param {() => unknown} onStored
 */
export function acceptUploads(signal, onStored) {
  /** @param {Iterable<File> | null | undefined} files */
  const sendAll = (files) => [...(files ?? [])].forEach((file) => send(file, onStored));
  const chooser = h('input', { type: 'file', multiple: true, hidden: true });
  chooser.onchange = () => {
    sendAll(chooser.files);
    chooser.value = '';
  };

  const veil = h('div', { className: 'veil', hidden: true }, 'Drop to upload');
  /** @param {DragEvent} event */
  function onDrag(event) {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    veil.hidden = event.type !== 'dragover';
    if (event.type === 'drop') sendAll(event.dataTransfer.files);
  }
  document.addEventListener('dragover', onDrag, { signal });
  document.addEventListener('drop', onDrag, { signal });
  veil.ondragleave = onDrag;

  const choose = button('Upload', () => chooser.click(), 'primary');
  return h('div', 'row', h('span', 'muted minor', 'Drop files here, or'), choose, chooser, veil);
}
