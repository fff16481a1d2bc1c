//! Finds the shards of one sweep, and refuses any set of them that is not exactly the whole.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

use super::journal::{Contents, FORMAT, Header, VERSION, file_error};
use crate::scenario::Error;

/// Every shard of one sweep, each finished and intact.
pub struct Shards {
    pub(super) header: Header,
    /// Their files, by shard number.
    pub(super) paths: BTreeMap<u32, PathBuf>,
}

impl Shards {
    /// Reads the shards in `places`, each of which is a shard's file or a folder with some.
    pub fn open(places: &[PathBuf]) -> Result<Self, Error> {
        let mut found: Option<(Header, PathBuf)> = None;
        let mut paths = BTreeMap::new();
        for place in places {
            for path in shard_files(place)? {
                let header = read_header(&path)?;
                let (number, of) = header.shard.unwrap_or_default();
                let (first, first_path) = found.get_or_insert((header.clone(), path.clone()));
                check_alike([(first, first_path), (&header, &path)])?;
                if let Some(other) = paths.insert(number, path.clone()) {
                    let (other, path) = (other.display(), path.display());
                    let message = format!("shard {number}/{of} is repeated: {other} and {path}");
                    return Err(Error::new(message).with_help("name each shard once"));
                }
            }
        }
        let (header, _) = found.ok_or_else(|| Error::new("there are no shards to merge"))?;
        check_complete(&paths, header.shard.unwrap_or_default().1)?;
        Ok(Self { header, paths })
    }

    /// The command that made them, such as `compare`.
    pub fn command(&self) -> &str {
        &self.header.command
    }

    /// The plan that they were made with.
    pub fn plan<P: DeserializeOwned>(&self) -> Result<P, Error> {
        P::deserialize(&self.header.plan)
            .map_err(|cause| Error::new(format!("the shards' plan is damaged: {cause}")))
    }
}

fn shard_files(place: &Path) -> Result<Vec<PathBuf>, Error> {
    if place.is_file() {
        return Ok(vec![place.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in place.read_dir().map_err(|cause| file_error(place, cause))? {
        let entry = entry.map_err(|cause| file_error(place, cause))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("shard-") && name.ends_with(".jsonl") {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        return Err(file_error(place, "there is no shard in this folder")
            .with_help("shards are written by --shard K/N --out DIR"));
    }
    files.sort();
    Ok(files)
}

/// The part of a header that every format has.
#[derive(Deserialize)]
struct Stamp {
    format: u32,
    version: String,
}

fn read_header(path: &Path) -> Result<Header, Error> {
    let contents = File::open(path).and_then(|file| Contents::read(&file));
    let contents = contents.map_err(|cause| file_error(path, cause))?;
    const DAMAGED: &str = "this is not a shard of a ringsim sweep, or is damaged";
    let not_a_shard = || file_error(path, DAMAGED);
    let Stamp { format, version } =
        serde_json::from_slice(&contents.header).map_err(|_| not_a_shard())?;
    if !(1..=FORMAT).contains(&format) || version != VERSION {
        let message = format!(
            "this shard is from another version: ringsim {version} with format {format}, \
             and this is {VERSION} with format {FORMAT}"
        );
        return Err(file_error(path, message).with_help("run and merge shards with one version"));
    }
    let header: Header = serde_json::from_slice(&contents.header).map_err(|_| not_a_shard())?;
    let (number, of) = header.shard.ok_or_else(not_a_shard)?;
    let fault = match contents.sealed {
        Some(true) => return Ok(header),
        Some(false) => "is damaged: its checksum is wrong",
        None => "is unfinished",
    };
    Err(file_error(path, format!("shard {number}/{of} {fault}"))
        .with_help("run that shard's command again"))
}

fn check_alike([(first, first_path), (other, path)]: [(&Header, &Path); 2]) -> Result<(), Error> {
    let parts = |header: &Header| header.shard.unwrap_or_default().1;
    let difference = if first.command != other.command {
        format!("`{}` and `{}`", first.command, other.command)
    } else if first.format != other.format {
        format!("formats {} and {}", first.format, other.format)
    } else if first.digest != other.digest {
        let mut keys = first.plan.as_object().into_iter().flatten();
        let key = keys.find(|(key, value)| other.plan[key] != **value);
        format!("their {} differ", key.map_or("plans", |(key, _)| key))
    } else if parts(first) != parts(other) {
        format!("cut into {} and {} parts", parts(first), parts(other))
    } else {
        return Ok(());
    };
    let (first, other) = (first_path.display(), path.display());
    let message = format!("{first} and {other} are shards of different inputs: {difference}");
    Err(Error::new(message).with_help("give every shard the same files and options"))
}

fn check_complete(paths: &BTreeMap<u32, PathBuf>, of: u32) -> Result<(), Error> {
    const NAMED: usize = 10;
    let missing = (1..=of).filter(|number| !paths.contains_key(number));
    let named: Vec<_> = missing.take(NAMED).map(|k| format!("{k}/{of}")).collect();
    let message = match (of as usize).saturating_sub(paths.len()) {
        0 => return Ok(()),
        1 => format!("shard {} is missing", named[0]),
        2..=NAMED => format!("shards {} are missing", named.join(", ")),
        count => format!("{count} shards are missing, first {}", named.join(", ")),
    };
    Err(Error::new(message).with_help("name the folder of every shard"))
}
