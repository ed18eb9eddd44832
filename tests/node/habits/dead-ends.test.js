// Tests that no screen leaves a person without a next step.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join as joinPath } from "node:path";
import { test } from "node:test";

import { PASSWORD, drop, onSqlite } from "../support.js";
import { GREETING, organise, stage, upload, write } from "./stage.js";

const SUPPORT = { prompts: [{ ...GREETING.prompts[0], collections: ["support"] }] };

async function download(person, link) {
  const [file] = await Promise.all([person.page.waitForEvent("download"), person.follow(link)]);
  return [file.suggestedFilename(), readFileSync(await file.path())];
}

test("titles in any script give the same names on every path, and search ignores accents", async (t) => {
  const { base, operator, exported } = await stage(t, {});
  const person = await operator();
  for (const title of ["Réponse au café", "Ответ клиенту"]) {
    await person.open("/prompts/new");
    await person.fill("Title", title);
    await person.message.fill("x");
    await person.does("Publish", "Published.");
  }
  await person.open("/import");
  await drop(person.page, ["prompts.csv", "Title,Prompt\nへんしん,x"], ["Ответ клиенту.txt", "x"]);
  await person.does("Import and publish", "Imported and published.");
  assert.deepEqual(exported().prompts.map(({ name }) => name), ["reponse-au-cafe", "otvet-klientu", "hensin"]);
  assert.equal(exported().resources[0].uri, "docs://otvet-klientu");

  await organise(person, ["へんしん"], "Crème", "Move to this folder", "Moved.");
  await person.open("/prompts?q=REPONSE au cafe");
  assert.deepEqual(await person.page.locator(".item-text a").allTextContents(), ["Réponse au café"]);
  await person.open("/activity?what=creme");
  assert.equal(await person.page.locator(".events li").count(), 1);
  await person.page.goto(`${base}/workspaces`);
  await person.fill("Workspace name", "Чайная");
  await person.press("Create workspace");
  await person.page.waitForURL(/\/w\/chainaia$/);
});

test("a folder can be dropped, and a file that is dropped again replaces its document", async (t) => {
  const { lectern, join } = await stage(t, {});
  const person = await join("editor");
  write(lectern, "handbook/staff/leave.md", "Twenty days.");
  const folder = dirname(write(lectern, "handbook/returns.md", "Thirty days."));
  await person.open("/resources");
  // A page's script cannot simulate dropping a folder, so use the DevTools protocol.
  const input = await person.page.context().newCDPSession(person.page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await input.send("Input.dispatchDragEvent", { type, x: 700, y: 300, data: { items: [], files: [folder], dragOperationsMask: 1 } });
  }
  await person.sees("2 files added as drafts.");

  await drop(person.page, ["prices.md", "Five."]);
  await person.sees("Added as a draft.");
  await person.open("/resources");
  await drop(person.page, ["prices.md", "Six."]);
  await person.sees("Changed: 1");
  await person.does("Import as drafts", "Imported as drafts.");
  assert.equal(await person.page.locator(".items li").count(), 3);
  await person.follow("prices");
  assert.equal((await person.page.locator("[name=text]").inputValue()).trim(), "Six.");
});

test("a mistyped address or collection is questioned", async (t) => {
  const { join, exported } = await stage(t, { prompts: [...SUPPORT.prompts, { name: "other", text: "x" }] });
  const owner = await join("owner");
  await owner.open("/settings/members");
  await owner.fill("Email addresses", "one@example.test, two.example.test");
  await owner.does("Invite", /"two.example.test"/);
  await owner.fill("Email addresses", "one@example.test");
  await owner.page.getByText("Limit what they reach").click();
  await owner.fill("Other collections", "suport");
  await owner.does("Invite", 'Did you mean "support"?');
  await owner.look("mistyped-collection");
  await owner.page.getByLabel("It is a new collection").check();
  await owner.does("Invite", "Send each person their link");
  await organise(owner, ["other"], "supprt", "Add to this collection", 'Did you mean "support"?');
  assert.equal(exported().prompts[1].collections, undefined);
});

