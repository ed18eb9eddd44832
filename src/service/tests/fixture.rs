//! Services on an empty store with one workspace, and actors of any role in it.

use std::{sync::Arc, time::Duration};

use clap::{Args, Command, FromArgMatches};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    auth::{Actor, WorkspaceActor},
    catalog::ListIndexes,
    feed::Feed,
    handler::McpHandler,
    model::{
        auth::rights::{Grant, Role},
        item::{definition::Definition, kind::Kind},
        limits::Limits,
        reason::Reason,
        workspace::settings::SettingsPatch,
    },
    service::{Intent, NewUser, NewWorkspace, Result, SaveRequest, Saved, Services, WorkspacePatch},
    store::Store,
    traffic::Traffic,
};

pub const PASSWORD: &str = "a long enough password";

pub struct Fixture {
    pub services: Services,
    _folder: TempDir,
}

/// Returns why a use case failed, and panics if it did not.
#[track_caller]
pub fn reason<T>(result: Result<T>) -> Reason {
    result.err().expect("a failure").reason()
}

pub fn grant(collections: &[&str]) -> Grant {
    Grant::new(
        collections.iter().map(|name| name.to_string()).collect(),
        Default::default(),
    )
}

pub fn prompt(name: &str, text: &str) -> Definition {
    definition(Kind::Prompt, json!({"name": name, "text": text}))
}

pub fn definition(kind: Kind, value: Value) -> Definition {
    Definition::from_value(kind, value).unwrap()
}

impl Fixture {
    pub async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let defaults = Limits::augment_args(Command::new("test")).get_matches_from(["test"]);
        let limits = Arc::new(Limits::from_arg_matches(&defaults).unwrap());
        let store = Store::open(folder.path(), None, None).await.unwrap();
        let (feed, reader, _) = Feed::open(store.clone(), Duration::from_secs(60)).await.unwrap();
        tokio::spawn(reader.run());
        let list_indexes = ListIndexes::new(store.clone(), feed.clone(), &limits);
        let handler = McpHandler::new(store, feed, folder.path(), limits);
        let services = Services::new(
            handler.into(),
            list_indexes.into(),
            Traffic::new(folder.path(), 1024).into(),
        );
        let new = NewWorkspace {
            name: "team".to_owned(),
            title: None,
            anonymous: false,
            library_tools: false,
        };
        services
            .workspaces
            .create_workspace(&Actor::command_line(), new)
            .await
            .unwrap();
        Self {
            services,
            _folder: folder,
        }
    }

    /// Enters the workspace anew, as each request does, so that the actor sees its present state.
    pub async fn enter(&self, actor: &Actor) -> WorkspaceActor {
        self.services.workspaces.enter(actor, "team").await.unwrap()
    }

    pub async fn operator(&self) -> WorkspaceActor {
        self.enter(&Actor::command_line()).await
    }

    pub async fn member(&self, name: &str, role: Role, collections: &[&str]) -> WorkspaceActor {
        let (identity, operator) = (&self.services.identity, self.operator().await);
        let email = format!("{name}@example.test");
        let new = NewUser {
            email: email.clone(),
            password: PASSWORD.to_owned().into(),
            operator: false,
        };
        let joins = Some((&operator, role, grant(collections)));
        identity.create_user(&operator.actor, new, joins).await.unwrap();
        let user = identity.find_user(&operator.actor, &email, None).await.unwrap();
        self.enter(&Actor::of_user(user)).await
    }

    pub async fn ask_for_review(&self) {
        let settings = SettingsPatch {
            review: Some(true),
            ..SettingsPatch::default()
        };
        let patch = WorkspacePatch {
            settings,
            ..WorkspacePatch::default()
        };
        self.services
            .workspaces
            .update_workspace(&self.operator().await, patch)
            .await
            .unwrap();
    }

    pub async fn publish(&self, actor: &WorkspaceActor, definition: Definition) -> Result<Saved> {
        self.save(actor, None, definition).await
    }

    /// Publishes over the version that `earlier` left.
    pub async fn replace(&self, actor: &WorkspaceActor, earlier: &Saved, definition: Definition) -> Result<Saved> {
        self.save(actor, Some((earlier.item.id, earlier.item.latest_id())), definition)
            .await
    }

    async fn save(
        &self,
        actor: &WorkspaceActor,
        replaces: Option<(i64, Option<i64>)>,
        definition: Definition,
    ) -> Result<Saved> {
        let request = SaveRequest {
            replaces,
            definition,
            intent: Intent::Publish,
            note: None,
        };
        self.services.items.save(actor, request).await
    }
}
