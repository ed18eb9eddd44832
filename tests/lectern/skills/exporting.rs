//! Tests that a skill comes out as it went in: as a folder, an archive, a part of a bundle, or a part of a backup.

use super::{assert_says, awkward, below, is_executable, load, manifest, read, unzip, write};
use crate::support::{Api, App, Engine};

on_both_stores!(every_way_out_gives_the_same_bytes);

const EXPORT: [&str; 5] = ["export", "--workspace", "demo", "--skills", "out"];

async fn every_way_out_gives_the_same_bytes(app: App) {
    write(&app, "returns", &awkward());
    app.import_files(&["returns"]).await;
    assert_says(&app.run(&EXPORT).await, &["Wrote 1 skill to"]);
    assert_eq!(read(&app, "out"), below("returns/", &awkward()));
    assert!(is_executable(&app, "out/returns/scripts/run") && !is_executable(&app, "out/returns/guide.md"));

    let node = app.serve(&[]).await;
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    let archive = api
        .send_bytes("GET", "/demo/skills/returns/archive", Vec::new())
        .await
        .bytes()
        .await
        .unwrap();
    assert_eq!(unzip(&archive), below("returns/", &awkward()));
    let member = app.member(&node, "member", &[]).await;
    let page = member.open_item("skills", "returns").await;
    let (headers, downloaded) = member.download(&page.link("Download as a zip")).await;
    assert_eq!(
        (downloaded, headers["content-disposition"].to_str().unwrap()),
        (archive.to_vec(), "attachment; filename*=UTF-8''returns.zip")
    );
    assert_eq!(
        member.download(&page.link("assets/latin 1 #2 (50%).txt")).await.1,
        b"caf\xe9"
    );

    let item = api.get("/demo/skills/returns").await;
    assert_holds!(api.having_seen(&item).done("PUT", "/demo/skills/returns", &item.body["definition"]).await, {"effect": "unchanged"});
    app.write("returns.zip", archive);
    for (number, file) in ["all.yaml", "all.json", "returns.zip"].into_iter().enumerate() {
        let workspace = format!("copy{number}");
        if !file.ends_with(".zip") {
            app.run(&["export", "--workspace", "demo", file]).await;
        }
        app.run(&["workspace", "create", &workspace]).await;
        app.run(&["import", "--workspace", &workspace, file]).await;
        app.run(&["export", "--workspace", &workspace, "--skills", &workspace])
            .await;
        assert_eq!(read(&app, &workspace), below("returns/", &awkward()), "{file}");
        assert!(
            is_executable(&app, &format!("{workspace}/returns/scripts/run")),
            "{file}"
        );
    }

    app.run(&["backup", "all.backup"]).await;
    let restored = App::empty(app.engine()).await;
    restored.write("data/secret.key", std::fs::read(app.path("data/secret.key")).unwrap());
    restored
        .run(&["restore", app.path("all.backup").to_str().unwrap()])
        .await;
    let node = restored.serve(&[]).await;
    assert_eq!(load(&restored.client(&node, &[]).await, "returns").await, awkward());
}

#[tokio::test]
async fn exporting_again_updates_a_folder_and_loses_nothing() {
    let app = App::new(Engine::Sqlite).await;
    let edition =
        |text: &str, files: &str| format!("skills: [{{name: s, description: D, text: {text}, files: [{files}]}}]");
    app.import(&edition("One", "{path: old/a.py, text: A}, {path: b.md, text: B}"))
        .await;
    app.run(&EXPORT).await;
    for own in ["out/s/mine.txt", "out/s/node_modules/x.js", "out/theirs/SKILL.md"] {
        app.write(own, "Not Lectern's");
    }
    app.write("out/s/copy.md", "B");
    app.import(&edition("Two", "{path: old, text: A}, {path: b.md, text: C}"))
        .await;
    let printed = app.run(&EXPORT).await;
    assert!(
        printed.contains("mine.txt is no part") && !printed.contains("x.js"),
        "{printed}"
    );
    let files = read(&app, "out");
    assert_eq!(
        Vec::from_iter(files.keys()),
        [
            "s/SKILL.md",
            "s/b.md",
            "s/copy.md",
            "s/mine.txt",
            "s/node_modules/x.js",
            "s/old",
            "theirs/SKILL.md"
        ]
    );
    assert_eq!(files["s/b.md"], b"C");

    app.import(&edition("Three", "{path: b.md, text: D}")).await;
    app.write("out/s/b.md", "Edited on disk");
    let before = read(&app, "out");
    assert_says(
        &app.refused(&EXPORT).await,
        &["b.md has changes that the workspace lacks"],
    );
    assert_eq!(read(&app, "out"), before);
    std::fs::remove_dir_all(app.path("out/s")).unwrap();
    std::os::unix::fs::symlink(app.path("out/theirs"), app.path("out/s")).unwrap();
    assert_says(&app.refused(&EXPORT).await, &["is a link"]);
}

#[tokio::test]
async fn an_included_document_survives_a_trip_through_a_folder() {
    let app = App::new(Engine::Sqlite).await;
    let policy = |text: &str| format!("resources: [{{name: policy, uri: 'docs://policy', text: {text}}}]");
    app.write("src/s/SKILL.md", manifest("s", "One"));
    app.import_files(&["src/s"]).await;
    app.import(&format!(
        "{}\nskills: [{{name: s, description: D, files: [{{path: p.md, document: policy}}]}}]",
        policy("Old")
    ))
    .await;
    app.run(&EXPORT).await;
    assert_eq!(read(&app, "out/s")["p.md"], b"Old");
    app.import(&policy("New")).await;
    for folder in ["out/s", "src/s"] {
        app.import_files(&[folder]).await;
        assert_holds!(app.exported().await, {"skills": [{"files": [{"path": "p.md", "document": "policy"}]}]});
    }
    app.write("out/s/p.md", "Its own now");
    app.import_files(&["out/s"]).await;
    assert_holds!(app.exported().await, {"skills": [{"files": [{"text": "Its own now", "document": "$absent"}]}]});
}
