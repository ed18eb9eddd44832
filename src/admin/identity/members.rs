//! The pages that list and edit a workspace's members, and that show who can reach each collection.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::{extract::Path, http::StatusCode};
use serde::{Deserialize, Serialize};

use super::{
    grant::{self, GrantFields},
    passwords::ResetLink,
    role_field, role_in,
};
use crate::{
    admin::words,
    model::{
        auth::rights::{Grant, Role},
        item::kind::Kind,
    },
    service::{Collection, INVITATION_DAYS, Invited, OwnersTokens},
    store::{Invitation, Membership},
    web::{
        CurrentWorkspace, Flash, FormData, FormState, Layout, OriginalValues, PageContext, PageError, PageResult,
        Section, Unsaved, page, split_invalid,
    },
};

#[derive(Template)]
#[template(path = "identity/members.html")]
struct MembersPage {
    layout: Layout,
    members: Vec<Membership>,
    invitations: Vec<Invitation>,
    made: NewLinks,
    form: FormState,
    grant: GrantFields,
}

#[derive(Template)]
#[template(path = "identity/member.html")]
struct MemberPage {
    layout: Layout,
    member: Membership,
    form: FormState,
    grant: GrantFields,
    reset_link: Option<ResetLink>,
    /// The names of the tokens that the member created, if the member is an owner.
    tokens: Vec<String>,
}

#[derive(Template)]
#[template(path = "identity/collections.html")]
struct CollectionsPage {
    layout: Layout,
    collections: BTreeMap<String, Collection>,
    /// For each attribute key, the members and tokens that have it, with their values.
    attributes: BTreeMap<String, Vec<(String, String)>>,
}

pub async fn render_list(ctx: &CurrentWorkspace, form: FormState, made: NewLinks) -> PageResult {
    let members = MembersPage {
        members: ctx.services().identity.list_members(&ctx.actor).await?,
        invitations: ctx.services().identity.list_invitations(&ctx.actor).await?,
        grant: GrantFields::new(ctx, &form).await?,
        layout: ctx.layout(Section::Settings, "Members").await?,
        made,
        form,
    };
    page(members.form.status(), &members)
}

pub async fn list(ctx: CurrentWorkspace) -> PageResult {
    render_list(&ctx, FormState::default(), NewLinks::default()).await
}

/// The part of a membership that the member's form edits.
#[derive(Serialize, Deserialize)]
struct Rights {
    role: Role,
    #[serde(flatten)]
    grant: Grant,
}

impl Rights {
    fn of(member: &Membership) -> Self {
        Self {
            role: member.role,
            grant: member.grant.clone(),
        }
    }

    fn form(&self, member: &Membership) -> FormState {
        let mut form = FormState::with([
            ("role", self.role.to_string()),
            ("_drawn", OriginalValues(Self::of(member)).text()),
        ]);
        // A collection that the member does not have yet may have no checkbox, so it goes in the text field.
        let (with_checkbox, typed) = self
            .grant
            .collections
            .iter()
            .cloned()
            .partition(|name| member.grant.collections.contains(name));
        grant::write(
            &Grant::new(with_checkbox, self.grant.attributes.clone()),
            &mut form.data,
        );
        form.data
            .set("collections", Vec::from_iter::<BTreeSet<String>>(typed).join(", "));
        form
    }
}

async fn find(ctx: &CurrentWorkspace, id: &str) -> Result<Membership, PageError> {
    Ok(ctx
        .services()
        .identity
        .member(&ctx.actor, id.parse().map_err(|_| PageError::no_such_page())?)
        .await?)
}

async fn render(
    ctx: &CurrentWorkspace,
    member: Membership,
    form: Option<FormState>,
    reset_link: Option<ResetLink>,
) -> PageResult {
    let form = form.unwrap_or_else(|| Rights::of(&member).form(&member));
    let (grant, layout) = (
        GrantFields::new(ctx, &form).await?,
        ctx.layout(Section::Settings, &member.email).await?,
    );
    let mut tokens = ctx.services().identity.list_tokens(&ctx.actor).await?;
    tokens.retain(|token| member.role == Role::Owner && token.maker == member.email);
    let tokens = tokens.into_iter().map(|token| token.name).collect();
    page(
        form.status(),
        &MemberPage {
            layout,
            member,
            form,
            grant,
            reset_link,
            tokens,
        },
    )
}

pub async fn show(ctx: CurrentWorkspace, Path((_, id)): Path<(String, String)>) -> PageResult {
    render(&ctx, find(&ctx, &id).await?, None, None).await
}

