// Tests that text which a person has typed is never lost.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { PASSWORD, drop, signIn } from "../support.js";
import { GREETING, slowDown, stage } from "./stage.js";

test("each tab has a copy of its own, and typing leaves the offers alone", async (t) => {
  const { home, join, exported } = await stage(t, {});
  const person = await join("editor");
  for (const title of ["First", "Second"]) {
    const tab = await person.page.context().newPage();
    await tab.goto(`${home}/prompts/new`);
    await tab.getByLabel("Title", { exact: true }).fill(title);
    await tab.getByLabel("Message", { exact: true }).fill(`${title} text`);
    await tab.close();
  }
  await person.open("/prompts/new");
  await person.message.press("x");
  assert.deepEqual(await person.page.locator("#recovery bdi").allTextContents(), ["Second: Second text", "First: First text"]);
  await person.look("recovery");
  await person.page.getByRole("button", { name: "Bring it back" }).last().click();
  await person.sees("Here is your text again.");
  await person.does("Publish", "Published.");
  assert.deepEqual(exported().prompts, [{ name: "first", title: "First", text: "First text" }]);
  await person.open("/prompts/new");
  assert.deepEqual(await person.page.locator("#recovery bdi").allTextContents(), ["x", "Second: Second text"]);
});

test("text that is typed while a turn is being added stays", async (t) => {
  const { join } = await stage(t);
  const person = await join("editor");
  await person.open("/prompts/1");
  await slowDown(person, 1000);
  await person.press("Start the reply");
  await person.message.fill("Typed meanwhile");
  await person.page.getByLabel("Start of the reply").waitFor();
  assert.equal(await person.message.inputValue(), "Typed meanwhile");
  assert.equal(await person.page.locator("[name$='.content']").count(), 2);
});

test("a dropped file does not replace unsaved text", async (t) => {
  const { join } = await stage(t);
  const person = await join("editor");
  await person.open("/resources/new");
  await person.page.locator("[name=text]").fill("An hour of work");
  await drop(person.page, "Returns policy.docx");
  await person.sees("would replace text that is not saved");
  assert.equal(await person.page.locator("[name=text]").inputValue(), "An hour of work");
});

test("a review comment and an upload outlast the end of a sign-in", async (t) => {
  const { lectern, join } = await stage(t, { workspace: { review: true }, ...GREETING });
  const [writer, person] = [await join("editor", "writer"), await join("editor")];
  await writer.open("/prompts/1");
  await writer.message.fill("Two");
  await writer.does("Submit for review", "Submitted.");
  await person.open("/prompts/1/review");
  await person.fill("Comment", "Too short.");
  lectern.endSignIns();
  await person.press("Send back");
  await signIn(person, "editor@example.test");
  assert.equal(await person.page.getByLabel("Comment").inputValue(), "Too short.");
  await person.does("Send back", "Sent back.");

  await person.open("/data");
  lectern.endSignIns();
  await drop(person.page, ["goods.csv", "id,name\n1,Oolong"]);
  await person.sees("You were signed out.");
  await person.look("signed-out");
  const [tab] = await Promise.all([person.page.context().waitForEvent("page"), person.follow("Sign in")]);
  await tab.getByLabel("Email").fill("editor@example.test");
  await tab.getByLabel("Password").fill(PASSWORD);
  await tab.getByRole("button", { name: "Sign in" }).click();
  await tab.getByRole("navigation", { name: "Workspace" }).waitFor();
  await person.press("Send it again");
  await person.sees("Oolong");
  await person.does("Save", "Uploaded.");
});

test("signing out on the consent page keeps the app's request", async (t) => {
  const { base, home, join } = await stage(t);
  const person = await join("member");
  await join("editor");
  const metadata = { client_name: "Desk", redirect_uris: [`${base}/account`], token_endpoint_auth_method: "none" };
  const { client_id } = await (await fetch(`${base}/oauth/register`, { method: "POST", body: JSON.stringify(metadata) })).json();
  const code_challenge = createHash("sha256").update("v".repeat(43)).digest("base64url");
  const query = new URLSearchParams({ client_id, response_type: "code", code_challenge, code_challenge_method: "S256", resource: `${home}/mcp`, state: "kept" });
  await person.page.goto(`${base}/oauth/authorize?${query}`);
  await person.press("Sign out");
  await signIn(person, "editor@example.test");
  await person.press("Allow");
  await person.page.waitForURL(/code=.*state=kept/);
});

test("a blank keeps its settings through cut and paste, and through a new name", async (t) => {
  const prompt = { name: "greet", text: "Hello {{who}}.\nIn {{tone}}.", arguments: [{ name: "who", title: "Customer" }, { name: "tone", required: false }] };
  const { join, exported } = await stage(t, { prompts: [prompt] });
  const person = await join("editor");
  await person.open("/prompts/1");
  await person.message.fill("Hello {{who}}.");
  await person.sees("Nothing uses this any more");
  await person.look("unused-blank");
  await person.message.fill("In {{tone}}.\nHello {{who}}.");
  await person.page.getByText("Nothing uses this any more").waitFor({ state: "detached" });
  await person.message.fill("In {{tone}}.\nHello {{customer}}.");
  await person.page.getByRole("group", { name: "customer", exact: true }).waitFor();
  await person.does("Publish", "Published.");
  assert.deepEqual(exported().prompts[0].arguments, [{ name: "customer", title: "Customer" }, { name: "tone", required: false }]);
});

test("a renamed parameter leaves no old one behind", async (t) => {
  const tool = { name: "double", sql: "SELECT :id * 2 AS twice", parameters: [{ name: "id", type: "integer", description: "Any" }] };
  const { join, app } = await stage(t, { tools: [tool] });
  const [person, { client }] = [await join("developer"), await app()];
  await person.open("/tools/1");
  await person.fill("SQL", "SELECT :number * 2 AS twice");
  await person.does("Publish", "Published.");
  assert.deepEqual((await client.listTools()).tools[0].inputSchema.properties, { number: { type: "integer", description: "Any" } });
  assert.deepEqual((await client.callTool({ name: "double", arguments: { number: 4 } })).structuredContent.rows, [{ twice: 8 }]);
});
