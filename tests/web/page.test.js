// What holds for every view.

/** @import { Page } from 'playwright-core' */
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import * as format from '../../server/web/page/format.js';
import { explain } from '../../server/web/page/problems.js';
import { press, scenario, shows, until } from './browser.js';
import { event, processNamed } from './traces.js';

/** @param {string} where */
const markup = (where) => `"'><img src=x onerror=alert(1)><b>${where}</b>`;

const TRACE = JSON.stringify([
  processNamed(1, markup('process')),
  event(markup('name'), 0, { ph: 'X', dur: 5000, args: { [markup('key')]: markup('value') } }),
  event(markup('counter'), 1, { ph: 'C', args: { value: 1 } }),
]);

/**
 * Waits for each piece of markup to be there as text. Then checks that none became an element,
 * and that in a narrow window, however long they are, the page does not scroll sideways.
 * @param {Page} page
 * @param {string[]} places
 */
async function checkView(page, ...places) {
  await until(async () => {
    const text = await page.locator('body').textContent();
    return places.filter((where) => !text?.includes(markup(where)));
  }, []);
  assert.equal(await page.locator('b, [onerror]').count(), 0);
  assert.equal(await page.evaluate('document.documentElement.scrollWidth > innerWidth'), false);
}

scenario('markup stays text, and every view fits a narrow window', {}, async (page, server) => {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.goto('/#/live');
  await shows(page.locator('.state'), ['connected']);
  const id = await server.upload(markup('source'), TRACE, `<b>tag</b>=${markup('label')}`);
  await checkView(page, 'source', 'process', 'name', 'key', 'value', 'counter');
  await page.goto('/#/');
  await checkView(page, 'source', 'label');
  await page.goto('/#/find?name=*');
  await checkView(page, 'source', 'process', 'name', 'key', 'value');
  await page.goto('/#/find?group_by=name,process,source');
  await checkView(page, 'source', 'process', 'name');
  await page.goto(`/#/merge?id=${id}`);
  await shows(page.locator('.lane'), /source/);
  await checkView(page, 'source', 'label');

  // The server words its problems itself, so markup has to be put into one.
  const problems = [{ kind: markup('kind'), count: 2, example: markup('example') }];
  const json = { ...(await server.json(`/v1/traces/${id}`)), problems };
  await page.route(`**/v1/traces/${id}`, (route) => route.fulfill({ json }));
  await page.goto(`/#/trace?id=${id}`);
  await press(page, 'Delete…');
  await checkView(page, 'source', 'label', 'process', 'kind', 'example');
});

scenario('the policy allows nothing inline and no other host', {}, async (page) => {
  const policy = (await page.goto('/'))?.headers()['content-security-policy'] ?? '';
  assert.match(policy, /^default-src 'none'.*require-trusted-types-for 'script'/);
  const sources = policy.split('; ').flatMap((directive) => directive.split(' ').slice(1));
  assert.deepEqual(new Set(sources), new Set(["'none'", "'self'", "'script'"]));
});

scenario("the theme is the system's until another is chosen", {}, async (page) => {
  const isDark = async () => {
    const colour = await page.evaluate(
      'getComputedStyle(document.documentElement).backgroundColor',
    );
    return Number(/\d+/.exec(String(colour))) < 128;
  };
  await page.goto('/');
  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: 'dark' });
  await press(page, 'Switch to the light theme');
  await page.reload();
  assert.equal(await isDark(), false);
  await press(page, 'Switch to the dark theme');
  assert.equal(await isDark(), true);
});

test('every documented problem is explained', async () => {
  const manual = await readFile(new URL('../../docs/http-api.md', import.meta.url), 'utf8');
  const table = /^\| Problem \|.*?\n\n/ms.exec(manual)?.[0] ?? '';
  const kinds = table.split('\n').flatMap((row) => row.split('|')[1]?.match(/(?<=`)\w+/g) ?? []);
  assert.ok(kinds.includes('packet_loss'));
  assert.deepEqual(
    kinds.filter((kind) => !explain({ kind, count: 1, example: '' }).text),
    [],
  );
});

test('times are read and written exactly, and rounded into the next unit', () => {
  for (const ns of [0n, 1n, -50_000_000n, 10_000_000_000n, 1_700_000_000_000_000_001n])
    assert.equal(format.parseDuration(format.seconds(ns)), ns);
  assert.deepEqual(['.5', '2 min', '1.5us'].map(format.parseDuration), [
    500_000_000n,
    120_000_000_000n,
    1500n,
  ]);
  for (const text of ['', 's', '1 year', '1constructor', '1e3'])
    assert.equal(format.parseDuration(text), null);
  assert.deepEqual([0n, 1n, -1_500_000n, 3_600_500_000_000n].map(format.exactDuration), [
    '0',
    '1 ns',
    '-1.5 ms',
    '1 h 0.5 s',
  ]);
  assert.equal(format.duration(90_061e9), '1 d 1 h');
  assert.deepEqual([0, 999, 999_600, 1.5e9].map(format.duration), [
    '0 ns',
    '999 ns',
    '1 ms',
    '1.5 s',
  ]);
});
