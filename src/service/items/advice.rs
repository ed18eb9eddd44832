//! Hints on how to improve published items. No hint blocks anything.

use std::{collections::HashMap, ops::Bound};

use super::{ItemService, resolve};
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, Item},
    model::{
        auth::rights::{Grant, Role},
        item::{definition::Returns, kind::Kind, reference::ReferenceTarget},
        skill::lint,
        table::conversion,
        text::tokens,
        timestamp::Timestamp,
    },
    service::error::Result,
    store::Used,
};

pub const UNUSED_DAYS: i64 = 90;
const MIN_DESCRIPTION_BYTES: usize = 30;
/// The maximum length of a workspace's name and a tool's name together. Clients prefix a tool's name with the server's
/// name and a few separators, and models accept 64 characters in all.
const MAX_NAMES_LENGTH: usize = 57;

pub struct Advice {
    /// The kind, id and label of the item that the hint is about. `None` means the whole workspace.
    pub about: Option<(Kind, i64, String)>,
    pub hint: Hint,
}

/// Something that could be improved. The variants are declared in order of urgency, the most urgent first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    RefersToNothing(String),
    /// Holds the reference as it was written, and the snippet tag that was probably meant.
    MisspeltSnippet(String, String),
    BranchingSchema(&'static str),
    LongName,
    ThinDescription,
    UndescribedParameter(String),
    /// This tool gets one row of those that another tool lists. Holds the other tool's id and label.
    ListAndGet(i64, String),
    ToolWithoutParameters,
    NoListing,
    /// The template does no more than a table item would. Holds the name of its source.
    CouldBeTable(String),
    NoLibraryTools,
    Unused,
}

fn reads_without_parameters(item: &Item) -> bool {
    let has_tabular_result = |returns| matches!(returns, Returns::Rows | Returns::Row);
    item.as_tool().is_some_and(|tool| {
        !tool.writes
            && tool.questions.is_empty()
            && tool.parameters.names().next().is_none()
            && has_tabular_result(tool.query.returns)
    })
}

/// Finds a tool on the same source that has no parameters and whose columns supply every parameter that `getter` needs
/// to fetch one row.
fn lister_for<'a>(getter: &Item, plain_tools: &[&'a Item]) -> Option<&'a Item> {
    let tool = getter
        .as_tool()
        .filter(|tool| !tool.writes && tool.query.returns == Returns::Row && tool.questions.is_empty())?;
    tool.parameters.names().next()?;
    plain_tools.iter().copied().find(|lister| {
        let columns = lister.metadata.columns_of("sql");
        lister.definition.query.source == getter.definition.query.source
            && tool
                .parameters
                .names()
                .all(|name| columns.iter().any(|column| column == name))
    })
}

fn tool_hints(item: &Item, plain_tools: &[&Item], workspace: &str) -> Vec<Hint> {
    let Some(tool) = item.as_tool() else { return Vec::new() };
    let parameters = &tool.parameters;
    let description = item.definition.about.description.as_deref().unwrap_or_default();
    let undescribed = parameters.names().find(|name| {
        parameters
            .property(name)
            .is_some_and(|property| property.get("description").is_none())
    });
    let hints = [
        ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .find(|key| parameters.schema.json.get(key).is_some())
            .map(Hint::BranchingSchema),
        (item.name().len() + workspace.len() > MAX_NAMES_LENGTH).then_some(Hint::LongName),
        (description.trim().len() < MIN_DESCRIPTION_BYTES).then_some(Hint::ThinDescription),
        undescribed.map(|name| Hint::UndescribedParameter(name.to_owned())),
        lister_for(item, plain_tools).map(|lister| Hint::ListAndGet(lister.id, lister.definition.label().to_owned())),
        reads_without_parameters(item).then_some(Hint::ToolWithoutParameters),
    ];
    hints.into_iter().flatten().collect()
}

fn item_hints(catalog: &Catalog, item: &Item, grant: &Grant, uses: &HashMap<Used, Timestamp>) -> Vec<Hint> {
    let everything = Grant::default();
    let mut references = item.definition.references().into_iter();
    let dangling = references.find(|reference| {
        !matches!(reference.target, ReferenceTarget::Table(_))
            && reference.fixed_start.is_none()
            && resolve::target(catalog, &reference.target, &everything).is_none()
    });
    let last_activity = uses
        .get(&Used::Item(item.id))
        .map_or(item.published_at, |used| item.published_at.max(*used));
    let hints = [
        dangling
            .map(|reference| reference.target.as_str().to_owned())
            .map(|written| match resolve::meant_snippet(catalog, &written, grant) {
                Some(tag) => Hint::MisspeltSnippet(written, tag),
                None => Hint::RefersToNothing(written),
            }),
        item.as_readable()
            .filter(|plan| plan.template().is_some() && plan.listing.is_none())
            .map(|_| Hint::NoListing),
        (item.as_skill().is_some() && lint::is_weak(item.definition.description())).then_some(Hint::ThinDescription),
        conversion::as_table(&item.definition)
            .and_then(|table| table.query.source)
            .map(Hint::CouldBeTable),
        // A table that is only reached by links counts no uses.
        (item.as_table().is_none() && last_activity.plus_minutes(UNUSED_DAYS * 24 * 60) < Timestamp::now())
            .then_some(Hint::Unused),
    ];
    hints.into_iter().flatten().collect()
}

impl ItemService {
    /// Returns the hints that the actor can act on, the most urgent first. `only` limits them to one item.
    pub async fn advice(&self, actor: &WorkspaceActor, only: Option<i64>) -> Result<Vec<Advice>> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let of_kind = |kind| {
            catalog
                .items(kind, Bound::Unbounded, &actor.grant)
                .map(|(_, item)| item)
        };
        let is_wanted = |item: &&Item| {
            only.is_none_or(|id| id == item.id)
                && catalog.library_of(item).is_none()
                && actor.role >= item.definition.least_role()
        };
        let items: Vec<&Item> = Kind::ALL.into_iter().flat_map(of_kind).filter(is_wanted).collect();
        let uses = tenant.last_uses(items.iter().map(|item| Used::Item(item.id))).await?;
        let plain_tools: Vec<&Item> = of_kind(Kind::Tool)
            .filter(|item| reads_without_parameters(item))
            .collect();
        let mut advice = Vec::new();
        for item in items {
            let hints = [
                item_hints(&catalog, item, &actor.grant, &uses),
                tool_hints(item, &plain_tools, &actor.workspace.name),
            ]
            .concat();
            let about = || Some((item.definition.kind(), item.id, item.definition.label().to_owned()));
            advice.extend(hints.into_iter().map(|hint| Advice { about: about(), hint }));
        }
        let may_switch = only.is_none() && actor.role >= Role::Owner && actor.grant.is_whole_workspace();
        if may_switch
            && !catalog.workspace.settings.library_tools
            && of_kind(Kind::Resource).chain(of_kind(Kind::Skill)).next().is_some()
        {
            advice.push(Advice {
                about: None,
                hint: Hint::NoLibraryTools,
            });
        }
        advice.sort_by(|one, other| one.hint.cmp(&other.hint));
        Ok(advice)
    }

    /// Estimates how many tokens the first page of the tool list adds to each request to a model.
    pub async fn tool_list_tokens(&self, actor: &WorkspaceActor) -> Result<usize> {
        let caller = actor.as_caller();
        let page = self.handler.begin_preview(&caller).await?.page(Kind::Tool, None).await;
        Ok(page.map_or(0, |page| tokens::estimate(&page.entries.join(","))))
    }
}
