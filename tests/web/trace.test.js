import assert from 'node:assert/strict';
import { download, drag, press, scenario, sentToPerfetto, shows, until } from './browser.js';
import { event, eventsIn, ticks } from './traces.js';

const COUNTS = '.lane-notes > :last-child';
const LANES = '.lane-name > :first-child';

scenario('a dragged window is downloaded, copied and opened', {}, async (page, server) => {
  const id = await server.upload('rover', ticks());
  const [printed, opened] = (await server.shell(`BROWSER=echo tracewell open ${id}`)).split('\n');
  assert.equal(opened, printed);
  await page.goto(opened);
  await shows(page.locator(LANES), ['All events', 'app', 'helper']);
  await shows(page.locator(COUNTS), ['12', '11', '1']);
  await drag(page, 0.25, 0.55);
  await shows(page.locator('.summary strong'), /^3 s · about \d+ B$/);
  await page.reload();
  const wanted = ['rover: tick 3', 'rover: tick 4', 'rover: tick 5'];
  assert.deepEqual(eventsIn(await download(page, 'ndjson')), wanted);

  await press(page, 'Copy');
  await page.getByText('Copied').waitFor();
  await server.shell(await page.evaluate(() => navigator.clipboard.readText()));
  assert.deepEqual(eventsIn(Buffer.from(await server.shell('cat *.ndjson'))), wanted);

  const [from, to] = ['1700000002500000000', '1700000005500000000'];
  assert.deepEqual(await sentToPerfetto(page, () => press(page, 'Open in Perfetto')), {
    buffer: await server.get(`/v1/traces/${id}/download?from=${from}&to=${to}`),
    title: 'rover',
    fileName: `rover-${id}.pftrace`,
    hash: `#!/?visStart=${from}&visEnd=${to}`,
  });
});

scenario('a window is selected, typed and zoomed by keyboard', {}, async (page, server) => {
  await page.goto(`/#/trace?id=${await server.upload('rover', ticks())}`);
  await shows(page.locator(LANES), /app/);
  const chart = page.getByRole('application');
  const edges = () =>
    Promise.all(
      ['From', 'To'].map((name) => page.getByRole('textbox', { name, exact: true }).inputValue()),
    );
  for (const key of ['ArrowRight', 'ArrowRight', 'Shift+ArrowLeft']) await chart.press(key);
  assert.deepEqual(await edges(), ['0.5 s', '2.5 s']);

  await page.getByRole('textbox', { name: 'To', exact: true }).fill('2000.000001ms');
  await page.keyboard.press('Enter');
  assert.deepEqual(eventsIn(await download(page, 'ndjson')), ['rover: tick 1', 'rover: tick 2']);
  await chart.press('Enter');
  await shows(page.locator(COUNTS), ['2']);
  await chart.press('Escape');
  await press(page, 'Zoom out');
  await shows(page.locator(LANES), ['All events', 'app', 'helper']);
  assert.match(page.url(), /#\/trace\?id=\w+$/);
});

scenario('more than a browser can open brings a warning', {}, async (page, server) => {
  await page.route('**/activity?*', async (route) => {
    const json = await (await route.fetch()).json();
    json.bytes = json.bytes.map((/** @type {number} */ bytes) => bytes * 4e6);
    await route.fulfill({ json });
  });
  await page.goto(`/#/trace?id=${await server.upload('rover', ticks())}`);
  await shows(page.locator('.warning'), /more than Perfetto can open/);
  await drag(page, 0.25, 0.35);
  await shows(page.locator('.summary strong'), /^1 s · about \d+ MB$/);
  await shows(page.locator('.warning'), ['']);
  await page.unrouteAll({ behavior: 'wait' });
});

scenario('ticked traces merge by wall time or by their starts', {}, async (page, server) => {
  const a = await server.upload('a', ticks(), "it's=left");
  const b = await server.upload('b', ticks(10_000), "it's=right");
  await page.goto('/');
  await page.getByLabel('Tick a for').check();
  await page.getByLabel('Tick b for').check();
  await press(page, 'Merge');
  await shows(page.locator(LANES), ['All events', 'a', 'b']);
  await drag(page, 0.425, 0.575);
  const overlap = ['a: tick 9', 'a: tick 10', 'b: hello', 'b: tick 0', 'b: tick 1'];
  assert.deepEqual(eventsIn(await download(page, 'ndjson')), overlap);

  await page.getByLabel('Align by').selectOption('start');
  await shows(page.locator('.summary strong'), /^10 s/);
  await page.getByLabel('Name by').selectOption("label:it's");
  await shows(page.locator(LANES), ['All events', 'left', 'right']);
  await drag(page, 0.35, 0.45);
  assert.deepEqual(eventsIn(await download(page, 'ndjson')), ['a: tick 4', 'b: tick 4']);
  await server.shell(await page.locator('.snippet code').innerText());
  assert.equal(await server.shell('wc -l < merge.ndjson'), '2');
  const window = 'from=1700000003500000000&to=1700000004500000000';
  assert.deepEqual(
    (await sentToPerfetto(page, () => press(page, 'Open in Perfetto'))).buffer,
    await server.get(`/v1/merge?id=${a}&id=${b}&align=start&name_by=label:it's&${window}`),
  );
});

scenario(
  'labels and keep are edited, and a delete asks first',
  { failures: /404/ },
  async (page, server) => {
    const id = await server.upload('rover', ticks(), 'old=1');
    const settings = async () => {
      const { labels, keep } = await server.json(`/v1/traces/${id}`);
      return { labels, keep };
    };
    await page.goto(`/#/trace?id=${id}`);
    await page.getByLabel('New label').fill('note=a=b');
    await press(page, 'Set');
    await shows(page.locator('.chip'), ['note=a=b', 'old=1']);
    await press(page, 'Remove the label old');
    await shows(page.locator('.chip'), ['note=a=b']);
    await page.getByLabel('Keep it').click();
    await until(settings, { labels: { note: 'a=b' }, keep: true });

    await press(page, 'Delete…');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    assert.equal((await settings()).keep, true);
    await press(page, 'Delete…');
    await press(page, 'Delete');
    await page.getByText('No traces yet').waitFor();
    await page.goto(`/#/trace?id=${id}`);
    await shows(page.locator('.blank p'), /no trace/);
    await assert.rejects(server.shell(`BROWSER=true tracewell open ${id}`), { code: 4 });
  },
);

scenario(
  'the chart of an open trace grows, and a problem is explained',
  {},
  async (page, server) => {
    const upload = server.stream('rover');
    upload.send([event('first', 0), event('second', 1000)]);
    await page.goto('/');
    await press(page, 'rover');
    await shows(page.locator('.summary strong'), /^1 s/);
    upload.send([event('third', 5000), event('broken', 0, { ts: 'soon' })]);
    await upload.end();
    await shows(page.locator('.summary strong'), /^5 s/);
    await shows(page.locator('.state'), ['complete']);
    await shows(page.locator('.problem'), /^Unreadable events.*could not be read.*at line 4/);
  },
);
