// The real tracewelld on a free loopback port, and a stand-in for Perfetto's UI beside it.

import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

export const BUILD = resolve(process.env.BUILD ?? 'build');
export const run = promisify(execFile);

// As Perfetto documents its UI: it drops messages until it is ready, hears only its opener, answers
// PING with PONG, and takes one trace. This one is ready only at the third ping.
const STAND_IN = `<!doctype html><link rel="icon" href="data:,"><script>
  let pings = 0;
  addEventListener('message', ({ source, data }) => {
    if (source !== opener) return;
    if (data === 'PING' && ++pings >= 3) source.postMessage('PONG', '*');
    if (pings >= 3 && data.perfetto?.buffer instanceof ArrayBuffer) window.trace ??= data.perfetto;
  });
</script>`;

export class Server {
  url = '';
  folder = '';
  /** An admin's, once there are tokens. */
  token = '';
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #process;
  #perfetto = createServer((_, response) =>
    response.writeHead(200, { 'Content-Type': 'text/html' }).end(STAND_IN),
  );

  async start({ tokens = false } = {}) {
    this.folder = await mkdtemp(join(tmpdir(), 'tracewell-web-'));
    await once(this.#perfetto.listen(0, '127.0.0.1'), 'listening');
    if (tokens) this.token = await this.createToken('admin');
    await this.resume();
    return this;
  }

  /** Starts the program, on the port that it had if it had one. */
  async resume() {
    const { port } = /** @type {import('node:net').AddressInfo} */ (this.#perfetto.address());
    const listen = this.url ? new URL(this.url).host : '127.0.0.1:0';
    const flags = ['--listen', listen, '--perfetto-ui', `http://127.0.0.1:${port}`];
    const child = spawn(`${BUILD}/bin/tracewelld`, ['--data', this.data, ...flags]);
    this.#process = child;
    let log = '';
    child.stderr.on('data', (text) => (log = (log + text).slice(-10_000)));
    const [line] = await Promise.race([
      once(createInterface(child.stdout), 'line'),
      once(child, 'close').then(() => ['']),
    ]);
    assert.match(line, /^listening on /, log);
    this.url = line.slice('listening on '.length);
  }

  async stop() {
    const child = this.#process;
    if (child?.kill()) await once(child, 'close');
    assert.equal(child?.exitCode, 0);
  }

  async close() {
    this.#perfetto.close();
    this.#perfetto.closeAllConnections();
    await this.stop().finally(() => rm(this.folder, { recursive: true }));
  }

  get data() {
    return join(this.folder, 'data');
  }

  get #headers() {
    return { Connection: 'close', ...(this.token && { Authorization: `Bearer ${this.token}` }) };
  }

  /** @param {string[]} words */
  async tokens(...words) {
    const { stdout } = await run(`${BUILD}/bin/tracewelld`, [
      'token',
      ...words,
      '--data',
      this.data,
    ]);
    return stdout.trim();
  }

  /** @param {string} scope */
  createToken(scope) {
    return this.tokens('create', '--scope', scope);
  }

  /**
   * Runs a shell command with `tracewell` on its path, and gives its output.
   * @param {string} line
   */
  async shell(line) {
    const PATH = `${BUILD}/bin:${process.env.PATH}`;
    const env = { PATH, HOME: this.folder, TRACEWELL_SERVER: this.url };
    return (await run('sh', ['-c', line], { env, cwd: this.folder })).stdout.trim();
  }

  /**
   * Begins a request, whose body the caller writes and ends.
   * @param {string} method
   * @param {string} path
   */
  begin(method, path) {
    const body = request(this.url + path, { method, headers: this.#headers });
    const reply = once(body, 'response').then(async ([response]) => {
      const bytes = Buffer.concat(await response.toArray());
      assert.ok(response.statusCode < 300, `${path}: ${bytes}`);
      return bytes;
    });
    return { body, reply };
  }

  /** @param {string} path */
  get(path) {
    const { body, reply } = this.begin('GET', path);
    body.end();
    return reply;
  }

  /** @param {string} path */
  async json(path) {
    return JSON.parse(String(await this.get(path)));
  }

  /**
   * @param {string} source
   * @param {string | Buffer} trace
   * @param {string[]} labels
   * @returns {Promise<string>} Its id.
   */
  async upload(source, trace, ...labels) {
    const query = new URLSearchParams([['source', source], ...labels.map((l) => ['label', l])]);
    const { body, reply } = this.begin('POST', `/v1/traces?${query}`);
    body.end(trace);
    return JSON.parse(String(await reply)).id;
  }

  /**
   * An upload of Chrome JSON that stays open.
   * @param {string} source
   */
  stream(source) {
    const { body, reply } = this.begin('POST', `/v1/traces?${new URLSearchParams({ source })}`);
    body.write('[');
    return {
      /** @param {object[]} events */
      send: (events) => body.write(events.map((event) => `${JSON.stringify(event)},\n`).join('')),
      end: () => (body.end(']'), reply),
    };
  }
}
