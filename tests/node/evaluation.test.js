// Tests the loop around an edit as people meet it: examples, a model's answer, the comparison, the chat and suggestions.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";

import { reloadUntil, slowDown, stage } from "./habits/stage.js";
import { connect, hear } from "./support.js";

const SHOP = {
  workspace: { libraryTools: true, review: true },
  prompts: [{ name: "reply", title: "Reply", messages: [{ resource: "docs://returns" }, { text: "Answer this: {{question}}" }] }, { name: "idle", title: "Idle", text: "x" }],
  resources: [{ name: "returns", title: "Returns", uri: "docs://returns", mimeType: "text/markdown", text: "Returns are taken for thirty days." }],
};
const LONG = `## Your return\n\n${"We are sorry that the teapot did not suit you, and we will gladly look into it. ".repeat(12)}\n\n- Pack it well\n- Post it to us\n\n![tracker](https://example.com/t.png) ${"x".repeat(120)}\n\n${"Do write if anything is unclear. ".repeat(30)}`;

/** Serves as a model. While `held` is set, an answer stops after its first words until that promise is resolved. */
async function standIn(t) {
  const model = { calls: 0, hangUps: 0, held: undefined };
  const server = createServer(async (request, response) => {
    const { messages, tools } = await json(request);
    const { role, content } = messages.at(-1);
    const send = (delta, finish_reason = null) => response.write(`data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`);
    model.calls += 1;
    response.on("close", () => (model.hangUps += Number(!response.writableEnded)));
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (tools && role === "user") send({ tool_calls: [{ index: 0, id: "a", function: { name: "search", arguments: '{"query": "returns"}' } }] });
    else if (content.includes("Requirement:")) send({ content: "It says what to do next.\nPASS" });
    else {
      send({ content: "Thank you for asking.\n\n" });
      await model.held;
      send({ content: role === "tool" || content.includes("briefly") ? "You have **thirty days**." : LONG });
    }
    send({}, "stop");
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  model.address = `http://127.0.0.1:${server.address().port}/v1`;
  model.hold = () => {
    const { promise, resolve } = Promise.withResolvers();
    model.held = promise;
    return resolve;
  };
  return model;
}

test("an edit is tried, compared and reviewed", async (t) => {
  const [model, { join }] = [await standIn(t), await stage(t, SHOP, { flags: ["--source-host", "127.0.0.1"] })];
  const [owner, editor] = [await join("owner"), await join("editor")];
  await editor.open("/chat");
  await editor.sees("Ask an owner to add a model");
  await owner.open("/settings/model");
  await owner.look("model-new");
  await owner.page.getByLabel("Provider").selectOption("Another address");
  await owner.fill("Address", model.address);
  await owner.fill("Model name", "small-1");
  await owner.does("Save and test", "the model answers");
  await owner.look("model-saved");

  await editor.open("/prompts/1");
  await editor.page.locator("#samples").getByLabel("question").fill("Can I return a teapot?");
  let release = model.hold();
  await editor.page.getByRole("button", { name: "Try with the model" }).dblclick();
  await editor.sees("Thank you for asking.");
  await editor.look("answer-arriving");
  await editor.press("Stop");
  await editor.sees("Stopped.");
  while (model.hangUps === 0) await editor.page.waitForTimeout(50);
  assert.equal(model.calls, 2);
  release();
  await editor.press("Try with the model");
  await editor.sees("[Image: tracker]");

  await slowDown(editor, 200);
  await editor.look("answer");
  await editor.press("Add an example from the preview");
  await editor.fill("Name of the example", "A teapot");
  await editor.sees("[Image: tracker]");
  await editor.fill("Contains", "thirty days");
  await editor.fill("Most words", "40");
  await editor.fill("A model judges", "It offers a next step.");
  await editor.page.getByText("Paste from a sheet").click();
  await editor.fill("Rows from a sheet", "Example\tQuestion\tContains\nAn apology\tMy cup broke!\tsorry\nNo checks\tHello\t");
  await editor.look("examples");
  await editor.press("Add these rows");
  await editor.sees("An apology");
  await editor.page.getByLabel("Message", { exact: true }).fill("Answer this briefly: {{question}}");
  release = model.hold();
  await editor.page.getByRole("button", { name: "Compare" }).dblclick();
  await editor.sees("0 of 3 examples done");
  await editor.look("compare-running");
  release();
  await editor.sees("2 checks got better, and 1 got worse.");
  assert.equal(model.calls, 3 + 8);
  await editor.look("compare");

  await editor.follow("Back to the editor");
  assert.doesNotMatch(await editor.text(), /left text here/);
  await editor.does("Submit for review", "Submitted.");
  await owner.open("/prompts/1/review");
  await owner.sees("of this very draft");
  await owner.look("review-compared");

  await editor.follow("Search");
  await editor.follow("Ask the workspace");
  await editor.look("chat-empty");
  await editor.fill("Question", "How long are returns taken?");
  await editor.page.keyboard.press("Enter");
  await editor.sees("You have thirty days");
  await editor.page.locator(".tool-call summary").click();
  await editor.sees("Returns are taken for thirty days");
  await editor.look("chat");
  assert.equal(await editor.page.getByLabel("Question").inputValue(), "");
  model.hold();
  await editor.fill("Question", "And for tea?");
  await editor.press("Ask");
  await editor.page.locator("[data-arriving]", { hasText: "Thank you" }).waitFor();
  await editor.press("Stop");
  await editor.sees("Stopped.");
  assert.equal(await editor.page.getByLabel("Question").inputValue(), "And for tea?");
});

test("a suggestion becomes a draft, which the editor's own app gets, and use is shown", async (t) => {
  const { join, app, home } = await stage(t, { ...SHOP, workspace: {} });
  const [member, editor, usual] = [await join("member"), await join("editor"), await app()];
  await editor.open("/connect/drafts");
  await editor.fill("App name", "My laptop");
  await editor.does("Create token for drafts", "Your token for drafts");
  await editor.look("drafts");
  const own = await connect(t, `${home}/mcp`, await editor.page.locator("#new-token code").first().textContent());
  await own.listen({ resourcesListChanged: true });

  await member.open("/read?id=docs://returns");
  await member.look("read-suggest");
  await member.follow("Suggest a change");
  await member.fill("What should change, and why?", "It has been sixty days since May.");
  await member.fill("Text", "Returns are taken for sixty days.");
  await member.look("suggest");
  await member.page.getByRole("button", { name: "Send suggestion" }).dblclick();
  await member.sees("Suggestion sent.");

  await editor.open("/resources/3");
  await editor.fill("Title", "Returns policy");
  const told = hear(own, "notifications/resources/list_changed");
  await editor.does("Save draft", "Draft saved.");
  await told;
  await usual.said("reply", { question: "x" });
  await assert.rejects(usual.said("reply", {}));
  await reloadUntil(editor, home, (text) => text.includes("Failed in the last"));
  await editor.look("overview-suggested");
  await editor.page.locator("#in-review a").click();
  await editor.fill("Your reply", "Well spotted.");
  await editor.look("suggestion");
  await editor.does("Add to the draft", "Draft saved.");
  assert.match((await own.readResource({ uri: "docs://returns" })).contents[0].text, /sixty/);
  assert.match(await usual.said("reply", { question: "x" }), /thirty/);

  await member.open("");
  await member.sees("Well spotted.");
  await member.look("overview-member");
  await editor.open("/prompts/1");
  await editor.follow("Use");
  await editor.sees("A value was missing");
  await editor.look("item-use");
});
