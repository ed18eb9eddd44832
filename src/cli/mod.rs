//! Parses the command line and runs its command. The command line acts as the operator.

mod backup;
mod check;
mod company;
mod context;
mod demo;
mod export;
mod expose;
mod hosting;
mod import;
mod libraries;
mod model;
mod remote;
mod serve;
mod skill_folders;
mod source;
mod token;
mod unfinished;
mod upload;
mod user;
mod workspace;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use tracing_subscriber::EnvFilter;

use self::context::{Context, Done};
use crate::{
    auth::Actor,
    formats,
    isolate::work_if_asked,
    model::limits::Limits,
    server::jobs,
    service::{BuildDatabase, ServiceError},
    store::{Secret, Store},
};
use crate::{fetch, traces};

/// A database-backed MCP server with an admin web UI
#[derive(Parser)]
#[command(name = "lectern", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where the SQLite store, the key file and copies of uploads are kept
    #[arg(
        long,
        global = true,
        env = "LECTERN_DATA_DIR",
        default_value = "./lectern-data",
        value_name = "DIR",
        help_heading = "Store"
    )]
    data_dir: PathBuf,
    /// A Postgres store, as postgres://... [default: SQLite in the data directory]
    #[arg(
        long,
        global = true,
        env = "LECTERN_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Store"
    )]
    database_url: Option<String>,
    /// How the log on standard error is written
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_LOG_FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP and the admin UI over HTTP
    Serve(Box<serve::Serve>),
    /// Serve one workspace over standard input and output
    Stdio(serve::Stdio),
    /// Create, list, limit, suspend and delete workspaces
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Manage the people who sign in to the admin UI
    #[command(subcommand)]
    User(user::Command),
    /// Create, list and revoke the tokens that clients connect with
    #[command(subcommand)]
    Token(token::Command),
    /// Add, upload, list and delete the databases that items read
    #[command(subcommand)]
    Source(source::Command),
    /// Publish what is in bundles, other programs' prompts and tools, documents, or folders of them
    Import(import::Import),
    /// Write a workspace's published items as a bundle
    Export(export::Export),
    /// Set, show or remove the language model that a workspace's editors try things with
    #[command(subcommand)]
    Model(model::Command),
    /// Run prompts over their examples with the workspace's model, and exit with 1 if a check fails
    Check(check::Check),
    /// Print the JSON Schema of a bundle, for editors
    Schema,
    /// Write the whole store, or one workspace, to a file, even while servers run
    Backup(backup::BackUp),
    /// Fill an empty store from a backup of a whole one, or add one workspace's backup to any store
    Restore(backup::Restore),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

pub fn main() -> ExitCode {
    let tasks = [
        work_if_asked::<formats::Conversion>,
        work_if_asked::<formats::TextRows>,
        work_if_asked::<BuildDatabase>,
        work_if_asked::<crate::source::HeavyQuery>,
    ];
    if let Some(code) = tasks.iter().find_map(|work| work()) {
        return code;
    }
    let cli = Cli::parse();
    let filter = EnvFilter::try_from_env("LECTERN_LOG").unwrap_or_else(|_| EnvFilter::new("warn,lectern=info"));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr);
    match cli.log_format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
    let done = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let done = runtime.block_on(run(cli));
        // A thread may be blocked on standard input, or on a query that has been told to stop.
        runtime.shutdown_background();
        traces::finish();
        done
    });
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let reason = error.downcast_ref().map(ServiceError::reason);
            let message = reason.map_or_else(|| error.to_string(), |reason| Limits::with_flag(reason, &error));
            let _ = writeln!(io::stderr(), "lectern: {message}");
            ExitCode::FAILURE
        }
    }
}

async fn run(cli: Cli) -> Done {
    // An empty variable, as a compose file leaves it, counts as unset.
    let secret = |text: Option<String>| text.filter(|text| !text.is_empty()).map(Secret::from);
    let key = secret(std::env::var_os("LECTERN_SECRET_KEY").map(|key| key.to_string_lossy().into_owned()));
    let database_url = secret(cli.database_url);
    // Handle these cases before the store is opened, because opening it can create a store and a key.
    match &cli.command {
        Command::Schema => return Ok(writeln!(io::stdout(), "{:#}", formats::Bundle::schema())?),
        Command::Completions { shell } => {
            // Generate into a buffer, because the generator panics when it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "lectern", &mut script);
            return Ok(io::stdout().write_all(&script)?);
        }
        Command::Restore(command) => return command.run(&cli.data_dir, database_url.as_ref(), key).await,
        Command::Import(command) if command.run_remotely(&cli.limits).await?.is_some() => return Ok(()),
        Command::Export(command) if command.run_remotely(&cli.limits).await?.is_some() => return Ok(()),
        Command::Check(command) if command.run_remotely().await?.is_some() => return Ok(()),
        Command::Serve(_) | Command::Stdio(_) => {
            fetch::choose_tls_provider();
            traces::start().map_err(|error| format!("the OTEL_ variables cannot be used: {error}"))?;
        }
        Command::Backup(_) if database_url.is_none() && !Store::is_in(&cli.data_dir) => {
            return Err(format!(
                "there is no store in {}; name it with --data-dir or --database-url",
                cli.data_dir.display()
            )
            .into());
        }
        _ => {}
    }
    let store = Store::open(&cli.data_dir, database_url.as_ref(), key).await?;
    let node = jobs::start_node(store, &cli.data_dir, cli.limits).await?;
    let context = Context {
        node,
        operator: Actor::command_line(),
        data_dir: cli.data_dir,
    };
    let done = match cli.command {
        Command::Serve(command) => command.run(&context).await,
        Command::Stdio(command) => command.run(&context).await,
        Command::Workspace(command) => command.run(&context).await,
        Command::User(command) => command.run(&context).await,
        Command::Token(command) => command.run(&context).await,
        Command::Source(command) => command.run(&context).await,
        Command::Import(command) => command.run(&context).await,
        Command::Export(command) => command.run(&context).await,
        Command::Model(command) => command.run(&context).await,
        Command::Check(command) => command.run(&context).await,
        Command::Backup(command) => command.run(&context).await,
        Command::Schema | Command::Completions { .. } | Command::Restore(_) => Ok(()),
    };
    context.node.settle().await;
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), context.node.finish()).await;
    done
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unexplained(command: &clap::Command) -> Vec<String> {
        let arguments = command.get_arguments().filter(|argument| argument.get_help().is_none());
        let own = arguments.map(|argument| argument.get_id().to_string());
        let own = own.chain(command.get_about().is_none().then(String::new));
        let all = own.chain(command.get_subcommands().flat_map(unexplained));
        all.map(|rest| format!("{} {rest}", command.get_name())).collect()
    }

    #[test]
    fn help_explains_every_command_and_argument() {
        assert_eq!(unexplained(&Cli::command()), [""; 0]);
    }
}
