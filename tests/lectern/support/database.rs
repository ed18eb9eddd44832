//! A database of any engine that a test uses as a source.

use mysql_async::prelude::Queryable;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use url::Url;

use super::{
    App, Client, Node,
    app::{postgres_server, run_on_postgres},
};

/// A database on one of the test servers, owned by an ordinary user of the same name.
pub struct Database {
    pub name: String,
    pub is_postgres: bool,
    /// True for Oracle's MySQL, and false for MariaDB.
    pub is_mysql: bool,
    /// The URL that Lectern connects with, as the ordinary user.
    pub url: Url,
    /// The URL that connects to this database as the server's superuser.
    pub admin_url: Url,
}

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} must be set, as .ci/databases does"))
}

async fn mysql_at(url: &str) -> mysql_async::Conn {
    let options = mysql_async::OptsBuilder::from_opts(mysql_async::Opts::from_url(url).unwrap());
    mysql_async::Conn::new(options.prefer_socket(false).init(vec!["SET NAMES utf8mb4"]))
        .await
        .unwrap()
}

impl Database {
    pub const PASSWORD: &str = "hunter2-secret";

    fn on(server: &str) -> Self {
        let (name, mut admin_url) = (format!("app{}", rand::random::<u32>()), Url::parse(server).unwrap());
        admin_url.set_path(&name);
        let mut url = admin_url.clone();
        url.set_username(&name)
            .and(url.set_password(Some(Self::PASSWORD)))
            .unwrap();
        Self {
            name,
            is_postgres: url.scheme() != "mysql",
            is_mysql: false,
            url,
            admin_url,
        }
    }

    pub async fn postgres() -> Self {
        let database = Self::on(&postgres_server());
        let (name, password) = (&database.name, Self::PASSWORD);
        run_on_postgres(
            &postgres_server(),
            &format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'"),
        )
        .await;
        run_on_postgres(&postgres_server(), &format!("CREATE DATABASE {name} OWNER {name}")).await;
        database
    }

    pub async fn pgbouncer() -> Self {
        let mut database = Self::postgres().await;
        database
            .url
            .set_port(Some(variable("LECTERN_TEST_PGBOUNCER_PORT").parse().unwrap()))
            .unwrap();
        database
    }

    pub async fn mariadb() -> Self {
        Self::on_mysql(variable("LECTERN_TEST_MARIADB")).await
    }

    pub async fn mysql() -> Self {
        let mut database = Self::on_mysql(variable("LECTERN_TEST_MYSQL")).await;
        database.is_mysql = true;
        database
    }

    async fn on_mysql(server: String) -> Self {
        let database = Self::on(&server);
        let (name, password) = (&database.name, Self::PASSWORD);
        let sql = format!(
            "CREATE DATABASE {name} CHARACTER SET utf8mb4; CREATE USER {name} IDENTIFIED BY '{password}'; \
             GRANT ALL ON {name}.* TO {name}"
        );
        mysql_at(&server).await.query_drop(sql).await.unwrap();
        database
    }

    pub fn authority() -> String {
        variable("LECTERN_TEST_AUTHORITY")
    }

    pub fn pick<T>(&self, on_postgres: T, on_others: T) -> T {
        if self.is_postgres { on_postgres } else { on_others }
    }

    /// Runs SQL as the database's own application would.
    pub async fn run(&self, sql: &str) {
        if self.is_postgres {
            return run_on_postgres(self.admin_url.as_str(), &format!("SET ROLE {}; {sql}", self.name)).await;
        }
        let mut connection = mysql_at(self.admin_url.as_str()).await;
        let mut results = connection.query_iter(sql).await.unwrap();
        while !results.is_empty() {
            results.collect::<mysql_async::Row>().await.unwrap();
        }
    }

    pub async fn count(&self, from: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {from}");
        if !self.is_postgres {
            return mysql_at(self.admin_url.as_str())
                .await
                .query_first(sql)
                .await
                .unwrap()
                .unwrap();
        }
        let mut connection = PgConnection::connect(self.admin_url.as_str()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_one(&mut connection)
            .await
            .unwrap()
            .get(0)
    }

    /// Counts the sessions that this database's user has on the server, or only the busy ones.
    pub async fn sessions(&self, only_busy: bool) -> i64 {
        let all = self.pick(
            "pg_stat_activity WHERE usename",
            "information_schema.processlist WHERE user",
        );
        let busy = if only_busy {
            self.pick("AND state <> 'idle'", "AND command <> 'Sleep'")
        } else {
            ""
        };
        self.count(&format!("{all} = '{}' {busy}", self.name)).await
    }

    /// Runs `sql`, adds the source `db` and serves `items`, in which `SLEEP` stands for the engine's sleep function.
    pub async fn start(&self, app: &App, sql: &str, items: &str) -> (Node, Client) {
        self.run(sql).await;
        app.connect(self.url.as_str()).await;
        app.start(&items.replace("SLEEP", self.pick("pg_sleep", "sleep"))).await
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let (name, is_postgres, url) = (self.name.clone(), self.is_postgres, self.admin_url.clone());
        let remove = async move {
            if is_postgres {
                run_on_postgres(&postgres_server(), &format!("DROP DATABASE {name} WITH (FORCE)")).await;
                run_on_postgres(&postgres_server(), &format!("DROP ROLE {name}")).await;
            } else {
                let sql = format!("SET lock_wait_timeout = 5; DROP USER {name}; DROP DATABASE {name}");
                mysql_at(url.as_str()).await.query_drop(sql).await.unwrap();
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let _ = std::thread::spawn(move || runtime.block_on(remove)).join();
    }
}
