// Checks every screen with axe in light and dark, and for sideways scrolling at a phone's width.
import { createHash } from "node:crypto";
import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { inspector } from "./inspector.js";
import { PASSWORD, connect, drop, install, launch, makeToken, member, newPage, setUp } from "./support.js";

const LONG = "A very long title that goes on about refunds, returns and exchanges for wholesale customers in every region that we serve";
const AWKWARD = {
  prompts: [
    { name: "long", title: LONG, description: `${LONG}. ${LONG}.`, folder: "Wholesale and trade customers", collections: ["support", "wholesale"], text: `${"unbroken".repeat(30)} {{a_field_with_a_long_name}}` },
    { name: "japanese", title: "お客様への返信を丁寧な日本語で作成する", description: "注文番号と問い合わせ内容から返信を作成します。", folder: "日本", text: "{{お名前}}様へ、丁寧な返信を書いてください。" },
    { name: "arabic", title: "الرد على شكوى العميل", description: "يكتب ردًا مهذبًا على شكوى.", text: "اكتب ردًا على {{الاسم}} بأسلوب مهذب." },
    { name: "dangling", title: "Uses what is gone", messages: [{ resource: "docs://gone" }] },
  ],
  tools: [{ name: "today", description: "Date", sql: "SELECT date() AS day" }],
};

test("an empty installation", async (t) => {
  const { base, link } = await install(t).serve();
  const [person, inspect] = [await newPage(await launch(t)), inspector(t)];
  const visit = async (name, address) => {
    await person.page.goto(address);
    await inspect(person, name);
  };
  await visit("not-set-up", base);
  await visit("setup", link);
  await setUp(person, link);
  await inspect(person, "empty-overview");
  const paths = "add prompts prompts?trash=true resources templates tables tools data data/database connect activity prompts/new resources/new resources/new?report=true templates/new tools/new";
  for (const path of paths.split(" ")) await visit(`empty-${path.replace(/\W/g, "-")}`, `${base}/w/shop/${path}`);
  const hosting = "connect/apps activity/use settings/members settings/collections settings/hosting";
  for (const path of hosting.split(" ")) await visit(`empty-${path.replace(/\W/g, "-")}`, `${base}/w/shop/${path}`);
  for (const path of ["workspaces", "account", "installation/activity"]) await visit(path.replace(/\W/g, "-"), `${base}/${path}`);
  await person.press("Sign out");
  await person.page.getByLabel("Password").waitFor();
  await inspect(person, "sign-in");
  await visit("not-found", `${base}/nowhere`);
});

