//! Adding, checking and removing sources.

use std::collections::HashSet;

use super::SourceService;
use crate::{
    auth::WorkspaceActor,
    catalog::target_of,
    model::{
        auth::rights::Role,
        item::defect::Finding,
        reason::Reason,
        sql::{engine::Engine, table::Table, upload::Upload},
        text::names,
        timestamp::Timestamp,
        validation::{ValidationError, quote, require},
    },
    net::UrlContext,
    service::{
        authorize::{require_etag, require_whole_workspace},
        error::{Result, ServiceError},
        etag::fingerprint,
        items::{list::ListedItem, review_rules::check_source_change, trash, versions},
    },
    source::{self, LinkSecurity, SecurityReport, SourceError, SourceTarget},
    store::{Action, Secret, SourceRecord, Tenant, WorkspaceTx},
};

const PRIVILEGED: &str = "Its user is a superuser, or can reach the server's files, even in a query that only reads. \
                          Use one that can do no more than the items need.";
const BESIDE_THE_STORE: &str =
    "its user is a superuser of the server that holds Lectern's own tables, and so can read their files";
const UNENCRYPTED: &str =
    "The connection is not encrypted. Turn on TLS at the server, and end the address with ?sslmode=verify-full.";
const UNCHECKED: &str = "The server's certificate is not checked, so someone on the network could pose as it. End the \
                         address with ?sslmode=verify-full, and give the certificate's signer if that is not a public one.";

/// A source without its location, which no page or command shows.
pub struct SourceView {
    pub name: String,
    pub engine: Engine,
    pub writable: bool,
    pub upload: Option<Upload>,
    /// An entity tag that changes when the address or the file does.
    pub tag: String,
    pub target: SourceTarget,
}

impl SourceView {
    pub fn kind(&self) -> &'static str {
        if self.upload.is_some() {
            "upload"
        } else {
            self.engine.as_str()
        }
    }
}

pub struct NewSource<'a> {
    pub name: &'a str,
    pub url: Secret,
    /// The certificate authority that signed the server's certificate, as PEM.
    pub authority: Option<&'a str>,
    /// Whether tools may write. `None` keeps the current setting, and makes a new source read-only.
    pub writable: Option<bool>,
    /// Whether this replaces the source of the same name, as when a password has changed.
    pub replaces: bool,
    /// The `tag` of the source that the actor means to replace. `None` skips that check.
    pub etag: Option<&'a str>,
}

/// What connecting to a source showed: its tables, and warnings about its security.
pub struct SourceHealth {
    pub tables: Vec<Table>,
    pub warnings: Vec<String>,
}

/// Checks that the actor may work with sources. Editors work only with uploads, and since an upload is in no
/// collection, they must reach the whole workspace.
pub(super) fn require_data_rights(actor: &WorkspaceActor) -> Result<()> {
    actor.require(Role::Editor)?;
    if actor.role < Role::Developer {
        require_whole_workspace(actor)
    } else {
        Ok(())
    }
}

impl WorkspaceActor {
    pub fn may_use_data(&self) -> bool {
        require_data_rights(self).is_ok()
    }
}

/// Returns the actor with at least the developer role. This lets an editor withdraw what reads their upload.
fn as_developer(actor: &WorkspaceActor) -> WorkspaceActor {
    let mut raised = actor.clone();
    raised.role = actor.role.max(Role::Developer);
    raised
}

impl SourceService {
    /// Returns the source's entity tag. The hash is keyed, because an address holds a password.
    fn tag_of(&self, source: &SourceRecord) -> String {
        let file = source.upload.as_ref().map(|upload| &upload.file);
        fingerprint(
            &self
                .store
                .keys()
                .derive(&format!("source {} {file:?}", source.location.expose())),
        )
    }

    /// Checks that `new` may be added, or may replace the source of its name. Returns whether it is to be writable.
    async fn check_add_or_replace(&self, tenant: &mut Tenant, new: &NewSource<'_>, engine: Engine) -> Result<bool> {
        let name = new.name;
        match tenant.source(name).await? {
            None if new.replaces => Err(ServiceError::NotFound(format!("source {}", quote(name)))),
            None => Ok(new.writable.unwrap_or(false)),
            Some(old) => {
                Reason::NameTaken.unless(new.replaces, "name", format!("there is a source named {name} already"))?;
                require_etag(&self.tag_of(&old), new.etag)?;
                let message =
                    format!("{name} is of another kind, and its items are written for that; add this under a new name");
                require(old.engine == engine && old.upload.is_none(), "url", message)?;
                Ok(new.writable.unwrap_or(old.writable))
            }
        }
    }

