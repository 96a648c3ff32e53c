// Chromium, and the frame around every test in it.

/** @import { Locator, Page } from 'playwright-core' */
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { run, Server } from './server.js';

/** No wait is meant to come near this: it only turns a hang into a failure. */
const PATIENCE_MS = 60_000;

/** It can look up no name, so nothing but loopback is in its reach. */
export async function launch() {
  const found = await run('sh', ['-c', 'command -v "${CHROMIUM:-chromium}"']);
  return chromium.launch({
    executablePath: found.stdout.trim(),
    args: [
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      '--no-proxy-server',
      '--disable-gpu',
      '--disable-quic',
    ],
  });
}

/**
 * A test with a server and a browser of its own. It fails on any error in the console, and on any
 * request to another host. Chromium logs each failed request, so `failures` lists the expected ones.
 * @param {string} name
 * @param {{tokens?: boolean, failures?: RegExp}} options
 * @param {(page: Page, server: Server) => Promise<void>} body
 */
export function scenario(name, { tokens, failures }, body) {
  test(name, { timeout: 4 * PATIENCE_MS }, async () => {
    const server = new Server();
    const browser = await launch();
    /** @type {string[]} */
    const faults = [];
    try {
      await server.start({ tokens });
      const context = await browser.newContext({
        baseURL: server.url,
        timezoneId: 'UTC',
        permissions: ['clipboard-read', 'clipboard-write'],
      });
      context.setDefaultTimeout(PATIENCE_MS);
      context.on('weberror', (event) => faults.push(String(event.error().stack)));
      context.on('console', (message) => {
        const isExpected =
          message.text().startsWith('Failed to load') && failures?.test(message.text());
        if (message.type() === 'error' && !isExpected) faults.push(message.text());
      });
      context.on('request', (request) => {
        if (new URL(request.url()).hostname !== '127.0.0.1') faults.push(request.url());
      });
      await body(await context.newPage(), server);
      assert.deepEqual(faults, []);
    } finally {
      await browser.close();
      await server.close();
    }
  });
}

/**
 * Waits until `read` gives what is expected, or a match for it.
 * @param {() => unknown} read
 * @param {unknown} expected
 */
export async function until(read, expected) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(20)) {
    const actual = await read();
    try {
      if (expected instanceof RegExp) return assert.match(String(actual), expected);
      return assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/**
 * Waits until the elements have these texts, or together match this.
 * @param {Locator} elements
 * @param {string[] | RegExp} expected
 */
export const shows = (elements, expected) => until(() => elements.allTextContents(), expected);

/**
 * Clicks the button or link with this name.
 * @param {Page | Locator} scope
 * @param {string} name
 */
export const press = (scope, name) =>
  scope
    .getByRole('button', { name, exact: true })
    .or(scope.getByRole('link', { name, exact: true }))
    .click();

/**
 * Drags across the chart, between these shares of its width.
 * @param {Page} page
 * @param {number} from
 * @param {number} to
 */
export async function drag(page, from, to) {
  await page.locator('.lane').first().waitFor();
  const box = await page.getByRole('application').boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + from * box.width, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + to * box.width, box.y + 50, { steps: 4 });
  await page.mouse.up();
}

/**
 * @param {Page} page
 * @param {string} format
 */
export async function download(page, format) {
  await page.getByLabel('Format').selectOption(format);
  const [file] = await Promise.all([page.waitForEvent('download'), press(page, 'Download')]);
  return readFile(await file.path());
}

/**
 * What the stand-in for Perfetto's UI gets from a click.
 * @param {Page} page
 * @param {() => Promise<void>} click
 */
export async function sentToPerfetto(page, click) {
  const [tab] = await Promise.all([page.waitForEvent('popup'), click()]);
  await tab.waitForFunction('window.trace', null, { polling: 20 });
  /** @type {{title: string, fileName: string, buffer: number[]}} */
  const trace = await tab.evaluate('({...trace, buffer: [...new Uint8Array(trace.buffer)]})');
  const { hash } = new URL(tab.url());
  await tab.close();
  return { ...trace, buffer: Buffer.from(trace.buffer), hash };
}
