//! Tests of managing items: their editors, lists, review, previews and collections.

mod advice;
mod collections;
mod editors;
mod lists;
mod previews;
mod review;
