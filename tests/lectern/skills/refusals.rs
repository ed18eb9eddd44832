//! Tests that a bad skill is refused with its cause, and that nothing of it is stored.

use std::io::{Cursor, Write};

use serde_json::json;

use super::{DESCRIPTION, Folder, assert_says, below, folder, manifest, write, zip};
use crate::support::{Api, App, Engine, Reply};

fn with(files: &[(&str, &[u8])]) -> Folder {
    let mut all = folder(&[("SKILL.md", manifest("s", "x").as_bytes()), ("fine.md", b"x")]);
    all.extend(folder(files));
    all
}

fn with_manifest(text: String) -> Folder {
    with(&[("SKILL.md", text.as_bytes())])
}

fn with_count(count: usize) -> Folder {
    with(&[])
        .into_iter()
        .chain((2..count).map(|n| (format!("{n}.md"), Vec::new())))
        .collect()
}

fn with_size(bytes: usize) -> Folder {
    let used: usize = with(&[]).values().map(Vec::len).sum();
    with(&[("big.bin", &vec![0; bytes - used])])
}

async fn assert_nothing_is_stored(app: &App) {
    assert_eq!(
        app.count("SELECT (SELECT count(*) FROM items) + (SELECT count(*) FROM bodies)")
            .await,
        0
    );
}

#[tokio::test]
async fn a_folder_or_an_archive_that_breaks_a_rule() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&[]).await;
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    let names = [
        "Upper",
        "under_score",
        "-start",
        "end-",
        "two--hyphens",
        "größe",
        &"x".repeat(65),
    ];
    let mut cases = Vec::from_iter(names.map(|name| (with_manifest(manifest(name, "x")), "cannot name a skill")));
    cases.extend([
        (with_manifest("No front matter".to_owned()), "between two lines of ---"),
        (with_manifest("---\nname: s\n---\nx".to_owned()), "needs a description"),
        (
            with_manifest(manifest("s", "x").replace(DESCRIPTION, &"d".repeat(1537))),
            "shorten it to 1024",
        ),
        (
            with_manifest(manifest("s", "x").replace("name:", &format!("compatibility: {}\nname:", "c".repeat(501)))),
            "500 characters",
        ),
        (
            with_manifest(manifest("s", "x").replace("name:", "metadata:\n  a: [\nname:")),
            "not valid YAML",
        ),
        (with(&[("Fine.md", b"y")]), "differ only in letter case"),
        (with(&[("skill.md", b"y")]), "differ only in letter case"),
        (
            with(&[("Docs/a.md", b"y"), ("docs/b.md", b"y")]),
            "differ only in letter case",
        ),
        (
            with(&[("caf\u{e9}.md", b"y"), ("cafe\u{301}.md", b"y")]),
            "how an accent is stored",
        ),
        (with(&[("c:x.md", b"y")]), "a colon"),
        (with(&[("a\u{202e}dm.sh", b"y")]), "cannot be shown"),
        (with_count(513), "may have 512 files"),
        (with_size((16 << 20) + 1), "may have 16 MiB"),
    ]);
    for (number, (files, cause)) in cases.into_iter().enumerate() {
        write(&app, &format!("{number}/s"), &files);
        assert_says(
            &app.refused(&["import", "--workspace", "demo", &format!("{number}/s")])
                .await,
            &[cause],
        );
        let reply = Reply::read(
            api.send_bytes("POST", "/demo/bundle?fileName=s.zip", zip(below("s/", &files)))
                .await,
        )
        .await;
        assert_eq!(reply.status, 422, "{cause}");
        assert_says(&reply.text, &[cause]);
    }
    assert_nothing_is_stored(&app).await;
    for (name, files) in [("large", with_size(16 << 20)), ("many", with_count(512))] {
        write(&app, name, &files);
        assert_says(&app.import_files(&[name]).await, &["1 added"]);
    }
    let large = api.get("/demo/skills/s").await;
    assert_holds!(api.having_seen(&large).done("PUT", "/demo/skills/s", &large.body["definition"]).await, {"effect": "unchanged"});
}

