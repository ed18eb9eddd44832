//! A Lectern installation for one test: its store, its commands and its files.

use std::{
    path::PathBuf,
    process::{Output, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{Client, Node, Visitor};

pub const PASSWORD: &str = "correct horse";

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// One installation, with the workspace `demo`.
pub struct App {
    directory: tempfile::TempDir,
    pub database_url: Option<String>,
    /// The Postgres server on which this test created its store, to be dropped at the end.
    store_server: Option<String>,
    names: AtomicUsize,
}

pub fn postgres_server() -> String {
    std::env::var("LECTERN_TEST_POSTGRES")
        .expect("LECTERN_TEST_POSTGRES must be the URL of a database whose user may create others")
}

pub async fn run_on_postgres(url: &str, sql: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(&mut connection)
        .await
        .unwrap();
}

impl App {
    pub async fn new(engine: Engine) -> Self {
        let app = Self::empty(engine).await;
        app.run(&["workspace", "create", "demo"]).await;
        app
    }

    pub async fn empty(engine: Engine) -> Self {
        if engine == Engine::Postgres {
            Self::on_server(postgres_server()).await
        } else {
            Self::on(None)
        }
    }

    pub async fn on_server(server: String) -> Self {
        let name = format!("lectern_test_{}", rand::random::<u64>());
        run_on_postgres(&server, &format!("CREATE DATABASE {name}")).await;
        let mut url = url::Url::parse(&server).unwrap();
        url.set_path(&name);
        let mut app = Self::on(Some(url.into()));
        app.store_server = Some(server);
        app
    }

    /// Makes an installation on a store that the test sets up and removes itself.
    pub fn on(database_url: Option<String>) -> Self {
        Self {
            directory: tempfile::tempdir().unwrap(),
            database_url,
            store_server: None,
            names: AtomicUsize::new(0),
        }
    }

    pub fn engine(&self) -> Engine {
        if self.database_url.is_some() {
            Engine::Postgres
        } else {
            Engine::Sqlite
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn fresh_name(&self, stem: &str) -> String {
        format!("{stem}{}", self.names.fetch_add(1, Ordering::Relaxed))
    }

    /// Builds a command whose environment points at this installation, without the developer's own Lectern settings.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (key, _) in
            std::env::vars().filter(|(key, _)| key.starts_with("LECTERN_") && !key.starts_with("LECTERN_TEST_"))
        {
            command.env_remove(key);
        }
        command
            .env("LECTERN_DATA_DIR", self.path("data"))
            .envs(self.database_url.iter().map(|url| ("LECTERN_DATABASE_URL", url)));
        command.current_dir(self.directory.path()).kill_on_drop(true);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_lectern"));
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    pub async fn attempt(&self, arguments: &[&str], input: &str) -> Output {
        let mut child = self.command(arguments).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
        child.wait_with_output().await.unwrap()
    }

    /// Runs a `lectern` command that must succeed, and returns its standard output and standard error together.
    pub async fn run(&self, arguments: &[&str]) -> String {
        let output = self.attempt(arguments, &format!("{PASSWORD}\n")).await;
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{arguments:?}: {text}");
        text.trim().to_owned()
    }

    /// Runs a `lectern` command that must fail, and returns its standard error.
    pub async fn refused(&self, arguments: &[&str]) -> String {
        let output = self.attempt(arguments, PASSWORD).await;
        assert_eq!(output.status.code(), Some(1), "{arguments:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Writes a bundle, given as YAML without its `format` line, and returns the file's name.
    pub fn bundle(&self, yaml: &str) -> String {
        let name = self.fresh_name("bundle") + ".yaml";
        let indent = yaml
            .lines()
            .find(|line| !line.trim().is_empty())
            .map_or(0, |line| line.len() - line.trim_start().len());
        let lines: Vec<&str> = yaml.lines().map(|line| line.get(indent..).unwrap_or("")).collect();
        std::fs::write(self.path(&name), format!("format: 1\n{}\n", lines.join("\n"))).unwrap();
        name
    }

    /// Writes a file below the directory that commands run in.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Writes a text as Windows programs do: with a byte-order mark and CRLF.
    pub fn write_on_windows(&self, name: &str, text: &str) {
        self.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }

    pub async fn import_files(&self, arguments: &[&str]) -> String {
        self.run(&[&["import", "--workspace", "demo"], arguments].concat())
            .await
    }

    pub async fn exported(&self) -> serde_json::Value {
        self.run(&["export", "--workspace", "demo", "exported.json"]).await;
        serde_json::from_slice(&std::fs::read(self.path("exported.json")).unwrap()).unwrap()
    }

    pub async fn import(&self, yaml: &str) -> String {
        self.run(&["import", "--workspace", "demo", &self.bundle(yaml)]).await
    }

    pub async fn import_refused(&self, yaml: &str) -> String {
        self.refused(&["import", "--workspace", "demo", &self.bundle(yaml)])
            .await
    }

    /// Runs SQL on the file of the source `db`, as its own application would.
    pub fn on_source(&self, sql: &str) {
        rusqlite::Connection::open(self.path("source.db"))
            .unwrap()
            .execute_batch(sql)
            .unwrap();
    }

    pub async fn add_source(&self, sql: &str, flags: &[&str]) {
        self.on_source(sql);
        self.run(
            &[
                &["source", "add", "db", "sqlite:source.db", "--workspace", "demo"],
                flags,
            ]
            .concat(),
        )
        .await;
    }

    pub async fn connect(&self, url: &str) -> String {
        self.run(&["source", "add", "db", url, "--workspace", "demo", "--writable"])
            .await
    }

    /// Uploads a file as the source `db`. Returns what the command printed, as `Err` if it failed.
    pub async fn upload(&self, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
        std::fs::write(self.path("upload.csv"), bytes).unwrap();
        let output = self
            .attempt(
                &[&["source", "upload", "db", "upload.csv", "--workspace", "demo"], flags].concat(),
                "",
            )
            .await;
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        match output.status.code() {
            Some(0) => Ok(text),
            Some(1) => Err(text),
            _ => panic!("{text}"),
        }
    }

    /// Runs SQL directly on the store, bypassing Lectern.
    pub async fn on_store(&self, sql: &str) {
        match &self.database_url {
            Some(url) => run_on_postgres(url, sql).await,
            None => rusqlite::Connection::open(self.path("data/lectern.db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap(),
        }
    }

    /// Runs a query on the store, and returns the one integer that it selects.
    pub async fn count(&self, sql: &str) -> i64 {
        let Some(url) = &self.database_url else {
            let store = rusqlite::Connection::open(self.path("data/lectern.db")).unwrap();
            return store.query_row(sql, [], |row| row.get(0)).unwrap();
        };
        let mut connection = PgConnection::connect(url).await.unwrap();
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT CAST(({sql}) AS BIGINT)")))
            .fetch_one(&mut connection)
            .await
            .unwrap()
    }

    pub async fn token(&self, workspace: &str, name: &str, flags: &[&str]) -> String {
        self.run(&[&["token", "create", "--workspace", workspace, "--name", name], flags].concat())
            .await
    }

    /// Returns an MCP client of `demo` with a new token.
    pub async fn client(&self, node: &Node, flags: &[&str]) -> Client {
        node.client("demo", &self.token("demo", &self.fresh_name("t"), flags).await)
    }

    /// Creates a member of `demo` and signs them in.
    pub async fn member(&self, node: &Node, role: &str, flags: &[&str]) -> Visitor {
        let email = format!("{}@example.test", self.fresh_name(role));
        self.account(
            node,
            &email,
            &[&["--workspace", "demo", "--role", role], flags].concat(),
        )
        .await
    }

    /// Creates an account and signs it in.
    pub async fn account(&self, node: &Node, email: &str, flags: &[&str]) -> Visitor {
        self.run(&[&["user", "create", email, "--password-stdin"], flags].concat())
            .await;
        Visitor::signed_in(node, email, PASSWORD).await
    }

    /// Creates a workspace and signs in its owner, `WORKSPACE@example.test`.
    pub async fn tenant(&self, node: &Node, workspace: &str) -> Visitor {
        self.run(&["workspace", "create", workspace]).await;
        self.account(
            node,
            &format!("{workspace}@example.test"),
            &["--workspace", workspace, "--role", "owner"],
        )
        .await
    }

    pub async fn serve(&self, flags: &[&str]) -> Node {
        self.serve_with(flags, |command| command).await
    }

    pub async fn serve_with(&self, flags: &[&str], adjust: impl FnOnce(&mut Command) -> &mut Command) -> Node {
        Node::start(adjust(
            &mut self.command(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat()),
        ))
        .await
    }

    /// Starts a node through a wrapper, such as `prlimit`, that execs the rest of its arguments.
    pub async fn serve_through(&self, wrapper: &[&str], flags: &[&str]) -> Node {
        let mut command = self.program(wrapper[0]);
        command
            .args(&wrapper[1..])
            .args([env!("CARGO_BIN_EXE_lectern"), "serve", "--listen", "127.0.0.1:0"]);
        Node::start(command.args(flags).stdout(Stdio::piped())).await
    }

    /// Starts a node that aborts if it takes more than 768 MiB.
    pub async fn serve_capped(&self, flags: &[&str]) -> Node {
        self.serve_through(&["prlimit", "--data=805306368"], flags).await
    }

    /// Imports a bundle, starts a node and connects to it.
    pub async fn start(&self, yaml: &str) -> (Node, Client) {
        self.import(yaml).await;
        let node = self.serve(&[]).await;
        let client = self.client(&node, &[]).await;
        (node, client)
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let (Some(server), Some(url)) = (self.store_server.take(), &self.database_url) else {
            return;
        };
        let name = url::Url::parse(url).unwrap().path()[1..].to_owned();
        let drop_database = move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(run_on_postgres(&server, &format!("DROP DATABASE {name} WITH (FORCE)")));
        };
        let _ = std::thread::spawn(drop_database).join();
    }
}
