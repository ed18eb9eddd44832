//! The rules for adding and removing sources.

use serde_json::json;

use super::fixture::{Fixture, definition, reason};
use crate::{
    model::{auth::rights::Role, item::kind::Kind, reason::Reason},
    service::NewSource,
    source::create_sqlite,
};

#[tokio::test]
async fn only_the_operator_names_a_file_and_a_source_in_use_stays() {
    let (fixture, folder) = (Fixture::new().await, tempfile::tempdir().unwrap());
    let (sources, operator) = (&fixture.services.sources, fixture.operator().await);
    let file = folder.path().join("shop.db");
    create_sqlite(&file, "CREATE TABLE orders (id INTEGER PRIMARY KEY);").unwrap();
    let new = NewSource {
        name: "shop",
        url: format!("sqlite:{}", file.display()).into(),
        authority: None,
        writable: None,
        replaces: false,
        etag: None,
    };
    let developer = fixture.member("developer", Role::Developer, &[]).await;
    assert!(sources.save_source(&developer, &new).await.is_err());
    sources.save_source(&operator, &new).await.unwrap();
    assert_eq!(reason(sources.save_source(&operator, &new).await), Reason::NameTaken);

    let tool = definition(
        Kind::Tool,
        json!({"name": "orders", "source": "shop", "sql": "SELECT id FROM orders"}),
    );
    fixture.publish(&developer, tool).await.unwrap();
    assert_eq!(
        reason(sources.delete_source(&developer, "shop", None).await),
        Reason::SourceInUse
    );
    assert_eq!(
        reason(sources.delete_source(&developer, "shop", Some("old")).await),
        Reason::EtagMismatch
    );
}
