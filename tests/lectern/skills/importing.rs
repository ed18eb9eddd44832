//! Tests the ways in which skills come in, and what a second edition does.

use serde_json::json;

use super::{DESCRIPTION, assert_says, awkward, below, folder, load, manifest, write, zip};
use crate::support::{Api, App, Engine};

on_both_stores!(
    unchanged_files_are_stored_once,
    a_skill_takes_the_place_of_the_prompt_that_it_once_gave
);

#[tokio::test]
async fn every_packing_gives_the_same_skill() {
    let app = App::new(Engine::Sqlite).await;
    let mut from_a_mac = below("returns/", &awkward());
    from_a_mac.extend(folder(&[
        ("__MACOSX/returns/._SKILL.md", b"x"),
        ("returns/.DS_Store", b"x"),
    ]));
    let from_windows = below("returns/", &awkward())
        .into_iter()
        .map(|(path, bytes)| (path.replace('/', "\\"), bytes));
    let archives = [
        ("returns.skill", zip(from_a_mac)),
        ("Flat (1).ZIP", zip(awkward())),
        ("windows.zip", zip(from_windows.collect())),
        ("main.zip", zip(below("repo-main/skills/other-name/", &awkward()))),
    ];
    let node = app.serve(&[]).await;
    let (client, editor) = (app.client(&node, &[]).await, app.member(&node, "editor", &[]).await);
    let preview = editor
        .upload(
            &editor.open("/w/demo/skills").await,
            "Check the files",
            archives[0].0,
            &archives[0].1,
        )
        .await;
    assert_eq!(
        editor.press(&preview, "Import and publish", &[]).await.path,
        "/w/demo/skills"
    );
    assert_eq!(load(&client, "returns").await, awkward());
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    for (name, bytes) in archives {
        app.write(name, &bytes);
        assert_says(&app.import_files(&[name]).await, &["0 added, 0 changed, 1 unchanged"]);
        let report: serde_json::Value = api
            .send_bytes("POST", "/demo/bundle", bytes)
            .await
            .json()
            .await
            .unwrap();
        assert_holds!(report, {"added": [], "changed": [], "unchanged": 1});
    }
}

#[tokio::test]
async fn a_folder_of_skills_leaves_out_what_is_not_theirs() {
    let app = App::new(Engine::Sqlite).await;
    let plain = folder(&[(
        "SKILL.md",
        manifest("one", "See references/gone.md and .env.").as_bytes(),
    )]);
    write(&app, "team/one", &plain);
    for junk in [
        ".env",
        ".git/config",
        "node_modules/x/SKILL.md",
        "scripts/__pycache__/x.pyc",
        "settings.local.json",
    ] {
        app.write(&format!("team/one/{junk}"), "secret");
    }
    app.write("team/one.zip", zip(plain.clone()));
    app.write("team/group/two/skill.md", manifest("two", "Two"));
    app.write("team/group/Bad_Name/SKILL.md", manifest("Bad_Name", "x"));
    app.write("team/group/Bad_Name/notes.md", "Never a loose document");
    app.write("team/docs/skill.md", "A page about skills");
    app.write("team/docs/README.md", "Read me");
    let printed = app.import_files(&["team"]).await;
    assert_says(
        &printed,
        &[
            "skipped team/one/.env",
            "\"Bad_Name\" cannot name a skill",
            "same name already",
            "name \".env\", which was left out",
            "does not have: references/gone.md",
        ],
    );
    let exported = app.exported().await;
    assert_holds!(exported, {"skills": [{"name": "two", "files": "$absent"}, {"name": "one", "files": "$absent"}], "resources": [{"name": "readme"}]});
    assert!(!exported.to_string().contains("secret"));
    assert_says(
        &app.import_files(&["team/one/SKILL.md", "--markdown", "prompts"]).await,
        &["added prompt one"],
    );
}

#[tokio::test]
async fn a_manifest_that_apps_could_not_read_is_mended() {
    let app = App::new(Engine::Sqlite).await;
    let clean = manifest("returns", "Größe");
    let utf16 = Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    let editions = [
        (format!("\n\n{clean}").into_bytes(), "moved to the first line"),
        (clean.replace("name: returns\n", "").into(), "had no name"),
        (clean.replace('\n', "\r").into(), "1 unchanged"),
        (utf16, "1 unchanged"),
    ];
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    for (bytes, remark) in editions {
        app.write("returns/SKILL.md", bytes);
        assert_says(&app.import_files(&["returns"]).await, &[remark]);
        assert_eq!(load(&client, "returns").await["SKILL.md"], clean.as_bytes());
    }
    app.write(
        "returns/SKILL.md",
        clean.replace(DESCRIPTION, "Use when: it\n  breaks\nargument-hint: [a] [b]"),
    );
    assert_says(&app.import_files(&["returns"]).await, &["put in quotes"]);
    assert_holds!(client.list("skills").await, {"skills": [{"frontmatter": {"description": "Use when: it breaks", "argument-hint": "[a] [b]"}}]});
    app.write("returns/SKILL.md", clean.replace(DESCRIPTION, &"é".repeat(1068)));
    assert_says(
        &app.import_files(&["returns"]).await,
        &["1 changed", "has 1068 characters"],
    );
}

