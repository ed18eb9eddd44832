//! The wording of advice about items and workspaces, and the button that fixes each piece of advice.

use crate::{
    admin::sources::checklist_path,
    model::workspace::settings::SettingsPatch,
    service::{Advice, Hint, UNUSED_DAYS, WorkspacePatch},
    web::{CurrentWorkspace, Flash, PageResult},
};

pub struct AdviceView {
    /// The label and path of the item that the advice is about, if there is one.
    pub about: Option<(String, String)>,
    pub text: String,
    /// The label of the button that fixes the problem.
    pub fix: &'static str,
    /// Where the button leads, relative to the workspace's URL.
    pub path: String,
    /// Whether the button posts a form. Otherwise it is a link.
    pub posts: bool,
}

pub fn views(advice: Vec<Advice>) -> Vec<AdviceView> {
    advice.into_iter().map(view).collect()
}

fn view(Advice { about, hint }: Advice) -> AdviceView {
    const COMPETES: &str = "competes for the model's attention on every request";
    let id = about.as_ref().map_or(0, |(_, id, _)| *id);
    let about = about.map(|(kind, id, label)| (label, format!("/{}/{id}", kind.plural())));
    let item_url = |rest: &str| format!("{}{rest}", about.as_ref().map_or("", |(_, path)| path));
    let posts = matches!(hint, Hint::NoLibraryTools | Hint::Unused);
    let (text, fix, path) = match hint {
        Hint::RefersToNothing(target) => (
            format!("It uses {target}, which is gone or not published."),
            "Look for it in the trash",
            "/resources?trash=true".to_owned(),
        ),
        Hint::MisspeltSnippet(written, tag) => (
            format!("It includes {written}, but that document's tag is {tag}."),
            "Mend the text",
            item_url(""),
        ),
        Hint::BranchingSchema(keyword) => (
            format!("Its schema has {keyword} at the root, which some apps refuse."),
            "Edit the schema",
            item_url("#field-inputSchema"),
        ),
        Hint::LongName => (
            "Its name is long. Some apps put the server's name before it, and then refuse it.".to_owned(),
            "Shorten the name",
            item_url("#field-name"),
        ),
        Hint::ThinDescription => (
            "Its description is thin, so the model will choose it badly.".to_owned(),
            "Describe it",
            item_url("#field-description"),
        ),
        Hint::UndescribedParameter(name) => (
            format!("The model has to guess what to send as {name}."),
            "Describe the parameter",
            item_url("#group-parameters"),
        ),
        Hint::ListAndGet(lister, label) => (
            format!("With {label} it makes a list-and-get pair, which {COMPETES}."),
            "Make it a resource",
            format!("/templates/new?tool={id}&list={lister}"),
        ),
        Hint::ToolWithoutParameters => (
            format!("It only reads and takes no parameters, yet {COMPETES}."),
            "Make it a resource",
            format!("/resources/new?tool={id}"),
        ),
        Hint::NoListing => (
            "Its rows can be read, but without a listing nobody can pick one.".to_owned(),
            "Add a listing",
            item_url("#field-list"),
        ),
        Hint::CouldBeTable(source) => (
            "As a table, its rows could be filtered, counted and summed by the model. Their addresses would stay."
                .to_owned(),
            "Make it a table",
            checklist_path(&source),
        ),
        Hint::NoLibraryTools => (
            "Many apps never read a document unless a person attaches it. The model could find documents by itself."
                .to_owned(),
            "Let it search",
            "/advice/library-tools".to_owned(),
        ),
        Hint::Unused => (
            format!("Nobody has used it for {UNUSED_DAYS} days."),
            "Move to the trash",
            item_url("/trash"),
        ),
    };
    AdviceView {
        about,
        text,
        fix,
        path,
        posts,
    }
}

pub async fn turn_on_library_tools(ctx: CurrentWorkspace) -> PageResult {
    let settings = SettingsPatch {
        library_tools: Some(true),
        ..SettingsPatch::default()
    };
    ctx.services()
        .workspaces
        .update_workspace(
            &ctx.actor,
            WorkspacePatch {
                settings,
                ..WorkspacePatch::default()
            },
        )
        .await?;
    ctx.done(
        Flash::new("The model can now search.", crate::admin::words::APPS_ARE_TOLD),
        "",
    )
    .await
}
