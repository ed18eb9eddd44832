//! The rules for importing and for staging files.

use super::fixture::{Fixture, prompt, reason};
use crate::{
    formats::{Bundle, ImportBatch, InputFile},
    model::{auth::rights::Role, reason::Reason},
    service::ImportOptions,
};

fn bundle(names: &[&str]) -> ImportBatch {
    Bundle {
        name: Some("kit".to_owned()),
        workspace: None,
        items: names.iter().map(|name| prompt(name, "Hi")).collect(),
    }
    .into()
}

#[tokio::test]
async fn a_dry_run_keeps_nothing_and_pruning_spares_what_is_not_the_bundles() {
    let fixture = Fixture::new().await;
    let import = async |names, options| {
        fixture
            .services
            .imports
            .import(&fixture.operator().await, bundle(names), options)
            .await
            .unwrap()
    };
    let names = async || {
        let items = fixture
            .services
            .items
            .all_items(&fixture.operator().await)
            .await
            .unwrap();
        Vec::from_iter(items.iter().map(|listed| listed.item().name.clone()))
    };
    fixture
        .publish(&fixture.operator().await, prompt("own", "Hi"))
        .await
        .unwrap();
    let report = import(
        &["a", "b"],
        ImportOptions {
            dry_run: true,
            ..ImportOptions::default()
        },
    )
    .await;
    assert_eq!((report.added.len(), names().await), (2, vec!["own".to_owned()]));

    import(&["a", "b"], ImportOptions::default()).await;
    import(
        &["b"],
        ImportOptions {
            prune: true,
            ..ImportOptions::default()
        },
    )
    .await;
    assert_eq!(names().await, ["own", "b"]);
}

#[tokio::test]
async fn staged_files_come_back_whole_and_only_to_their_uploader() {
    let fixture = Fixture::new().await;
    let (imports, uploader) = (
        &fixture.services.imports,
        fixture.member("uploader", Role::Editor, &[]).await,
    );
    let file = |path: &str, size: usize| InputFile {
        path: path.to_owned(),
        bytes: (0..size).map(|n| (n % 251) as u8).collect(),
        ..InputFile::default()
    };
    let files = [file("a.md", 1_100_000), file("empty.md", 0), file("b\n.md", 11)];
    let ticket = imports.stage_files(&uploader, &files).await.unwrap();

    let contents =
        |files: &[InputFile]| Vec::from_iter(files.iter().map(|file| (file.path.clone(), file.bytes.clone())));
    assert!(contents(&imports.staged_files(&uploader, &ticket).await.unwrap()) == contents(&files));
    assert_eq!(
        reason(imports.staged_files(&fixture.operator().await, &ticket).await),
        Reason::InvalidField
    );
}
