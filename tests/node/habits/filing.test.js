// Tests that an item's folder and collections are changed independently of its draft.
import assert from "node:assert/strict";
import { test } from "node:test";

import { GREETING, organise, stage } from "./stage.js";

const SHARED = { prompts: [{ name: "greet", title: "Greet", text: "One", collections: ["support"] }] };

test("a submitted draft stays in review when it is filed, and a move needs no review", async (t) => {
  const { join, app } = await stage(t, { workspace: { review: true }, prompts: [...GREETING.prompts, { name: "other", text: "x" }] });
  const [writer, reviewer, { said }] = [await join("editor", "writer"), await join("editor", "reviewer"), await app()];
  await writer.open("/prompts/1");
  await writer.message.fill("Two");
  await writer.does("Submit for review", "Submitted.");
  await organise(writer, ["Greet", "other"], "Letters", "Move to this folder", "2 moved.");
  await organise(writer, ["Greet"], "support", "Add to this collection", "until the draft is approved");
  await reviewer.open("");
  assert.deepEqual(await reviewer.page.locator("#in-review a").allTextContents(), ["Greet"]);
  await reviewer.open("/prompts/1/review");
  await reviewer.does("Approve", "Published.");
  assert.equal(await said("greet"), "Two");
  await reviewer.open("/prompts");
  assert.deepEqual(await reviewer.page.locator(".folder").allTextContents(), ["Letters", "Letters"]);
});

test("a folder outlasts Discard draft, and gives a colleague no conflict", async (t) => {
  const { join, exported } = await stage(t);
  const [filer, colleague] = [await join("editor", "filer"), await join("editor", "colleague")];
  await filer.open("/prompts/1");
  await filer.message.fill("A draft");
  await filer.does("Save draft", "Draft saved.");
  await organise(filer, ["Greet"], "Letters", "Move to this folder", "Moved.");
  await filer.open("/prompts/1");
  await filer.does("Discard draft", "Draft discarded.");
  assert.equal(exported().prompts[0].folder, "Letters");

  await colleague.open("/prompts/1");
  await colleague.message.fill("Two");
  await organise(filer, ["Greet"], "Notes", "Move to this folder", "Moved.");
  await colleague.does("Publish", "Published.");
  assert.deepEqual(exported().prompts, [{ name: "greet", title: "Greet", folder: "Notes", text: "Two" }]);
});

test("screens show who gets the published version", async (t) => {
  const { join, app } = await stage(t, SHARED);
  const [owner, limited] = [await join("owner"), await app("--collection", "support")];
  await owner.open("/prompts/1");
  await owner.page.getByText("Advanced").click();
  await owner.fill("Collections", "sales");
  await owner.message.fill("A draft");
  await owner.does("Save draft", "The published version is in support");
  await owner.look("served-in");
  await owner.open("/settings/collections");
  assert.match(await owner.text("#collections"), /sales\s+Nothing\s+1 more once published[^]*support\s+1 prompt/);
  assert.deepEqual(await limited.names(), ["greet"]);

  await organise(owner, ["Greet"], "support", "Take out of this collection", "Taken out of the collection.");
  assert.deepEqual(await limited.names(), []);
  assert.equal(await (await app()).said("greet"), "One");
});

test("Restore brings back the content, and asks about the rest", async (t) => {
  const { join, app, exported } = await stage(t, SHARED);
  const [person, limited] = [await join("editor"), await app("--collection", "support")];
  await person.open("/prompts/1");
  await person.page.getByText("Advanced").click();
  for (const [label, text] of [["Collections", ""], ["Short name", "hello"], ["Folder", "Letters"], ["Message", "Two"]]) await person.fill(label, text);
  await person.does("Publish", "Published.");
  const restoreFirst = async () => {
    await person.open("/prompts/1/history");
    await person.page.getByRole("button", { name: "Restore" }).last().click();
    await person.sees("Restore version 1");
  };
  await restoreFirst();
  await person.look("restore");
  await person.does("Restore", "Restored.");
  assert.deepEqual(exported().prompts, [{ name: "hello", title: "Greet", folder: "Letters", text: "One" }]);
  assert.deepEqual(await limited.names(), []);

  await restoreFirst();
  await person.page.getByLabel("The collections: support").check();
  await person.does("Restore", "Restored.");
  assert.deepEqual(await limited.names(), ["hello"]);
});
