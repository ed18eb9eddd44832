//! Tests of table items: their two tools, their rows as resources, and their pages.

/// Runs each function with a `Source` on SQLite, Postgres, MariaDB and MySQL.
macro_rules! on_every_engine {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::tables::source::Source::new(None).await).await;
            })*
        }
        on_every_engine!(@server postgres $($test)*);
        on_every_engine!(@server mariadb $($test)*);
        on_every_engine!(@server mysql $($test)*);
    };
    (@server $server:ident $($test:ident)*) => {
        mod $server {
            $(#[tokio::test]
            #[ignore = "needs the database servers that .ci/databases starts"]
            async fn $test() {
                let database = crate::support::Database::$server().await;
                super::$test(crate::tables::source::Source::new(Some(database)).await).await;
            })*
        }
    };
}

mod describing;
mod editing;
mod evaluation;
mod exposing;
mod generation;
mod irregular;
mod properties;
mod questions;
mod rows;
mod source;
