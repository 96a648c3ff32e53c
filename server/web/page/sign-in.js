// Asks for a token, and keeps it once the server has accepted it.

/** @import { Info } from './types.js' */
import { call, Refusal, saveToken } from './api.js';
import { field, form, h, messageOf, snippet } from './dom.js';

const UNKNOWN = 'The server does not know this token.';

/**
 * @param {string} token
 * @returns {Promise<string>} What is wrong with it, if anything.
 */
async function check(token) {
  if (!/^[!-~]+$/.test(token)) return UNKNOWN;
  try {
    /** @type {Info} */
    const info = await call('/v1/info', { token });
    return info.scope === 'upload' ? 'This token can only upload. Use one that can read.' : '';
  } catch (error) {
    return error instanceof Refusal && error.status === 401 ? UNKNOWN : messageOf(error);
  }
}

/**
 * @param {HTMLElement} root
 * @param {boolean} wasRefused The saved token has stopped working.
 * @param {() => void} onSignedIn
 */
export function showSignIn(root, wasRefused, onSignedIn) {
  const input = h('input', { type: 'password', required: true, autocomplete: 'current-password' });
  const lasting = h('input', { type: 'checkbox' });
  const fault = h('p', { className: 'fault', role: 'alert' });
  if (wasRefused) fault.textContent = 'Your token is no longer valid.';

  async function submit() {
    const token = input.value.trim();
    fault.textContent = await check(token);
    if (fault.textContent) return;
    saveToken(token, lasting.checked);
    onSignedIn();
  }

  root.append(
    form(
      'card sign-in stack',
      submit,
      h('h1', {}, 'Sign in'),
      field('Token', input),
      fault,
      h('label', 'row', lasting, 'Stay signed in on this browser'),
      h('button', 'primary', 'Sign in'),
      h('p', 'muted', 'Whoever runs the server makes a token with:'),
      snippet('tracewelld token create --data DIR --scope read'),
    ),
  );
  input.focus();
}
