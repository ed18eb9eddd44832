// Tests that a form loaded before a colleague's change does not undo that change.
import assert from "node:assert/strict";
import { test } from "node:test";

import { PASSWORD, drop, launchFirefox } from "../support.js";
import { GREETING, stage } from "./stage.js";

async function twoTabs(t, path, prepare) {
  const shop = await stage(t, { prompts: [...GREETING.prompts, { name: "help", text: "Two", collections: ["support"] }] }, { isOpen: true });
  const prepared = await prepare?.(shop);
  const [fresh, old] = [await shop.operator(), await shop.operator()];
  await Promise.all([fresh.open(path), old.open(path)]);
  return { ...shop, fresh, old, prepared };
}

test("settings merge, a real conflict is shown, and Activity has both values", async (t) => {
  const { lectern, fresh, old, exported } = await twoTabs(t, "/settings");
  await fresh.page.getByLabel("Let apps in without a token").uncheck();
  await fresh.page.getByLabel("Ask for a review").check();
  await fresh.does("Save settings", "Settings saved.");
  await old.fill("Workspace name", "Teashop");
  await old.does("Save settings", "Settings saved.");
  assert.equal(lectern.run("workspace", "list"), "shop\tTeashop\ttokens");
  assert.equal(exported().workspace.review, true);
  await fresh.fill("Workspace name", "Café");
  await fresh.does("Save settings", 'from "shop" to "Teashop"');
  await fresh.look("settings-conflict");
  assert.match(lectern.run("workspace", "list"), /Teashop/);
  await fresh.does("Save settings", "Settings saved.");
  await fresh.follow("Activity");
  for (const line of ["anonymous from on to off", "review from off to on", 'title from "Teashop" to "Café"']) await fresh.sees(line);
});

test("quotas merge", async (t) => {
  const { lectern, fresh, old } = await twoTabs(t, "/settings/hosting");
  await fresh.fill("Items", "50");
  await fresh.does("Save hosting", "Hosting saved.");
  await old.fill("Open streams", "7");
  await old.does("Save hosting", "Hosting saved.");
  assert.match(lectern.run("workspace", "quota", "shop"), /streams\t7\nitems\t50/);
});

test("a member's demotion and limit stay", async (t) => {
  const { lectern, fresh, old, prepared: colleague } = await twoTabs(t, "/settings/members/1", ({ join }) => join("developer"));
  await fresh.page.getByLabel("Role").selectOption("editor");
  await fresh.page.getByLabel("support").check();
  await fresh.does("Save member", "Member saved.");
  await old.fill("Attributes", "region=EU");
  await old.does("Save member", "Member saved.");
  assert.match(lectern.run("user", "list", "--workspace", "shop"), /\teditor/);
  await colleague.open("/prompts");
  assert.deepEqual(await colleague.page.locator(".item-text a").allTextContents(), ["help"]);
});

test("Revoke spares a newer token of the same name", async (t) => {
  const token = (lectern, verb) => lectern.run("token", verb, "--workspace", "shop", "--name", "laptop");
  const { lectern, old } = await twoTabs(t, "/connect", ({ lectern }) => token(lectern, "create"));
  for (const verb of ["revoke", "create"]) token(lectern, verb);
  await old.does("Revoke", "revoked already");
  assert.match(lectern.run("token", "list", "--workspace", "shop"), /laptop/);
});

test("changes to different fields of a prompt merge", async (t) => {
  const { fresh, old, exported } = await twoTabs(t, "/prompts/1");
  await fresh.message.fill("Theirs");
  await fresh.does("Publish", "Published.");
  await old.fill("Title", "Welcome");
  await old.does("Publish", "Those changes are kept.");
  assert.deepEqual(exported().prompts[0], { name: "greet", title: "Welcome", text: "Theirs" });
});

const THEIRS = { prompts: [{ name: "greet", title: "Greet", text: "Theirs" }] };

test("Back in Chromium overwrites nothing", async (t) => {
  const { lectern, join, exported } = await stage(t);
  const person = await join("editor");
  await person.open("/prompts/1");
  await person.message.fill("Mine");
  await person.follow("History");
  await person.sees("The first version");
  lectern.load("shop", THEIRS);
  await person.page.goBack();
  assert.equal(await person.message.inputValue(), "Theirs");
  await person.does("Bring it back", "Here is your text again.");
  await person.does("Publish", "changed this while you were writing");
  assert.deepEqual([await person.message.inputValue(), exported().prompts[0].text], ["Mine", "Theirs"]);
});

test("Back in Firefox overwrites nothing", async (t) => {
  const { lectern, home, exported } = await stage(t);
  lectern.run("user", "create", "editor@example.test", "--password-stdin", "--workspace", "shop", "--role", "editor");
  const page = await (await launchFirefox(t)).newPage();
  page.on("dialog", (dialog) => dialog.accept());
  const click = (selector) => Promise.all([page.waitForNavigation(), page.locator(selector).click()]);
  const message = () => page.$eval("#editor textarea", (box) => box.value);
  await page.setViewport({ width: 1440, height: 1400 });
  await page.goto(`${home}/prompts/1`);
  await page.type("[name=email]", "editor@example.test");
  await page.type("[name=password]", PASSWORD);
  await click("button.primary");
  await page.type("#editor textarea", "Mine");
  const typed = await message();
  await click("a[href$='/history']");
  lectern.load("shop", THEIRS);
  await Promise.all([page.waitForNavigation(), page.evaluate(() => history.back())]);
  // Firefox restores typed text after Back by default, which would put old text into the newer form.
  assert.equal(await message(), "Theirs");
  await click("#recovery [data-recover]");
  await click("#editor button[value=publish]");
  assert.match(await page.$eval("#conflict", ({ innerText }) => innerText), /changed this while you were writing/);
  assert.deepEqual([await message(), exported().prompts[0].text], [typed, "Theirs"]);
});

test("an import replaces only what its preview showed", async (t) => {
  const { fresh, old, exported } = await twoTabs(t, "/import");
  const sheet = (text) => ["prompts.csv", `Title,Prompt\nThanks,${text}\n`];
  await drop(old.page, sheet("First"));
  await old.does("Import and publish", "Imported and published.");
  await old.open("/import");
  await drop(old.page, sheet("Second"));
  await old.sees("Changed: 1");
  await fresh.open("/prompts");
  await fresh.follow("Thanks");
  await fresh.message.fill("Later");
  await fresh.does("Publish", "Published.");
  await old.does("Import and publish", "since you looked");
  assert.equal(exported().prompts[2].text, "Later");
  await old.does("Import and publish", "Imported and published.");
  await old.sees("This replaces that edit");
});
