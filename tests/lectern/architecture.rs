//! A module imports only from the rows below its own, in the table of `docs/architecture.md`.

use std::{collections::HashMap, fs};

use crate::support::sources;

fn rows() -> HashMap<String, usize> {
    let document = include_str!("../../docs/architecture.md");
    let table = document
        .lines()
        .skip_while(|line| !line.starts_with("| Modules"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let names = |(row, line): (usize, &'static str)| {
        line.split('|')
            .nth(1)
            .unwrap()
            .split(',')
            .map(move |name| (name.trim().replace('`', ""), row))
    };
    table.enumerate().flat_map(names).collect()
}

/// The first name after each `crate::`, or each one directly inside `crate::{...}`.
fn imported(source: &str) -> Vec<String> {
    let first_name = |text: &str| {
        text.trim_start()
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect::<String>()
    };
    let mut names = Vec::new();
    for rest in source.split("crate::").skip(1) {
        names.push(first_name(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn grouped_imports_are_all_seen() {
    assert_eq!(
        imported("use crate::{\n a::{x, y},\n b,\n}; crate::c::f(d, e);"),
        ["a", "b", "c"]
    );
}

#[test]
fn imports_run_one_way() {
    let rows = rows();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        let own = rows
            .get(module)
            .unwrap_or_else(|| panic!("{module} is missing from the table"));
        for (file, source) in sources(&path) {
            for name in imported(&source) {
                assert!(name == module || rows[&name] > *own, "{file} imports {name}");
            }
            for (library, owners) in [
                ("sqlx", &["src/store/"][..]),
                ("rusqlite", &["src/source/", "src/store/feed.rs"]),
            ] {
                assert!(
                    owners.iter().any(|owner| file.contains(owner)) || !source.contains(&format!("{library}::")),
                    "{file} uses {library}"
                );
            }
        }
    }
}
