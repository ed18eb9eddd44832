//! The rules for saving, reviewing and deleting items.

use serde_json::json;

use super::fixture::{Fixture, definition, prompt, reason};
use crate::{
    model::{
        auth::rights::Role,
        item::{kind::Kind, lifecycle::Effect},
        reason::Reason,
        timestamp::Timestamp,
        workspace::hosting::Hosting,
    },
    service::{BulkAction, ServiceError},
};

#[tokio::test]
async fn a_taken_name_a_taken_address_a_bad_field_and_bad_sql_are_told_apart() {
    let fixture = Fixture::new().await;
    let actor = fixture.operator().await;
    let document = |name: &str| definition(Kind::Resource, json!({"name": name, "uri": "doc://a", "text": "A"}));
    fixture.publish(&actor, document("a")).await.unwrap();
    for (definition, expected) in [
        (document("a"), Reason::NameTaken),
        (document("b"), Reason::AddressTaken),
        (prompt("no spaces", "Hi"), Reason::InvalidField),
        (prompt("long", &"x".repeat(300_000)), Reason::LimitExceeded),
        (
            definition(Kind::Tool, json!({"name": "t", "sql": "SELECT x FROM nowhere"})),
            Reason::InvalidSql,
        ),
        (
            definition(Kind::Tool, json!({"name": "t", "sql": "SELECT 1; SELECT 2"})),
            Reason::InvalidSql,
        ),
    ] {
        assert_eq!(reason(fixture.publish(&actor, definition).await), expected);
    }
}

#[tokio::test]
async fn a_save_from_an_older_version_is_a_conflict() {
    let fixture = Fixture::new().await;
    let actor = fixture.operator().await;
    let first = fixture.publish(&actor, prompt("p", "one")).await.unwrap();
    let second = fixture.replace(&actor, &first, prompt("p", "two")).await.unwrap();
    assert_eq!(
        reason(fixture.replace(&actor, &first, prompt("p", "three")).await),
        Reason::VersionConflict
    );
    let again = fixture.replace(&actor, &second, prompt("p", "two")).await.unwrap();
    assert_eq!(again.effect, Effect::Unchanged);
}

#[tokio::test]
async fn an_editor_writes_no_sql_and_stays_in_their_collections() {
    let fixture = Fixture::new().await;
    let editor = fixture.member("editor", Role::Editor, &["sales"]).await;
    let within = |collection: &str| {
        definition(
            Kind::Prompt,
            json!({"name": collection, "text": "Hi", "collections": [collection]}),
        )
    };
    let tool = definition(
        Kind::Tool,
        json!({"name": "t", "sql": "SELECT 1 AS n", "collections": ["sales"]}),
    );
    assert_eq!(reason(fixture.publish(&editor, tool).await), Reason::RoleTooLow);
    assert_eq!(
        reason(fixture.publish(&editor, within("legal")).await),
        Reason::InvalidField
    );
    fixture.publish(&editor, within("sales")).await.unwrap();
    let others = fixture
        .publish(&fixture.operator().await, within("legal"))
        .await
        .unwrap();
    assert_eq!(
        reason(fixture.replace(&editor, &others, within("sales")).await),
        Reason::NotFound
    );
}

#[tokio::test]
async fn nobody_approves_their_own_draft() {
    let fixture = Fixture::new().await;
    fixture.ask_for_review().await;
    let author = fixture.member("author", Role::Editor, &[]).await;
    let colleague = fixture.member("colleague", Role::Editor, &[]).await;
    let saved = fixture.publish(&author, prompt("p", "Hi")).await.unwrap();
    assert_eq!((saved.effect, saved.item.published_id), (Effect::Submitted, None));

    let (items, id, draft) = (&fixture.services.items, saved.item.id, saved.item.draft_id.unwrap());
    assert_eq!(reason(items.approve(&author, id, draft, "").await), Reason::NeedsReview);
    assert_eq!(
        items.approve(&colleague, id, draft, "").await.unwrap().effect,
        Effect::Published
    );
    assert_eq!(
        reason(items.send_back(&colleague, id, draft, "No").await),
        Reason::WrongState
    );
}

#[tokio::test]
async fn the_trash_frees_quota_and_gives_back_only_an_item_of_the_named_kind() {
    let fixture = Fixture::new().await;
    let (services, actor) = (&fixture.services, fixture.operator().await);
    let one_item = |hosting: &mut Hosting| {
        hosting.quotas.items = Some(1);
        Ok::<_, ServiceError>(())
    };
    services.workspaces.change_hosting(&actor, one_item).await.unwrap();
    let first = [(fixture.publish(&actor, prompt("a", "A")).await.unwrap().item.id, None)];
    assert_eq!(
        reason(fixture.publish(&actor, prompt("b", "B")).await),
        Reason::QuotaExceeded
    );

    let apply = async |kind, action| {
        services
            .items
            .apply_bulk(&fixture.operator().await, kind, &first, action)
            .await?
            .only()
    };
    apply(Kind::Prompt, BulkAction::Trash(Timestamp::now())).await.unwrap();
    fixture.publish(&actor, prompt("b", "B")).await.unwrap();
    assert_eq!(reason(apply(Kind::Tool, BulkAction::Untrash).await), Reason::NotFound);
    assert_eq!(
        reason(apply(Kind::Prompt, BulkAction::Untrash).await),
        Reason::QuotaExceeded
    );
}
