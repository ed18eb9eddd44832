//! Single sign-on state of accounts: the provider's subject, its refresh token, and when it last confirmed the person.

use super::users::{AccountTx, User};
use crate::{
    model::{auth::rights::Identity, timestamp::Timestamp},
    store::{Store, error::Result, keys::Secret, sql::sql, tenant::WorkspaceTx},
};

/// A borrowed refresh token stays locked for this long, which is longer than the few requests to a provider can take.
const BUSY_SECONDS: i64 = 30;

/// Returns the encryption context that binds a refresh token to its account.
fn context(user: i64) -> String {
    format!("sign-on refresh token {user}")
}

impl Store {
    pub async fn last_confirmed(&self, user: i64) -> Result<Timestamp> {
        let query = sql("SELECT sso_confirmed_at FROM users WHERE id = $1").bind(user);
        Ok(Timestamp(
            query.optional::<(i64,)>(&mut self.db()).await?.unwrap_or_default().0,
        ))
    }

    /// Locks and returns the provider's refresh token, unless there is none or it is in use. `return_provider_token`
    /// unlocks it.
    pub async fn borrow_provider_token(&self, user: i64, issuer: &str) -> Result<Option<Secret>> {
        let (mut db, now) = (self.pool.begin_write().await?, Timestamp::now());
        let claim = sql(
            "UPDATE users SET sso_busy_until = $4 WHERE id = $1 AND sso_issuer = $2 \
                         AND sso_refresh_token IS NOT NULL AND sso_busy_until < $3 RETURNING sso_refresh_token",
        );
        let sealed = claim
            .bind(user)
            .bind(issuer)
            .bind(now)
            .bind(now.plus_seconds(BUSY_SECONDS))
            .texts(&mut db)
            .await?;
        db.commit().await?;
        let opened = sealed
            .first()
            .and_then(|sealed| String::from_utf8(self.keys.open(&context(user), sealed)?).ok());
        Ok(opened.map(Secret::from))
    }

    /// Unlocks the refresh token. `accepted` is the token to use next, if the provider has taken the last one.
    pub async fn return_provider_token(&self, user: i64, accepted: Option<&Secret>, is_confirmed: bool) -> Result<()> {
        let sealed = accepted.map(|token| self.keys.seal(&context(user), token.expose().as_bytes()));
        let update = sql("UPDATE users SET sso_busy_until = 0").push_if(", sso_refresh_token = $?", sealed);
        let update = update.push_if(", sso_confirmed_at = $?", is_confirmed.then(Timestamp::now));
        update
            .push_with(" WHERE sso_refresh_token IS NOT NULL AND id = $?", user)
            .execute(&mut self.db())
            .await
            .map(drop)
    }
}

impl AccountTx {
    /// Records a sign-in. Returns `false` if the account is tied to another person at the same provider.
    pub async fn tie_to_subject(
        &mut self,
        user: i64,
        issuer: &str,
        subject: &str,
        refresh_token: Option<&Secret>,
    ) -> Result<bool> {
        let sealed = refresh_token.map(|token| self.store.keys.seal(&context(user), token.expose().as_bytes()));
        // Google gives a refresh token at the first sign-in only.
        let update = sql(
            "UPDATE users SET sso_issuer = $2, sso_subject = $3, sso_confirmed_at = $4, \
                          sso_refresh_token = COALESCE($5, CASE WHEN sso_issuer = $2 THEN sso_refresh_token END) \
                          WHERE id = $1 AND (sso_issuer IS DISTINCT FROM $2 OR sso_subject = $3)",
        );
        let update = update
            .bind(user)
            .bind(issuer)
            .bind(subject)
            .bind(Timestamp::now())
            .bind(sealed.as_deref());
        Ok(update.execute(&mut self.db).await? == 1)
    }

    /// Records that the provider no longer confirms the person, which ends their browser sessions.
    pub async fn disown(&mut self, user: i64) -> Result<()> {
        let update = sql(
            "UPDATE users SET sso_confirmed_at = 0, sso_refresh_token = NULL, sso_busy_until = 0, \
                          generation = generation + 1 WHERE id = $1",
        );
        update.bind(user).execute(&mut self.db).await.map(drop)
    }

    /// Changes an account's email address. This removes the password, since its hash is salted with the address.
    pub async fn change_address(&mut self, user: &User, email: &str) -> Result<User> {
        let update = sql("UPDATE users SET email = $2, password_hash = '' WHERE id = $1");
        update.bind(user.id).bind(email).execute(&mut self.db).await?;
        // A member who was removed must not be able to rejoin by mail domain under the new address. A workspace's own
        // provider has no say in other workspaces.
        let joins = sql(
            "INSERT INTO domain_joins SELECT workspace_id, $2 FROM domain_joins WHERE email = $1 AND $3 ON CONFLICT DO NOTHING",
        );
        joins
            .bind(user.email.as_str())
            .bind(email)
            .bind(user.home_id.is_none())
            .execute(&mut self.db)
            .await?;
        sql("DELETE FROM moved_passwords WHERE user_id = $1")
            .bind(user.id)
            .execute(&mut self.db)
            .await?;
        Ok(User {
            email: email.to_owned(),
            password_hash: String::new().into(),
            ..user.clone()
        })
    }
}

impl WorkspaceTx {
    /// Moves a member's tokens, links and versions to their new email address, so that a later review or removal still
    /// finds them.
    pub async fn follow_address(&mut self, user: &User, email: &str) -> Result<()> {
        for statement in [
            "UPDATE tokens SET maker = $3 WHERE workspace_id = $1 AND maker = $2",
            "UPDATE invitations SET maker = $3 WHERE workspace_id = $1 AND maker = $2",
            "UPDATE reset_links SET maker = $3 WHERE maker = $2 AND user_id IN (SELECT user_id FROM memberships WHERE workspace_id = $1)",
            "UPDATE versions SET author = $3 WHERE workspace_id = $1 AND author = $2",
        ] {
            self.sql(statement)
                .bind(user.email.as_str())
                .bind(email)
                .execute(&mut self.db)
                .await?;
        }
        self.change.note_caller(Identity::Member(user.id));
        Ok(())
    }
}
