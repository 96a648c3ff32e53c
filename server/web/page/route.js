// A view's URL is #/VIEW?PARAMETERS, and the parameters are the API's wherever it has them.

import { withQuery } from './api.js';

/**
 * @param {string} view
 * @param {URLSearchParams | Record<string, string>} params
 */
export const href = (view, params = {}) => withQuery(`#/${view}`, params);

export function currentRoute() {
  const [view, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  return { view, params: new URLSearchParams(query.join('?')) };
}

/**
 * A copy of `params` with some replaced. An empty value removes its parameter.
 * @param {URLSearchParams} params
 * @param {Record<string, string>} changes
 */
export function changed(params, changes) {
  const copy = new URLSearchParams(params);
  for (const [name, value] of Object.entries(changes)) {
    if (value) copy.set(name, value);
    else copy.delete(name);
  }
  return copy;
}

/**
 * Shows the current view with other parameters, or afresh if they are the same.
 * @param {URLSearchParams} params
 */
export function go(params) {
  const target = href(currentRoute().view, params);
  if (target === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = target;
}

/**
 * Records in the URL a change that the view has already made.
 * @param {Record<string, string>} changes
 */
export function remember(changes) {
  const { view, params } = currentRoute();
  history.replaceState(null, '', href(view, changed(params, changes)));
}