test("a full workspace", async (t) => {
  const lectern = install(t);
  const { base } = await lectern.serve("--demo");
  lectern.load("demo-shop", { workspace: { review: true, libraryTools: false }, ...AWKWARD });
  const [browser, inspect] = [await launch(t), inspector(t)];
  const as = (role) => member(lectern, browser, base, role, { workspace: "demo-shop" });
  const [owner, editor, reader] = [await as("owner"), await as("editor"), await as("member")];
  const { page, follow, fill, press, sees } = owner;
  const open = async (person, ...links) => {
    for (const link of links) await person.follow(link);
    await person.page.getByRole("heading", { level: 1, name: links.at(-1) }).waitFor();
  };
  const look = async (name, shown) => {
    if (shown) await sees(shown);
    await inspect(owner, name);
  };

  const client = await connect(t, `${base}/w/demo-shop/mcp`, await makeToken(owner));
  await client.getPrompt({ name: "summarise-feedback", arguments: { comments: "Fine" } });
  await page.getByText("Cursor", { exact: true }).first().click();
  await look("connect", "Connected.");
  await press("View as");
  await page.getByRole("button", { name: "Read", exact: true }).first().click();
  await look("view-as", "Unopened tea");

  await open(owner, "Prompts", "Reply about an order");
  await page.locator("#samples").getByLabel("Order number").fill("1004");
  await page.locator("#samples").getByLabel("What the customer asked").fill("Where is my tea?");
  await look("prompt", "The customer asks: Where is my tea?");
  await press("Database row");
  await look("prompt-picker", "Attach a database row");
  await open(owner, "Prompts", LONG);
  await look("prompt-long");
  await open(owner, "Prompts", "الرد على شكوى العميل");
  await look("prompt-arabic");

  await open(owner, "Prompts", "Summarise feedback");
  await open(editor, "Prompts", "Summarise feedback");
  await editor.fill("Message", "Sort these remarks into themes. For each, give a count and one thing we could do.\n\n{{comments}}");
  await editor.fill("Note for the history", "Quotations made it too long");
  await editor.press("Submit for review");
  await editor.sees("Submitted.");
  await inspect(editor, "prompt-submitted");
  await fill("Message", "Group these comments into five themes for {{team name}}.\n\n{{comments}}");
  await press("Publish");
  await look("conflict", "changed this while you were writing");
  await follow("Use theirs");
  await follow("See the changes");
  await look("review", "What would change");
  await follow("Summarise feedback");
  await follow("History");
  await look("history", "What changed");

  await open(owner, "Resources");
  await page.waitForLoadState();
  await drop(page, "Returns policy.docx", "Partly scanned.pdf", "teapot.png");
  await look("documents-added", "3 files added");
  await open(owner, "Partly scanned");
  await look("document-from-file");
  await open(owner, "Resources", "teapot");
  await look("document-image");
  await open(owner, "Resources", "House voice");
  await page.getByText("Advanced").click();
  await fill("Short name", "voice");
  await press("Publish");
  await look("rename-in-use", "this would break other items");
  page.on("dialog", (dialog) => dialog.accept());
  await press("Delete");
  await look("delete-in-use", "This would break other items");

  await open(owner, "Resources");
  await follow("Row templates");
  await look("templates", "SQL that gives each");
  await page.locator(".item-text a").first().click();
  await press("Try it");
  await look("template", "The listing starts with");
  await open(owner, "Tools");
  await look("tools");
  await page.locator(".item-text a").first().click();
  await page.locator("#samples input").first().fill("e");
  await page.locator(".source-table summary").first().click();
  await press("Try it");
  await look("tool", "What the client gets");
  await fill("SQL", "SELECT nothing FROM nowhere");
  await page.getByText("Advanced").click();
  await press("Publish");
  await look("tool-refused", "Not saved.");

  await open(owner, "Prompts");
  await page.getByLabel("Select Uses what is gone").check();
  await page.getByText("Organise").click();
  await look("prompts");
  await follow("Overview");
  await look("overview", "In review");
  await open(owner, "Data");
  await page.waitForLoadState();
  await drop(page, "Prices.xlsx");
  await look("upload", "Check the upload");
  await press("Save");
  await look("upload-checklist", "Uploaded.");
  await open(owner, "Data");
  await page.waitForLoadState();
  await drop(page, "Staff.csv");
  await look("upload-asking", "day or the month first");
  await page.getByLabel("How are dates written?").selectOption("day-first");
  await sees("2021-02-01");
  await press("Save");
  await sees("New table");
  await look("table-new");
  await open(owner, "Data", "Connect a database");
  await fill("Address", "postgres://reader:secret@localhost/shop");
  await press("Test connection");
  await look("database", "the operator allows");
  const gone = join(lectern.directory, "gone.sqlite");
  copyFileSync(join(lectern.directory, "data/demo-shop.sqlite"), gone);
  lectern.run("source", "add", "warehouse", `sqlite:${gone}`, "--workspace", "demo-shop", "--writable");
  rmSync(gone);
  for (const section of ["Data", "Activity", "Settings"]) {
    await open(owner, section);
    await page.locator("main summary").evaluateAll((summaries) => summaries.forEach((summary) => summary.click()));
    await look(section.toLowerCase());
  }
  await open(reader, "Prompts");
  await inspect(reader, "member-prompts");
  await open(reader, "お客様への返信を丁寧な日本語で作成する");
  await inspect(reader, "member-prompt");
});

