//! The `import` command, which gathers files and folders and imports them into a workspace.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use walkdir::WalkDir;

use super::remote::{RemoteArgs, query_of};
use super::{
    context::{Context, Done, read_file, say, warn},
    skill_folders::is_executable,
};
use crate::{formats::FilePlace, service::ImportReport};
use crate::{
    formats::{
        Bundle, ImportBatch, InputFile, MAX_FILES, Markdown, ReadOptions, Skipped, encoding_name,
        is_archive_without_skill,
    },
    model::{
        limits::{Limits, size},
        skill::path::{MANIFEST, left_out_part},
    },
    service::{ImportOptions, SameName},
};

#[derive(Args)]
pub struct Import {
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    /// Files or folders: bundles, MCP Toolbox YAML, Langfuse exports, commands, skills, sheets of prompts, documents
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check everything and say what would change, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Save drafts instead of publishing
    #[arg(long)]
    draft: bool,
    /// Move to the trash what came with a bundle of this name and is no longer in it
    #[arg(long)]
    prune: bool,
    /// What Markdown files are [default: told by each one's name, place and front matter]
    #[arg(long)]
    markdown: Option<Markdown>,
    /// What becomes of a file, other than a bundle, that gives the name of an item that is there
    #[arg(long, default_value = "by-file")]
    same_name: SameName,
    /// The encoding of text files and sheets, such as windows-1250 [default: guessed]
    #[arg(long, value_name = "NAME", value_parser = encoding_name)]
    encoding: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Default)]
struct Gathered {
    files: Vec<InputFile>,
    skipped: Vec<Skipped>,
    bytes: usize,
}

/// Returns whether the file starts like a bundle. A pipe cannot be read twice, so it never counts as one.
fn is_bundle(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        std::fs::File::open(path)?.take(1000).read_to_end(&mut start)?;
    }
    Ok(Bundle::is_start_of_one(&start))
}

/// A `skill.md` without front matter is a page about skills.
fn has_manifest(folder: &Path) -> io::Result<bool> {
    let has_head = |path: PathBuf| {
        let mut start = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(100).read_to_end(&mut start));
        read.is_ok() && String::from_utf8_lossy(&start).contains("---")
    };
    Ok(std::fs::read_dir(folder)?.flatten().any(|entry| {
        let name = entry.file_name();
        name == MANIFEST
            || (InputFile::may_be_manifest(&name.to_string_lossy()) && entry.path().is_file() && has_head(entry.path()))
    }))
}

impl Gathered {
    /// Adds one file. `below` is its folder relative to the imported folder, or `None` if it was named directly. Within
    /// a skill, a file of any kind is read.
    fn add(&mut self, path: &Path, below: Option<String>, in_skill: bool, limits: &Limits) -> Done {
        let limit = limits.max_upload_bytes;
        let location = Some(std::path::absolute(path)?);
        let mut file = InputFile {
            path: path.display().to_string(),
            below,
            location,
            executable: is_executable(path),
            ..InputFile::default()
        };
        let with_path = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
        if file.below.is_none() && is_bundle(path).map_err(|error| with_path(&error))? {
            // A bundle has no size limit: an export has none, and whatever the operator exports must import again.
            file.bytes = std::fs::read(path).map_err(|error| with_path(&error))?.into();
        } else if file.is_readable() || in_skill || file.below.is_none() {
            file.bytes = read_file(path, limits).map_err(|error| with_path(&error))?.into();
            self.bytes += file.bytes.len();
        }
        self.files.push(file);
        if self.bytes > limit || self.files.len() > MAX_FILES {
            return Err(format!(
                "one import takes {MAX_FILES} files, of {} together (--max-upload-bytes)",
                size(limit)
            )
            .into());
        }
        Ok(())
    }

    /// Adds a folder's files. Links are not followed, so that a folder from elsewhere cannot publish this machine's
    /// files.
    fn add_folder(&mut self, root: &Path, limits: &Limits) -> Done {
        let mut entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        let mut skill = has_manifest(root)?.then(|| root.to_owned());
        while let Some(entry) = entries.next().transpose()? {
            let (path, kind) = (entry.path(), entry.file_type());
            skill = skill.filter(|skill| path.starts_with(skill));
            let below = path.strip_prefix(root)?.parent().unwrap_or(Path::new(""));
            let (shown, below) = (
                path.display().to_string(),
                Some(below.to_string_lossy().replace('\\', "/")),
            );
            if kind.is_file() && skill.is_none() && is_archive_without_skill(path) {
                self.skipped.push(Skipped::new(
                    shown,
                    "it holds no SKILL.md; to import other files, unpack it",
                ));
            } else if kind.is_file() {
                let is_left_out = left_out_part(&entry.file_name().to_string_lossy()).is_some();
                self.add(path, below, skill.is_some() && !is_left_out, limits)?;
            } else if !kind.is_dir() {
                self.files.push(InputFile {
                    path: shown,
                    below,
                    is_link: true,
                    ..InputFile::default()
                });
            } else if InputFile::is_tooling(&entry.file_name().to_string_lossy()) {
                self.skipped.push(Skipped::new(
                    shown,
                    "it is hidden, or a tool's own; name it to import it",
                ));
                entries.skip_current_dir();
            } else if skill.is_none() && has_manifest(path)? {
                skill = Some(path.to_owned());
            }
        }
        Ok(())
    }
}

