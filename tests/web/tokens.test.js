/** @import { Page } from 'playwright-core' */
import assert from 'node:assert/strict';
import { download, drag, press, scenario, sentToPerfetto, shows, until } from './browser.js';
import { eventsIn, ticks } from './traces.js';

const WITH_TOKENS = { tokens: true, failures: /401/ };
/** A revocation cuts the token's tails off. */
const WITH_REVOCATION = { tokens: true, failures: /401|net::ERR_/ };

/**
 * @param {Page} page
 * @param {string} token
 */
async function signIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await press(page, 'Sign in');
}

/** @param {string} url */
const statusOf = async (url) => (await fetch(url, { method: 'HEAD' })).status;

scenario(
  'signing in leads to the view, and the token is in no URL',
  WITH_TOKENS,
  async (page, server) => {
    const id = await server.upload('rover', ticks());
    const [reader, uploader] = [
      await server.createToken('read'),
      await server.createToken('upload'),
    ];
    const headers = { Authorization: `Bearer ${uploader}` };
    await until(async () => (await fetch(`${server.url}/v1/info`, { headers })).status, 200);
    /** @type {string[]} */
    const urls = [];
    page.context().on('request', (request) => urls.push(request.url()));
    page.on('download', (file) => urls.push(file.url()));

    await page.goto(`/#/trace?id=${id}`);
    await signIn(page, 'wrong');
    await shows(page.getByRole('alert'), /does not know this token/);
    await signIn(page, uploader);
    await shows(page.getByRole('alert'), /can only upload/);
    await signIn(page, reader);
    await shows(page.locator('h1'), ['rover']);
    await page.reload();
    assert.equal(eventsIn(await download(page, 'ndjson')).length, 12);
    const sent = await sentToPerfetto(page, () => press(page, 'Open in Perfetto'));
    assert.deepEqual(sent.buffer, await server.get(`/v1/traces/${id}/download`));
    assert.equal(await page.getByRole('button', { name: /Delete|Set/ }).count(), 0);
    assert.deepEqual(
      [...urls, page.url()].filter((url) => url.includes(reader)),
      [],
    );
    assert.equal(await page.evaluate(() => localStorage.length), 0);

    await press(page, 'Sign out');
    await page.reload();
    await shows(page.locator('h1'), ['Sign in']);
  },
);

scenario(
  'an admin uploads and tails until the token is revoked',
  WITH_REVOCATION,
  async (page, server) => {
    await page.goto('/#/live');
    await page.getByLabel('Stay signed in').check();
    await signIn(page, server.token);
    await shows(page.locator('.state'), ['connected']);
    const second = await page.context().newPage();
    await second.goto('/');
    const file = { name: 'rover.json', mimeType: 'text/plain', buffer: Buffer.from(ticks()) };
    await second.locator('[type=file]').setInputFiles(file);
    await shows(page.locator('.events'), /tick 10/);
    await second.close();

    const [, row] = (await server.tokens('list')).split('\n');
    await server.tokens('revoke', row.split(' ')[0]);
    await shows(page.getByRole('alert'), ['Your token is no longer valid.']);
  },
);

scenario('a share link gives one window until it expires', WITH_TOKENS, async (page, server) => {
  const [id, other] = [await server.upload('rover', ticks()), await server.upload('b', ticks())];
  await page.goto(`/#/trace?id=${id}`);
  await signIn(page, server.token);
  await drag(page, 0.25, 0.45);
  await page.getByLabel('Format').selectOption('ndjson');
  await press(page, 'Share');
  const link = await page.locator('dialog code').innerText();

  const stranger = await page.context().newPage();
  const saved = stranger.waitForEvent('download');
  await stranger.evaluate((url) => void (location.href = url), link);
  const body = await server.shell(`cat ${await (await saved).path()}`);
  assert.deepEqual(eventsIn(Buffer.from(body)), ['rover: tick 3', 'rover: tick 4']);
  const alterations = [
    link.replace(id, other),
    link.replace(/&to=\d+/, ''),
    link.replace('ndjson', 'csv'),
    link.replace(/.(?=.{8}$)/, (digit) => (digit === '0' ? '1' : '0')),
    `${server.url}/v1/traces?${/share=[^&]+/.exec(link)}`,
  ];
  for (const url of alterations) assert.equal(await statusOf(url), 401, url);

  // The page offers nothing as short as a test can wait for.
  await page.route('**/v1/shares', (route) =>
    route.continue({ postData: { ...route.request().postDataJSON(), expires_in: '1s' } }),
  );
  await page.getByLabel('Expires in').selectOption('1h');
  const brief = await page.locator('dialog code').innerText();
  await until(() => statusOf(brief), 401);
  await stranger.goto(brief);
  await shows(stranger.locator('body'), /the link has expired/);
  assert.equal(await statusOf(link), 200);
});
