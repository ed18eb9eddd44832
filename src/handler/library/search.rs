//! Answers `search`: gathers what the caller may see, has it ranked, and reads the text of each result.

use std::{ops::Bound, sync::Arc};

use super::{
    ids::PROMPT_PREFIX,
    ranking::{Choice, Place, ResultKind, Scope},
    reply::{Draft, SearchReply, SearchResult},
    skills,
};
use crate::model::workspace::usage::BuiltInTool;
use crate::{
    catalog::{Item, SearchError, SearchedTable, TableIndex, Unsearched},
    handler::context::RequestContext,
    model::{
        item::kind::Kind,
        search::{SearchQuery, fragment::Fragment},
        skill,
        text::lookup,
        validation::shortened,
    },
    protocol::RpcError,
};

const MAX_TITLE_BYTES: usize = 300;
const MAX_DESCRIPTION_BYTES: usize = 500;
/// The notes name only this many tables, so that they leave room for results.
const MAX_TABLE_NOTES: usize = 5;
const MAX_LACKING_WORDS: usize = 8;

#[derive(Clone, Copy)]
pub struct SearchRequest<'a> {
    pub query: &'a str,
    pub kind: Option<ResultKind>,
    /// Leaves out the tables that have a row filter, for someone who may not see another person's rows.
    pub skips_filtered_tables: bool,
}

impl From<SearchError> for RpcError {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Busy(busy) => busy.into(),
            SearchError::Store(error) => error.into(),
            SearchError::StillIndexing => {
                Self::Internal("The search index is still being built. Ask again shortly.".to_owned())
            }
        }
    }
}

fn unsearched(table: &str, why: impl std::fmt::Display) -> String {
    shortened(
        &format!("Use query_table for the rows of {table}. They were not searched, because {why}."),
        400,
    )
}

/// Tells the model how to use a prompt.
pub(super) fn usage_of_prompt(item: &Item) -> String {
    let mut usage = format!(
        "This is a prompt. To use it, call get_prompt with the name {}.",
        item.name()
    );
    let arguments = item.as_prompt().map_or(&[][..], |plan| &plan.arguments);
    for (required, label) in [(true, "Required"), (false, "Optional")] {
        let names = lookup::listed(
            arguments
                .iter()
                .filter(|one| one.required == required)
                .map(|one| one.name.as_str()),
        );
        if !names.is_empty() {
            usage += &format!(" {label} arguments: {}.", shortened(&names, MAX_DESCRIPTION_BYTES));
        }
    }
    usage
}