/// Saves the form and returns whether anything changed. The inner error is the form to show again.
async fn save(
    ctx: &CurrentWorkspace,
    member: &Membership,
    form: &FormData,
    made: &mut OwnersTokens,
) -> Result<Result<bool, FormState>, PageError> {
    let refused = |problem| FormState::refused(form.clone(), problem);
    let grant = split_invalid(grant::read(ctx, form).await)?;
    let mine = role_in(form).and_then(|role| Ok(Rights { role, grant: grant? }));
    let labels = [("role", "Role"), ("collections", "Collections")];
    let label = |key: &str| {
        labels
            .into_iter()
            .find(|(field_key, _)| *field_key == key)
            .map(|(_, label)| label)
    };
    let Rights { role, grant } =
        match OriginalValues::of(form, Rights::of(member)).merge(mine, &Rights::of(member), label) {
            Ok(merged) => merged,
            Err(Unsaved { problem, merged }) => {
                let data = merged.map_or_else(|| form.clone(), |both| both.form(member).data);
                return Ok(Err(FormState::refused(data, problem)));
            }
        };
    let etag = member.fingerprint();
    let saved = ctx
        .services()
        .identity
        .change_member(&ctx.actor, member.user_id, role, &grant, Some(&etag), made)
        .await;
    Ok(split_invalid(saved)?.map_err(refused))
}

pub async fn act(ctx: CurrentWorkspace, Path((_, id)): Path<(String, String)>, form: FormData) -> PageResult {
    let (services, actor, member) = (ctx.services(), &ctx.actor, find(&ctx, &id).await?);
    let mut made = OwnersTokens::kept_if(form.is_on("keep_tokens"));
    let flash = match form.text("action") {
        "reset" => {
            let link = ResetLink::new(
                &ctx,
                &member.email,
                &services.identity.member_reset_code(actor, member.user_id).await?,
            );
            return render(&ctx, member, None, Some(link)).await;
        }
        "remove" => match split_invalid(services.identity.remove_member(actor, member.user_id, &mut made).await)? {
            Ok(()) => Flash::new("Member removed.", "Their apps are cut off now."),
            Err(problem) => Flash::failure(format!("Not removed: {}.", problem.message)),
        },
        _ => match save(&ctx, &member, &form, &mut made).await? {
            Ok(true) => Flash::new("Member saved.", "It holds at once, for their apps too."),
            Ok(false) => Flash::new("Nothing had changed.", ""),
            Err(refused) => return render(&ctx, member, Some(refused), None).await,
        },
    };
    ctx.flash(Flash {
        warnings: made.sentences(),
        ..flash
    })
    .await?;
    // Someone who has changed their own rights may no longer see the list.
    if actor.member == Some(member.user_id) {
        ctx.go_to("/")
    } else {
        ctx.go("/settings/members")
    }
}

pub async fn collections(ctx: CurrentWorkspace) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let members = services
        .identity
        .list_members(actor)
        .await?
        .into_iter()
        .map(|member| (member.email, member.grant));
    let tokens = services
        .identity
        .list_tokens(actor)
        .await?
        .into_iter()
        .map(|token| (format!("token {}", token.name), token.grant));
    let declared = actor.workspace.settings.attributes.keys();
    let mut attributes: BTreeMap<_, Vec<_>> = declared.map(|key| (key.clone(), Vec::new())).collect();
    for (holder, grant) in members.chain(tokens) {
        grant
            .attributes
            .into_iter()
            .for_each(|(key, value)| attributes.entry(key).or_default().push((holder.clone(), value)));
    }
    let (collections, layout) = (
        services.workspaces.collections(actor).await?,
        ctx.layout(Section::Settings, "Collections").await?,
    );
    page(
        StatusCode::OK,
        &CollectionsPage {
            layout,
            collections,
            attributes,
        },
    )
}

/// The result of inviting people. The links are shown once and cannot be shown again.
#[derive(Default)]
pub struct NewLinks {
    /// Pairs of an email address and its invitation link.
    pub links: Vec<(String, String)>,
    pub members_already: Vec<String>,
    /// The entries of the pasted list that held no email address.
    pub passed_over: Vec<String>,
}

impl NewLinks {
    pub fn new(ctx: &PageContext, invited: Vec<Invited>) -> Self {
        let mut result = Self::default();
        for Invited { email, code } in invited {
            match code {
                Some(code) => result
                    .links
                    .push((email, ctx.app.site.url(&format!("/invitation/{}", code.expose())))),
                None => result.members_already.push(email),
            }
        }
        result
    }

    pub fn as_lines(&self) -> String {
        Vec::from_iter(self.links.iter().map(|(email, link)| format!("{link}\t{email}"))).join("\n")
    }
}
