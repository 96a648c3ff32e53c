import assert from 'node:assert/strict';
import { press, scenario, shows, until } from './browser.js';
import { event } from './traces.js';

const NAMES = '.events td:nth-child(5)';

/**
 * @param {number} ms
 * @param {number} value
 */
const battery = (ms, value) => event('battery', ms, { ph: 'C', args: { level: value } });

scenario('the tail filters, plots counters and pauses', {}, async (page, server) => {
  await page.clock.install();
  await page.goto('/#/live?source=rover&name=!noise');
  await shows(page.locator('.state'), ['connected']);
  const [rover, other] = [server.stream('rover'), server.stream('other')];
  other.send([event('elsewhere', 0)]);
  rover.send([event('start', 0), event('noise', 1), battery(1000, 90), battery(2000, 70)]);
  await shows(page.locator(NAMES), /^battery[^,]*,battery[^,]*,start$/);
  await shows(page.locator('.tile:not(.rate)'), /^battery.*70rover70 to 90$/);

  await press(page, 'Pause');
  const witness = await page.context().newPage();
  await witness.goto('/#/live');
  await shows(witness.locator('.state'), ['connected']);
  rover.send([event('stop', 3000)]);
  await shows(witness.locator(NAMES), /stop/);
  await page.clock.runFor(1000);
  assert.equal(await page.locator(NAMES).count(), 3);
  await press(page, 'Resume');
  await shows(page.locator(NAMES), /^stop,battery/);
  await Promise.all([rover.end(), other.end()]);
});

scenario('a flood is all counted, and the page stays small', {}, async (page, server) => {
  const total = 200_000;
  await page.goto('/#/live');
  await shows(page.locator('.state'), ['connected']);
  const upload = server.stream('rover');
  for (let at = 0; at < total; at += 1000)
    upload.send(
      [...Array(1000).keys()].map((i) => event(`c${i % 20}`, at + i, { ph: 'C', args: { v: i } })),
    );
  await upload.end();
  await until(async () => {
    const text = await page.locator('.rate .small').innerText();
    const counts = text.replaceAll(',', '').match(/\d+/g) ?? [];
    return counts.reduce((sum, count) => sum + Number(count), 0);
  }, total);
  assert.equal(await page.locator('.events tbody tr').count(), 100);
  assert.equal(await page.locator('.tile:not(.rate)').count(), 12);
});

scenario(
  'the tail outlasts a restart of the server',
  { failures: /net::ERR_/ },
  async (page, server) => {
    await page.goto('/#/live');
    await shows(page.locator('.state'), ['connected']);
    await server.stop();
    await shows(page.locator('.state'), ['reconnecting']);
    await server.resume();
    await shows(page.locator('.state'), ['connected']);
    await server.upload('rover', JSON.stringify([event('again', 0)]));
    await shows(page.locator(NAMES), ['again']);
  },
);
