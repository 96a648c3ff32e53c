// Starts the page: signs in if need be, and shows the view that the URL names.

/** @import { Info, Visit } from './types.js' */
import { call, forgetToken, savedToken, session } from './api.js';
import { blank, fill, h, isAbort, messageOf } from './dom.js';
import { showFind } from './find.js';
import { showList } from './list.js';
import { showLive } from './live.js';
import { currentRoute } from './route.js';
import { showSignIn } from './sign-in.js';
import { showMerge, showTrace } from './trace.js';

/** @type {Map<string, {title: string, tab: string, show: (visit: Visit) => unknown}>} */
const VIEWS = new Map([
  ['', { title: 'Traces', tab: 'Traces', show: showList }],
  ['trace', { title: 'Trace', tab: 'Traces', show: showTrace }],
  ['merge', { title: 'Merge', tab: 'Traces', show: showMerge }],
  ['find', { title: 'Find', tab: 'Find', show: showFind }],
  ['live', { title: 'Live', tab: 'Live', show: showLive }],
]);
const THEME_KEY = 'tracewell-theme';

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

let leaving = new AbortController();
/** @type {Info | undefined} */
let info;

/** Ends the current visit, and gives the next its own root, which a late reply cannot reach. */
function leave() {
  leaving.abort();
  leaving = new AbortController();
  const root = h('div', 'view');
  const main = part('main');
  const hadFocus = main.contains(document.activeElement);
  fill(main, root);
  if (hadFocus) main.focus();
  document.querySelector('dialog')?.close();
  return { root, signal: leaving.signal };
}

async function show() {
  const { view: name, params } = currentRoute();
  const view = VIEWS.get(name);
  const focused = document.activeElement?.id;
  const { root, signal } = leave();
  document.title = `${view?.title ?? 'Not found'} · Tracewell`;
  for (const tab of part('nav').children)
    tab.ariaCurrent = tab.textContent === view?.tab ? 'page' : null;
  try {
    if (!view) throw new Error('The address names no view of this page.');
    info ??= /** @type {Info} */ (await call('/v1/info', { signal }));
    part('#sign-out').hidden = !info.tokens;
    const shown = view.show({ root, params, info, signal });
    if (focused) document.getElementById(focused)?.focus();
    await shown;
  } catch (error) {
    if (!isAbort(error)) root.append(blank('This cannot be shown', h('p', {}, messageOf(error))));
  }
}

/** @param {boolean} wasRefused */
function signOut(wasRefused) {
  forgetToken();
  info = undefined;
  part('#sign-out').hidden = true;
  showSignIn(leave().root, wasRefused, show);
}

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (systemIsDark.matches ? 'dark' : 'light');
const otherTheme = () => (document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? systemTheme();
  part('#theme').ariaLabel = part('#theme').title = `Switch to the ${otherTheme()} theme`;
}

/** Choosing the system's theme goes back to following it. */
function switchTheme() {
  if (otherTheme() === systemTheme()) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, otherTheme());
  applyTheme();
}

systemIsDark.onchange = applyTheme;
part('#theme').onclick = switchTheme;
part('#sign-out').onclick = () => signOut(false);
session.addEventListener('unauthorized', () => signOut(savedToken() !== null));
addEventListener('hashchange', show);
applyTheme();
show();