test("links that a change of rights ends are named", async (t) => {
  const { join, stranger } = await stage(t);
  const [first, second] = [await join("owner", "first"), await join("owner", "second")];
  await second.open("/settings/members");
  await second.fill("Email addresses", "joined@example.test, waiting@example.test");
  await second.does("Invite", "Send each person their link");
  const newcomer = await stranger();
  await newcomer.page.goto(await second.page.locator("#new-links .link code").first().textContent());
  await newcomer.fill("Password", PASSWORD);
  await newcomer.does("Accept invitation", "Welcome.");

  await first.open("/settings/members/2");
  await first.page.getByLabel("Role").selectOption("editor");
  await first.does("Save member", "make new ones: waiting@example.test.");
  await first.open("/settings/members/3");
  await first.press("Make reset link");
  await newcomer.page.goto(await first.page.locator("#reset-link code").textContent());
  await newcomer.sees("Any other workspace that you use here keeps the password");
  await first.does("Save member", "Nothing had changed.");
  await first.open("/settings/members/3");
  await first.page.getByLabel("Role").selectOption("developer");
  await first.does("Save member", "make new ones: joined@example.test.");
});

test("an item whose name was reused comes back, and a stale Approve says why it did nothing", async (t) => {
  const { lectern, join, app } = await stage(t);
  const [writer, owner, { names }] = [await join("editor"), await join("owner"), await app()];
  await owner.open("/prompts/1");
  await owner.does("Delete", "Moved to the trash.");
  lectern.load("shop", { workspace: { review: true }, ...GREETING });
  await owner.open("/prompts?trash=true");
  await owner.does("Restore", "this one is named greet-2");
  assert.deepEqual(await names(), ["greet-2", "greet"]);

  await writer.open("/prompts/1");
  await writer.message.fill("Two");
  await writer.does("Submit for review", "Submitted.");
  await owner.open("/prompts/1/review");
  await writer.does("Discard draft", "Draft discarded.");
  await owner.does("Approve", "This is no longer waiting for review.");
  assert.equal(await owner.message.inputValue(), "One");
});

test("people who are limited to a collection see no link that is closed to them", async (t) => {
  const collections = ["support"];
  const bundle = {
    ...SUPPORT,
    resources: [{ name: "voice", uri: "docs://voice", text: "Be kind.", collections }],
    templates: [{ name: "row", uriTemplate: "goods://{id}", source: "goods", sql: "SELECT * FROM goods WHERE id = :id", collections }],
    tools: [{ name: "count", source: "goods", sql: "SELECT count(*) AS n FROM goods", collections }],
  };
  const { lectern, base, join } = await stage(t, bundle, { before: (lectern) => upload(lectern, "goods", "id,name\n1,Tea") });
  const closed = [];
  await join("owner", "whole");
  for (const role of ["member", "editor", "developer", "owner"]) {
    const { page } = await join(role);
    lectern.run("user", "role", `${role}@example.test`, "--role", role, "--workspace", "shop", "--collection", "support");
    const found = new Map([[`${base}/w/shop`, "the start"]]);
    for (const [address, from] of found) {
      const answer = await page.request.get(address);
      if (!answer.ok()) closed.push(`${role}: ${address} from ${from} gives ${answer.status()}`);
      for (const [, link] of (await answer.text()).matchAll(/<a [^>]*href="([^"]+)/g)) {
        const [href] = new URL(link.replaceAll(/&amp;|&#38;/g, "&"), address).href.split("#");
        if (href.startsWith(base) && !found.has(href)) found.set(href, address);
      }
    }
    assert(found.size > 8, role);
  }
  assert.deepEqual(closed, []);
});

test("a large export comes in parts that can be imported, and its sheet can be downloaded", async (t) => {
  const resources = ["a", "b", "c"].map((name) => ({ name, uri: `docs://${name}`, text: name.repeat(400_000) }));
  const bundle = { resources, tools: [{ name: "names", source: "goods", sql: "SELECT full_name FROM goods" }] };
  const before = (lectern) => upload(lectern, "goods", "Id,Full name\n1,=Thé");
  const { lectern, base, operator, exported } = await stage(t, bundle, { before, flags: ["--max-upload-bytes", "1000000"] });
  const person = await operator();
  await person.open("/import");
  await person.follow("Download YAML");
  await person.look("export-parts");
  const parts = [await download(person, "Part 1 of 2"), await download(person, "Part 2 of 2")];
  await person.open("/tables/new?source=goods&table=goods");
  assert.equal((await download(person, "Download as CSV"))[1].toString().replaceAll("\r", ""), `\ufeff"Id","Full name"\n"1","'=Thé"\n`);
  await person.open("/data");
  const sheet = await download(person, "Download");

  lectern.run("workspace", "create", "copy");
  const choose = async (path, label, [name, buffer]) => {
    await person.page.goto(`${base}/w/copy${path}`);
    await person.page.getByLabel(label).setInputFiles({ name, buffer, mimeType: "application/octet-stream" });
  };
  await choose("/import", "Choose files", parts[1]);
  await person.sees(/no source "goods".*upload a sheet under that name/);
  await choose("/data", "Upload a spreadsheet", sheet);
  await person.does("Save", "Uploaded.");
  for (const part of parts) {
    await choose("/import", "Choose files", part);
    await person.does("Import and publish", "Imported and published.");
  }
  assert.deepEqual(exported("copy"), exported());
});

