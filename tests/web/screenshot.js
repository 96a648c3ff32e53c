// Makes docs/images/merge.png from the example programs, as if a few devices had run them at once.
// usage: [BUILD=FOLDER] node tests/web/screenshot.js

import { setTimeout as sleep } from 'node:timers/promises';
import { drag, launch } from './browser.js';
import { BUILD, run, Server } from './server.js';

const STAGGER_MS = 12;
const DEVICES = {
  'builder-1': 'workers',

  'kiosk-1': 'frames',
  'kiosk-2': 'frames',
  'kiosk-3': 'frames',
};

const server = await new Server().start();
const browser = await launch();
try {
  await Promise.all(
    Object.entries(DEVICES).map(async ([source, example], index) => {
      await sleep(index * STAGGER_MS);
      const env = { TRACEWELL_SERVER: server.url, TRACEWELL_SOURCE: source };
      await run(`${BUILD}/examples/${example}`, { env });
    }),
  );
  const page = await browser.newPage({ viewport: { width: 1100, height: 626 } });
  await page.goto(server.url);
  await page.getByLabel('Tick all').check();
  await page.getByRole('link', { name: 'Merge' }).click();
  await drag(page, 0.35, 0.65);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: 'docs/images/merge.png' });
} finally {
  await browser.close();
  await server.close();
}
