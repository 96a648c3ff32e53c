// Calls to the HTTP API, and the token that goes with them. It travels only in a header.

/** @import { Info, Trace } from './types.js' */

const TOKEN_KEY = 'tracewell-token';

export const savedToken = () =>
  sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

/**
 * @param {string} token
 * @param {boolean} isLasting Else it is forgotten with the tab.
 */
export function saveToken(token, isLasting) {
  (isLasting ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN_KEY);
  localStorage.removeItem(TOKEN_KEY);
}

/** Gets an `unauthorized` event whenever the server asks for a valid token. */
export const session = new EventTarget();

/** @param {Info} info */
export const mayChange = (info) => !info.tokens || info.scope === 'admin';

/**
 * Relative to the page, which a proxy may serve below a path of its own.
 * @param {string} path
 */
export const urlOf = (path) => new URL(`.${path}`, location.href).href;

export const serverUrl = () => urlOf('/').slice(0, -1);

/**
 * @param {string} path
 * @param {URLSearchParams | Record<string, string>} params
 */
export function withQuery(path, params) {
  const query = String(new URLSearchParams(params));
  return query ? `${path}?${query}` : path;
}

/** @param {string} id */
export const tracePath = (id) => `/v1/traces/${encodeURIComponent(id)}`;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error?: {message: string}} | null} reply A proxy's may not be JSON.
   */
  constructor(status, reply) {
    super(reply?.error?.message ?? `The server answered with status ${status}.`);
    this.status = status;
  }
}

const UNREACHABLE = 'The server is out of reach.';

/**
 * @param {string} path
 * @param {{method?: string, body?: object, signal?: AbortSignal, token?: string}} options
 */
export async function request(path, { method, body, signal, token } = {}) {
  const bearer = token ?? savedToken();
  const response = await fetch(urlOf(path), {
    method,
    signal,
    body: JSON.stringify(body),
    headers: bearer ? { Authorization: `Bearer ${bearer}` } : {},
  }).catch((error) => Promise.reject(signal?.aborted ? error : new Error(UNREACHABLE)));
  if (response.ok) return response;
  const refusal = new Refusal(response.status, await response.json().catch(() => null));
  if (refusal.status !== 401 || token) throw refusal;
  session.dispatchEvent(new Event('unauthorized'));
  throw new DOMException(refusal.message, 'AbortError');
}

/**
 * @template Reply
 * @param {Parameters<typeof request>} args
 * @returns {Promise<Reply>}
 */
export const call = async (...args) => (await request(...args)).json();

/**
 * @param {string} path Of a download or a merge.
 * @param {string} lifetime
 */
export async function share(path, lifetime) {
  /** @type {{url: string, expires_ns: string}} */
  const link = await call('/v1/shares', { method: 'POST', body: { path, expires_in: lifetime } });
  return { ...link, url: urlOf(link.url) };
}

/**
 * Uses XMLHttpRequest, since fetch() does not tell how much it has sent.
 * @param {File} file
 * @param {string} source
 * @param {(sent: number) => void} onProgress
 * @returns {Promise<Trace>}
 */
export function upload(file, source, onProgress) {
  return new Promise((resolve, reject) => {
    const post = new XMLHttpRequest();
    const token = savedToken();
    post.open('POST', urlOf(withQuery('/v1/traces', { source })));
    if (token) post.setRequestHeader('Authorization', `Bearer ${token}`);
    post.responseType = 'json';
    post.upload.onprogress = (event) => onProgress(event.loaded);
    post.onerror = () => reject(new Error('The upload broke off.'));
    post.onload = () =>
      post.status === 201
        ? resolve(post.response)
        : reject(new Refusal(post.status, post.response));
    post.send(file);
  });
}
