// Tests that an invited person can connect the official client by OAuth, directly and through nginx under a prefix.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

import { PASSWORD, PINNED, connect, hear, install, launch, makeToken, newPage, setUp, signIn } from "./support.js";

async function listening(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

/** Runs nginx with the configuration from docs/installing.md. */
async function behindNginx(t, lectern, flags) {
  const placeholder = await listening();
  const { port } = placeholder.address();
  const root = `http://127.0.0.1:${port}/lectern`;
  const { address, link } = await lectern.serve("--public-url", root, "--trusted-proxy", "127.0.0.1", ...flags);
  const [, location] = readFileSync(join(import.meta.dirname, "../../docs/installing.md"), "utf8").match(/```nginx([^`]*)```/);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`).join(" ");
  const server = `server { listen 127.0.0.1:${port}; ${location.replace("127.0.0.1:8700", address)} }`;
  writeFileSync(join(lectern.directory, "nginx.conf"), `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${folders} ${server} }`);
  await once(placeholder.close(), "close");
  const nginx = spawn("/usr/sbin/nginx", ["-p", lectern.directory, "-c", "nginx.conf", "-e", "stderr"], { stdio: ["ignore", "ignore", "inherit"] });
  t.after(() => nginx.kill("SIGKILL"));
  // nginx writes its pid file once it has bound the port.
  while (!existsSync(join(lectern.directory, "nginx.pid"))) {
    assert.equal(nginx.exitCode, null, "nginx ended");
    await pause(20);
  }
  return { root, link };
}

async function directly(_t, lectern, flags) {
  const { base, link } = await lectern.serve(...flags);
  return { root: base, link };
}

/** Makes an OAuth provider for the client that keeps its state in memory. */
function memory(redirectUrl, method, page) {
  const kept = { tokens: [], visits: 0 };
  const provider = {
    redirectUrl,
    clientMetadata: { client_name: "Notes", redirect_uris: [redirectUrl], token_endpoint_auth_method: method, grant_types: ["authorization_code", "refresh_token"] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens.at(-1),
    saveTokens: (tokens) => void kept.tokens.push(tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (state) => void (kept.discovery = state),
    redirectToAuthorization: async (url) => {
      kept.visits += 1;
      await page.goto(url.href);
    },
  };
  return { kept, provider };
}

for (const [start, method] of [[directly, "none"], [behindNginx, "client_secret_basic"]]) {
  test(`${start.name}, as a client with the method ${method}`, async (t) => {
    const lectern = install(t);
    const { root, link } = await start(t, lectern, ["--access-token-seconds", "3"]);
    const browser = await launch(t);
    const [owner, invited, ann] = [await newPage(browser), await newPage(browser), await newPage(browser)];
    const strayed = [];
    owner.page.on("response", (response) => (response.url().startsWith(root) && response.status() < 400) || strayed.push(response.url()));
    await setUp(owner, link);
    lectern.load("shop", { tools: [{ name: "me", sql: "SELECT :caller_email", returns: "value" }], prompts: [{ name: "hello", text: "Hello" }] });
    const endpoint = `${root}/w/shop/mcp`;

    const listener = await connect(t, endpoint, await makeToken(owner));
    await listener.listen({ promptsListChanged: true });
    const heard = hear(listener, "notifications/prompts/list_changed");
    await owner.follow("Prompts");
    await owner.follow("hello");
    await owner.fill("Message", "Good day, {{name}}");
    await owner.page.getByLabel("name", { exact: true }).first().waitFor();
    await owner.press("Publish");
    await heard;

    await owner.follow("Settings");
    await owner.follow("Members");
    await owner.fill("Email addresses", "ann@example.test");
    await owner.press("Invite");
    await invited.page.goto(await owner.page.locator("#new-links code").textContent());
    await invited.fill("Password", PASSWORD);
    await invited.press("Accept invitation");
    await invited.sees("Welcome.");

    const app = await listening((_request, response) => response.end("Back in the app"));
    t.after(() => app.close().closeAllConnections());
    const { kept, provider } = memory(`http://127.0.0.1:${app.address().port}/callback`, method, ann.page);
    const [transport, newClient] = [() => new StreamableHTTPClientTransport(new URL(endpoint), { authProvider: provider }), () => new Client({ name: "test", version: "1" }, PINNED)];
    const first = transport();
    await assert.rejects(newClient().connect(first), UnauthorizedError);
    await signIn(ann, "ann@example.test");
    await ann.sees(`127.0.0.1:${app.address().port}`);
    await ann.press("Allow");
    await ann.sees("Back in the app");
    await first.finishAuth(new URL(ann.page.url()).searchParams);
    const client = newClient();
    await client.connect(transport());
    t.after(() => client.close());
    const whoAmI = async () => (await client.callTool({ name: "me", arguments: {} })).structuredContent;
    assert.equal(await whoAmI(), "ann@example.test");

    const earlier = kept.tokens.at(-1);
    await pause(3100);
    assert.equal(await whoAmI(), "ann@example.test");
    assert.notEqual(kept.tokens.at(-1).refresh_token, earlier.refresh_token);
    assert.equal(kept.visits, 1);

    await invited.follow("Connect");
    await invited.follow("Connected apps");
    invited.page.on("dialog", (dialog) => dialog.accept());
    await invited.press("Disconnect");
    await invited.sees("App disconnected.");
    await assert.rejects(whoAmI());
    assert.deepEqual([strayed, owner.errors, invited.errors, ann.errors].flat(), []);
  });
}
