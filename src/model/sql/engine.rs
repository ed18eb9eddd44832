//! The kinds of database that a source can be, and how each is addressed.

use clap::ValueEnum;

use super::dialect::{self, Dialect};

/// `ValueEnum` is derived for its list of the variants, which then cannot miss one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// MySQL or MariaDB.
    MySql,
}

/// How the URL of a database server is written.
pub struct ServerRules {
    pub schemes: &'static [&'static str],
    pub default_port: u16,
    pub needs_database_name: bool,
    /// The URL may have libpq's `options`, a schema, `sslnegotiation` and `target_session_attrs`.
    pub takes_libpq_settings: bool,
}

impl Engine {
    /// Returns the name that is stored and that the command line prints.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "Postgres",
            Self::MySql => "MySQL",
        }
    }

    pub fn dialect(self) -> &'static Dialect {
        match self {
            Self::Sqlite => &dialect::SQLITE,
            Self::Postgres => &dialect::POSTGRES,
            Self::MySql => &dialect::MYSQL,
        }
    }

    /// Returns `None` for an engine whose database is a file.
    pub fn server(self) -> Option<ServerRules> {
        match self {
            Self::Sqlite => None,
            Self::Postgres => Some(ServerRules {
                schemes: &["postgres", "postgresql"],
                default_port: 5432,
                needs_database_name: false,
                takes_libpq_settings: true,
            }),
            Self::MySql => Some(ServerRules {
                schemes: &["mysql", "mysql2", "mariadb"],
                default_port: 3306,
                needs_database_name: true,
                takes_libpq_settings: false,
            }),
        }
    }

    /// Returns whether each query is sent all of the caller's values, and not only those that its statement names.
    pub fn sees_whole_caller(self) -> bool {
        match self {
            Self::Postgres => true,
            Self::Sqlite | Self::MySql => false,
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::value_variants()
            .iter()
            .copied()
            .find(|engine| engine.as_str() == name)
    }

    /// Finds the kind of server that a URL with this scheme leads to.
    pub fn from_scheme(scheme: &str) -> Option<(Self, ServerRules)> {
        let mut servers = Self::value_variants()
            .iter()
            .filter_map(|engine| Some((*engine, engine.server()?)));
        servers.find(|(_, rules)| rules.schemes.contains(&scheme))
    }
}
