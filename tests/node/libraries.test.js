// Tests the screens of libraries, of the record of calls, of billing and of company sign-in, in a browser.
import assert from "node:assert/strict";
import { test } from "node:test";

import { reloadUntil, slowDown, stage } from "./habits/stage.js";

const library = (greeting) => ({
  prompts: [
    { name: "greet", title: "Greet a customer", description: "Opens a conversation.", text: greeting },
    { name: "terms", title: "Quote the terms", locked: true, collections: ["support"], text: "The terms apply." },
  ],
  skills: [{ name: "returns", description: "Handles a return.", text: "Read policy.md.", files: [{ path: "policy.md", text: `${greeting}\n` }] }],
  tools: [{ name: "tenant", recordArguments: true, sql: "SELECT :caller_tenant AS tenant, :note AS note", parameters: [{ name: "note" }] }],
});

async function hosted(t) {
  const before = (lectern) => {
    lectern.run("workspace", "create", "base", "--title", "Standard items");
    lectern.load("base", library("Good day."));
  };
  return stage(t, { prompts: [{ name: "own", title: "Our own", text: "Ours" }] }, { before });
}

test("the operator has a tenant follow a library, and an editor adapts its items", async (t) => {
  const shop = await hosted(t);
  const [operator, editor, app] = [await shop.operator(), await shop.join("editor"), await shop.app()];
  await operator.open("/settings/libraries");
  await operator.look("libraries-none");
  await operator.fill("Library", "base");
  await operator.fill("This tenant's values", "tenant=42");
  await operator.does("Follow", "Following.");
  await operator.look("libraries");
  assert.deepEqual(await app.names(), ["own", "greet", "terms", "returns"]);

  await editor.open("/prompts");
  await editor.look("library-rows");
  await editor.follow("Greet a customer");
  await editor.look("library-item");
  await editor.does("Hide", "Hidden.");
  assert.deepEqual(await app.names(), ["own", "terms", "returns"]);
  await editor.page.goBack();
  await editor.page.reload();
  await editor.does("Show it again", "Shown again.");

  await slowDown(editor, 300);
  await editor.page.getByRole("button", { name: "Copy to adapt" }).dblclick();
  await editor.sees("Copied as a draft.");
  await slowDown(editor, 0);
  await editor.message.fill("Howdy.");
  await editor.does("Publish", "Published.");
  assert.equal(await app.said("greet"), "Howdy.");
  await editor.open("/skills");
  await editor.follow("returns");
  await editor.does("Copy to adapt", "Copied as a draft.");

  shop.lectern.load("base", library("Good day, and welcome."));
  await editor.page.reload();
  await editor.look("adapted-editor");
  await editor.follow("See what changed");
  assert.match(await editor.text("#changes"), /policy\.md[^]*and welcome/);
  await editor.look("library-changes");
  await editor.open("");
  await editor.sees("Changed in a library since you copied them: 2");

  await operator.page.goto(`${shop.base}/w/base/prompts`);
  await operator.follow("Greet a customer");
  await operator.sees("1 has adapted it");
  await operator.look("library-uptake");
  await operator.page.goto(`${shop.base}/w/base/settings/libraries`);
  await operator.look("followers");
});

test("an owner sees who used what, and the operator what to bill", async (t) => {
  const shop = await hosted(t);
  shop.lectern.run("workspace", "follow", "shop", "--library", "base", "--attr", "tenant=42");
  const [operator, app] = [await shop.operator(), await shop.app()];
  await app.said("greet");
  await app.client.callTool({ name: "tenant", arguments: { note: `<b>${"long".repeat(40)}</b>` } });
  await assert.rejects(app.client.readResource({ uri: "orders://7" }));

  await reloadUntil(operator, `${shop.home}/activity/calls`, (text) => text.includes("orders://7"));
  await operator.sees("<b>long");
  await operator.look("calls");
  await operator.fill("Item", "greet");
  await operator.does("Filter", "picked greet");
  assert.equal(await operator.page.locator(".calls li").count(), 1);

  await reloadUntil(operator, `${shop.base}/installation/usage?workspace=shop`, (text) => text.includes("tool tenant"));
  await operator.look("billing");

  await operator.open("/settings/sign-in");
  await operator.fill("Issuer", `${shop.base}/no-provider`);
  await operator.fill("Client id", "lectern");
  await operator.fill("What each group gets", "Support: editor; in support");
  await operator.does("Save sign-in", "Nobody can sign in through the provider just now");
  await operator.look("company-sign-in");
  await operator.open("/connect");
  await operator.page.locator("summary", { hasText: "Gemini CLI" }).click();
  await operator.look("connect");
});