test("people and hosting", async (t) => {
  const lectern = install(t);
  const { base, link } = await lectern.serve("--sso-issuer", "http://127.0.0.1:9", "--sso-client-id", "unused", "--sso-name", "Example ID");
  const [browser, inspect] = [await launch(t), inspector(t)];
  const [owner, guest] = [await newPage(browser), await newPage(browser)];
  const { page, follow, fill, press } = owner;
  const look = async (name, shown, person = owner) => {
    await person.sees(shown);
    await inspect(person, name);
  };
  await setUp(owner, link);
  lectern.load("shop", AWKWARD);
  const client = await connect(t, `${base}/w/shop/mcp`, await makeToken(owner));
  await client.callTool({ name: "today", arguments: {} });
  await client.getPrompt({ name: "dangling" }).catch(() => {});

  await follow("Settings");
  await follow("Members");
  await fill("Email addresses", "ann@example.test, a.rather.long.address.of.someone@wholesale.subsidiary.example.test");
  await page.getByText("Limit what they reach").click();
  await page.getByLabel("support").check();
  await fill("Attributes", "region=EU");
  await press("Invite");
  await look("invited", "Send each person their link");
  await guest.page.goto(await page.locator("#new-links code").first().textContent());
  await look("invitation", "has invited", guest);
  await guest.fill("Password", PASSWORD);
  await guest.press("Accept invitation");
  await look("welcome", "Welcome.", guest);

  const metadata = { client_name: "Claude", redirect_uris: [`${base}/account`], token_endpoint_auth_method: "none" };
  const { client_id } = await (await fetch(`${base}/oauth/register`, { method: "POST", body: JSON.stringify(metadata) })).json();
  const code_verifier = "v".repeat(43);
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const consent = (more) => `${base}/oauth/authorize?${new URLSearchParams({ client_id, response_type: "code", code_challenge, code_challenge_method: "S256", ...more })}`;
  await guest.page.goto(consent({ resource: `${base}/w/other/mcp` }));
  await look("consent-refused", "not a member", guest);
  await guest.page.goto(consent({}));
  await look("consent-choice", "Connect Claude?", guest);
  await guest.page.goto(consent({ resource: `${base}/w/shop/mcp` }));
  await look("consent", "Connect Claude?", guest);
  await guest.press("Allow");
  await guest.page.waitForURL(/code=/);
  const code = new URL(guest.page.url()).searchParams.get("code");
  await fetch(`${base}/oauth/token`, { method: "POST", body: new URLSearchParams({ client_id, grant_type: "authorization_code", code, code_verifier }) });

  await follow("Collections");
  await look("collections", "Reached by");
  await page.getByRole("link", { name: "ann@example.test" }).click();
  await press("Make reset link");
  await look("member", "Send this to");
  await guest.page.goto(await page.locator("#reset-link code").textContent());
  await look("reset", "Choose a new password", guest);
  await page.goto(`${base}/w/shop/import`);
  await look("import", "Bring what you have");
  await drop(page, "Prompts.xlsx", "Partly scanned.pdf", "Locked.pdf");
  await look("import-preview", "Check the import");
  await follow("Connect");
  await follow("Connected apps");
  await look("apps", "Disconnect");
  lectern.run("workspace", "quota", "shop", "items=500", "bytes=1GiB");
  lectern.run("workspace", "suspend", "shop");
  await page.goto(`${base}/w/shop/settings/hosting`);
  await page.getByText("Claims and keys").click();
  await look("hosting", "Resume");
  while (!(await page.locator("#by-item").count())) await page.goto(`${base}/w/shop/activity/use`);
  await look("use", "Time to answer");
  await page.goto(`${base}/installation/accounts`);
  await look("accounts", "Counts in");
  await press("Sign out");
  await look("sign-in-with-provider", "Sign in with Example ID");
});
