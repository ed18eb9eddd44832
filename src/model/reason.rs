//! The one table of the reasons for which a request to change something can fail.

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $status:literal;)*) => {
        /// Why a request failed, for a program to act on. The API sends the name, so none may ever change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Reason {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Reason {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Returns the HTTP status with which the API answers.
            pub fn status(self) -> u16 {
                match self {
                    $(Self::$variant => $status,)*
                }
            }
        }
    };
}

reasons! {
    /// The body or the query cannot be parsed.
    MalformedRequest = "malformed_request", 400;
    /// The token is missing, unknown or expired.
    InvalidToken = "invalid_token", 401;
    /// The token is for MCP alone.
    TokenCannotManage = "token_cannot_manage", 403;
    /// The action needs a higher role.
    RoleTooLow = "role_too_low", 403;
    /// Only the operator may do this.
    OperatorOnly = "operator_only", 403;
    /// The action concerns the whole workspace, and the actor reaches only some collections.
    WholeWorkspaceOnly = "whole_workspace_only", 403;
    /// The workspace asks for review, so another person must do this.
    NeedsReview = "needs_review", 403;
    /// The actor's rights changed while the request was under way.
    RightsChanged = "rights_changed", 403;
    /// The workspace is suspended.
    Suspended = "suspended", 403;
    /// The host, the origin or the account is not admitted.
    NotAllowed = "not_allowed", 403;
    /// The thing does not exist, or the actor may not see it.
    NotFound = "not_found", 404;
    /// The API has no such route.
    NoSuchRoute = "no_such_route", 404;
    /// The route has no such method.
    MethodNotAllowed = "method_not_allowed", 405;
    /// The body took too long to arrive.
    BodyTooSlow = "body_too_slow", 408;
    /// Someone has saved another version in the meantime.
    VersionConflict = "version_conflict", 412;
    /// The thing has changed since it was read.
    EtagMismatch = "etag_mismatch", 412;
    /// The change has concerns that were not accepted. Only pages ask for that.
    Unconfirmed = "unconfirmed", 412;
    /// The body is past its limit.
    BodyTooLarge = "body_too_large", 413;
    /// A value is missing or does not fit.
    InvalidField = "invalid_field", 422;
    /// Something else has this name.
    NameTaken = "name_taken", 422;
    /// Another item has this URI or URI template.
    AddressTaken = "address_taken", 422;
    /// A statement cannot be parsed, or its source rejects it.
    InvalidSql = "invalid_sql", 422;
    /// The source cannot be reached or read.
    SourceUnreachable = "source_unreachable", 422;
    /// Items still read the source.
    SourceInUse = "source_in_use", 422;
    /// The item is not in a state that allows this, such as waiting for review.
    WrongState = "wrong_state", 422;
    /// The prompt has no examples to run.
    NoExamples = "no_examples", 422;
    /// The workspace would be left without an owner.
    LastOwner = "last_owner", 422;
    /// Another change got in the way. The same request may work now.
    ChangedMeanwhile = "changed_meanwhile", 422;
    /// The workspace is past one of its quotas.
    QuotaExceeded = "quota_exceeded", 422;
    /// The input is past one of Lectern's limits.
    LimitExceeded = "limit_exceeded", 422;
    /// The file is past the limit on uploads.
    FileTooLarge = "file_too_large", 422;
    /// The import has more items than one may have.
    TooManyItems = "too_many_items", 422;
    /// The file is damaged, or of a kind that cannot be read.
    UnreadableFile = "unreadable_file", 422;
    /// The file can be read in more than one way, and an option must say which.
    AmbiguousFile = "ambiguous_file", 422;
    /// The request needs an `If-Match` header.
    IfMatchNeeded = "if_match_needed", 428;
    /// The token is past its rate limit.
    RateLimited = "rate_limited", 429;
    /// There have been too many attempts in a short time.
    TooManyAttempts = "too_many_attempts", 429;
    /// The workspace has all the work under way that the node has room for.
    Busy = "busy", 429;
    /// The store or the server's disk has failed.
    Unavailable = "unavailable", 503;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_each_reason_beside_its_status() {
        let manual = include_str!("../../docs/api.md");
        for reason in Reason::ALL {
            let (status, name) = (format!("| {} |", reason.status()), format!("| `{}` |", reason.as_str()));
            let is_listed = manual
                .lines()
                .any(|line| line.starts_with(&status) && line.contains(&name));
            assert!(is_listed, "{reason:?}");
        }
    }
}
