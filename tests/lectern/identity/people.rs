//! Tests invitations, members, passwords and signing in.

use futures_util::future::join_all;
use sqlx::{Connection, PgConnection};

use crate::support::{App, Engine, Node, PASSWORD, Visitor, WAITING_FOR_A_LOCK, eventually};

on_both_stores!(
    only_redeeming_an_invitation_makes_a_member,
    an_owner_cannot_take_over_or_prepare_an_account,
    a_workspace_keeps_an_owner,
    a_reset_link_works_once_and_ends_old_sessions,
    links_die_with_their_makers_rights,
    guesses_are_throttled_alike_on_every_node,
);

const MEMBERS: &str = "/w/demo/settings/members";

async fn stage(app: &App) -> (Node, Visitor) {
    let node = app.serve(&[]).await;
    let owner = app
        .account(&node, "owner@example.test", &["--workspace", "demo", "--role", "owner"])
        .await;
    (node, owner)
}

async fn workspaces_of(visitor: &Visitor) -> Vec<String> {
    visitor.open("/workspaces").await.texts(".choices .hint")
}

async fn only_redeeming_an_invitation_makes_a_member(app: App) {
    app.import("prompts: [{name: a, text: x, collections: [support]}, {name: b, text: x}]")
        .await;
    let (node, owner) = stage(&app).await;
    let known = app.account(&node, "known@example.test", &[]).await;
    let pasted =
        "Name\tEmail\nAnn\tANN@example.test\n\n\"K, K\" <known@example.test>; late@example.test, owner@example.test";
    let fields = [
        ("emails", pasted),
        ("role", "editor"),
        ("collection.support", "on"),
        ("attributes", "region=EU"),
    ];
    let page = owner.fill(MEMBERS, "Invite", &fields).await;
    assert!(
        page.text(".notice")
            .contains("Members already, and left as they are: owner@example.test")
    );
    let [ann_link, known_link, late_link] = page.paths("#new-links .link code").try_into().unwrap();
    assert_eq!(
        app.run(&["user", "list", "--workspace", "demo"]).await,
        "owner@example.test\towner"
    );
    assert_eq!(known.open("/w/demo").await.status, 404);

    let ann = Visitor::new(&node);
    assert_eq!(ann.accept(&ann_link, "short").await.status, 422);
    assert_eq!(ann.accept(&ann_link, "ann's own words").await.path, "/w/demo");
    assert_eq!(ann.open("/w/demo/prompts").await.texts(".item-text a"), ["a"]);
    assert_eq!(Visitor::new(&node).open(&ann_link).await.status, 404);
    assert_eq!(known.fill(&known_link, "Accept invitation", &[]).await.path, "/w/demo");
    assert_eq!(
        owner.open(MEMBERS).await.texts("#members tbody tr")[0],
        "ann@example.test Editor support region=EU"
    );

    let renewed = owner
        .fill(MEMBERS, "New link", &[])
        .await
        .paths("#new-links .link code")
        .remove(0);
    assert_eq!(
        (ann.open(&late_link).await.status, ann.open(&renewed).await.status),
        (404, 200)
    );
    app.on_store("UPDATE invitations SET expires_at = 1").await;
    assert_eq!(ann.open(&renewed).await.status, 404);
    let withdrawn = owner.invite("demo", "late@example.test", "member").await;
    owner.fill(MEMBERS, "Withdraw", &[]).await;
    assert_eq!(ann.open(&withdrawn).await.status, 404);

    let refused = owner
        .fill(MEMBERS, "Invite", &[("emails", "fine@example.test\nnot an address")])
        .await;
    assert!(refused.text("#field-emails-error").contains("not an address"));
    assert_eq!(
        (
            refused.value("emails").lines().count(),
            refused.texts("#invitations").len()
        ),
        (2, 0)
    );
}

