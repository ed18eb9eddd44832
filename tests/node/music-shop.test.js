// Tests serving a database end to end, from the browser to the official client. LECTERN_TEST_CHINOOK may name a copy of
// the Chinook sample database; otherwise the test makes a table of the same shape and size.
import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";

import { connect, hear, install, launch, makeToken, newPage, setUp } from "./support.js";

const TRACKS = 3503;

function musicDatabase(directory) {
  if (process.env.LECTERN_TEST_CHINOOK) return process.env.LECTERN_TEST_CHINOOK;
  const path = join(directory, "music.db");
  new DatabaseSync(path).exec(`
    CREATE TABLE Track (TrackId INTEGER PRIMARY KEY, Name TEXT, Composer TEXT);
    WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < ${TRACKS})
    INSERT INTO Track SELECT n, iif(n % 500, 'Étude ', 'Blue Moon ') || (n % 700), NULL FROM c`);
  return path;
}

test("a template, a tool and a prompt made in the browser reach the official client", async (t) => {
  const lectern = install(t);
  const database = musicDatabase(lectern.directory);
  const { base, link } = await lectern.serve();
  const person = await newPage(await launch(t));
  const { page, fill, press, follow, sees } = person;
  const publish = async () => {
    await press("Publish");
    await sees("Connected apps will be told");
  };
  await setUp(person, link);

  await follow("Data");
  await follow("Connect a database");
  await fill("Name", "music");
  await fill("Address", database);
  await press("Add source");

  await follow("Resources");
  await follow("Row templates");
  await follow("New row template");
  await fill("Title", "Track");
  await fill("Address", "music://tracks/{id}");
  await page.getByLabel("Source", { exact: true }).selectOption("music");
  await fill("SQL for one row", "SELECT TrackId, Name, Composer FROM Track WHERE TrackId = :id");
  await fill("SQL for the listing", "SELECT TrackId AS id, Name AS title FROM Track");
  await publish();

  await follow("Tools");
  await follow("New tool");
  await fill("Title", "Find tracks");
  await fill("Description", "Finds tracks by a word in their name.");
  await page.getByLabel("Source", { exact: true }).selectOption("music");
  await fill("SQL", "SELECT TrackId AS id, Name AS title FROM Track WHERE Name LIKE '%' || :word || '%' ORDER BY id");
  await fill("Link each row to", "music://tracks/{id}");
  await publish();

  await follow("Prompts");
  await follow("New prompt");
  await fill("Title", "Liner notes");
  await fill("Message", "Write liner notes for this track.");
  await press("Database row");
  await page.getByRole("button", { name: "Track Whoever uses the prompt" }).click();
  await sees("Track, chosen by the field id");
  await publish();
  const editor = page.url();

  const client = await connect(t, `${base}/w/shop/mcp`, await makeToken(person));
  const pages = [];
  for (let cursor; pages.length === 0 || cursor; cursor = pages.at(-1).nextCursor) {
    pages.push(await client.request({ method: "resources/list", params: { cursor } }));
  }
  const tracks = pages.flatMap(({ resources }) => resources);
  assert.deepEqual(tracks.map(({ uri }) => uri), Array.from({ length: TRACKS }, (_, index) => `music://tracks/${index + 1}`));
  const last = JSON.parse((await client.readResource({ uri: tracks.at(-1).uri })).contents[0].text);
  assert.equal(last.Name, tracks.at(-1).title);

  const found = await client.callTool({ name: "find-tracks", arguments: { word: "moon" } });
  const expected = tracks.filter(({ title }) => /moon/i.test(title)).map(({ uri }) => uri);
  assert.ok(expected.length > 0);
  assert.deepEqual(found.content.filter(({ type }) => type === "resource_link").map(({ uri }) => uri), expected);
  const [first] = found.structuredContent.rows;
  const asked = { name: "liner-notes", arguments: { id: String(first.id) } };
  assert.equal(JSON.parse((await client.getPrompt(asked)).messages[1].content.resource.text).Name, first.title);

  await client.listen({ promptsListChanged: true });
  const heard = hear(client, "notifications/prompts/list_changed");
  await page.goto(editor);
  await page.getByLabel("Message", { exact: true }).first().fill("Write one line about this track.");
  await publish();
  await heard;
  assert.equal((await client.getPrompt(asked)).messages[0].content.text, "Write one line about this track.");
  assert.deepEqual(person.errors, []);
  t.diagnostic(`${tracks.length} tracks on ${pages.length} pages, the last "${last.Name}"; "moon" found ${expected.length}, the first "${first.title}"`);
});
