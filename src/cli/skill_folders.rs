//! Writes skills to disk as folders. A folder that is there already is brought up to date, and no file in it is replaced
//! or removed unless the workspace has its content.

use std::collections::HashSet;
use std::{
    collections::HashMap,
    error::Error,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use reqwest::Method;
use serde_json::json;
use walkdir::WalkDir;

use super::context::{Context, Done, say, warn};
use super::remote::Remote;
use crate::{
    auth::WorkspaceActor,
    formats::FolderFile,
    model::{
        item::kind::Kind,
        skill::{MAX_BYTES, path::left_out_part},
    },
    store::digest,
};
use crate::{formats::unzip_skill, model::limits::Limits, store::ItemRecord};

/// Returns whether a file is executable, on a system that has such a thing.
pub fn is_executable(path: &Path) -> Option<bool> {
    cfg_select! {
        unix => Some(std::os::unix::fs::PermissionsExt::mode(&fs::metadata(path).ok()?.permissions()) & 0o100 != 0),
        _ => None,
    }
}

/// Writes the file under another name first, so that an app never reads half of it.
fn write_file(path: &Path, file: &FolderFile) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if file.executable {
        0o777
    } else {
        0o666
    }));
    let mut written = builder.tempfile_in(folder)?;
    written.write_all(&file.bytes)?;
    written.persist(path)?;
    Ok(())
}

/// Returns the hash of each file below a folder, by its path from there. A file that no skill could hold has an empty one.
fn hashes_on_disk(folder: &Path, wanted: &[FolderFile]) -> Result<HashMap<String, String>, Box<dyn Error>> {
    let mut hashes = HashMap::new();
    if folder.symlink_metadata().is_err() {
        return Ok(hashes);
    }
    let mut entries = WalkDir::new(folder).follow_root_links(false).into_iter();
    while let Some(entry) = entries.next().transpose()? {
        let path = entry.path().strip_prefix(folder)?.to_string_lossy().replace('\\', "/");
        let kind = entry.file_type();
        // What running the skill has left behind, such as its packages, is none of the export's business.
        if left_out_part(&path).is_some() && !wanted.iter().any(|file| Path::new(&file.path).starts_with(&path)) {
            if kind.is_dir() {
                entries.skip_current_dir();
            }
        } else if kind.is_file() {
            let fits = entry.metadata()?.len() <= MAX_BYTES as u64;
            hashes.insert(
                path,
                if fits {
                    digest(fs::read(entry.path())?)
                } else {
                    String::new()
                },
            );
        } else if !kind.is_dir() {
            return Err(format!("{} is a link, which nothing is written through", entry.path().display()).into());
        }
    }
    Ok(hashes)
}

/// `known` takes the hashes of files by their paths, and returns the paths at which the skill has had that content.
async fn write_skill(
    files: Vec<FolderFile>,
    folder: &Path,
    known: impl AsyncFnOnce(&HashMap<String, String>) -> Result<HashSet<String>, Box<dyn Error>>,
) -> Done {
    let mut on_disk = hashes_on_disk(folder, &files)?;
    let outdated = Vec::from_iter(files.iter().filter(|file| {
        let is_same = on_disk.get(&file.path) == Some(&digest(&file.bytes));
        if is_same {
            on_disk.remove(&file.path);
        }
        !is_same || is_executable(&folder.join(&file.path)) == Some(!file.executable)
    }));
    let known = known(&on_disk).await?;
    let (replaced, foreign): (Vec<_>, Vec<_>) = on_disk.iter().partition(|(path, _)| known.contains(*path));
    // Letter case is ignored, because the disk may ignore it too.
    let is_in_the_way = |path: &str| {
        let path = PathBuf::from(path.to_lowercase());
        let mut wanted = files.iter().map(|file| PathBuf::from(file.path.to_lowercase()));
        wanted.any(|wanted| wanted.starts_with(&path) || path.starts_with(&wanted))
    };
    if let Some((path, _)) = foreign.iter().find(|(path, _)| is_in_the_way(path)) {
        let path = folder.join(path);
        return Err(format!(
            "{} has changes that the workspace lacks; import it or move it away",
            path.display()
        )
        .into());
    }
    for (path, _) in replaced
        .iter()
        .filter(|(path, _)| files.iter().all(|file| file.path != **path))
    {
        let path = folder.join(path);
        fs::remove_file(&path)?;
        // A folder that is not empty stays.
        let mut emptied = path.ancestors().skip(1).take_while(|above| *above != folder);
        let _ = emptied.try_for_each(fs::remove_dir);
    }
    // SKILL.md comes first in the list and is written last, so that an app finds a new skill only once it is whole.
    for file in outdated.into_iter().rev() {
        write_file(&folder.join(&file.path), file)?;
    }
    let left = |(path, _): &(&String, _)| {
        format!(
            "{} is no part of the skill, and was left there.",
            folder.join(path).display()
        )
    };
    warn(&Vec::from_iter(foreign.iter().map(left)));
    Ok(())
}

/// Has `write` write each named skill to a folder of its name below `root`. One that fails does not stop the others.
async fn write_each<T>(root: &Path, skills: Vec<(String, T)>, write: impl AsyncFn(&str, T, &Path) -> Done) -> Done {
    let (mut written, mut failures) = (0, Vec::new());
    fs::create_dir_all(root).map_err(|error| format!("{}: {error}", root.display()))?;
    for (name, skill) in skills {
        match write(&name, skill, &root.join(&name)).await {
            Ok(()) => written += 1,
            Err(error) => failures.push(format!("the skill {name} was not written: {error}")),
        }
    }
    say(format_args!(
        "Wrote {written} skill{} to {}.",
        if written == 1 { "" } else { "s" },
        root.display()
    ));
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n").into())
    }
}

/// Writes each published skill to a folder of its name below `root`.
pub async fn export(context: &Context, actor: &WorkspaceActor, root: &Path, bundle: Option<&str>) -> Done {
    let items = &context.node.services.items;
    let mut listed = Vec::from_iter(
        items
            .items_of(actor, Kind::Skill, false)
            .await?
            .iter()
            .map(|listed| listed.item().clone()),
    );
    listed.retain(|item| item.published_id.is_some() && bundle.is_none_or(|name| item.bundle.as_deref() == Some(name)));
    let write = async |name: &str, item: ItemRecord, folder: &Path| {
        let definition = items
            .open_item(actor, Kind::Skill, item.id, item.published_id)
            .await?
            .definition;
        let files = items.skill_folder(actor, definition).await?;
        write_skill(files, folder, async |hashes| {
            Ok(items.known_to_skill(actor, name, hashes).await?)
        })
        .await
    };
    write_each(
        root,
        listed.into_iter().map(|item| (item.name.clone(), item)).collect(),
        write,
    )
    .await
}

pub async fn export_remotely(remote: &Remote, root: &Path, bundle: Option<&str>, limits: &Limits) -> Done {
    let mut listed = remote.items("skills").await?;
    listed.retain(|item| {
        item.published_version.is_some() && bundle.is_none_or(|name| item.bundle.as_deref() == Some(name))
    });
    let write = async |name: &str, (), folder: &Path| {
        let archive = remote
            .send(Method::GET, &format!("/skills/{name}/archive"), |request| request)
            .await?;
        let files = unzip_skill(archive, limits.max_upload_bytes).map_err(|problem| problem.message)?;
        write_skill(files, folder, async |hashes| {
            Ok(remote
                .post(&format!("/skills/{name}/known-files"), &json!(hashes))
                .await?)
        })
        .await
    };
    write_each(root, listed.into_iter().map(|item| (item.name, ())).collect(), write).await
}
