// Tests that a form sent twice over a slow link acts once and shows its first result.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";

import { PASSWORD } from "../support.js";
import { slowDown, stage } from "./stage.js";

/** Clicks twice, so that the first request reaches the server but the browser abandons it for the second. */
async function doubleClick(person, name) {
  const { page } = person;
  let posts = 0;
  const count = (request) => (posts += Number(request.method() === "POST" && request.isNavigationRequest()));
  page.on("request", count);
  await page.waitForLoadState();
  await slowDown(person, 1000);
  const loaded = page.waitForEvent("load");
  // Playwright cannot click on a page that is navigating away, so the page schedules both clicks itself.
  await page.getByRole("button", { name, exact: true }).evaluate((button) => [0, 400].forEach((delay) => setTimeout(() => button.click(), delay)));
  await Promise.all([loaded, pause(400)]);
  page.off("request", count);
  assert.equal(posts, 2);
}

test("Publish makes one prompt, and one document", async (t) => {
  const { join, exported } = await stage(t, {});
  const person = await join("editor");
  for (const kind of ["prompts", "resources"]) {
    await person.open(`/${kind}/new`);
    await person.fill("Title", "Apology");
    await person.page.locator("[name='messages[0].content'], [name=text]").fill("Sorry");
    await doubleClick(person, "Publish");
    await person.sees("Published.");
    assert.deepEqual(exported()[kind].map(({ name }) => name), ["apology"]);
  }
});

test("Create token shows the only token that it made", async (t) => {
  const { lectern, home, join } = await stage(t);
  const owner = await join("owner");
  await owner.open("/connect");
  await owner.fill("Token name", "Laptop");
  await doubleClick(owner, "Create token");
  const token = await owner.page.locator("#new-token code").textContent();
  const answer = await fetch(`${home}/mcp`, { headers: { authorization: `Bearer ${token}` } });
  assert.deepEqual([answer.status, lectern.run("token", "list", "--workspace", "shop").split("\n").length], [405, 1]);
});

test("links outlive a reload, and accepting, resetting and changing a password each work", async (t) => {
  const { base, join, stranger } = await stage(t);
  const owner = await join("owner");
  const links = () => owner.page.locator("#new-links .link code").allTextContents();
  await owner.open("/settings/members");
  await owner.fill("Email addresses", "new@example.test");
  await owner.does("Invite", "Send each person their link");
  const [invitation] = await links();
  await owner.page.reload();
  assert.deepEqual(await links(), [invitation]);

  const newcomer = await stranger();
  await newcomer.page.goto(invitation);
  await newcomer.page.locator("[name=password]").fill(PASSWORD);
  await doubleClick(newcomer, "Accept invitation");
  await newcomer.sees("Welcome.");

  await owner.open("/settings/members/2");
  await owner.press("Make reset link");
  const elsewhere = await stranger();
  await elsewhere.page.goto(await owner.page.locator(".copyable code").textContent());
  await elsewhere.page.locator("[name=password]").fill("another long password");
  await doubleClick(elsewhere, "Set password");
  await elsewhere.sees("Password changed.");

  await owner.page.goto(`${base}/account`);
  await owner.page.locator("[name=current]").fill(PASSWORD);
  await owner.page.locator("[name=password]").fill("a third long password");
  await doubleClick(owner, "Change password");
  await owner.sees("Password changed.");
});
