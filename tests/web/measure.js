// Times the page with 100,000 traces, with a trace of 1 GB, and under a flood of events.
// usage: [BUILD=FOLDER] node tests/web/measure.js [TRACES [BYTES]]

/** @import { Browser } from 'playwright-core' */
import { launch, shows } from './browser.js';
import { BUILD, Server } from './server.js';
import { ticks } from './traces.js';

const [TRACES = 100_000, BYTES = 1e9] = process.argv.slice(2).map(Number);
const UPLOADERS = 100;
const REPEATS = 5;
const FLOOD_BYTES = 100e6;
const DRAIN_MS = 1000;

/** @param {number} bytes */
const pushGenerated = (bytes) =>
  `${BUILD}/tests/generate-trace ${bytes} | tracewell push --no-drop -`;

/**
 * From the start of navigation, in a new tab, until a frame is drawn with `selector` in it.
 * @param {Browser} browser
 * @param {string} url
 * @param {string} selector
 */
async function timeView(browser, url, selector) {
  const times = [];
  for (let i = 0; i < REPEATS; i++) {
    const page = await browser.newPage();
    await page.goto(url, { waitUntil: 'commit' });
    const drawn = await page.waitForFunction(
      (s) => document.querySelector(s) && performance.now(),
      selector,
    );
    times.push(Math.round(Number(await drawn.jsonValue())));
    await page.close();
  }
  console.log(`${new URL(url).hash}: ${times.sort((a, b) => a - b).join(', ')} ms`);
}

/**
 * @param {Browser} browser
 * @param {Server} server
 */
async function timeFlood(browser, server) {
  const page = await browser.newPage();
  await page.goto(`${server.url}/#/live`);
  await shows(page.locator('.state'), ['connected']);
  const frames = await page.evaluateHandle(() => {
    /** @type {number[]} */
    const times = [];
    requestAnimationFrame(function note(time) {
      times.push(time);
      requestAnimationFrame(note);
    });
    return times;
  });
  await server.shell(pushGenerated(FLOOD_BYTES));
  await page.waitForTimeout(DRAIN_MS);
  const times = await frames.jsonValue();
  const gaps = times
    .slice(1)
    .map((time, i) => time - times[i])
    .sort((a, b) => a - b);
  const [median, p99, most] = [0.5, 0.99, 1].map((share) =>
    gaps[Math.ceil(share * gaps.length) - 1].toFixed(0),
  );
  const seconds = ((times[gaps.length] - times[0]) / 1000).toFixed(1);
  const counts = (await page.locator('.rate .small').innerText()).replace('\n', ', ');
  console.log(`flood of ${seconds} s: ${counts}`);
  console.log(`between frames: median ${median} ms, 99th percentile ${p99} ms, most ${most} ms`);
}

const server = await new Server().start();
const browser = await launch();
try {
  const trace = ticks();
  let sent = 0;
  const uploader = async () => {
    while (sent++ < TRACES)
      await server.upload(`device-${sent % 500}`, trace, `build=${sent % 100}`);
  };
  await Promise.all(Array.from({ length: UPLOADERS }, uploader));
  const id = await server.shell(pushGenerated(BYTES));
  console.log(`stored ${TRACES} small traces, and one of ${BYTES} bytes`);
  for (const query of ['', '?source=device-1*', '?label=build=7'])
    await timeView(browser, `${server.url}/#/${query}`, 'tbody tr');

  await timeView(browser, `${server.url}/#/trace?id=${id}`, '.lane');
  await timeFlood(browser, server);
} finally {
  await browser.close();
  await server.close();
}