    /// Stores a source, replaces the findings of the items that read it, and schedules its next check.
    pub async fn put_source(&self, edit: &mut WorkspaceTx, source: &SourceRecord, findings: &[Finding]) -> Result<()> {
        edit.put_source(source).await?;
        Ok(edit
            .set_findings(&source.name, findings, self.next_check(source, findings))
            .await?)
    }

    /// Connects to the source and keeps nothing.
    pub async fn test_source(&self, actor: &WorkspaceActor, new: &NewSource<'_>) -> Result<SourceHealth> {
        Ok(self.probe(actor, new).await?.1)
    }

    pub async fn save_source(&self, actor: &WorkspaceActor, new: &NewSource<'_>) -> Result<SourceHealth> {
        let mut tenant = self.store.tenant_as(actor, Role::Developer)?;
        names::check_name("name", new.name)?;
        if new.replaces {
            actor.require_person_or_owner()?;
        }
        let (mut record, mut health) = self.probe(actor, new).await?;
        record.writable = self.check_add_or_replace(&mut tenant, new, record.engine).await?;
        let (concerns, findings) = if new.replaces {
            self.impact_of_source(actor, &record).await?
        } else {
            Default::default()
        };
        let mut edit = self.store.edit_as(actor, Role::Developer).await?;
        record.writable = self.check_add_or_replace(&mut edit, new, record.engine).await?;
        check_source_change(&mut edit, actor, new.name).await?;
        concerns.require_accepted(actor)?;
        health.warnings.extend(concerns.warnings());
        self.put_source(&mut edit, &record, &findings).await?;
        edit.audit(
            if new.replaces { Action::Changed } else { Action::Created },
            &format!("source {}", new.name),
        )
        .await?;
        edit.commit().await?;
        Ok(health)
    }

    /// Lets tools change a database's rows, or stops them. Returns warnings.
    pub async fn set_writable(
        &self,
        actor: &WorkspaceActor,
        name: &str,
        writable: bool,
        etag: Option<&str>,
    ) -> Result<Vec<String>> {
        let changed = |source: Option<SourceRecord>| {
            let source = source
                .filter(|source| source.upload.is_none())
                .map(|source| SourceRecord { writable, ..source });
            source.ok_or_else(|| {
                ServiceError::from(ValidationError::new(
                    "",
                    format!("there is no database {}", quote(name)),
                ))
            })
        };
        let record = changed(self.store.tenant_as(actor, Role::Developer)?.source(name).await?)?;
        let (concerns, findings) = self.impact_of_source(actor, &record).await?;
        let mut edit = self.store.edit_as(actor, Role::Developer).await?;
        check_source_change(&mut edit, actor, name).await?;
        concerns.require_accepted(actor)?;
        let stored = edit.source(name).await?;
        if let Some(source) = &stored {
            require_etag(&self.tag_of(source), etag)?;
        }
        let record = changed(stored)?;
        self.put_source(&mut edit, &record, &findings).await?;
        edit.audit(
            Action::Changed,
            &format!("source {name} to {}", if writable { "writable" } else { "read-only" }),
        )
        .await?;
        edit.commit().await?;
        Ok(concerns.warnings())
    }

    /// Resolves the address and connects to it. Returns the record to store, and what the connection showed.
    pub async fn probe(&self, actor: &WorkspaceActor, new: &NewSource<'_>) -> Result<(SourceRecord, SourceHealth)> {
        actor.require(Role::Developer)?;
        let origin = UrlContext {
            operator: actor.actor.operator,
            authority: new.authority,
        };
        let (engine, location) = source::locate::locate(new.url.expose().trim(), origin, &self.limits.source_host)
            .await
            .map_err(|error| error.within("url"))?;
        let record = SourceRecord {
            name: new.name.to_owned(),
            engine,
            location: location.into(),
            writable: new.writable.unwrap_or(false),
            upload: None,
        };
        let health = self
            .health(&target_of(actor.workspace.id, &record), !origin.operator)
            .await;
        Ok((
            record,
            health.map_err(|error| Reason::SourceUnreachable.at("url", error.to_string()))?,
        ))
    }

