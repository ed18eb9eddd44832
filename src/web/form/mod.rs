//! Forms: reading what was posted, merging it with concurrent changes, and rendering fields with their errors.
//!
//! Every form is read as `FormData` and rendered as `FieldView`s. A form whose handler passes a few values to a service
//! names its fields in its template, through `FormState`. A form that edits a JSON document declares them in a
//! `FormLayout`.

pub mod control;
pub mod data;
pub mod entered;
pub mod field;
pub mod layout;
pub mod merge;
pub mod view;