/// Returns a choice as the command line spells it, which is also how the API does.
fn spelt(choice: impl ValueEnum) -> Option<String> {
    choice.to_possible_value().map(|value| value.get_name().to_owned())
}

impl Import {
    fn gather(&self, limits: &Limits) -> Result<Gathered, Box<dyn std::error::Error>> {
        let mut gathered = Gathered::default();
        for path in &self.paths {
            if path.is_dir() {
                gathered.add_folder(path, limits)
            } else {
                gathered.add(path, None, false, limits)
            }?;
        }
        Ok(gathered)
    }

    /// Imports through a server. Returns `None` if none is named.
    pub async fn run_remotely(&self, limits: &Limits) -> Result<Option<()>, Box<dyn std::error::Error>> {
        let Some(remote) = self.remote.connect(&self.workspace)? else {
            return Ok(None);
        };
        let Gathered { files, skipped, .. } = self.gather(limits)?;
        let place = |file: &InputFile| {
            // A skill is named after its folder, which a path such as ./SKILL.md does not show.
            let folder = file
                .location
                .as_deref()
                .and_then(Path::parent)
                .and_then(Path::file_name);
            let lone = Path::new(&file.path).strip_prefix(".").unwrap_or(Path::new(&file.path));
            let path = match folder.filter(|_| lone.parent() == Some(Path::new("")) && file.below.is_none()) {
                Some(folder) => Path::new(folder).join(lone).display().to_string(),
                None => file
                    .location
                    .as_ref()
                    .filter(|_| file.path.starts_with('.'))
                    .map_or(file.path.clone(), |whole| whole.display().to_string()),
            };
            FilePlace {
                path,
                below: file.below.clone(),
                executable: file.executable,
                is_link: file.is_link,
            }
        };
        let places = serde_json::to_string(&Vec::from_iter(files.iter().map(place)))?;
        let form = || {
            let parts = files
                .iter()
                .map(|file| Part::stream_with_length(file.bytes.clone(), file.bytes.len() as u64).file_name("file"));
            parts.fold(Form::new().text("places", places.clone()), |form, part| {
                form.part("file", part)
            })
        };
        let query = query_of([
            ("dryRun", Some(self.dry_run.to_string())),
            ("draft", Some(self.draft.to_string())),
            ("prune", Some(self.prune.to_string())),
            ("sameName", spelt(self.same_name)),
            ("markdown", self.markdown.and_then(spelt)),
            ("encoding", self.encoding.clone()),
        ]);
        let mut report = match files.is_empty() {
            true => ImportReport::default(),
            false => {
                remote
                    .json(Method::POST, &format!("/imports?{query}"), |request| {
                        request.multipart(form())
                    })
                    .await?
            }
        };
        report.skipped.extend(skipped);
        self.print(&report, files.iter().any(|file| Bundle::is_start_of_one(&file.bytes)))
            .map(Some)
    }

    pub async fn run(self, context: &Context) -> Done {
        let (services, within) = (&context.node.services, context.enter(&self.workspace).await?);
        let (gathered, limits) = (self.gather(&services.limits)?, &*services.limits);
        let reading = ReadOptions {
            markdown: self.markdown,
            encoding: self.encoding.clone(),
            ..ReadOptions::default()
        };
        let mut intake = ImportBatch::read(gathered.files, &reading, limits).await?;
        intake.skipped.extend(gathered.skipped);
        let options = ImportOptions {
            dry_run: self.dry_run,
            draft: self.draft,
            prune: self.prune,
            same_name: self.same_name,
            ..ImportOptions::default()
        };
        let has_bundle = !intake.bundles.is_empty();
        self.print(&services.imports.import(&within, intake, options).await?, has_bundle)
    }

    fn print(&self, report: &ImportReport, has_bundle: bool) -> Done {
        let skipped = report
            .skipped
            .iter()
            .map(|Skipped { subject, reason, .. }| format!("skipped {subject}: {reason}"));
        if report.took_nothing() && !has_bundle {
            return Err(
                Vec::from_iter(["there is nothing to import".to_owned()].into_iter().chain(skipped))
                    .join("\n")
                    .into(),
            );
        }
        for (verb, list) in [
            ("added", &report.added),
            ("changed", &report.changed),
            ("trashed", &report.trashed),
        ] {
            list.iter()
                .for_each(|affected| say(format_args!("{verb} {}", affected.subject)));
        }
        skipped.for_each(say);
        warn(&report.warnings);
        let outcome = match self {
            Self { dry_run: true, .. } => "Dry run, nothing saved",
            Self { draft: true, .. } => "Saved as drafts",
            _ => "Published",
        };
        say(format_args!("{outcome}: {}.", report.counts()));
        Ok(())
    }
}