#[tokio::test]
async fn links_and_archives_that_lie() {
    let app = App::new(Engine::Sqlite).await;
    write(&app, "linked", &with(&[]));
    app.write("secret.txt", "secret");
    std::os::unix::fs::symlink(app.path("secret.txt"), app.path("linked/notes.md")).unwrap();
    assert_says(
        &app.refused(&["import", "--workspace", "demo", "linked"]).await,
        &["\"notes.md\" is a link"],
    );

    let (mut linking, options) = (
        zip::ZipWriter::new(Cursor::new(Vec::new())),
        zip::write::SimpleFileOptions::default(),
    );
    linking.start_file("SKILL.md", options).unwrap();
    linking.write_all(manifest("s", "x").as_bytes()).unwrap();
    linking.add_symlink("notes.md", "../secret.txt", options).unwrap();
    let swelling = zip(with(&[("zeros", &vec![0; 3 << 20])]));
    let mut understated = swelling.clone();
    let size = (3_u32 << 20).to_le_bytes();
    while let Some(at) = understated.windows(4).position(|bytes| bytes == size) {
        understated[at..at + 4].copy_from_slice(&10_u32.to_le_bytes());
    }
    let cases = [
        (linking.finish().unwrap().into_inner(), "\"notes.md\" is a link"),
        (zip(with(&[("../out.md", b"x")])), "leaves the folder"),
        (zip(with(&[("a\\..\\..\\out.md", b"x")])), "leaves the folder"),
        (zip(with(&[("/etc/out.md", b"x")])), "leaves the folder"),
        (zip(with(&[("C:\\out.md", b"x")])), "leaves the folder"),
        (zip(with(&[("fine.md/below", b"x")])), "both a file and a folder"),
        (zip(folder(&[("readme.md", b"x")])), "holds no SKILL.md"),
        (swelling, "unpacks to more than one import takes"),
        (understated, "damaged"),
        (b"PK not an archive".to_vec(), "damaged"),
    ];
    for (bytes, cause) in cases {
        app.write("s.skill", bytes);
        let printed = app
            .refused(&[
                "import",
                "--workspace",
                "demo",
                "s.skill",
                "--max-upload-bytes",
                "1048576",
            ])
            .await;
        assert_says(&printed, &["s.skill", cause]);
    }
    assert_nothing_is_stored(&app).await;
}

#[tokio::test]
async fn a_definition_cannot_reach_outside_itself() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&[]).await;
    let api = Api::new(&node, &app.token("demo", "script", &["--manage"]).await);
    let cases = [
        (
            json!({"path": "../x", "text": ""}),
            "files[0].path",
            "leaves the skill's folder",
        ),
        (json!({"path": "a//b", "text": ""}), "files[0].path", "is empty"),
        (
            json!({"path": ".git/hooks/pre-commit", "text": ""}),
            "files[0].path",
            "belongs to git",
        ),
        (
            json!({"path": "SKILL.md", "text": ""}),
            "files[0].path",
            "holds the instructions",
        ),
        (json!({"path": "a"}), "files[0]", "one of text, blob and document"),
        (
            json!({"path": "a", "stored": {"hash": "x", "size": 1, "content": "text"}}),
            "files[0].stored",
            "unknown key",
        ),
    ];
    for (file, field, cause) in cases {
        let skill = json!({"name": "s", "description": DESCRIPTION, "files": [file]});
        let reply = api.send("PUT", "/demo/skills/s", &skill).await;
        assert_eq!(reply.status, 422);
        assert_says(&reply.text, &[field, cause]);
        assert_says(
            &app.import_refused(&format!("skills: [{skill}]")).await,
            &[field, cause],
        );
    }
    assert_nothing_is_stored(&app).await;
}
