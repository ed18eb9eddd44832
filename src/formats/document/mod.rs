//! Documents: turning an uploaded file into the content of a resource.

pub mod content;
pub mod convert;
mod doc;
mod docx;
mod odt;
mod omissions;
mod pdf;
mod rtf;
mod run;
mod symbols;
mod xml;
