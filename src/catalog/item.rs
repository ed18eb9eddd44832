//! A compiled item, as the catalog holds it.

use std::sync::{Arc, OnceLock};

use crate::model::{WorkspaceId, item::plan::ItemAddress};
use crate::{
    model::{
        item::{
            definition::{Definition, Skill},
            plan::{Plan, PromptPlan, ReadPlan, SkillPlan, StatementMetadata, ToolPlan, is_media_type},
        },
        sql::engine::Engine,
        table::exposed::ExposedTable,
        timestamp::Timestamp,
        validation::ValidationError,
    },
    protocol::{Described, ListEntry, Revision},
    store::{PublishedRow, StoreError, digest},
};

/// One version of an item, compiled.
pub struct Item {
    /// The id is 0 for a draft that is being previewed, and so is `version`.
    pub id: i64,
    pub version: i64,
    /// The version's number, which counts from 1.
    pub number: i64,
    /// The workspace that has published it, which may be a library. A draft that is being previewed has none.
    pub owner: Option<WorkspaceId>,
    pub definition: Definition,
    pub plan: Plan,
    pub metadata: StatementMetadata,
    pub(super) body: Option<StoredContent>,
    pub published_at: Timestamp,
    pub(super) size: usize,
    pub(super) outline_size: usize,
    entries: [OnceLock<Arc<str>>; Revision::ALL.len()],
    pub(super) skill_entries: Option<Box<SkillEntries>>,
}

/// A skill is in two more lists than other items: that of skills, and that of prompts.
#[derive(Default)]
pub(super) struct SkillEntries {
    pub whole: OnceLock<Arc<str>>,
    as_prompt: [OnceLock<Arc<str>>; Revision::ALL.len()],
}

/// A stored resource's content, or a skill's SKILL.md. Unless it is inline, it is loaded by its hash when it is read.
pub(super) struct StoredContent {
    pub hash: String,
    pub size: usize,
    pub inline: Option<Arc<[u8]>>,
}

