//! The scenarios and profiles that are built into the binary, from `scenarios/`.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::{Error, LoadOptions, Location, Scenario, problem::suggest, source::Source};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
const PROFILES: &str = "profiles/";

/// A built-in scenario or profile.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    /// Such as `cap/split`, or `ap`.
    pub name: &'static str,
    /// Its TOML.
    pub text: &'static str,
}

impl Builtin {
    /// Loads it as a scenario, whatever files there are of the same name.
    pub fn scenario(&self, options: &LoadOptions) -> Result<Scenario, Error> {
        Scenario::from_source(Source::new(self.name, self.text), true, options)
    }
}

/// The scenarios that `name` stands for, in order: those anywhere under a folder, on disk or
/// built in, or else just itself.
pub fn expand(name: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    let refuse = |message: &str| Error::new(message).at(Location::whole(&name.to_string_lossy()));
    if name.is_dir() {
        walk(name, &mut found)
            .map_err(|cause| refuse(&format!("cannot read the folder: {cause}")))?;
        found.sort();
        if found.is_empty() {
            return Err(refuse("there is no .toml or .json file in this folder"));
        }
    } else if !name.exists() {
        let names = scenarios().into_iter().map(|file| PathBuf::from(file.name));
        found.extend(names.filter(|builtin| builtin.starts_with(name)));
    }
    if found.is_empty() {
        found.push(name.to_owned());
    }
    Ok(found)
}

/// Leaves out hidden entries, `profiles/` folders and schemas, and follows no link to a folder.
fn walk(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') || name == "profiles" || name.ends_with("schema.json") {
            continue;
        }
        if entry.file_type()?.is_dir() {
            walk(&entry.path(), found)?;
        } else if name.ends_with(".toml") || name.ends_with(".json") {
            found.push(entry.path());
        }
    }
    Ok(())
}

/// Every built-in scenario, by name.
pub fn scenarios() -> Vec<Builtin> {
    let mut found = all(&FILES);
    found.retain(|file| !file.name.starts_with(PROFILES));
    found
}

/// Every built-in profile, by name.
pub fn profiles() -> Vec<Builtin> {
    let profile = |Builtin { name, text }| {
        let name = name.strip_prefix(PROFILES)?;
        Some(Builtin { name, text })
    };
    all(&FILES).into_iter().filter_map(profile).collect()
}

/// The text of any built-in file, by its path under `scenarios/`.
pub fn file(path: &Path) -> Option<&'static str> {
    FILES.get_file(path)?.contents_utf8()
}

fn all(folder: &Dir<'static>) -> Vec<Builtin> {
    let mut found = Vec::from_iter(folder.dirs().flat_map(all));
    found.extend(folder.files().filter_map(|file| {
        let name = file.path().to_str()?.strip_suffix(".toml")?;
        let text = file.contents_utf8()?;
        Some(Builtin { name, text })
    }));
    found.sort_by_key(|file| file.name);
    found
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Scenario,
    Profile,
}

/// The file at `path` or else the built-in of that name, and whether it is built in.
pub(super) fn open(path: &Path, kind: Kind) -> Result<(Source, bool), Error> {
    if path.exists() && !path.is_dir() {
        return Source::open(path).map(|source| (source, false));
    }
    let given = path.to_string_lossy();
    let name = given
        .trim_start_matches("scenarios/")
        .trim_end_matches(".toml");
    let (what, name, known) = match kind {
        Kind::Scenario => ("scenario", name, scenarios()),
        Kind::Profile => ("profile", name.trim_start_matches(PROFILES), profiles()),
    };
    if let Some(found) = known.iter().find(|file| file.name == name) {
        return Ok((Source::new(found.name, found.text), true));
    }
    let with_extension = format!("{given}.toml");
    let names = Vec::from_iter(known.iter().map(|file| file.name));
    let renamed = name.replacen("cassandra-", "dynamo-", 1);
    let advice = match suggest(name, &names) {
        _ if names.contains(&renamed.as_str()) => format!("it is now named `{renamed}`"),
        _ if Path::new(&with_extension).is_file() => format!("did you mean `{with_extension}`?"),
        near if near.ends_with('?') => near,
        _ => format!("`ringsim list` shows the built-in {what}s"),
    };
    let message = match path.is_dir() {
        true => format!("this is a folder, not a {what}"),
        false => format!("there is no such file, and no built-in {what} of that name"),
    };
    Err(Error::new(message)
        .at(Location::whole(&given))
        .with_help(advice))
}
