// Tests editors' everyday tasks, from the browser through to an MCP client.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect, drop, hear, install, launch, makeToken, member, newPage, setUp, signIn } from "./support.js";

/** Serves this bundle as the workspace `shop`, with a client and a way to sign in. A console error fails the test. */
async function shop(t, bundle = {}) {
  const lectern = install(t);
  lectern.run("workspace", "create", "shop");
  lectern.load("shop", bundle);
  const { base } = await lectern.serve();
  const browser = await launch(t);
  const client = await connect(t, `${base}/w/shop/mcp`, lectern.run("token", "create", "--workspace", "shop", "--name", "test"));
  return {
    lectern,
    client,
    said: async (name, values) => (await client.getPrompt({ name, arguments: values })).messages.map(({ content }) => content.text ?? content.resource.text),
    names: async () => (await client.request({ method: "prompts/list", params: {} })).prompts.map(({ name }) => name),
    async join(role, options) {
      const person = await member(lectern, browser, base, role, options);
      t.after(() => assert.deepEqual(person.errors, []));
      return person;
    },
  };
}

const GREETING = { prompts: [{ name: "greet", title: "Greet", text: "Say a warm hello to {{who}}." }] };

async function openPrompt(person, title) {
  await person.follow("Prompts");
  await person.follow(title);
}

async function publish(person) {
  await person.press("Publish");
  await person.sees("Connected apps will be told");
}

test("first run to first prompt", async (t) => {
  const { base, link } = await install(t).serve();
  const person = await newPage(await launch(t));
  await setUp(person, link);
  await person.follow("Write a prompt");
  await person.fill("Title", "Thank a customer");
  await person.fill("Message", "Write a thank-you note.");
  await publish(person);
  const token = await makeToken(person);
  await person.sees("Waiting for the first request");
  const client = await connect(t, `${base}/w/shop/mcp`, token);
  assert.equal((await client.getPrompt({ name: "thank-a-customer" })).messages[0].content.text, "Write a thank-you note.");
  await person.sees("Connected.");
  assert.deepEqual(person.errors, []);
});

test("a two-argument prompt in two clicks and two fields", async (t) => {
  const { client, said, join } = await shop(t);
  const person = await join("editor");
  await person.follow("New prompt");
  await person.fill("Title", "Reply");
  await person.fill("Message", "Answer {{customer}} about {{topic}}.");
  await person.page.locator("#outcome").getByText("Answer [customer] about [topic].").waitFor();
  assert.doesNotMatch(await person.page.locator("main").innerText(), /JSON|URI|:\/\/|argument|MCP|schema/i);
  await publish(person);
  const [prompt] = (await client.listPrompts()).prompts;
  assert.deepEqual(prompt.arguments, [{ name: "customer", required: true }, { name: "topic", required: true }]);
  assert.deepEqual(await said("reply", { customer: "you", topic: "tea" }), ["Answer you about tea."]);
});

test("fields from a selection and a near miss, a snippet at the caret, and the start of the reply", async (t) => {
  const { client, said, join } = await shop(t, { resources: [{ name: "voice", title: "House voice", uri: "docs://voice", text: "Be kind." }] });
  const person = await join("editor");
  const { page, fill, press, follow } = person;
  const message = page.getByLabel("Message", { exact: true });
  const select = (start, end) => message.evaluate((box, range) => box.setSelectionRange(...range), [start, end]);
  await follow("New prompt");
  await fill("Title", "Offer");
  await fill("Message", "Offer green tea to {{customer name}}.");
  await press("Change to {{customer_name}}");
  await page.getByRole("group", { name: "customer_name" }).getByLabel("Label").fill("Customer");
  await message.focus();
  await select(6, 15);
  await press("Make this a field");
  await page.locator("#outcome").getByText("Offer green tea to [Customer].").waitFor();
  await select(0, 0);
  await press("Snippet");
  await press("House voice");
  await page.keyboard.type(" ");
  await press("Start the reply");
  await fill("Start of the reply", "Dear");
  await page.locator("#samples").getByLabel("Customer").fill("a regular");
  await page.locator("#outcome").getByText("Be kind. Offer green tea to a regular.").waitFor();
  await publish(person);
  assert.deepEqual((await client.listPrompts()).prompts[0].arguments.map(({ name }) => name), ["customer_name", "green_tea"]);
  assert.deepEqual(await said("offer", { green_tea: "Assam", customer_name: "you" }), ["Be kind. Offer Assam to you.", "Dear"]);
});

