//! Runs the commands of `docs/hosting.md` in order, and compares what they print with what the page shows.

use std::path::Path;

use serde_json::Value;

use crate::support::{App, Engine, holds};

#[tokio::test]
async fn the_commands_of_the_page_give_what_it_shows() {
    let (app, mut node) = (App::empty(Engine::Sqlite).await, None);
    let folder = Path::new(env!("CARGO_BIN_EXE_lectern")).parent().unwrap();
    let search_path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let blocks = regex::Regex::new(r"(?ms)^```(sh|json)\n(.*?)^```").unwrap();
    let (mut printed, mut comparisons) = (String::new(), 0);
    app.write("variables", "");

    for (_, [language, block]) in blocks
        .captures_iter(include_str!("../../../docs/hosting.md"))
        .map(|found| found.extract())
    {
        if language == "json" {
            let start = printed.trim_end().rfind('\n').map_or(0, |end| end + 1);
            let last = serde_json::Deserializer::from_str(&printed[start..])
                .into_iter::<Value>()
                .last();
            let last = last
                .and_then(Result::ok)
                .unwrap_or_else(|| panic!("no JSON in {printed}"));
            assert!(
                holds(&last, &serde_json::from_str(block).unwrap()),
                "wanted {block}\ngot {last}"
            );
            comparisons += 1;
        } else if let Some(flags) = block.trim().strip_prefix("lectern serve") {
            node = Some(app.serve(&Vec::from_iter(flags.split_whitespace())).await);
        } else {
            let address = node.as_ref().map_or("", |node| node.base.trim_start_matches("http://"));
            // Each block has a shell of its own, which hands its variables and functions on to the next.
            let block = block.replace("127.0.0.1:8700", address);
            let script = format!("set -a; source ./variables\n{block}\n{{ export -p; declare -f; }} > variables");
            let mut shell = app.program("bash");
            shell
                .args(["-ec", &script])
                .env("PATH", &search_path)
                .env("no_proxy", "127.0.0.1");
            let output = shell.output().await.unwrap();
            assert!(output.status.success(), "{block}\n{output:?}");
            printed = String::from_utf8(output.stdout).unwrap();
        }
    }
    assert!(comparisons >= 3);
}
