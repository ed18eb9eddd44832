//! Tests that the code follows `docs/architecture.md`: modules import only from the rows below their own, no files
//! import each other in a circle, and the files and functions that the page names exist.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
};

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

/// Returns the first name after each `crate::`, and each name directly inside `crate::{...}`.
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
                ("rusqlite", &["src/source/", "src/store/counter_probe.rs"]),
            ] {
                assert!(
                    owners.iter().any(|owner| file.contains(owner)) || !source.contains(&format!("{library}::")),
                    "{file} uses {library}"
                );
            }
        }
    }
}

/// Expands a `use` tree such as `a::{b, c::d}` into its paths.
fn paths(tree: &str) -> Vec<Vec<String>> {
    let (mut found, mut stems, mut path) = (Vec::new(), Vec::new(), Vec::new());
    for token in regex::Regex::new(r"as \w+|\w+|[{},;]").unwrap().find_iter(tree) {
        match token.as_str() {
            "{" => stems.push(path.clone()),
            end @ ("}" | "," | ";") => {
                if stems.last().is_none_or(|stem| path.len() > stem.len()) && !path.is_empty() {
                    found.push(path);
                }
                if end == "}" {
                    stems.pop();
                }
                path = stems.last().cloned().unwrap_or_default();
            }
            name => path.push(name.to_owned()),
        }
    }
    found
}

/// Maps each module to the modules that it imports from or calls into. Re-exports do not count.
fn import_graph() -> BTreeMap<String, BTreeSet<String>> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let module = |file: &str| {
        file[root.len()..]
            .trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .to_owned()
    };
    let files = BTreeMap::from_iter(
        sources(root.as_ref())
            .into_iter()
            .filter(|(file, _)| file.ends_with(".rs"))
            .map(|(file, text)| (module(&file), text)),
    );
    let imports = regex::Regex::new(r"(?m)^(pub\S* )?use ([^;]*;)").unwrap();
    let calls = regex::Regex::new(r"[^\w:`]((?:[a-z_]+::)+\w+)").unwrap();
    let resolve = |own: &str, path: Vec<String>| {
        let mut at = own.to_owned();
        for (index, step) in path.iter().enumerate() {
            match step.as_str() {
                "crate" => at.clear(),
                "super" => at.truncate(at.rfind('/')?),
                "self" => {}
                name if files.contains_key(&format!("{at}/{name}")) => at = format!("{at}/{name}"),
                _ if index == 0 => return None,
                _ => break,
            }
        }
        (at != own).then_some(at)
    };
    let edges = |(own, text): (&String, &String)| {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let body = imports.replace_all(code, "");
        let trees = imports
            .captures_iter(code)
            .filter(|found| found.get(1).is_none())
            .map(|found| found[2].to_owned());
        let trees = trees.chain(calls.captures_iter(&body).map(|found| format!("{};", &found[1])));
        (
            own.clone(),
            trees
                .flat_map(|tree| paths(&tree))
                .filter_map(|path| resolve(own, path))
                .collect(),
        )
    };
    files.iter().map(edges).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut graph = import_graph();
    assert!(graph["/service/items/save"].contains("/service/items/write"));
    // Remove the files that nothing imports or that import nothing, until only circles are left.
    loop {
        let (left, imported) = (
            BTreeSet::from_iter(graph.keys().cloned()),
            BTreeSet::from_iter(graph.values().flatten().cloned()),
        );
        graph.retain(|file, imports| imported.contains(file) && !imports.is_disjoint(&left));
        if graph.len() == left.len() {
            break;
        }
    }
    assert_eq!(Vec::from_iter(graph.keys()), Vec::<&String>::new());
}

#[test]
fn the_walk_throughs_name_files_and_functions_that_exist() {
    let step = regex::Regex::new(r"(?m)^\| `(\S+\.rs)` \| (`[^|]+) \|").unwrap();
    let steps = Vec::from_iter(step.captures_iter(include_str!("../../docs/architecture.md")));
    assert!(steps.len() > 20);
    for step in steps {
        let source = fs::read_to_string(format!("{}/src/{}", env!("CARGO_MANIFEST_DIR"), &step[1])).unwrap();
        for name in step[2].split('`').skip(1).step_by(2) {
            let function = format!("fn {}", name.rsplit("::").next().unwrap());
            assert!(
                source.contains(&format!("{function}(")) || source.contains(&format!("{function}<")),
                "{} lacks {name}",
                &step[1]
            );
        }
    }
}