async fn an_owner_cannot_take_over_or_prepare_an_account(app: App) {
    let (node, owner) = stage(&app).await;
    let rival = app.tenant(&node, "rival").await;

    // The rival invites the address of an existing account and accepts the link, which must not open that account.
    let thief = Visitor::new(&node);
    let link = rival.invite("rival", "owner@example.test", "member").await;
    let unknown = rival.invite("rival", "ann@example.test", "member").await;
    let shown = async |link| thief.open(link).await.text("main").replace("owner@", "ann@");
    assert_eq!(shown(&link).await, shown(&unknown).await);
    thief.accept(&link, "the rival's words").await;
    assert_eq!(workspaces_of(&thief).await, ["rival"]);
    assert_eq!(
        workspaces_of(&Visitor::signed_in(&node, "owner@example.test", PASSWORD).await).await,
        ["demo"]
    );

    // The rival also claims an address that another workspace invites later. The two must stay separate accounts.
    thief.accept(&unknown, "the rival's words").await;
    let (ann, real_link) = (
        Visitor::new(&node),
        owner.invite("demo", "ann@example.test", "editor").await,
    );
    ann.accept(&real_link, "ann's own words").await;
    assert_eq!(
        (workspaces_of(&ann).await, workspaces_of(&thief).await),
        (vec!["demo".into()], vec!["rival".into()])
    );
    let page = rival
        .open(&rival.open("/w/rival/settings/members").await.link("ann@example.test"))
        .await;
    let reset = rival
        .press(&page, "Make reset link", &[])
        .await
        .paths("#reset-link code")
        .remove(0);
    thief
        .fill(&reset, "Set password", &[("password", "other rival words")])
        .await;
    assert_eq!(
        (thief.open("/w/demo").await.status, ann.open("/w/demo").await.status),
        (404, 200)
    );
    app.run(&["workspace", "create", "third"]).await;
    let refused = app
        .refused(&[
            "user",
            "role",
            "ann@example.test",
            "--workspace",
            "third",
            "--role",
            "owner",
        ])
        .await;
    assert!(refused.contains("an invited account"), "{refused}");

    // An owner cannot reset the password of an account that also belongs to another workspace.
    let shared = app
        .account(
            &node,
            "shared@example.test",
            &["--workspace", "demo", "--role", "owner"],
        )
        .await;
    shared
        .fill(
            &rival.invite("rival", "shared@example.test", "member").await,
            "Accept invitation",
            &[],
        )
        .await;
    let page = rival
        .open("/w/rival/settings/members")
        .await
        .link("shared@example.test");
    assert_eq!(rival.post(&page, &[("action", "reset")]).await.status, 403);
}

#[tokio::test]
async fn one_password_opens_every_workspace_that_it_was_chosen_for() {
    let app = App::new(Engine::Sqlite).await;
    let (node, owner) = stage(&app).await;
    let other = app.tenant(&node, "other").await;
    for (owner, workspace) in [(&owner, "demo"), (&other, "other")] {
        Visitor::new(&node)
            .accept(&owner.invite(workspace, "ann@example.test", "member").await, PASSWORD)
            .await;
    }
    let (ann, laptop) = (
        Visitor::signed_in(&node, "Ann@Example.test", PASSWORD).await,
        Visitor::signed_in(&node, "ann@example.test", PASSWORD).await,
    );
    let change = async |current| {
        ann.fill(
            "/account",
            "Change password",
            &[("current", current), ("password", "new words here")],
        )
        .await
    };
    assert_eq!(
        (change("not it").await.status, change(PASSWORD).await.status),
        (422, 200)
    );
    assert_eq!(workspaces_of(&ann).await, ["demo", "other"]);
    assert_eq!(laptop.open("/w/other").await.path, "/login");
    assert_eq!(laptop.sign_in("ann@example.test", PASSWORD).await.status, 422);
}

