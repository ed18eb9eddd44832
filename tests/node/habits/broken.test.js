// Tests that broken items are marked as broken, and that messages report what really happened.
import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join as joinPath } from "node:path";
import { test } from "node:test";

import { onSqlite } from "../support.js";
import { GREETING, reloadUntil, stage } from "./stage.js";

const PRICES = { name: "prices", title: "Prices", source: "db", sql: "SELECT price FROM goods" };
const fileOf = (lectern) => joinPath(lectern.directory, "goods.db");

function before(lectern) {
  onSqlite(fileOf(lectern), "CREATE TABLE goods (id INTEGER PRIMARY KEY, price CHECK (price > 0)); INSERT INTO goods VALUES (1, 5)");
  lectern.run("source", "add", "db", `sqlite:${fileOf(lectern)}`, "--workspace", "shop", "--writable");
}

test("a failed call marks its item on every screen of another node", async (t) => {
  const { lectern, join, app } = await stage(t, { tools: [PRICES] }, { before });
  const [person, { client }, other] = [await join("developer"), await app(), `${(await lectern.serve()).base}/w/shop`];
  await person.open("/data");
  await person.sees("Working");
  onSqlite(fileOf(lectern), "ALTER TABLE goods DROP COLUMN price");
  assert.equal((await client.callTool({ name: "prices" })).isError, true);
  await reloadUntil(person, `${other}/tools`, (text) => text.includes("Broken"));
  for (const [name, path] of [["list", "/tools"], ["editor", "/tools/1"], ["overview", ""], ["data", "/data"]]) {
    await person.page.goto(other + path);
    assert.match(await person.text(), /It reads the column "price", which is gone/, name);
    assert.deepEqual(await person.page.locator("main .badge.good").allTextContents(), [], name);
    await person.look(`broken-${name}`);
  }
});

test("the background finds a fault that no call has met, and clears it", async (t) => {
  const { lectern, home, join } = await stage(t, { tools: [PRICES] }, { before, flags: ["--check-seconds", "1"] });
  const person = await join("developer");
  onSqlite(fileOf(lectern), "ALTER TABLE goods RENAME TO wares");
  await reloadUntil(person, home, (text) => text.includes('It reads the table "goods", which is gone'));
  onSqlite(fileOf(lectern), "ALTER TABLE wares RENAME TO goods");
  await reloadUntil(person, home, (text) => !text.includes("Broken"));
});

test("a missing snippet shows in the list and on the review page", async (t) => {
  const { lectern, join } = await stage(t, { workspace: { review: true }, prompts: [{ name: "reply", text: "{{> voice}} Answer." }] });
  const [writer, reviewer] = [await join("editor", "writer"), await join("editor", "reviewer")];
  await writer.open("/prompts");
  assert.match(await writer.text(".items"), /which is not published[^]*Broken/);
  await writer.follow("reply");
  await writer.message.fill("{{> voice}} Answer briefly.");
  await writer.does("Submit for review", "Submitted.");
  await reviewer.open("/prompts/1/review");
  await reviewer.sees("This would not work.");
  lectern.load("shop", { resources: [{ name: "voice", uri: "docs://voice", text: "Be kind." }] });
  await writer.open("/prompts");
  assert.doesNotMatch(await writer.text(".items"), /Broken/);
});

test("a draft is saved while its SQL is unfinished or its database is down", async (t) => {
  const { lectern, join } = await stage(t, { tools: [PRICES] }, { before });
  const person = await join("developer");
  const saves = async (sql) => {
    await person.open("/tools/1");
    await person.fill("SQL", sql);
    await person.does("Save draft", "Draft saved.");
    assert.equal(await person.page.getByLabel("SQL", { exact: true }).inputValue(), sql);
    await person.does("Publish", "Not saved.");
  };
  await saves("SELECT price FROM goods WHERE");
  await saves("SELECT price FROM goods WHERE id = 'open");
  renameSync(fileOf(lectern), `${fileOf(lectern)}.away`);
  await saves("SELECT id FROM goods");
});

test("messages count what happened", async (t) => {
  const { lectern, join, app } = await stage(t, { prompts: [...GREETING.prompts, { name: "other", text: "x" }] });
  const person = await join("editor");
  const withAll = async (button, outcome) => {
    await person.open("/prompts");
    await person.page.getByLabel("Select Greet").check();
    await person.press("Select all");
    await person.does(button, outcome);
  };
  await withAll("Publish selected", "Nothing had changed.");
  await person.follow("Greet");
  await person.message.fill("Two");
  await person.does("Save draft", "Draft saved.");
  await withAll("Publish selected", "1 published.");
  await person.sees("1 item had nothing new to publish.");
  lectern.load("shop", { workspace: { review: true } });
  await withAll("Submit selected", "Nothing had changed.");
  await person.follow("Greet");
  await person.does("Submit for review", "Nothing had changed.");

  await (await app()).names();
  await reloadUntil(person, person.page.url().replace(/prompts.*/, "connect"), (text) => text.includes("Another app came"));
  assert.doesNotMatch(await person.text("#signal"), /Connected/);
});

test("Activity tells a refused write from one that worked", async (t) => {
  const parameters = [{ name: "id", type: "integer" }, { name: "price", type: "integer" }];
  const tool = { name: "reprice", source: "db", writes: true, parameters, sql: "UPDATE goods SET price = :price WHERE id = :id" };
  const { join, app } = await stage(t, { tools: [tool] }, { before });
  const [owner, { client }] = [await join("owner"), await app()];
  for (const [id, price] of [[1, 6], [1, -1], [9, 6]]) await client.callTool({ name: "reprice", arguments: { id, price } });
  await owner.open("/activity");
  assert.match(await owner.text(".events"), /changed no row with tool reprice[^]*failed in calling tool reprice[^]*called tool reprice/);
});
