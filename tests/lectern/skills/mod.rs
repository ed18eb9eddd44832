//! Tests skills: how they come in and go out, how apps get them, and their editor.

mod editing;
mod exporting;
mod importing;
mod library;
mod refusals;
mod serving;

use std::{collections::BTreeMap, io::Read, os::unix::fs::PermissionsExt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{App, Client};

/// The files of a skill, by their paths.
type Folder = BTreeMap<String, Vec<u8>>;

const DESCRIPTION: &str = "Handles a return or a refund. Use it when a customer wants to send something back.";

fn manifest(name: &str, instructions: &str) -> String {
    format!("---\nname: {name}\ndescription: {DESCRIPTION}\n---\n\n{instructions}\n")
}

fn folder(files: &[(&str, &[u8])]) -> Folder {
    files
        .iter()
        .map(|(path, bytes)| ((*path).to_owned(), bytes.to_vec()))
        .collect()
}

/// A skill with every kind of file that is easy to damage on the way.
fn awkward() -> Folder {
    let manifest = "---\r\n# Ours\r\nlicense: MIT\r\ndescription: >\r\n  Handles returns:\r\n  all of them.\r\nname: 'returns'\r\n\
                    metadata:\r\n  version: \"1.10\"\r\n  tags: [a, 2, yes]\r\n---\r\nRead GUIDE.md, at $1 for {{one}}.  \r\n\r\n";
    folder(&[
        ("SKILL.md", manifest.as_bytes()),
        (
            "guide.md",
            "\u{feff}# Guide \r\n\tmixed\nends\r\u{85}\u{2028}".as_bytes(),
        ),
        ("assets/logo.png", b"\x89PNG\0\xff\xfe"),
        ("assets/latin 1 #2 (50%).txt", b"caf\xe9"),
        ("assets/nul.txt", b"a\0b"),
        ("scripts/__init__.py", b""),
        ("scripts/run", b"#!/bin/sh\ntouch ran\n"),
        ("scripts/types.ts", b"  export {};\n\n\n"),
        ("références/größe.md", b"null"),
        ("nested/SKILL.md", b"---\nname: nested\ndescription: Inner\n---\n"),
        ("config.yaml", b"format: 1\nprompts: [{name: stray, text: x}]\n"),
        (".gitignore", b"out\n"),
    ])
}

/// Writes a skill to disk. A file that starts with `#!` is executable.
fn write(app: &App, root: &str, files: &Folder) {
    for (path, bytes) in files {
        app.write(&format!("{root}/{path}"), bytes);
        let mode = if bytes.starts_with(b"#!") { 0o755 } else { 0o644 };
        std::fs::set_permissions(app.path(root).join(path), PermissionsExt::from_mode(mode)).unwrap();
    }
}

fn read(app: &App, root: &str) -> Folder {
    let root = app.path(root);
    let files = walkdir::WalkDir::new(&root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let file = |entry: walkdir::DirEntry| {
        (
            entry.path().strip_prefix(&root).unwrap().display().to_string(),
            std::fs::read(entry.path()).unwrap(),
        )
    };
    files.map(file).collect()
}

fn is_executable(app: &App, path: &str) -> bool {
    std::fs::metadata(app.path(path)).unwrap().permissions().mode() & 0o100 != 0
}

fn below(root: &str, files: &Folder) -> Folder {
    files
        .iter()
        .map(|(path, bytes)| (format!("{root}{path}"), bytes.clone()))
        .collect()
}

fn zip(files: Folder) -> Vec<u8> {
    crate::support::files::zip(files.into_iter().collect())
}

fn unzip(bytes: &[u8]) -> Folder {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(bytes)).unwrap();
    let file = |index| {
        let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.name().unwrap().into_owned(), bytes)
    };
    (0..zip::ZipArchive::new(std::io::Cursor::new(bytes)).unwrap().len())
        .map(file)
        .collect()
}

async fn entry(client: &Client, name: &str) -> Value {
    client
        .ask("skills/get", json!({"uri": format!("skill://{name}/SKILL.md")}))
        .await
}

/// Reads a whole skill as an app does, and checks each file against its digest and size.
async fn load(client: &Client, name: &str) -> Folder {
    let (entry, mut files) = (entry(client, name).await, Folder::new());
    for file in entry["skill"]["resources"]
        .as_array()
        .unwrap_or_else(|| panic!("{entry}"))
    {
        let uri = file["uri"].as_str().unwrap();
        let contents = &client.read(uri).await["contents"][0];
        let bytes = match contents["text"].as_str() {
            Some(text) => text.into(),
            None => BASE64_STANDARD.decode(contents["blob"].as_str().unwrap()).unwrap(),
        };
        assert_holds!(file, {"digest": format!("sha256:{}", hex::encode(Sha256::digest(&bytes))), "size": bytes.len()});
        let path = uri.strip_prefix(&format!("skill://{name}/")).unwrap();
        let path = percent_encoding::percent_decode_str(path).decode_utf8().unwrap();
        assert!(
            files.insert(path.into_owned(), bytes).is_none(),
            "{uri} is listed twice"
        );
    }
    files
}

fn assert_says(printed: &str, parts: &[&str]) {
    for part in parts {
        assert!(printed.contains(part), "{part:?} is not in: {printed}");
    }
}