async fn a_workspace_keeps_an_owner(app: App) {
    let (node, owner) = stage(&app).await;
    app.member(&node, "owner", &["--collection", "support"]).await;
    let page = owner.open_member("owner@example.test").await;
    for change in [("role", "developer"), ("collections", "support")] {
        assert!(
            owner
                .press(&page, "Save member", &[change])
                .await
                .text("main")
                .contains("must keep an owner")
        );
    }
    assert!(
        owner
            .press(&page, "Remove member", &[])
            .await
            .text("main")
            .contains("must keep an owner")
    );
    for command in [
        &["delete"][..],
        &["remove", "--workspace", "demo"],
        &["role", "--workspace", "demo", "--role", "member"],
    ] {
        assert!(
            app.refused(&[&["user"], command, &["owner@example.test"]].concat())
                .await
                .contains("must keep an owner")
        );
    }

    let second = app
        .account(
            &node,
            "second@example.test",
            &["--workspace", "demo", "--role", "owner"],
        )
        .await;
    let other_page = second.open_member("second@example.test").await;
    tokio::join!(
        owner.press(&page, "Remove member", &[]),
        second.press(&other_page, "Remove member", &[])
    );
    let mut statuses = [owner.open(MEMBERS).await.status, second.open(MEMBERS).await.status];
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 404]);
}

async fn a_reset_link_works_once_and_ends_old_sessions(app: App) {
    let (node, owner) = stage(&app).await;
    let (old, new) = (Visitor::new(&node), Visitor::new(&node));
    old.accept(&owner.invite("demo", "ann@example.test", "editor").await, PASSWORD)
        .await;
    let path = owner.open_member("ann@example.test").await.path;
    let make = async || {
        owner
            .fill(&path, "Make reset link", &[])
            .await
            .paths("#reset-link code")
            .remove(0)
    };
    let (replaced, link) = (make().await, make().await);
    assert_eq!(
        (
            new.open(&replaced).await.status,
            old.open("/w/demo").await.path.as_str()
        ),
        (404, "/w/demo")
    );
    assert_eq!(
        new.fill(&link, "Set password", &[("password", "new words here")])
            .await
            .path,
        "/w/demo"
    );
    assert_eq!(
        (new.open(&link).await.status, old.open("/w/demo").await.path.as_str()),
        (404, "/login")
    );
    let expired = make().await;
    app.on_store("UPDATE reset_links SET expires_at = 1").await;
    assert_eq!(new.open(&expired).await.status, 404);

    let operator = app.account(&node, "root@example.test", &["--operator"]).await;
    let id = operator.open("/installation/accounts?q=OWNER").await.value("user");
    let made = operator
        .post("/installation/accounts", &[("user", &id), ("action", "reset")])
        .await;
    new.fill(
        &made.paths("#reset-link code")[0],
        "Set password",
        &[("password", "new words here")],
    )
    .await;
    assert_eq!(
        (
            new.open(MEMBERS).await.path.as_str(),
            owner.open(MEMBERS).await.path.as_str()
        ),
        (MEMBERS, "/login")
    );
}

async fn links_die_with_their_makers_rights(app: App) {
    let (node, owner) = stage(&app).await;
    let leaving = app
        .account(
            &node,
            "leaving@example.test",
            &["--workspace", "demo", "--role", "owner"],
        )
        .await;
    Visitor::new(&node)
        .accept(&owner.invite("demo", "ann@example.test", "owner").await, PASSWORD)
        .await;
    let reset = leaving
        .press(&leaving.open_member("ann@example.test").await, "Make reset link", &[])
        .await;
    let links = [
        leaving.invite("demo", "way-back@example.test", "owner").await,
        reset.paths("#reset-link code").remove(0),
    ];
    let kept = owner.invite("demo", "kept@example.test", "member").await;
    owner
        .press(
            &owner.open_member("leaving@example.test").await,
            "Save member",
            &[("role", "editor")],
        )
        .await;
    assert_eq!(leaving.open(MEMBERS).await.status, 403);
    for link in links {
        assert_eq!(leaving.open(&link).await.status, 404);
    }
    assert_eq!(leaving.open(&kept).await.status, 200);
}

