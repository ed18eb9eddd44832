import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { install } from "./support.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const SUITE = "node_modules/@modelcontextprotocol/conformance";
const EXPECTED = JSON.parse(readFileSync(here("conformance/expected.json")));

/** Returns the server scenarios that count towards a revision's requirements. */
function scored(revision) {
  const [, section] = readFileSync(here(`${SUITE}/requirements/${revision}.yaml`), "utf8").match(/^server:\n((?: .*\n|\n)+)/m);
  return [...section.matchAll(/^ +- ([\w-]+)/gm)].map(([, name]) => name);
}

function checksIn(results, scenario) {
  const folder = readdirSync(results).find((name) => new RegExp(`^server-${scenario}-\\d{4}-`).test(name));
  const checks = JSON.parse(readFileSync(join(results, folder, "checks.json")));
  assert.ok(checks.length > 0, `${scenario} checked nothing`);
  return checks.map((check) => ({ ...check, key: `${scenario}:${check.id}` }));
}

// No revision's requirements include an extension, so these run only when they are named. A skipped check counts as failed.
for (const scenario of ["sep-2640-skills-enumeration", "sep-2640-skills-manifest", "sep-2640-skills-directory"]) {
  test(scenario, async (t) => {
    const lectern = install(t);
    lectern.run("workspace", "create", "open", "--anonymous");
    lectern.run("import", "--workspace", "open", here("conformance/skills.yaml"));
    const url = `${(await lectern.serve("--page-size", "1")).base}/w/open/mcp`;
    const results = join(lectern.directory, "results");
    spawnSync(process.execPath, [here(`${SUITE}/dist/index.js`), "server", "--url", url, "--scenario", scenario, "-o", results]);
    const checks = checksIn(results, scenario);
    assert.deepEqual(checks.filter(({ status }) => status !== "SUCCESS").map(({ key, errorMessage }) => `${key}: ${errorMessage}`), []);
    t.diagnostic(`${checks.length} checks pass`);
  });
}

for (const [revision, { leastPassed, unscored, failures, warnings }] of Object.entries(EXPECTED)) {
  test(`the requirements of ${revision}`, async (t) => {
    const lectern = install(t);
    lectern.run("workspace", "create", "open", "--anonymous");
    lectern.run("import", "--workspace", "open", here("conformance/fixture.yaml"));
    const url = `${(await lectern.serve()).base}/w/open/mcp`;
    const results = join(lectern.directory, "results");
    spawnSync(process.execPath, [here(`${SUITE}/dist/index.js`), "server", "--url", url, "--requirements", revision, "-o", results]);

    const checksOf = (scenario) => checksIn(results, scenario);
    const checks = [...scored(revision), ...unscored].flatMap(checksOf);
    for (const [status, expected] of [["FAILURE", failures], ["WARNING", warnings]]) {
      const found = checks.filter((check) => check.status === status);
      const causes = found.map(({ key, errorMessage }) => `${key}: ${errorMessage}`).join("\n");
      assert.deepEqual([...new Set(found.map(({ key }) => key))].sort(), Object.keys(expected).sort(), `${status}\n${causes}`);
    }
    const passed = scored(revision).filter((scenario) => checksOf(scenario).every(({ status }) => status !== "FAILURE"));
    t.diagnostic(`${passed.length} of ${scored(revision).length} scenarios pass`);
    assert.ok(passed.length >= leastPassed);
  });
}