/// Why a published item cannot be served.
#[derive(Debug, thiserror::Error)]
pub(super) enum CompileError {
    #[error(transparent)]
    Unreadable(#[from] StoreError),
    #[error(transparent)]
    Invalid(#[from] ValidationError),
}

fn manifest(definition: &Definition, plan: &Plan) -> Option<StoredContent> {
    let Plan::Skill(plan) = plan else { return None };
    let text = plan.manifest(definition.skill()?);
    Some(StoredContent {
        hash: digest(&text),
        size: text.len(),
        inline: Some(text.into_bytes().into()),
    })
}

impl Item {
    pub(super) fn compile(
        owner: WorkspaceId,
        row: PublishedRow,
        engine_of: impl Fn(&Definition) -> Engine,
    ) -> Result<Self, CompileError> {
        let (definition, metadata) = row.parse()?;
        let plan = Plan::of(&definition, engine_of(&definition), metadata.table.as_ref())?;
        // The size is an estimate: the definition, its plan, its list entries and the joined list each hold the text
        // once more.
        let shape_size = metadata.table.as_ref().map_or(0, |shape| 400 * shape.columns.len());
        let skill_size = if let Plan::Skill(plan) = &plan { plan.size() } else { 0 };
        let outline_size = row.outline_size();
        let size = 2048 + 5 * outline_size + shape_size + skill_size + row.inline_body.as_ref().map_or(0, Vec::len);
        let body = row.body_hash.map(|hash| StoredContent {
            hash,
            size: row.body_size.and_then(|size| size.try_into().ok()).unwrap_or(0),
            inline: row.inline_body.map(Arc::from),
        });
        Ok(Self {
            id: row.id,
            version: row.version_id.unwrap_or(0),
            number: row.number.unwrap_or(0),
            owner: Some(owner),
            body: body.or_else(|| manifest(&definition, &plan)),
            skill_entries: definition.skill().map(|_| Box::default()),
            definition,
            plan,
            metadata,
            published_at: Timestamp(row.published_at.unwrap_or(0)),
            size,
            outline_size,
            entries: Default::default(),
        })
    }

    /// Makes an item from an unsaved definition, so that it can be previewed as if it were published.
    pub fn draft(definition: Definition, plan: Plan, metadata: StatementMetadata) -> Self {
        let body = definition
            .document()
            .map(|document| document.content())
            .map(|bytes| StoredContent {
                hash: String::new(),
                size: bytes.len(),
                inline: Some(bytes.into()),
            });
        Self {
            id: 0,
            version: 0,
            number: 0,
            owner: None,
            body: body.or_else(|| manifest(&definition, &plan)),
            skill_entries: None,
            definition,
            plan,
            metadata,
            published_at: Timestamp::now(),
            size: 0,
            outline_size: 0,
            entries: Default::default(),
        }
    }

    /// Returns the size in bytes of a stored resource's content or a skill's SKILL.md, or 0 for any other item.
    pub fn content_size(&self) -> usize {
        self.body.as_ref().map_or(0, |body| body.size)
    }

    pub fn name(&self) -> &str {
        self.definition.name()
    }

    /// Returns a resource's URI in its normal form.
    pub(super) fn fixed_uri(&self) -> Option<&str> {
        match &self.as_readable()?.address {
            ItemAddress::Fixed(uri) => Some(uri),
            ItemAddress::Template(..) => None,
        }
    }

    /// Returns whether the item is an image or a sound.
    pub fn is_media(&self) -> bool {
        self.as_readable().is_some_and(|plan| is_media_type(&plan.mime_type))
    }

    pub fn is_listed(&self) -> bool {
        match &self.plan {
            Plan::Table(table) => table.rows.is_some(),
            _ => self
                .definition
                .readable()
                .is_none_or(|readable| readable.listed != Some(false)),
        }
    }

    /// Returns the item's list entry, which is serialised on first use for each revision.
    pub fn entry(&self, revision: Revision) -> &Arc<str> {
        self.entries[revision as usize].get_or_init(|| {
            let described = Described {
                definition: &self.definition,
                plan: &self.plan,
                metadata: &self.metadata,
                size: self.body.as_ref().map(|body| body.size),
                published_at: self.published_at,
            };
            ListEntry::of_item(&described).render(revision).into()
        })
    }

    /// Returns the entry in the list of prompts, which a skill has too.
    pub fn prompt_entry(&self, revision: Revision) -> &Arc<str> {
        let Some(((_, plan), entries)) = self.as_skill().zip(self.skill_entries.as_ref()) else {
            return self.entry(revision);
        };
        entries.as_prompt[revision as usize].get_or_init(|| {
            ListEntry::of_skill_as_prompt(&self.definition, plan)
                .render(revision)
                .into()
        })
    }

    /// Returns for how many milliseconds the results of the item's queries may be cached.
    pub fn reuse_ms(&self) -> u64 {
        match &self.plan {
            Plan::Prompt(_) | Plan::Skill(_) => 0,
            Plan::Readable(_) | Plan::Table(_) => self.as_readable().map_or(0, |plan| plan.ttl_ms),
            Plan::Tool(plan) => plan.cache_ms,
        }
    }

    pub fn as_prompt(&self) -> Option<&PromptPlan> {
        match &self.plan {
            Plan::Prompt(plan) => Some(plan),
            Plan::Skill(plan) => Some(&plan.prompt),
            Plan::Readable(_) | Plan::Tool(_) | Plan::Table(_) => None,
        }
    }

    pub fn as_skill(&self) -> Option<(&Skill, &SkillPlan)> {
        if let Plan::Skill(plan) = &self.plan {
            Some((self.definition.skill()?, plan))
        } else {
            None
        }
    }

    pub fn as_readable(&self) -> Option<&ReadPlan> {
        self.plan.readable()
    }

    pub fn as_table(&self) -> Option<&Arc<ExposedTable>> {
        if let Plan::Table(plan) = &self.plan {
            Some(&plan.table)
        } else {
            None
        }
    }

    /// Returns whether the item's rows are in `resources/list`.
    pub fn lists_rows(&self) -> bool {
        self.as_readable().is_some_and(|plan| plan.shown_listing().is_some())
    }

    pub fn as_tool(&self) -> Option<&ToolPlan> {
        if let Plan::Tool(plan) = &self.plan {
            Some(plan)
        } else {
            None
        }
    }
}
