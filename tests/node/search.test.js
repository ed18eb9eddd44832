// Tests search as people meet it: the search page, and a citation that is opened from a chat.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { inspector } from "./inspector.js";
import { connect, install, launch, member, newPage, signIn } from "./support.js";

const FILLER = "Each order is packed by hand in the back room, and leaves the shop on the next working day. ".repeat(8);
const chapters = (first) => Array.from({ length: 28 }, (_, n) => `## Packing, step ${first + n}\n\n${FILLER}\n\n`).join("");
const RETURNS = `## Returns\n\nUnopened tea may come back for 30 days.\n\n### Damaged goods\n\nWe replace a **cracked teapot** within 14 days:

| Item | We send |\n|---|---|\n| Teapot | A new one |\n| Lid | A spare lid |\n\n`;
const BUNDLE = {
  workspace: { libraryTools: true },
  resources: [
    { name: "handbook", title: "Staff handbook", uri: "docs://handbook", mimeType: "text/markdown", text: `${chapters(1)}${RETURNS}${chapters(29)}` },
    { name: "arabic", title: "سياسة الإرجاع", uri: "docs://arabic", text: "نستبدل إبريق الشاي (teapot) المكسور خلال أربعة عشر يومًا." },
  ],
  prompts: [{ name: "apologise", title: "Apologise for damage", description: "Answers a customer whose teapot is cracked.", text: "Say sorry to {{customer}}." }],
  tables: [{ name: "goods", source: "goods", table: "goods", label: "name" }],
};

test("from a question to its cited passage", async (t) => {
  const lectern = install(t);
  lectern.run("workspace", "create", "shop");
  writeFileSync(join(lectern.directory, "goods.csv"), "sku,name,price\nTP-01,Blue teapot,24.50\nKT-07,Kettle,31\n");
  lectern.run("source", "upload", "goods", join(lectern.directory, "goods.csv"), "--workspace", "shop");
  lectern.load("shop", BUNDLE);
  const { base } = await lectern.serve();
  const [browser, inspect] = [await launch(t), inspector(t)];
  await member(lectern, browser, base, "member");
  const editor = await member(lectern, browser, base, "editor");

  await editor.follow("Search");
  await editor.sees("as someone would ask");
  await inspect(editor, "search-empty");
  await editor.fill("Question", "What if a teapot is cracked?");
  await editor.page.getByLabel("Search as").selectOption({ label: "member@example.test" });
  await editor.press("Search");
  await editor.sees("Returns › Damaged goods");
  await inspect(editor, "search");
  await editor.follow("Blue teapot");
  await editor.sees("TP-01");
  await inspect(editor, "read-row");
  await editor.page.goBack();
  await editor.sees("Returns › Damaged goods");
  await editor.fill("Question", "zeppelin");
  await editor.press("Search");
  await editor.sees("would find nothing");
  await inspect(editor, "search-nothing");

  // The official client checks each reply against the tool's output schema.
  const client = await connect(t, `${base}/w/shop/mcp`, lectern.run("token", "create", "--workspace", "shop", "--name", "test"));
  await client.listTools();
  const { results } = (await client.callTool({ name: "search", arguments: { query: "replace a cracked teapot" } })).structuredContent;
  assert.deepEqual(new Set(results.map(({ kind }) => kind)), new Set(["document", "prompt", "row"]));
  for (const { id } of results) assert.equal((await client.callTool({ name: "fetch", arguments: { id } })).structuredContent.id, id);

  const reader = await newPage(browser);
  await reader.page.goto(results.find(({ title }) => title === "Staff handbook").url);
  await signIn(reader, "member@example.test");
  await reader.page.waitForFunction(() => {
    const box = document.querySelector("mark")?.getBoundingClientRect();
    return box && scrollY > 0 && box.top >= 0 && box.bottom < innerHeight;
  });
  await inspect(reader, "read");
  await reader.page.goto(`${base}/w/shop/read?id=docs://gone`);
  await inspect(reader, "read-gone");
  assert.deepEqual(editor.errors, []);
});
