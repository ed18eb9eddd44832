import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

export const BINARY = process.env.LECTERN_TEST_BINARY;
assert(BINARY, "LECTERN_TEST_BINARY must be the path of the lectern binary");
export const PASSWORD = "correct horse";
export const PINNED = { versionNegotiation: { mode: { pin: "2026-07-28" } } };

/** If this names a Postgres server, each installation keeps its store there instead of in SQLite. */
const STORE_SERVER = process.env.LECTERN_TEST_STORE_SERVER;

const psql = (url, sql) => execFileSync("psql", ["--no-psqlrc", "--quiet", "--command", sql, url]);

/** Creates an installation that is removed when the test ends. */
export function install(t) {
  const directory = mkdtempSync(join(tmpdir(), "lectern-"));
  const env = { ...process.env, LECTERN_DATA_DIR: join(directory, "data") };
  const [servers, database] = [[], `lectern_test_${randomBytes(8).toString("hex")}`];
  if (STORE_SERVER) {
    psql(STORE_SERVER, `CREATE DATABASE ${database}`);
    env.LECTERN_DATABASE_URL = Object.assign(new URL(STORE_SERVER), { pathname: database }).href;
  }
  t.after(() => {
    servers.forEach((server) => server.kill("SIGKILL"));
    if (STORE_SERVER) psql(STORE_SERVER, `DROP DATABASE ${database} WITH (FORCE)`);
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  });
  const run = (...words) => execFileSync(BINARY, words, { env, input: PASSWORD, encoding: "utf8" }).trim();
  return {
    directory,
    env,
    run,
    endSignIns() {
      const sql = "UPDATE web_sessions SET expires_at = 0";
      if (STORE_SERVER) psql(env.LECTERN_DATABASE_URL, sql);
      else onSqlite(join(directory, "data/lectern.db"), sql);
    },
    load(workspace, bundle) {
      const file = join(directory, "bundle.json");
      writeFileSync(file, JSON.stringify({ format: 1, ...bundle }));
      run("import", "--workspace", workspace, file);
    },
    /** Starts a server. Returns its address, its public origin, and the set-up or sign-in link that it prints. */
    async serve(...flags) {
      const server = spawn(BINARY, ["serve", "--listen", "127.0.0.1:0", ...flags], { env, stdio: ["ignore", "pipe", "inherit"] });
      servers.push(server);
      let address;
      for await (const line of createInterface(server.stdout)) {
        address ??= line.split(" ").at(-1);
        if (line.includes("http://")) return { address, base: new URL(line.trim()).origin, link: line.trim() };
      }
      assert.fail("the server ended");
    },
  };
}

export function onSqlite(file, sql) {
  const database = new DatabaseSync(file);
  database.exec(`PRAGMA busy_timeout = 10000; ${sql}`);
  database.close();
}

/** Connects the official MCP client with revision 2026-07-28. */
export async function connect(t, url, token) {
  const client = new Client({ name: "test", version: "1" }, PINNED);
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
  t.after(() => client.close());
  return client;
}

/** Resolves with the next notification of a kind. `kind` is a method, or a schema for the 1.x client. */
export function hear(client, kind) {
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("no notification came")), 30_000).unref();
    client.setNotificationHandler(kind, resolve);
  });
}

function findProgram(variable, ...names) {
  const candidates = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  return process.env[variable] ?? candidates.find(existsSync) ?? assert.fail(`put ${names[0]} on the PATH, or name it in ${variable}`);
}

export async function launch(t) {
  const browser = await chromium.launch({ executablePath: findProgram("LECTERN_TEST_CHROMIUM", "chromium", "chromium-browser") });
  t.after(() => browser.close());
  return browser;
}

/** Launches Firefox through Puppeteer, since Playwright works only with its own patched build. */
export async function launchFirefox(t) {
  const browser = await puppeteer.launch({ browser: "firefox", executablePath: findProgram("LECTERN_TEST_FIREFOX", "firefox-esr", "firefox") });
  t.after(() => browser.close());
  return browser;
}

/** Opens a page in a new browser session. `errors` collects its console errors, including CSP violations. */
export async function newPage(browser, options = {}) {
  const page = await (await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options })).newPage();
  const errors = [];
  page.setDefaultTimeout(Number(process.env.LECTERN_TEST_PATIENCE_MS ?? 60_000));
  page.on("pageerror", (error) => errors.push(error.message));
  // Ignore the 4xx statuses of rejected forms, which the browser logs as errors.
  page.on("console", (message) => message.type() === "error" && !/status of (401|409|422)/.test(message.text()) && errors.push(message.text()));
  return {
    page,
    errors,
    fill: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    follow: (name) => page.getByRole("link", { name, exact: true }).click(),
    sees: (text) => page.getByText(text).first().waitFor(),
  };
}

/** Creates a member of a workspace, and signs them in with a browser session of their own. */
export async function member(lectern, browser, base, role, { name = role, workspace = "shop", ...options } = {}) {
  const email = `${name}@example.test`;
  lectern.run("user", "create", email, "--password-stdin", "--workspace", workspace, "--role", role);
  const person = await newPage(browser, options);
  await person.page.goto(base);
  await signIn(person, email);
  await person.page.getByRole("navigation", { name: "Workspace" }).waitFor();
  return person;
}

export async function signIn(person, email) {
  await person.fill("Email", email);
  await person.fill("Password", PASSWORD);
  await person.press("Sign in");
}

/** Drops files on the page, as from a file manager. Each is a name in `tests/files`, or a name and a text. */
export const drop = (page, ...files) => dropOn(page.locator("main"), ...files);

export async function dropOn(target, ...files) {
  const read = (file) => (Array.isArray(file) ? [file[0], [...Buffer.from(file[1])]] : [file, [...readFileSync(join(import.meta.dirname, "../files", file))]]);
  const dataTransfer = await target.page().evaluateHandle((files) => {
    const transfer = new DataTransfer();
    files.forEach(([name, bytes]) => transfer.items.add(new File([new Uint8Array(bytes)], name)));
    return transfer;
  }, files.map(read));
  await target.page().waitForLoadState();
  await target.dispatchEvent("drop", { dataTransfer });
}

/** Opens the set-up link and makes the operator, with the workspace `shop`. */
export async function setUp(person, link) {
  await person.page.goto(link);
  await person.fill("Email", "owner@example.test");
  await person.fill("Password", PASSWORD);
  await person.fill("Workspace name", "Shop");
  await person.press("Get started");
  await person.sees("Lectern is ready.");
}

export async function makeToken(person) {
  await person.follow("Connect");
  await person.fill("Token name", "Test client");
  await person.press("Create token");
  return person.page.locator("#new-token code").textContent();
}
