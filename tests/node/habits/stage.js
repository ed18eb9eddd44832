// Shared set-up for the tests in this folder: a workspace, its members in browsers, and MCP clients.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

import { inspector } from "../inspector.js";
import { connect, install, launch, member, newPage, signIn } from "../support.js";

export const GREETING = { prompts: [{ name: "greet", title: "Greet", text: "One" }] };

/** Serves this bundle as the workspace `shop`. `before` may add sources. An error on any page fails the test. */
export async function stage(t, bundle = GREETING, { before, isOpen, flags = [] } = {}) {
  // Hooks run in order. This one comes before the server stops, since a page that is still open then fails to reach it.
  const errorsOfPages = [];
  let errors;
  t.after(() => (errors = errorsOfPages.flat()));
  const lectern = install(t);
  lectern.run("workspace", "create", "shop", ...(isOpen ? ["--anonymous"] : []));
  before?.(lectern);
  lectern.load("shop", bundle);
  const [{ base }, browser] = await Promise.all([lectern.serve(...flags), launch(t)]);
  const [home, inspect] = [`${base}/w/shop`, inspector(t)];
  let [tokens, hasOperator] = [0, false];

  const equip = (person) => {
    person.page.on("dialog", (dialog) => dialog.accept());
    errorsOfPages.push(person.errors);
    t.after(() => assert.deepEqual(errors, []));
    return {
      ...person,
      open: (path) => person.page.goto(home + path),
      message: person.page.locator("#editor textarea").first(),
      text: (selector = "main") => person.page.locator(selector).innerText(),
      /** Presses a button, and waits for these words on the page that follows. */
      async does(button, outcome) {
        await Promise.all([person.page.waitForEvent("load"), person.press(button)]);
        await person.sees(outcome);
      },
      /** Checks the screen's accessibility. It is skipped on Postgres, since screens look the same on either store. */
      look: (name) => process.env.LECTERN_TEST_STORE_SERVER || inspect(person, name),
    };
  };
  const token = (...flags) => lectern.run("token", "create", "--workspace", "shop", "--name", `t${(tokens += 1)}`, ...flags);
  return {
    lectern,
    base,
    home,
    token,
    stranger: async () => equip(await newPage(browser)),
    join: async (role, name = role) => equip(await member(lectern, browser, base, role, { name })),
    async operator() {
      if (!hasOperator) lectern.run("user", "create", "operator@example.test", "--password-stdin", "--operator");
      hasOperator = true;
      const person = await newPage(browser);
      await person.page.goto(home);
      await signIn(person, "operator@example.test");
      await person.page.getByRole("navigation", { name: "Workspace" }).waitFor();
      return equip(person);
    },
    async app(...flags) {
      const client = await connect(t, `${home}/mcp`, token(...flags));
      return {
        client,
        names: async () => (await client.request({ method: "prompts/list", params: {} })).prompts.map(({ name }) => name),
        said: async (name, values) => (await client.getPrompt({ name, arguments: values })).messages.map(({ content }) => content.text ?? content.resource.text).join("\n"),
      };
    },
    exported(workspace = "shop") {
      lectern.run("export", "--workspace", workspace, join(lectern.directory, "now.json"));
      return JSON.parse(readFileSync(join(lectern.directory, "now.json")));
    },
  };
}

/** Writes a file in the installation's directory, and returns its path. */
export function write(lectern, name, text) {
  const path = join(lectern.directory, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

/** Uploads a CSV text as a source, from the command line. */
export const upload = (lectern, name, text) => lectern.run("source", "upload", name, write(lectern, `${name}.csv`, text), "--workspace", "shop");

/** Adds network latency to every request that a page makes. */
export async function slowDown({ page }, latency) {
  const network = await page.context().newCDPSession(page);
  await network.send("Network.enable");
  await network.send("Network.emulateNetworkConditions", { offline: false, latency, downloadThroughput: -1, uploadThroughput: -1 });
}

/** Reloads a page until its text satisfies `holds`. */
export async function reloadUntil({ page }, address, holds) {
  for (let tries = 0; tries < 120; tries += 1) {
    await page.goto(address);
    if (holds(await page.locator("main").innerText())) return;
    await pause(250);
  }
  assert.fail(`${address} still says: ${await page.locator("main").innerText()}`);
}

export async function organise(person, titles, name, button, outcome) {
  await person.open("/prompts");
  for (const title of titles) await person.page.getByLabel(`Select ${title}`, { exact: true }).check();
  await person.page.getByText("Organise").click();
  await person.fill("Folder or collection", name);
  await person.does(button, outcome);
}
