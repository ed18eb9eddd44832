//! Tests of importing files and exporting bundles.

mod bundles;
mod conversion;
mod documents;
mod editions;
mod exporting;
mod importing;
mod toolbox;
