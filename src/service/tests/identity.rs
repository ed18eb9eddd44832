//! The rules for members and tokens.

use super::fixture::{Fixture, grant, prompt, reason};
use crate::{
    model::{auth::rights::Role, reason::Reason},
    service::OwnersTokens,
    store::NewToken,
};

#[tokio::test]
async fn the_last_owner_stays_and_another_takes_their_tokens_along() {
    let fixture = Fixture::new().await;
    let (identity, first) = (
        &fixture.services.identity,
        fixture.member("first", Role::Owner, &[]).await,
    );
    let token = identity
        .create_token(
            &first,
            &NewToken {
                name: "ci",
                ..NewToken::default()
            },
        )
        .await
        .unwrap();
    let (id, mut tokens) = (first.member.unwrap(), OwnersTokens::default());
    assert_eq!(
        reason(identity.remove_member(&first, id, &mut tokens).await),
        Reason::LastOwner
    );
    assert!(identity.token(token.expose()).await.unwrap().is_some());

    let second = fixture.member("second", Role::Owner, &[]).await;
    identity.remove_member(&second, id, &mut tokens).await.unwrap();
    assert_eq!(tokens.names, ["ci"]);
    assert!(identity.token(token.expose()).await.unwrap().is_none());
}

#[tokio::test]
async fn an_owner_gives_no_more_than_they_reach() {
    let fixture = Fixture::new().await;
    let (services, owner) = (
        &fixture.services,
        fixture.member("owner", Role::Owner, &["sales"]).await,
    );
    for (collections, is_allowed) in [(&[][..], false), (&["sales", "legal"], false), (&["sales"], true)] {
        let new = NewToken {
            name: "app",
            grant: grant(collections),
            ..NewToken::default()
        };
        assert_eq!(
            services.identity.create_token(&owner, &new).await.is_ok(),
            is_allowed,
            "{collections:?}"
        );
    }
    assert_eq!(
        reason(services.workspaces.activity(&owner, &Default::default(), 1).await),
        Reason::WholeWorkspaceOnly
    );
    assert_eq!(
        reason(services.workspaces.delete_workspace(&owner).await),
        Reason::OperatorOnly
    );
}

#[tokio::test]
async fn a_request_that_began_before_a_demotion_changes_nothing() {
    let fixture = Fixture::new().await;
    let (editor, operator) = (
        fixture.member("editor", Role::Editor, &[]).await,
        fixture.operator().await,
    );
    let (id, identity) = (editor.member.unwrap(), &fixture.services.identity);
    identity
        .change_member(
            &operator,
            id,
            Role::Member,
            &grant(&[]),
            None,
            &mut OwnersTokens::default(),
        )
        .await
        .unwrap();
    assert_eq!(
        reason(fixture.publish(&editor, prompt("p", "Hi")).await),
        Reason::RightsChanged
    );
}