impl RequestContext<'_> {
    pub async fn search(&self, request: SearchRequest<'_>) -> Result<SearchReply, RpcError> {
        let using = self.start_built_in(BuiltInTool::Search);
        let (workspace, runner) = (self.caller.workspace, &self.handler.runner);
        runner.set_share(workspace, self.catalog.workspace.hosting.quotas.queries);
        let mut reply = SearchReply::default();
        let scope = self.scope(request, &mut reply.notes).await?;

        let (question, time) = (
            SearchQuery::start_of(request.query).to_owned(),
            self.limits().time(None),
        );
        let is_shortened = question.len() < request.query.len();
        let permit = runner.permit(workspace, time).await?;
        let rank = move || {
            let (_permit, mut query) = (permit, SearchQuery::parse(&question));
            let mut choices = scope.choose(&query);
            // A model often quotes words that it only expects to find, and the rest of its question is still of use.
            let is_loose = choices.is_empty() && query.has_phrases() && !query.has_only_phrases();
            if is_loose {
                query = SearchQuery::parse_loosely(&question);
                choices = scope.choose(&query);
            }
            (choices, is_loose, query)
        };
        let (choices, is_loose, query) = self.handler.search_indexes.turns.run(workspace, time, rank).await?;
        if is_loose && !choices.is_empty() {
            reply
                .notes
                .push("Nothing has the quoted words in that order. These results match single words.".to_owned());
        }
        if query.is_cut || is_shortened {
            reply
                .notes
                .push("The query is very long, so only its start was used.".to_owned());
        }

        if choices.is_empty() && matches!(request.kind, None | Some(ResultKind::Row)) && self.reaches_table(false) {
            reply
                .notes
                .push("The tables of databases are not searched here. Use query_table for those.".to_owned());
        }

        let mut drafts = Vec::new();
        for choice in &choices {
            let Some(mut draft) = self.draft(choice).await? else {
                continue;
            };
            // A skill is shown by its description, not by the passage that lacks the words.
            if drafts.is_empty() && draft.result.kind != ResultKind::Skill {
                draft.result.lacks = query.written(choice.lacks);
                draft.result.lacks.truncate(MAX_LACKING_WORDS);
            }
            drafts.push(draft);
        }
        self.count_rows(
            drafts
                .iter()
                .filter(|draft| draft.result.kind == ResultKind::Row)
                .count(),
        );
        reply.fit(drafts);
        Ok(using.succeeded(reply))
    }

    /// Brings the indexes up to date, and works out what the caller may see of them.
    async fn scope(&self, request: SearchRequest<'_>, notes: &mut Vec<String>) -> Result<Scope, RpcError> {
        let (indexes, grant) = (&self.handler.search_indexes, &self.caller.grant);
        let (kinds, has_rows) = match request.kind {
            None => (vec![Kind::Resource, Kind::Prompt, Kind::Skill], true),
            Some(ResultKind::Document) => (vec![Kind::Resource], false),
            Some(ResultKind::Prompt) => (vec![Kind::Prompt], false),
            Some(ResultKind::Skill) => (vec![Kind::Skill], false),
            Some(ResultKind::Row) => (Vec::new(), true),
        };
        let texts = async {
            if kinds.is_empty() {
                Ok(Vec::new())
            } else {
                indexes.texts(&self.catalog).await
            }
        };
        let tables = async {
            if has_rows {
                self.searched_tables(request, notes).await
            } else {
                Ok(Vec::new())
            }
        };
        let (texts, tables) = tokio::join!(texts, tables);
        let (texts, tables) = (texts?, tables?);
        notes.truncate(MAX_TABLE_NOTES);
        if let count @ 1.. = texts
            .iter()
            .map(|index| index.left_out(&self.catalog, grant))
            .sum::<usize>()
        {
            notes.push(format!(
                "{count} of the documents, prompts and skills were not searched, because they need more memory than \
                 this server gives a search index."
            ));
        }
        Ok(Scope {
            catalog: self.catalog.clone(),
            texts,
            kinds,
            grant: grant.clone(),
            tables,
        })
    }

    /// Whether the caller reaches any table whose rows are searched, or else any whose rows are not.
    fn reaches_table(&self, searched: bool) -> bool {
        let mut reached = self.catalog.items(Kind::Table, Bound::Unbounded, &self.caller.grant);
        reached.any(|(_, item)| SearchedTable::of(self.catalog.layer_of(item), item).is_some() == searched)
    }

    async fn searched_tables(
        &self,
        request: SearchRequest<'_>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<(Arc<TableIndex>, Arc<[bool]>)>, SearchError> {
        let indexes = &self.handler.search_indexes;
        if !self.reaches_table(true) {
            return Ok(Vec::new());
        }
        let rows = match indexes.rows(&self.catalog).await {
            Err(error @ SearchError::StillIndexing) => {
                notes.push(unsearched("tables", error));
                return Ok(Vec::new());
            }
            rows => rows?,
        };
        let (asker, mut tables) = (self.caller.workspace, Vec::new());
        let reached = Vec::from_iter(
            rows.iter()
                .flat_map(|rows| rows.tables(&self.catalog, &self.caller.grant)),
        );
        for (item, index) in reached {
            let name = item.name();
            match index {
                Ok(index) if request.skips_filtered_tables && index.table.is_filtered() => {}
                Ok(index) => match indexes.visible_rows(index, asker, &self.caller_attributes(item)).await {
                    Ok(visible) => tables.push((index.clone(), visible)),
                    Err(error) => notes.push(unsearched(name, Unsearched::from(error))),
                },
                Err(why) => notes.push(unsearched(name, why)),
            }
        }
        Ok(tables)
    }

    pub(super) fn result(&self, kind: ResultKind, id: String, title: &str) -> SearchResult {
        SearchResult {
            url: self.citation(&id),
            id,
            title: shortened(title, MAX_TITLE_BYTES),
            kind,
            table: None,
            headings: Vec::new(),
            text: String::new(),
            partial: false,
            lacks: Vec::new(),
            usage: None,
        }
    }

    async fn draft(&self, choice: &Choice) -> Result<Option<Draft>, RpcError> {
        match &choice.place {
            Place::Passage {
                kind,
                name,
                range,
                fragment,
                headings,
            } => {
                let Some(item) = self.item(*kind, name) else {
                    return Ok(None);
                };
                let content = self.handler.catalogs.searched_content(item).await?;
                let (passage, header) = item.searched_passage(&content, range.clone());
                let (definition, title) = (&item.definition, item.definition.label());
                let description = definition
                    .about
                    .description
                    .as_deref()
                    .map(|text| shortened(text, MAX_DESCRIPTION_BYTES));
                if *kind == Kind::Skill {
                    if !self
                        .serve_skill(item)
                        .is_ok_and(|skill| !skill.plan.is_for_people_only())
                    {
                        return Ok(None);
                    }
                    // A part of the instructions would tempt a model to act on that part alone.
                    let result = SearchResult {
                        partial: true,
                        usage: Some(skills::USAGE.to_owned()),
                        ..self.result(ResultKind::Skill, skill::uri::of_manifest(name), title)
                    };
                    return Ok(Some(Draft {
                        result,
                        passage: definition.description().to_owned(),
                        focus: 0,
                        matching_rows: 0,
                    }));
                }
                let result = match definition.address() {
                    Some(uri) => SearchResult {
                        headings: headings.clone(),
                        // A file without text is found by its description.
                        text: if passage.is_empty() {
                            description.unwrap_or_default()
                        } else {
                            header
                        },
                        ..self.result(ResultKind::Document, self.id_of_passage(uri, fragment), title)
                    },
                    None => SearchResult {
                        text: description.map(|text| text + "\n\n").unwrap_or_default(),
                        usage: Some(usage_of_prompt(item)),
                        partial: *fragment != Fragment::default(),
                        ..self.result(ResultKind::Prompt, format!("{PROMPT_PREFIX}{name}"), title)
                    },
                };
                Ok(Some(Draft {
                    result,
                    passage,
                    focus: choice.focus,
                    matching_rows: 0,
                }))
            }
            Place::Row { index, row, matching } => {
                let draft = self.draft_of_row(index, *row, choice.focus).await?;
                Ok(draft.map(|draft| Draft {
                    matching_rows: *matching,
                    ..draft
                }))
            }
        }
    }
}
