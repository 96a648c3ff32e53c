// Building elements. Strings become text nodes, so nothing that a device wrote can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just its classes.
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  element.append(...present(children));
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/**
 * Text that is cut short if there is no room, and shown whole on hover.
 * @param {string} text
 */
export const clipped = (text, classes = '') =>
  h('span', { className: `clipped ${classes}`, title: text }, text);

/**
 * A button that reports its action's failure.
 * @param {string} label
 * @param {() => unknown} action
 */
export const button = (label, action, classes = '') =>
  h('button', { type: 'button', className: classes, onclick: () => attempt(action) }, label);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h('label', 'field', h('span', {}, label), control);

/**
 * @param {Record<string, string>} choices Labels by value.
 * @param {string} value
 */
export function select(choices, value) {
  const options = Object.entries(choices).map(([key, label]) => new Option(label, key));
  return Object.assign(h('select', {}, ...options), { value });
}

/**
 * @param {Partial<HTMLFormElement> | string} properties
 * @param {() => unknown} submit
 * @param {Child[]} children
 */
export function form(properties, submit, ...children) {
  const element = h('form', properties, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    attempt(submit);
  };
  return element;
}

/**
 * @param {(string | HTMLTableCellElement)[]} headings
 * @param {HTMLTableSectionElement} body
 * @param {string} classes
 */
export function table(headings, body, classes) {
  const cells = headings.map((each) => (typeof each === 'string' ? h('th', {}, each) : each));
  const head = h('thead', {}, h('tr', {}, ...cells));
  return h('div', 'card scroller', h('table', classes, head, body));
}

/**
 * What a view shows in place of content.
 * @param {string} title
 * @param {Child[]} children
 */
export const blank = (title, ...children) =>
  h('div', 'card blank', h('h2', {}, title), ...children);

/** @param {string} text */
export function copy(text) {
  // Browsers give the clipboard only to pages on HTTPS or loopback.
  if (!window.isSecureContext) {
    const input = h('input', { value: text, readOnly: true, ariaLabel: 'Text to copy' });
    dialog('Copy this', input);
    return input.select();
  }
  return navigator.clipboard.writeText(text).then(() => toast('Copied'));
}

/** @param {string} text */
export const snippet = (text) =>
  h(
    'div',
    'snippet',
    h('code', {}, text),
    button('Copy', () => copy(text), 'quiet'),
  );

/**
 * Shows a modal dialog until it is closed.
 * @param {string} title
 * @param {HTMLElement} content
 * @param {HTMLButtonElement} [action]
 */
export function dialog(title, content, action) {
  const close = button(action ? 'Cancel' : 'Close', () => box.close());
  const box = h(
    'dialog',
    { ariaLabel: title, onclose: () => box.remove() },
    h('h2', {}, title),
    content,
    h('div', 'row end', close, action),
  );
  document.body.append(box);
  box.showModal();
  return box;
}

/**
 * A message in the corner, which the caller removes.
 * @param {Child[]} children
 */
export function notice(...children) {
  const element = h('div', 'toast', ...children);
  document.getElementById('toasts')?.append(element);
  return element;
}

/** @param {string} text */
export function toast(text) {
  const element = notice(text);
  setTimeout(() => element.remove(), 3000);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const isAbort = (error) => error instanceof DOMException && error.name === 'AbortError';

/**
 * Runs an action, and if it fails, says why until the user has read it.
 * @param {() => unknown} action
 */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (isAbort(error)) return;
    const dismiss = button('Dismiss', () => element.remove(), 'quiet');
    const element = notice(h('span', { role: 'alert' }, messageOf(error)), dismiss);
    element.classList.add('failed');
  }
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Runs `step` after each pause while the page is in sight, until the signal is aborted.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @param {() => unknown} step
 */
export async function repeat(ms, signal, step) {
  for (await sleep(ms); !signal.aborted; await sleep(ms)) if (!document.hidden) await attempt(step);
}

/** @param {number} share From 0 to 1. */
export const percent = (share) => `${100 * share}%`;