test("a dropped Word file is embedded by a prompt and found by search", async (t) => {
  const { client, said, join } = await shop(t, { workspace: { libraryTools: true } });
  const person = await join("editor");
  await person.follow("Resources");
  await person.page.getByLabel("Add files").waitFor();
  await drop(person.page, "Returns policy.docx");
  await person.page.locator("#outcome").getByRole("heading", { name: "Damaged teapots" }).waitFor();
  await publish(person);
  await person.follow("Prompts");
  await person.follow("New prompt");
  await person.fill("Title", "Answer a complaint");
  await person.fill("Message", "Answer by the policy.");
  await person.press("Document");
  await person.fill("Find", "returns");
  await person.press("Returns policy");
  await person.page.locator("#outcome summary").getByText("Returns policy").waitFor();
  assert.doesNotMatch(await person.page.locator("main").innerText(), /:\/\//);
  await publish(person);
  assert.match((await said("answer-a-complaint"))[1], /## Damaged teapots\s+We replace a cracked teapot/);
  const found = await client.callTool({ name: "search", arguments: { query: "cracked teapots" } });
  assert.deepEqual(found.structuredContent.results.map(({ title }) => title), ["Returns policy"]);
});

test("draft, review, publish", async (t) => {
  const { client, said, join } = await shop(t, { workspace: { review: true }, ...GREETING });
  const [writer, reviewer] = [await join("editor", { name: "writer" }), await join("editor", { name: "reviewer" })];
  await openPrompt(writer, "Greet");
  await writer.fill("Message", "Say a curt hello to {{who}}.");
  await writer.press("Save draft");
  await writer.sees("Draft saved.");
  await writer.press("Submit for review");
  await writer.follow("See the changes");
  await writer.sees("another person must review it");

  const openReview = async () => {
    await reviewer.follow("Overview");
    await reviewer.page.locator("#in-review").getByRole("link", { name: "Greet" }).click();
  };
  await openReview();
  await reviewer.fill("Comment", "Curt is too cold.");
  await reviewer.press("Send back");
  await reviewer.sees("Sent back.");
  await openPrompt(writer, "Greet");
  await writer.sees("Curt is too cold.");
  await writer.fill("Message", "Say a brief hello to {{who}}.");
  await writer.press("Submit for review");
  await writer.sees("Submitted.");
  assert.deepEqual(await said("greet", { who: "me" }), ["Say a warm hello to me."]);

  await client.listen({ promptsListChanged: true });
  const heard = hear(client, "notifications/prompts/list_changed");
  await openReview();
  await reviewer.page.locator("ins", { hasText: "brief" }).waitFor();
  await reviewer.press("Approve");
  await heard;
  assert.deepEqual(await said("greet", { who: "me" }), ["Say a brief hello to me."]);
});

test("break a prompt, read the diff, restore", async (t) => {
  const { said, join } = await shop(t, GREETING);
  const person = await join("editor");
  await openPrompt(person, "Greet");
  await person.fill("Message", "Say a rude hello to {{who}}.");
  await person.fill("Note for the history", "Trying a new tone");
  await publish(person);
  assert.deepEqual(await said("greet", { who: "me" }), ["Say a rude hello to me."]);
  await person.follow("History");
  await person.sees("Trying a new tone");
  assert.deepEqual(await person.page.locator("del, ins").allTextContents(), ["warm", "rude"]);
  await person.press("Restore");
  await person.sees("Restored.");
  assert.deepEqual(await said("greet", { who: "me" }), ["Say a warm hello to me."]);
});

test("reorder by dragging and by keyboard, search, and delete with Undo", async (t) => {
  const { names, join } = await shop(t, { prompts: ["a", "b", "c", "d"].map((name) => ({ name, text: name === "d" ? "Needle" : "Hay" })) });
  const { page, follow, fill, press, sees } = await join("editor");
  const shows = (order) => page.waitForFunction((order) => document.readyState === "complete" && [...document.querySelectorAll(".item-text a")].map((link) => link.textContent).join("") === order, order);
  await follow("Prompts");
  await shows("abcd");
  await page.locator(".items li").nth(3).locator(".grip").dragTo(page.locator(".items li").nth(1));
  await shows("adbc");
  assert.deepEqual(await names(), ["a", "d", "b", "c"]);
  await page.getByRole("button", { name: "Move down" }).first().focus();
  for (const order of ["dabc", "dbac"]) {
    await page.keyboard.press("Enter");
    await shows(order);
    await page.locator("[aria-label='Move down']:focus").waitFor();
  }
  assert.deepEqual(await names(), ["d", "b", "a", "c"]);

  await fill("Search", "HAY");
  await shows("bac");
  await page.getByLabel("Select b").check();
  await press("Select all");
  await press("Delete selected");
  await sees("3 moved to the trash.");
  assert.deepEqual(await names(), ["d"]);
  await press("Undo");
  await shows("dbac");
  assert.deepEqual(await names(), ["d", "b", "a", "c"]);
});

test("two editors in conflict see both versions and choose", async (t) => {
  const { said, join } = await shop(t, GREETING);
  const [first, second] = [await join("editor", { name: "first" }), await join("editor", { name: "second" })];
  await openPrompt(first, "Greet");
  await openPrompt(second, "Greet");
  await second.fill("Message", "Say a formal hello to {{who}}.");
  await first.fill("Message", "Say a quick hello to {{who}}.");
  await publish(first);
  await second.press("Publish");
  await second.sees("first@example.test changed this");
  assert.deepEqual(await second.page.locator("#conflict .diff").allTextContents(), ["Say a formal hello to {{who}}.", "Say a quick hello to {{who}}."]);
  assert.deepEqual(await said("greet", { who: "me" }), ["Say a quick hello to me."]);
  await second.press("Keep mine");
  await second.sees("Published.");

  await first.fill("Message", "Wave at {{who}}.");
  await first.press("Publish");
  await first.follow("Use theirs");
  await first.page.locator("#outcome").getByText("Say a formal hello").waitFor();
  assert.equal(await first.page.locator("#recovery").isVisible(), false);
  assert.deepEqual(await said("greet", { who: "me" }), ["Say a formal hello to me."]);
});

test("a sign-in that expires mid-edit keeps the text", async (t) => {
  const { lectern, said, join } = await shop(t, GREETING);
  const person = await join("editor");
  await openPrompt(person, "Greet");
  lectern.endSignIns();
  await person.fill("Message", "An hour of work,\nfor {{who}}.");
  await person.page.locator("#out-of-touch").waitFor();
  await person.press("Publish");
  await person.sees("Your text is kept, and comes back");
  await signIn(person, "editor@example.test");
  await person.sees("Here is your text again.");
  await publish(person);
  assert.deepEqual(await said("greet", { who: "me" }), ["An hour of work,\nfor me."]);
});

test("a closed tab keeps the text, until it is saved", async (t) => {
  const { said, join } = await shop(t, GREETING);
  const person = await join("editor");
  await openPrompt(person, "Greet");
  await person.fill("Message", "Nearly lost, {{who}}.");
  const [address, page] = [person.page.url(), await person.page.context().newPage()];
  await person.page.close();
  await page.goto(address);
  await page.getByRole("button", { name: "Bring it back" }).click();
  await page.getByText("Here is your text again.").waitFor();
  await page.getByRole("button", { name: "Publish" }).click();
  await page.getByText("Connected apps will be told").waitFor();
  await page.waitForLoadState();
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  assert.deepEqual(await said("greet", { who: "me" }), ["Nearly lost, me."]);
});

test("a tool's parameters are found in its SQL, and it is tried before it is published", async (t) => {
  const { client, join } = await shop(t);
  const person = await join("developer");
  await person.follow("Tools");
  await person.follow("New tool");
  await person.fill("Title", "Double");
  await person.fill("SQL", "SELECT :number * 2 AS twice");
  await person.page.getByRole("group", { name: "number", exact: true }).getByLabel("Type").selectOption("integer");
  await person.page.locator("#samples").getByLabel("number").fill("21");
  await person.press("Try it");
  await person.page.getByRole("cell", { name: "42" }).waitFor();
  await publish(person);
  assert.deepEqual((await client.callTool({ name: "double", arguments: { number: 4 } })).structuredContent.rows, [{ twice: 8 }]);
});

test("from a CSV to a row that a client reads, with no SQL typed", async (t) => {
  const { client, join } = await shop(t);
  const { page, follow, press, sees } = await join("editor");
  await follow("Data");
  await page.getByLabel("Upload a spreadsheet").setInputFiles(`${import.meta.dirname}/../files/Staff.csv`);
  await page.getByLabel("How are dates written?").selectOption("day-first");
  await sees("2021-02-01");
  await page.getByLabel("desk", { exact: true }).selectOption("text");
  await page.locator('select[name="type.desk"] option[value=text][selected]').waitFor({ state: "attached" });
  await press("Save");
  await publish({ press, sees });

  const { resources } = await client.listResources();
  assert.deepEqual(resources.map(({ title }) => title), ["Zoë Müller", "山田 花子", "ليلى حسن"]);
  const read = async () => JSON.parse((await client.readResource({ uri: "staff://staff/0042" })).contents[0].text);
  assert.deepEqual(await read(), { staff_no: "0042", full_name: "Zoë Müller", desk: "101", started: "2021-02-01", hours_a_week: 37.5 });
  const { content } = await client.callTool({ name: "query_table", arguments: { table: "staff", search: "MÜLLER" } });
  assert.equal(content[1].uri, resources[0].uri);

  await client.listen({ resourceSubscriptions: [resources[0].uri] });
  const heard = hear(client, "notifications/resources/updated");
  await follow("Data");
  await page.getByText("Replace file").click();
  const buffer = Buffer.from("Staff no.,Full name,Desk,Started,Hours a week\n0042,Zoë Müller,305,2021-02-01,30");
  await page.getByLabel("New file for staff").setInputFiles({ name: "next week.csv", mimeType: "text/csv", buffer });
  await press("Replace");
  await heard;
  assert.equal((await read()).desk, "305");
});

test("a sheet of 100,000 rows uploads with progress", async (t) => {
  const { client, join } = await shop(t);
  const { page, follow, press, sees } = await join("editor");
  page.setDefaultTimeout(120_000);
  await follow("Data");
  const network = await page.context().newCDPSession(page);
  await network.send("Network.emulateNetworkConditions", { offline: false, latency: 0, downloadThroughput: -1, uploadThroughput: 2 ** 20 });
  const rows = Array.from({ length: 100_000 }, (_, n) => `${n + 1},Part ${n + 1},${n / 4}`);
  const buffer = Buffer.from(["id,name,price", ...rows].join("\n"));
  await page.evaluate(() => {
    window.shares = new Set();
    new MutationObserver(() => window.shares.add(document.querySelector("progress")?.position)).observe(document, { subtree: true, attributes: true });
  });
  await page.getByLabel("Upload a spreadsheet").setInputFiles({ name: "parts.csv", mimeType: "text/csv", buffer });
  await sees("100000 rows");
  assert((await page.evaluate(() => [...window.shares])).filter((share) => share > 0 && share < 1).length > 1);
  await press("Save");
  await publish({ press, sees });
  assert.match((await client.readResource({ uri: "parts://parts/100000" })).contents[0].text, /24999.75/);
});

test("an editor drops what they have, sees what would happen, and imports it", async (t) => {
  const { lectern, said, names, join: joinAs } = await shop(t, GREETING);
  const { page, follow, press, sees } = await joinAs("editor");
  await follow("Prompts");
  await follow("Import");
  await page.waitForLoadState();
  await drop(page, "Prompts.xlsx", "Returns policy.docx");
  await sees("New: 3");
  await sees("It has no prompt.");
  assert.deepEqual(await names(), ["greet"]);
  await press("Import and publish");
  await sees("Imported and published.");
  assert.deepEqual(await said("say-sorry", { customer: "you" }), ["Apologise to you.\nKeep it short."]);

  const folder = join(lectern.directory, "mine");
  mkdirSync(join(folder, "sales"), { recursive: true });
  writeFileSync(join(folder, "sales/pitch.md"), "Pitch our tea.");
  await follow("Import");
  await page.getByLabel("Or choose a whole folder").setInputFiles(folder);
  await sees("resource pitch");
  await page.getByLabel("Markdown files are").selectOption("prompts");
  await sees("prompt pitch");
  await press("Import and publish");
  await sees("Imported and published.");
  assert.deepEqual(await said("pitch"), ["Pitch our tea."]);
});