test("a tool that writes, asks first and takes a list is made with no JSON", async (t) => {
  const before = (lectern) => {
    const file = joinPath(lectern.directory, "orders.db");
    onSqlite(file, "CREATE TABLE orders (id INTEGER PRIMARY KEY, reason)");
    lectern.run("source", "add", "db", `sqlite:${file}`, "--workspace", "shop");
  };
  const { join, exported } = await stage(t, {}, { before });
  const person = await join("developer");
  await person.open("/tools/new");
  await person.fill("Title", "Cancel");
  await person.page.getByLabel("Source").selectOption("db");
  await person.fill("SQL", "UPDATE orders SET reason = :why WHERE id IN (SELECT value FROM json_each(:ids))");
  const ids = person.page.getByRole("group", { name: "ids", exact: true });
  await ids.getByLabel("Type").selectOption("array");
  await ids.getByLabel("A list of").selectOption("integer");
  await person.page.getByLabel("It changes rows").check();
  await person.press("Add question");
  await person.fill("Question", "Cancel {{ids}}?");
  await person.page.getByText("Advanced").click();
  await person.press("Add answer");
  await person.fill("Name of the answer", "why");
  await person.does("Publish", "Not saved.");
  assert.doesNotMatch(await person.text(), /--|lectern source/);
  await person.look("tool-that-writes");
  await person.does("Save draft", "Draft saved.");
  await person.open("/data");
  await person.does("Make writable", "Tools may now change its rows.");
  await person.open("/tools/1");
  await person.does("Publish", "Published.");
  const [{ parameters, ask }] = exported().tools;
  assert.deepEqual(parameters, [{ name: "ids", type: "array", items: { type: "integer" } }]);
  assert.deepEqual(ask, [{ key: "confirm", message: "Cancel {{ids}}?", fields: [{ name: "why", type: "string" }] }]);
});

test("a long list is selected, reordered and skipped across its pages", async (t) => {
  const names = Array.from({ length: 120 }, (_, n) => `d${n}`);
  const { join, exported } = await stage(t, { resources: names.map((name) => ({ name, uri: `docs://${name}`, text: "x" })) });
  const person = await join("editor");
  const { page } = person;
  await person.open("/resources?page=1");
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Move up" }).first().click()]);
  assert.equal(await page.locator(".item-text a").last().textContent(), "d50");
  await person.open("/resources?page=2");
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Move to top" }).last().click()]);
  assert.equal(exported().resources[0].name, "d119");

  await person.open("/resources");
  await page.getByRole("link", { name: "Row templates" }).focus();
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await page.locator("#files:focus").waitFor();

  await page.getByLabel("Select d0", { exact: true }).check();
  await person.press("Select all");
  await person.sees("120 selected");
  await person.does("Delete selected", "120 moved to the trash.");
  await person.does("Undo", "120 restored.");
});

test("a quota reads as it was typed, a box grows, and blanks stand out", async (t) => {
  const { lectern, operator } = await stage(t);
  const person = await operator();
  await person.open("/settings/hosting");
  await person.fill("Storage", "1.5 GB");
  await person.does("Save hosting", "Hosting saved.");
  assert.equal(await person.page.getByLabel("Storage").inputValue(), "1.5 GB");
  assert.match(lectern.run("workspace", "quota", "shop"), /bytes\t1.5 GB/);

  await person.open("/prompts/1");
  await person.message.fill(`Dear {{customer}},${"\nA line of text.".repeat(20)}\nFrom {{sender}}`);
  assert(await person.message.evaluate((box) => box.scrollHeight <= box.clientHeight + 1));
  assert.deepEqual(await person.page.locator("#editor mark").evaluateAll((marks) => marks.map(({ dataset }) => dataset.text)), ["{{customer}}", "{{sender}}"]);
  await person.look("grown-box");
});
