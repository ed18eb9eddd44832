//! Instructions for connecting each known MCP client to a workspace.

use serde_json::json;

use crate::protocol::Revision;

pub struct ClientSetup {
    pub app: &'static str,
    pub steps: &'static str,
    pub snippet: String,
}

/// Returns the instructions for each app. Without a token, they rely on the app to have its user sign in.
pub fn recipes(name: &str, endpoint: &str, token: Option<&str>, anonymous: bool) -> Vec<ClientSetup> {
    // The config files of Cursor and VS Code belong to a project and are often committed, so they must not hold the
    // token. Each app gets it in its own way instead.
    let mut cursor = json!({"mcpServers": {name: {"url": endpoint}}});
    let mut vs_code = json!({"servers": {name: {"type": "http", "url": endpoint}}});
    let mut header_flag = String::new();
    let mut bridge = vec!["-y".to_owned(), "mcp-remote".to_owned(), endpoint.to_owned()];
    bridge.extend(endpoint.starts_with("http:").then(|| "--allow-http".to_owned()));
    if let Some(token) = token {
        header_flag = format!(" --header \"Authorization: Bearer {token}\"");
        bridge.extend(["--header".to_owned(), format!("Authorization: Bearer {token}")]);
        cursor["mcpServers"][name]["headers"] = json!({"Authorization": "Bearer ${env:LECTERN_TOKEN}"});
        let input = format!("{name}-token");
        vs_code["servers"][name]["headers"] = json!({"Authorization": format!("Bearer ${{input:{input}}}")});
        let description = format!("The Lectern token for {name}");
        vs_code["inputs"] =
            json!([{"type": "promptString", "id": input, "description": description, "password": true}]);
    }
    let (cursor_steps, vs_code_steps) = match token {
        Some(_) => (
            "Add this to .cursor/mcp.json. Put the token in the environment variable LECTERN_TOKEN, and start Cursor again.",
            "Add this to .vscode/mcp.json. VS Code asks for the token once, and keeps it outside the project.",
        ),
        None => ("Add this to .cursor/mcp.json.", "Add this to .vscode/mcp.json."),
    };
    let codex = format!("codex mcp add {name} --url {endpoint}");
    let recipe = |app, steps, snippet| ClientSetup { app, steps, snippet };
    vec![
        match token {
            None => recipe(
                "Claude",
                "Open Settings, then Connectors, choose Add custom connector, and paste this address.",
                endpoint.to_owned(),
            ),
            Some(_) => recipe(
                "Claude",
                "In Claude Desktop open Settings, then Developer, then Edit Config, and add this. It needs Node.js.",
                format!(
                    "{:#}",
                    json!({"mcpServers": {name: {"command": "npx", "args": bridge}}})
                ),
            ),
        },
        recipe(
            "Claude Code",
            "Run this in a terminal.",
            format!("claude mcp add --transport http {name} {endpoint}{header_flag}"),
        ),
        recipe(
            "ChatGPT",
            "Turn on developer mode in its settings, add a connector with OAuth as its authentication, and paste this \
             address.",
            endpoint.to_owned(),
        ),
        match token {
            None => recipe(
                "Codex",
                "Run this in a terminal. If you need to sign in, it opens a browser.",
                codex,
            ),
            Some(_) => recipe(
                "Codex",
                "Run this in a terminal. Put the token in the environment variable LECTERN_TOKEN, and start Codex again.",
                format!("{codex} --bearer-token-env-var LECTERN_TOKEN"),
            ),
        },
        recipe(
            "Gemini CLI",
            match token {
                None => {
                    "Run this in a terminal. To sign in, start Gemini CLI and type /mcp auth, followed by the server's name."
                }
                Some(_) => "Run this in a terminal.",
            },
            // The default scope would put the token in a file of the project.
            format!("gemini mcp add --scope user --transport http{header_flag} {name} {endpoint}"),
        ),
        recipe("Cursor", cursor_steps, format!("{cursor:#}")),
        recipe("VS Code", vs_code_steps, format!("{vs_code:#}")),
        recipe(
            "curl",
            "Run this in a terminal to list the prompts.",
            Revision::LATEST.curl_example(endpoint, token.or((!anonymous).then_some("YOUR_TOKEN"))),
        ),
    ]
}
