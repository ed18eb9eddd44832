// Checks a screen with axe in light and dark, and for sideways scrolling at a phone's width.
// LECTERN_TEST_SCREENSHOTS may name a folder to save pictures of the screens in.
import assert from "node:assert/strict";
import { join } from "node:path";

import axe from "axe-core";

export function inspector(t) {
  const found = [];
  t.after(() => assert.deepEqual(found, []));
  return async ({ page, errors }, name) => {
    await page.waitForLoadState();
    await page.evaluate(axe.source);
    for (const [colorScheme, width] of [["dark", 1440], ["light", 390], ["light", 1440]]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 900 });
      // Make the viewport as tall as the page, or axe would report targets under a sticky bar as too small.
      await page.setViewportSize({ width, height: Math.min(4000, await page.evaluate(() => document.documentElement.scrollHeight)) });
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], rules: { "target-size": { enabled: true } } }));
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      found.push(...serious.map(({ id, nodes }) => `${name}, ${colorScheme}, ${width}: ${id} at ${nodes[0].target}`));
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) found.push(`${name} scrolls sideways at ${width}`);
      const folder = process.env.LECTERN_TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${width}.png`) });
    }
    await page.setViewportSize({ width: 1440, height: 900 });
    found.push(...errors.splice(0).filter((error) => !{ "not-found": /404/, "read-gone": /404/, "consent-refused": /400/ }[name]?.test(error)).map((error) => `${name}: ${error}`));
  };
}
