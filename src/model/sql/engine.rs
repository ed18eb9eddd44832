//! The kinds of database, and how each spells the SQL that Lectern writes itself.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// MySQL or MariaDB.
    MySql,
}

impl Engine {
    /// Returns the name that is stored and that the command line prints.
    pub fn as_str(self) -> &'static str {
        ["sqlite", "postgres", "mysql"][self as usize]
    }

    pub fn label(self) -> &'static str {
        ["SQLite", "Postgres", "MySQL"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Sqlite, Self::Postgres, Self::MySql]
            .into_iter()
            .find(|engine| engine.as_str() == name)
    }

    pub fn quote(self, identifier: &str) -> String {
        let mark = if self == Self::MySql { "`" } else { "\"" };
        format!("{mark}{}{mark}", identifier.replace(mark, &mark.repeat(2)))
    }

    pub fn as_text(self, expression: &str) -> String {
        format!(
            "CAST({expression} AS {})",
            if self == Self::MySql { "CHAR" } else { "TEXT" }
        )
    }

    /// Returns the names of two SQL functions: one that finds a substring's position, and one that folds case.
    pub fn search_functions(self) -> (&'static str, &'static str) {
        match self {
            Self::Sqlite => ("instr", "casefold"),
            Self::Postgres => ("strpos", "lower"),
            Self::MySql => ("instr", "lower"),
        }
    }

    /// Whether NULL sorts after every other value. Paging keeps the engine's own order, so that it can use indexes.
    pub fn sorts_null_highest(self) -> bool {
        self == Self::Postgres
    }
}
