// Tests that every way of making a change first warns of what it would break.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { test } from "node:test";

import { drop, dropOn, onSqlite } from "../support.js";
import { stage, upload } from "./stage.js";

const VOICE = { name: "voice", title: "Voice", uri: "docs://voice", text: "Be kind." };
const REPLY = { name: "reply", title: "Reply", text: "{{> voice}} Answer." };
const USED = { resources: [VOICE], prompts: [REPLY] };

async function warns(person, reason) {
  assert.match(await person.text("#concerns"), new RegExp(`Reply\\s+.*${reason}`));
}

async function openVoice(person) {
  await person.open("/resources");
  await person.follow("Voice");
  await person.page.getByText("Advanced").click();
}

test("replacing an image by a PDF", async (t) => {
  const blob = readFileSync(joinPath(import.meta.dirname, "../../files/teapot.png")).toString("base64");
  const logo = { name: "logo", uri: "docs://logo", mimeType: "image/png", blob };
  const { join, exported } = await stage(t, { resources: [logo], prompts: [{ name: "reply", title: "Reply", messages: [{ media: "docs://logo" }] }] });
  const person = await join("editor");
  await person.open("/resources");
  await person.follow("logo");
  await drop(person.page, "Shipping.pdf");
  await person.sees("Draft saved.");
  await person.does("Publish", "this would break other items");
  await warns(person, "as an image or a sound");
  await person.look("editor-breaks");
  assert.equal(exported().resources[0].mimeType, "image/png");
  await person.does("Publish anyway", "This breaks the prompt");
});

test("restoring an older name", async (t) => {
  const { lectern, join, app } = await stage(t, { resources: [{ ...VOICE, name: "tone" }] });
  const [person, { said }] = [await join("editor"), await app()];
  await openVoice(person);
  await person.fill("Short name", "voice");
  await person.does("Publish", "Published.");
  lectern.load("shop", { prompts: [REPLY] });
  await person.follow("History");
  await person.press("Restore");
  await person.page.getByLabel("The short name: tone").check();
  await person.does("Restore", "This would break other items");
  await warns(person, "this change takes that away");
  await person.look("confirm");
  await person.follow("Leave it as it is");
  assert.equal(await said("reply"), "Be kind. Answer.");
});

test("importing over a used document", async (t) => {
  const { join, app } = await stage(t, USED);
  const [person, { said }] = [await join("editor"), await app()];
  await person.open("/import");
  await drop(person.page, ["bundle.json", JSON.stringify({ format: 1, resources: [{ name: "voice", uri: "docs://voice", mimeType: "image/png", blob: "AAAA" }] })]);
  await person.sees("Publishing this would break other items");
  await warns(person, "that is not text");
  assert.equal(await said("reply"), "Be kind. Answer.");
  await person.does("Import and publish anyway", "This breaks the prompt");
});

test("Publish selected, and approving a review", async (t) => {
  const { lectern, join, app } = await stage(t, USED);
  const [writer, reviewer, { said }] = [await join("editor", "writer"), await join("owner"), await app()];
  await openVoice(writer);
  await writer.fill("Short name", "tone");
  await writer.does("Save draft", "Draft saved.");
  const selected = async (button) => {
    await writer.open("/resources");
    await writer.page.getByLabel("Select Voice").check();
    await writer.does(button, "This would break other items");
    await warns(writer, "this change takes that away");
  };
  await selected("Publish selected");
  lectern.load("shop", { workspace: { review: true } });
  await selected("Submit selected");
  await writer.does("Submit anyway", "Submitted.");
  await reviewer.open("");
  await reviewer.page.locator("#in-review a").click();
  await reviewer.does("Approve", "Not approved yet");
  await warns(reviewer, "this change takes that away");
  await reviewer.look("review-breaks");
  assert.equal(await said("reply"), "Be kind. Answer.");
});

test("taking a snippet out of a collection", async (t) => {
  const collections = ["support"];
  const { join, app } = await stage(t, { resources: [{ ...VOICE, collections }], prompts: [{ ...REPLY, collections }] });
  const [person, { said }] = [await join("editor"), await app("--collection", "support")];
  await person.open("/resources");
  await person.page.getByLabel("Select Voice").check();
  await person.page.getByText("Organise").click();
  await person.fill("Folder or collection", "support");
  await person.does("Take out of this collection", "This would break other items");
  await warns(person, "not in the collection support");
  assert.equal(await said("reply"), "Be kind. Answer.");
  await person.does("Take out anyway", "Taken out of the collection.");
  await assert.rejects(said("reply"));
});

test("changing a database's address", async (t) => {
  const file = (lectern, name) => joinPath(lectern.directory, name);
  const before = (lectern) => {
    onSqlite(file(lectern, "old.db"), "CREATE TABLE goods (price); INSERT INTO goods VALUES (5)");
    onSqlite(file(lectern, "new.db"), "CREATE TABLE goods (cost)");
    lectern.run("source", "add", "db", `sqlite:${file(lectern, "old.db")}`, "--workspace", "shop");
  };
  const { lectern, operator, app } = await stage(t, { tools: [{ name: "prices", source: "db", sql: "SELECT price FROM goods" }] }, { before });
  const [person, { client }] = [await operator(), await app()];
  await person.open("/data/database?change=db");
  await person.fill("Address", file(lectern, "new.db"));
  await person.does("Save address", "this would break items");
  assert.match(await person.text("#concerns"), /prices\s+It reads the column "price", which is gone/);
  await person.look("address-breaks");
  assert.deepEqual((await client.callTool({ name: "prices" })).structuredContent.rows, [{ price: 5 }]);
  await person.does("Save address anyway", "1 item broken");
});

test("a new edition that changes an attached row's key", async (t) => {
  const template = { name: "staff", uriTemplate: "staff://{id}", source: "staff", sql: "SELECT name FROM staff WHERE id = :id" };
  const bundle = { templates: [template], prompts: [{ name: "reply", title: "Reply", messages: [{ resource: "staff://a1" }] }] };
  const { join, app } = await stage(t, bundle, { before: (lectern) => upload(lectern, "staff", "id,name\na1,Desk") });
  const [person, { said }] = [await join("editor"), await app()];
  await person.open("/data");
  await person.page.getByText("Replace file").click();
  await dropOn(person.page.getByLabel("New file for staff"), ["next.csv", "id,name\nb1,Desk"]);
  await person.sees("This would break items");
  await warns(person, "It attaches staff://a1, and no row has that key");
  await person.look("edition-breaks");
  assert.match(await said("reply"), /Desk/);
});
