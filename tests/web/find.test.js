import assert from 'node:assert/strict';
import { download, press, scenario, sentToPerfetto, shows } from './browser.js';
import { event, eventsIn } from './traces.js';

/** @param {number[]} lengthsMs Of frames that begin a second apart. */
const frames = (...lengthsMs) =>
  JSON.stringify([
    event('idle', 20_000, { ph: 'X', dur: 500_000 }),
    ...lengthsMs.map((ms, i) => event(`frame ${i}`, 1000 * i, { ph: 'X', dur: 1000 * ms })),
  ]);

scenario('each hit opens its window', {}, async (page, server) => {
  await server.upload('quick', frames(8, 17, 9));
  const id = await server.upload('slow', frames(30, 80, 10));
  await page.goto('/#/find');
  await page.getByLabel('Slice name').fill('frame*');
  await page.getByLabel('At least').fill('16ms');
  await page.keyboard.press('Enter');
  await shows(page.locator('.hits td:first-child'), ['80 ms', '30 ms', '17 ms']);

  const longest = page.locator('.hits tbody tr').first();
  const sent = await sentToPerfetto(page, () => press(longest, 'Perfetto'));
  const { hits } = await server.json('/v1/find?name=frame*&limit=1');
  assert.deepEqual(sent.buffer, await server.get(hits[0].url));
  assert.equal(sent.hash, '#!/?ts=1700000001000000000&dur=80000000');

  await press(longest, 'Window');
  await shows(page.locator('.summary strong'), /^180 ms/);
  assert.ok(page.url().includes(id));
  assert.deepEqual(eventsIn(await download(page, 'ndjson')), ['slow: frame 1']);
});

scenario('groups show their distributions, and sort', { failures: /400/ }, async (page, server) => {
  await server.upload('a', frames(8, 17, 9, 7), 'model=quick');
  await server.upload('b', frames(30, 80, 10), 'model=slow');
  await page.goto('/#/find?name=frame*&group_by=label:model&over=16ms');
  await shows(page.locator('.groups td:first-child'), ['slow', 'quick']);
  await shows(page.locator('.groups td:nth-last-child(2)'), ['66.7%', '25.0%']);
  const quick = page.locator('.histogram').last();
  assert.equal(await quick.getAttribute('title'), 'up to 10 ms: 3 slices\nup to 20 ms: 1 slice');
  assert.match(
    String(await quick.locator('path').getAttribute('d')),
    /^M0\S+ 100v-100.*M1\S+ 100v-33/,
  );
  await press(page, 'count');
  await shows(page.locator('.groups td:first-child'), ['quick', 'slow']);

  await press(page, 'quick');
  await shows(page.locator('.hits td:first-child'), ['17 ms', '9 ms', '8 ms', '7 ms']);
  await page.goBack();
  await shows(page.locator('.groups td:first-child'), ['quick', 'slow']);
  await page.getByLabel('Group by').fill('');
  await page.keyboard.press('Enter');
  await shows(page.locator('.hits td:first-child').first(), ['80 ms']);
  await page.goto('/#/find?min_dur=long');
  await shows(page.locator('.blank p'), /"min_dur"/);
});
