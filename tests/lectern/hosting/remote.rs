//! Tests that `import`, `export` and `check` do through a server what they do on the store.

use serde_json::json;

use super::assert_says;
use crate::support::{App, Engine, Model, Node};

/// A machine with no access to the server's store.
struct Runner {
    machine: App,
    server: String,
    token: String,
}

impl Runner {
    async fn of(app: &App, node: &Node, role: &str) -> Self {
        let token = app.token("demo", role, &["--manage", "--role", role]).await;
        Self {
            machine: App::on(None),
            server: node.base.clone(),
            token,
        }
    }

    async fn run(&self, folder: &str, arguments: &[&str]) -> (bool, String) {
        let mut command = self
            .machine
            .command(&[arguments, &["--workspace", "demo", "--server", &self.server]].concat());
        let output = command
            .current_dir(self.machine.path(folder))
            .env("LECTERN_TOKEN", &self.token)
            .output()
            .await
            .unwrap();
        assert!(!self.machine.path("data").exists());
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat())
                .unwrap()
                .trim()
                .to_owned(),
        )
    }
}

#[tokio::test]
async fn files_go_in_and_come_out_as_they_do_on_the_store() {
    let (served, local) = (App::new(Engine::Sqlite).await, App::new(Engine::Sqlite).await);
    let node = served.serve(&[]).await;
    let runner = Runner::of(&served, &node, "developer").await;
    for machine in [&runner.machine, &local] {
        machine.write("team.yaml", "format: 1\nbundle: team\nprompts: [{name: a, text: One}]");
        machine.write("guides/staff/leave.md", "# Leave\nAsk first.");
        machine.write("guides/.git/config", "x");
        machine.write("notes.md", "# Notes\nKept apart.");
        machine.write(
            "skills/tidy/SKILL.md",
            "---\nname: tidy\ndescription: Tidies.\n---\nRun run.sh.",
        );
        machine.write("skills/tidy/run.sh", "true");
        machine.write("lone/SKILL.md", "---\ndescription: Stands alone.\n---\nDo it.");
        machine.write("bad.yaml", "format: 1\ntools: [{name: t, sql: SELEKT}]");
    }
    for (folder, arguments) in [
        ("", &["team.yaml", "guides", "skills", "notes.md", "--dry-run"][..]),
        ("", &["team.yaml", "guides", "skills", "notes.md"]),
        ("", &["./guides", "./notes.md"]),
        ("guides", &["."]),
        ("lone", &["SKILL.md"]),
        ("lone", &["./SKILL.md"]),
        ("skills/tidy", &["."]),
        ("", &["team.yaml", "--prune"]),
    ] {
        let arguments = [&["import"], arguments].concat();
        let mut command = local.command(&[&arguments[..], &["--workspace", "demo"]].concat());
        let output = command.current_dir(local.path(folder)).output().await.unwrap();
        let expected = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(
            runner.run(folder, &arguments).await,
            (true, expected.trim().to_owned()),
            "{arguments:?}"
        );
    }
    let (is_done, said) = runner.run("", &["import", "bad.yaml"]).await;
    assert!(!is_done && said.contains("SELEKT"), "{said}");
    runner.machine.write("old.yaml", "format: 9\nprompts: []");
    assert_holds!(
        json!(runner.run("", &["import", "team.yaml", "old.yaml"]).await),
        [false, "~old.yaml: format"]
    );

    runner.run("", &["export", "all.json"]).await;
    let exported: serde_json::Value =
        serde_json::from_slice(&std::fs::read(runner.machine.path("all.json")).unwrap()).unwrap();
    assert_eq!(exported, local.exported().await);
    runner.run("", &["export", "--skills", "out"]).await;
    assert_eq!(std::fs::read(runner.machine.path("out/tidy/run.sh")).unwrap(), b"true");

    let stranger = Runner {
        token: "wrong".to_owned(),
        ..runner
    };
    assert_holds!(json!(stranger.run("", &["export", "-"]).await), [false, "~token"]);
}

#[tokio::test]
async fn check_fails_when_an_example_does() {
    let app = App::new(Engine::Sqlite).await;
    let items =
        "prompts: [{name: plain, text: x}, {name: greet, text: Hello, examples: [{name: Kind, contains: [hello]}]}]";
    let (_model, (node, _)) = (Model::of(&app).await, app.start(items).await);
    let runner = Runner::of(&app, &node, "editor").await;
    assert_holds!(
        json!(runner.run("", &["check"]).await),
        [true, "~ok   greet (published): Kind"]
    );

    app.import_files(&[&app.bundle(&items.replace("text: Hello", "text: Go away")), "--draft"])
        .await;
    let (has_passed, said) = runner.run("", &["check"]).await;
    assert!(!has_passed);
    assert_says(&said, &["FAIL greet (draft): Kind", "now fails"]);
}
