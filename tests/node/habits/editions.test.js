// Tests that a second edition of a file updates what the first one made, and nothing else.
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { test } from "node:test";

import { drop, dropOn } from "../support.js";
import { stage, upload, write } from "./stage.js";

async function replace(person, source, text) {
  await person.open("/data");
  await person.page.getByText("Replace file").click();
  await dropOn(person.page.getByLabel(`New file for ${source}`), ["next.csv", text]);
  await person.sees("This replaces all the rows");
}

async function previewImport(person, ...files) {
  await person.open("/import");
  await drop(person.page, ...files);
  await person.sees("Check the import");
}

async function importFiles(person, ...files) {
  await previewImport(person, ...files);
  await person.does("Import and publish", "Imported and published.");
}

test("columns keep their names by their headings, and a renamed heading can be matched", async (t) => {
  const bundle = { tools: [{ name: "prices", source: "goods", sql: "SELECT item, price_dollar, price_euro FROM goods" }] };
  const { join, app } = await stage(t, bundle, { before: (lectern) => upload(lectern, "goods", "Item,Price $,Price €\nTea,1,2") });
  const [person, { client }] = [await join("editor"), await app()];
  const rows = async () => (await client.callTool({ name: "prices" })).structuredContent.rows;
  await replace(person, "goods", "Item,Price £,Price $,Price €\nTea,30,10,20");
  await person.does("Replace", "File replaced.");
  assert.deepEqual(await rows(), [{ item: "Tea", price_dollar: 10, price_euro: 20 }]);

  await replace(person, "goods", "Product,Price £,Price $,Price €\nMate,30,10,20");
  await person.sees('It reads the column "item", which is gone');
  await person.look("heading-changed");
  await person.page.getByLabel("The column item is now").selectOption("Product");
  await person.does("Replace", "File replaced.");
  await replace(person, "goods", "Product,Price £,Price $,Price €\nChai,30,10,20");
  await person.does("Replace", "File replaced.");
  assert.deepEqual(await rows(), [{ item: "Chai", price_dollar: 10, price_euro: 20 }]);
});

test("the heading row and the order of dates are remembered", async (t) => {
  const { lectern, join, app } = await stage(t);
  const [person, { client }] = [await join("editor"), await app()];
  const sheet = (day) => `Stock,List\nItem,Due\nTea,${day}`;
  await person.open("/data");
  await drop(person.page, ["goods.csv", sheet("01/02/2026")]);
  await person.fill("Row of the headings", "2");
  await person.page.keyboard.press("Tab");
  await person.page.getByLabel("How are dates written?").selectOption("day-first");
  await person.sees("2026-02-01");
  await person.does("Save", "Uploaded.");
  lectern.load("shop", { tools: [{ name: "due", source: "goods", sql: "SELECT item, due FROM goods" }] });
  await replace(person, "goods", sheet("03/04/2026"));
  await person.does("Replace", "File replaced.");
  assert.deepEqual((await client.callTool({ name: "due" })).structuredContent.rows, [{ item: "Tea", due: "2026-04-03" }]);
});

test("an item is updated only by the file that it came from", async (t) => {
  const { lectern, join, exported } = await stage(t, {});
  const person = await join("editor");
  const texts = (kind) => exported()[kind].map(({ name, text }) => `${name}: ${text.trim()}`);
  await importFiles(person, ["first.csv", "Title,Prompt\nC++ review,Plus\nDeploy,From the sheet"]);
  await importFiles(person, ["second.csv", "Title,Prompt\nC# review,Sharp"]);
  await previewImport(person, ["deploy.prompt.md", "From the command"]);
  await person.sees("This one is added as deploy-2");
  await person.look("import-namesake");
  await person.does("Import and publish", "Imported and published.");
  await importFiles(person, ["first.csv", "Title,Prompt\nC++ review,Plus\nDeploy,From the sheet again"]);
  assert.deepEqual(texts("prompts"), ["cpp-review: Plus", "deploy: From the sheet again", "c-sharp-review: Sharp", "deploy-2: From the command"]);

  for (const [folder, text] of [["tea", "Leaves"], ["coffee", "Beans"], ["tea", "Buds"]]) {
    await person.open("/import");
    await person.page.getByLabel("Or choose a whole folder").setInputFiles(dirname(write(lectern, `${folder}/reference.md`, text)));
    await person.does("Import and publish", "Imported and published.");
  }
  assert.deepEqual(texts("resources"), ["reference: Buds", "reference-2: Beans"]);
});

test("a second row of one title, a cleared cell, the difference and the real row numbers", async (t) => {
  const { join, exported } = await stage(t, {});
  const person = await join("editor");
  await importFiles(person, ["prompts.csv", "Title,Prompt,Description\nWelcome,Say hello warmly,For new customers"]);
  await previewImport(person, ["prompts.csv", "Our prompts,,\n\nTitle,Prompt,Description\nWelcome,Say hello briefly,\n\nWelcome,Greet a colleague,\nEmpty,,"]);
  assert.match(await person.text("#skipped"), /row 7/);
  assert.deepEqual(await person.page.locator("#changed :is(del, ins)").allTextContents(), ["warmly", "briefly", "For new customers"]);
  await person.look("import-differences");
  await person.does("Import and publish", "Imported and published.");
  assert.deepEqual(exported().prompts, [
    { name: "welcome", title: "Welcome", text: "Say hello briefly" },
    { name: "welcome-2", title: "Welcome", text: "Greet a colleague" },
  ]);
});