    /// Connects to a source and collects its tables and warnings. A superuser of the server that holds the store is an
    /// error if `strict`, and otherwise a warning, since the operator has access to the store anyway.
    async fn health(&self, target: &SourceTarget, strict: bool) -> std::result::Result<SourceHealth, SourceError> {
        let SecurityReport {
            privileged,
            link,
            cluster,
            unguarded,
        } = self.runner.security(target).await?;
        let is_beside_store = cluster.is_some() && cluster == self.store.cluster().await;
        if is_beside_store && strict {
            return Err(SourceError::Unreachable(BESIDE_THE_STORE.to_owned()));
        }
        let beside = format!("Whoever writes SQL here can see every workspace: {BESIDE_THE_STORE}.");
        let skips_policies = format!(
            "Its user sees every row of {}, whatever its row-level security says. Use one that neither owns the table \
             nor has BYPASSRLS, or FORCE ROW LEVEL SECURITY.",
            quote(unguarded.as_deref().unwrap_or_default())
        );
        let warnings = [
            (privileged, PRIVILEGED),
            (unguarded.is_some(), &skips_policies),
            (is_beside_store, &beside),
            (link == LinkSecurity::Unencrypted, UNENCRYPTED),
            (link == LinkSecurity::Unchecked, UNCHECKED),
        ];
        let warnings = warnings
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, text)| text.to_owned())
            .collect();
        Ok(SourceHealth {
            warnings,
            tables: self.runner.tables(target).await?,
        })
    }

    pub async fn delete_source(&self, actor: &WorkspaceActor, name: &str, etag: Option<&str>) -> Result<()> {
        require_etag(&self.source_named(actor, name).await?.tag, etag)?;
        actor.require_person_or_owner()?;
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        edit.delete_source(name).await?;
        let users = Vec::from_iter(
            edit.users_of_source(name)
                .await?
                .into_iter()
                .map(|(_, subject)| subject),
        );
        let named = if actor.grant.is_whole_workspace() {
            users.join(", ")
        } else {
            format!("{} items", users.len())
        };
        Reason::SourceInUse.unless(
            users.is_empty(),
            "",
            format!("the source {name} is still used by {named}"),
        )?;
        edit.audit(Action::Deleted, &format!("source {name}")).await?;
        Ok(edit.commit().await?)
    }

    pub async fn list_sources(&self, actor: &WorkspaceActor) -> Result<Vec<SourceView>> {
        require_data_rights(actor)?;
        let records = self.store.tenant_as(actor, Role::Editor)?.sources().await?;
        let view = |source: SourceRecord| SourceView {
            target: target_of(actor.workspace.id, &source),
            tag: self.tag_of(&source),
            name: source.name,
            engine: source.engine,
            writable: source.writable,
            upload: source.upload,
        };
        Ok(records
            .into_iter()
            .filter(|source| source.upload.is_some() || actor.role >= Role::Developer)
            .map(view)
            .collect())
    }

    pub async fn source_named(&self, actor: &WorkspaceActor, name: &str) -> Result<SourceView> {
        let found = self
            .list_sources(actor)
            .await?
            .into_iter()
            .find(|source| source.name == name);
        found.ok_or_else(|| ServiceError::NotFound(format!("source {}", quote(name))))
    }

    /// Returns the source's tables, or why it cannot be read.
    pub async fn source_tables(&self, source: &SourceView) -> std::result::Result<Vec<Table>, SourceError> {
        self.runner.tables(&source.target).await
    }

    pub async fn source_health(&self, source: &SourceView) -> std::result::Result<SourceHealth, SourceError> {
        self.health(&source.target, false).await
    }

    /// Returns the items that read the source, drafts included.
    pub async fn readers_of(&self, actor: &WorkspaceActor, source: &SourceView) -> Result<Vec<ListedItem>> {
        let ids: HashSet<i64> = self
            .store
            .tenant_as(actor, Role::Editor)?
            .users_of_source(&source.name)
            .await?
            .into_iter()
            .map(|(id, _)| id)
            .collect();
        Ok(self
            .items
            .all_items(actor)
            .await?
            .into_iter()
            .filter(|listed| ids.contains(&listed.item().id))
            .collect())
    }

    /// Moves the items in `ids` that read the source to the trash, so that an editor can take back what they have
    /// exposed. Returns the items that still read it, and warnings.
    pub async fn withdraw(
        &self,
        actor: &WorkspaceActor,
        source: &str,
        ids: &[i64],
    ) -> Result<(Vec<ListedItem>, Vec<String>)> {
        let readers = self.readers_of(actor, &self.source_named(actor, source).await?).await?;
        let (to_trash, remaining): (Vec<_>, Vec<_>) =
            readers.into_iter().partition(|listed| ids.contains(&listed.item().id));
        if to_trash.is_empty() {
            return Err(versions::no_such_item());
        }
        let impact = self
            .items
            .impact(actor, Vec::from_iter(to_trash.iter().map(|listed| listed.item().kind)))
            .await?;
        let (mut edit, moment) = (self.store.edit_as(actor, Role::Editor).await?, Timestamp::now());
        for listed in to_trash {
            trash::trash(&mut edit, &as_developer(actor), listed.item().id, moment).await?;
        }
        Ok((remaining, impact.commit(edit, actor).await?))
    }
}