async fn unchanged_files_are_stored_once(app: App) {
    let mut files = awkward();
    write(&app, "returns", &files);
    app.import_files(&["returns"]).await;
    let bodies = app.count("SELECT count(*) FROM bodies").await;
    files.remove("assets/logo.png");
    files.insert("guide.md".to_owned(), b"Second".to_vec());
    std::fs::remove_dir_all(app.path("returns")).unwrap();
    write(&app, "returns", &files);
    assert_says(&app.import_files(&["returns"]).await, &["changed skill returns"]);
    assert_eq!(app.count("SELECT count(*) FROM bodies").await, bodies + 1);

    // Another skill of the same name is added beside it, and its SKILL.md follows its new name.
    files.insert("guide.md".to_owned(), b"Theirs".to_vec());
    write(&app, "theirs", &files);
    assert_says(&app.import_files(&["theirs"]).await, &["added as returns-2"]);
    assert_eq!(app.count("SELECT count(*) FROM bodies").await, bodies + 2);
    let node = app.serve(&[]).await;
    let client = app.client(&node, &[]).await;
    let renamed = String::from_utf8(files["SKILL.md"].clone())
        .unwrap()
        .replace("'returns'", "returns-2");
    assert_eq!(load(&client, "returns-2").await["SKILL.md"], renamed.as_bytes());

    let editor = app.member(&node, "editor", &[]).await;
    let path = editor.open_item("skills", "returns").await.path;
    editor.fill(&format!("{path}/history"), "Restore", &[]).await;
    assert_eq!(load(&client, "returns").await, awkward());
}

async fn a_skill_takes_the_place_of_the_prompt_that_it_once_gave(app: App) {
    app.write("skills/fix/SKILL.md", manifest("fix", "Fix $ARGUMENTS"));
    app.write("skills/own/SKILL.md", manifest("own", "The skill"));
    app.import_files(&["skills/fix", "--markdown", "prompts"]).await;
    let mut prompt = app.exported().await["prompts"][0].clone();
    prompt["collections"] = json!(["shop"]);
    app.import(&format!("prompts: [{prompt}, {{name: own, text: Written here}}]"))
        .await;
    app.write("skills/fix/SKILL.md", manifest("fix", "Mend $ARGUMENTS"));
    assert_says(
        &app.import_files(&["skills"]).await,
        &["trashed prompt fix", "1 trashed", "both named own"],
    );
    let node = app.serve(&[]).await;
    let shop = app.client(&node, &["--collection", "shop"]).await;
    assert_eq!(shop.said("fix", json!({"arguments": "it"})).await, "Mend it");
}

#[tokio::test]
async fn a_manifest_by_itself_keeps_the_other_files() {
    let app = App::new(Engine::Sqlite).await;
    write(
        &app,
        "one",
        &folder(&[("SKILL.md", manifest("one", "Old").as_bytes()), ("guide.md", b"Guide")]),
    );
    app.import_files(&["one"]).await;
    app.write("one/SKILL.md", manifest("one", "New"));
    app.import_files(&["one/SKILL.md"]).await;
    assert_holds!(app.exported().await, {"skills": [{"text": "~New", "files": [{"text": "Guide"}]}]});
}

#[tokio::test]
async fn large_files_that_are_not_imported_do_not_count() {
    let app = App::new(Engine::Sqlite).await;
    let noise = Vec::from_iter((0..20_000).map(|_| rand::random::<u8>()));
    app.write("team/backup.zip", zip(folder(&[("data.bin", &noise)])));
    app.write("team/docs/skill.md", "A page about skills");
    app.write("team/docs/video.mp4", &noise);
    app.write("team/one/SKILL.md", manifest("one", "One"));
    app.write("team/one/.cache.db", &noise);
    assert_says(
        &app.import_files(&["team", "--max-upload-bytes", "10000"]).await,
        &["2 added", "backup.zip: it holds no SKILL.md"],
    );
}