#[tokio::test]
async fn an_owner_of_some_collections_gives_and_sees_no_more() {
    let app = App::new(Engine::Sqlite).await;
    let (node, owner) = stage(&app).await;
    let limited = app.member(&node, "owner", &["--collection", "support"]).await;
    let wider = owner.open_member("owner@example.test").await.path;
    assert_eq!(limited.post(&wider, &[("action", "remove")]).await.status, 404);
    let invite = async |tick| {
        limited
            .fill(
                MEMBERS,
                "Invite",
                &[("emails", "a@example.test"), ("collection.support", tick)],
            )
            .await
    };
    assert_eq!((invite("").await.status, invite("on").await.status), (422, 200));
    let own = limited.open(MEMBERS).await.attribute("#members a", "href");
    assert_eq!(
        limited
            .fill(&own, "Save member", &[("collection.support", "")])
            .await
            .status,
        422
    );
    assert_eq!(limited.open("/w/demo/activity").await.status, 403);
}

async fn guesses_are_throttled_alike_on_every_node(app: App) {
    let flags = ["--sign-in-attempts", "2"];
    let nodes = [app.serve(&flags).await, app.serve(&flags).await];
    app.account(&nodes[0], "ann@example.test", &[]).await;
    let (visitor, mut seen) = (Visitor::new(&nodes[0]), Vec::new());
    for email in ["ann@example.test", "bob@example.test"] {
        for (node, password, status) in [
            (0, "wrong", 422),
            (1, "wrong", 422),
            (0, "wrong", 429),
            (1, PASSWORD, 429),
        ] {
            let page = visitor.at(&nodes[node]).sign_in(email, password).await;
            assert_eq!(page.status, status, "{email}");
            seen.push(page.text("main"));
        }
    }
    assert_eq!(seen[..4], seen[4..]);
    app.on_store("UPDATE attempts SET expires_at = 1").await;
    assert_eq!(visitor.sign_in("ann@example.test", PASSWORD).await.path, "/workspaces");
}

#[tokio::test]
async fn invitations_are_no_way_to_guess_or_to_fill_the_store() {
    let app = App::new(Engine::Sqlite).await;
    let node = app.serve(&["--sign-in-attempts", "1"]).await;
    let (owner, large) = (app.member(&node, "owner", &[]).await, format!("a={}", "x".repeat(8192)));
    let emails = Vec::from_iter((0..11).map(|number| format!("p{number}@example.test"))).join(" ");
    let refused = owner
        .fill(MEMBERS, "Invite", &[("emails", &emails), ("attributes", &large)])
        .await;
    assert!(refused.text("#field-attributes-error").contains("8 KiB"));
    let links = owner
        .fill(MEMBERS, "Invite", &[("emails", &emails)])
        .await
        .paths("#new-links .link code");
    for (number, link) in links.iter().enumerate() {
        assert_eq!(
            Visitor::new(&node).accept(link, PASSWORD).await.status,
            if number < 10 { 200 } else { 429 }
        );
    }
}

#[tokio::test]
#[ignore = "needs a Postgres server, named by LECTERN_TEST_POSTGRES"]
async fn an_edit_that_waited_behind_a_demotion_is_refused_and_holds_up_no_other_workspace() {
    let app = App::new(Engine::Postgres).await;
    let (node, owner) = stage(&app).await;
    let (other, page) = (app.tenant(&node, "other").await, owner.open(MEMBERS).await);
    let mut demotion = PgConnection::connect(app.database_url.as_ref().unwrap()).await.unwrap();
    let begin = "BEGIN; UPDATE workspaces SET revision = revision + 1 WHERE id = 1; \
                 UPDATE memberships SET role = 'member' WHERE workspace_id = 1";
    sqlx::raw_sql(begin).execute(&mut demotion).await.unwrap();
    let invitations = (0..12).map(|_| owner.press(&page, "Invite", &[("emails", "a@example.test"), ("role", "owner")]));
    let (pages, ()) = tokio::join!(join_all(invitations), async {
        eventually("an edit waits", async || app.count(WAITING_FOR_A_LOCK).await > 0).await;
        other.invite("other", "b@example.test", "member").await;
        assert_eq!(app.count(WAITING_FOR_A_LOCK).await, 1);
        sqlx::raw_sql("COMMIT").execute(&mut demotion).await.unwrap();
    });
    assert!(pages.iter().all(|page| page.status == 403));
}
