// Tests skills as people meet them: writing one, bringing a folder of them, and reviewing a change to a script.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { slowDown, stage, write } from "./habits/stage.js";
import { drop, hear } from "./support.js";

const WHEN = "Handles a return or a refund. Use it when a customer wants to send something back.";
const POLICY = { resources: [{ name: "policy", title: "Returns policy", uri: "docs://policy", mimeType: "text/markdown", text: "Thirty days." }] };
const ANY = { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } };

/** Lists the first skill, and reads each of its files as an app does, checking it against its digest. */
async function load(client) {
  const { skills } = await client.request({ method: "skills/list", params: {} }, ANY);
  const files = {};
  for (const { uri, digest } of skills[0].resources) {
    const [{ text }] = (await client.request({ method: "resources/read", params: { uri } })).contents;
    assert.equal(digest, `sha256:${createHash("sha256").update(text).digest("hex")}`);
    files[uri] = text;
  }
  return files;
}

const row = ({ page }, path) => page.locator(".skill-files > li", { has: page.locator(".skill-file", { hasText: path }) });

test("a skill is written and published, and a listening app is told and reads it", async (t) => {
  const { join: enter, app } = await stage(t, POLICY);
  const [editor, { client }] = [await enter("editor"), await app()];
  await client.listen({ resourcesListChanged: true });
  await editor.follow("Skills");
  await editor.sees("No skills yet");
  await editor.look("skills-empty");
  await editor.open("/add");
  await editor.sees("Choose a skill over a prompt");
  await editor.look("add");
  await editor.follow("New skill");
  await editor.look("skill-new");
  await editor.fill("Name", "Handle a return");
  await editor.fill("When should the assistant use this?", "Returns");
  await editor.fill("Instructions", "1. Ask for the order number.\n2. Word the reply as in references/replies.md.");
  await editor.sees("does not have: references/replies.md");
  await editor.sees("by its description alone");
  await editor.sees("tokens when it is used");
  await editor.look("skill-checks");
  await editor.fill("When should the assistant use this?", WHEN);
  await editor.press("Write a file");
  await editor.fill("File name", "references/replies.md");
  await editor.fill("Text of the file", "Say sorry once.");
  await editor.page.getByText("does not have").waitFor({ state: "detached" });
  await editor.look("skill-file");

  const told = hear(client, "notifications/resources/list_changed");
  await editor.page.getByRole("button", { name: "Publish", exact: true }).dblclick();
  await editor.sees("Published.");
  await told;
  assert.deepEqual(await load(client), {
    "skill://handle-a-return/SKILL.md": `---\nname: handle-a-return\ndescription: ${WHEN}\n---\n\n1. Ask for the order number.\n2. Word the reply as in references/replies.md.`,
    "skill://handle-a-return/references/replies.md": "Say sorry once.",
  });

  // What is typed before a file is dropped is saved with it, on a slow link too.
  await slowDown(editor, 300);
  await editor.press("Include a document");
  await editor.look("skill-picker");
  await editor.page.getByRole("button", { name: "Returns policy" }).click();
  await editor.sees("do not mention references/policy.md");
  await row(editor, "references/policy.md").getByRole("button", { name: "Mention" }).click();
  await row(editor, "references/replies.md").getByRole("button", { name: "Edit" }).click();
  await editor.fill("Text of the file", "Say sorry twice.");
  await drop(editor.page, ["refund.py", "print(1)"]);
  await editor.sees("Draft saved.");
  await row(editor, "refund.py").getByRole("button", { name: "Edit" }).click();
  await editor.look("skill-files");
  await Promise.all([editor.page.waitForEvent("load"), editor.page.getByLabel("Replace it with another file").setInputFiles({ name: "v2.py", mimeType: "text/plain", buffer: Buffer.from("print(2)") })]);
  await editor.sees("Replaced: refund.py");
  assert.equal(Object.keys(await load(client)).length, 2);
  await editor.does("Publish", "Published.");
  const [instructions, ...others] = Object.values(await load(client));
  assert.match(instructions, /replies\.md\. \[policy\.md\]\(references\/policy\.md\)$/);
  assert.deepEqual(others, ["Thirty days.", "Say sorry twice.", "print(2)"]);
  await editor.open("");
  await editor.look("overview");
});

test("a folder of skills is imported, and its second edition is reviewed", async (t) => {
  const { lectern, join: enter, exported } = await stage(t, { workspace: { review: true } });
  const [editor, owner] = [await enter("editor"), await enter("owner")];
  const edition = async (person, script, button, outcome) => {
    write(lectern, "team/returns/SKILL.md", `---\nname: returns\ndescription: ${WHEN}\n---\nRun scripts/refund.py.\n`);
    write(lectern, "team/returns/scripts/refund.py", script);
    write(lectern, "team/returns/assets/blank.bin", "\0");
    await person.open("/import");
    await person.page.getByLabel("Or choose a whole folder").setInputFiles(join(lectern.directory, "team"));
    await person.sees("Check the import");
    await person.does(button, outcome);
  };
  write(lectern, "team/returns/.env", "KEY=secret");
  await edition(owner, "def refund(total):\n    return total\n", "Import and publish", "Imported and published.");
  await owner.look("skills");
  assert.deepEqual(exported().skills[0].files.map(({ path }) => path), ["assets/blank.bin", "scripts/refund.py"]);
  write(lectern, "team/returns/references/faq.md", "# Questions\n\nCan I return opened tea? No.\n");
  await edition(editor, "def refund(total):\n    return total * 0.9\n", "Import and submit", "submitted for review");

  await owner.follow("returns");
  await owner.follow("See the changes");
  await owner.sees("Apps may run this on people's computers.");
  await owner.look("skill-review");
  await owner.does("Approve", "Published.");
  assert.match(exported().skills[0].files[2].text, /0\.9/);

  const member = await enter("member");
  await member.follow("Skills");
  await member.follow("returns");
  await member.look("skill-read-only");
  const [download] = await Promise.all([member.page.waitForEvent("download"), member.follow("Download as a zip")]);
  assert.equal(download.suggestedFilename(), "returns.zip");
  assert.ok(readFileSync(await download.path()).includes("returns/references/faq.md"));
});
