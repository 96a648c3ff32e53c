import assert from 'node:assert/strict';
import { press, scenario, shows, until } from './browser.js';
import { ticks } from './traces.js';

const SOURCES = '.traces td > a';

scenario(
  'an empty server shows a command that works, and then its trace',
  {},
  async (page, server) => {
    await page.goto('/');
    const command = await page.locator('.snippet code').first().innerText();
    await server.shell(`echo '${ticks()}' > trace.pftrace; ${command} --source rover`);
    await shows(page.locator(SOURCES), ['rover']);
    await shows(page.locator('tbody tr'), /complete.*2023-11-14 22:13:20.*10 s/);
    assert.equal(await page.getByText('No traces yet').isVisible(), false);
  },
);

scenario('files are uploaded by a drop or a choice', { failures: /400/ }, async (page, server) => {
  await page.goto('/');
  await page.getByText('No traces yet').waitFor();
  const dataTransfer = await page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], 'dropped.v2.json'));
    return transfer;
  }, ticks());
  /** @type {Promise<import('playwright-core').Route>} */
  const held = new Promise((hold) => page.route('**/v1/traces?source=dropped*', hold));
  await page.dispatchEvent('main', 'dragover', { dataTransfer });
  await page.getByText('Drop to upload').waitFor();
  await page.dispatchEvent('main', 'drop', { dataTransfer });
  await page.getByRole('progressbar', { name: 'Upload of dropped.v2.json' }).waitFor();
  await (await held).continue();
  await shows(page.locator(SOURCES), ['dropped.v2']);

  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), press(page, 'Upload')]);
  await chooser.setFiles([
    { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('Dear diary,\n') },
    { name: 'chosen.json', mimeType: 'text/plain', buffer: Buffer.from(ticks()) },
  ]);
  await shows(page.locator('.toast.failed'), /^notes\.txt: .*trace/);
  await shows(page.locator(SOURCES), ['chosen', 'dropped.v2']);
  assert.equal((await server.json('/v1/traces')).traces[0].bytes_received, ticks().length);
});

scenario('filters and pages have URLs', { failures: /400/ }, async (page, server) => {
  await server.upload('pixel-6', ticks(), 'build=1,2');
  await server.upload('pixel-7', ticks(), 'build=3');
  for (let i = 0; i < 50; i++) await server.upload(`rover-${i}`, ticks());
  await page.goto('/');
  await until(() => page.locator(SOURCES).count(), 50);
  await press(page, 'Older →');
  await shows(page.locator(SOURCES), ['pixel-7', 'pixel-6']);

  await page.getByLabel('Source').fill('pixel-6, rover-4');
  await page.keyboard.press('Enter');
  await shows(page.locator(SOURCES), ['rover-4', 'pixel-6']);
  await page.reload();
  await shows(page.locator(SOURCES), ['rover-4', 'pixel-6']);

  await press(page, 'build=1,2');
  await shows(page.locator(SOURCES), ['pixel-6']);
  await page.getByLabel('State').selectOption('complete');
  await until(() => page.url(), /#\/\?label=build%3D1%2C2&state=complete$/);
  await page.goto('/#/?state=open');
  await page.getByText('No trace matches').waitFor();
  await page.goto('/#/?label=nonsense');
  await shows(page.getByRole('alert'), /"label" must be KEY=VALUE/);
});

scenario('a refresh keeps the ticks and the focus', {}, async (page, server) => {
  await server.upload('first', ticks());
  await page.goto('/');
  await page.getByLabel('Tick first').press('Space');
  await server.upload('second', ticks());
  await shows(page.locator(SOURCES), ['second', 'first']);
  assert.equal(
    await page.locator(':checked:focus').getAttribute('aria-label'),
    'Tick first for a merge',
  );
});
