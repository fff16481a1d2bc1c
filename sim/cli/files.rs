//! Output files, which are written whole or not at all, and never over an input.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use super::Error;
use crate::scenario::Scenario;

/// Writes a command's output files.
#[derive(Clone, Debug, Default)]
pub struct Files {
    inputs: Vec<PathBuf>,
}

impl Files {
    /// A writer that refuses to replace any of `inputs`.
    pub fn sparing<P: AsRef<Path>>(inputs: impl IntoIterator<Item = P>) -> Self {
        let inputs = inputs.into_iter().flat_map(fs::canonicalize).collect();
        Self { inputs }
    }

    /// A writer that spares the files, scripts and profiles of `scenarios`.
    pub fn sparing_scenarios<'a>(scenarios: impl IntoIterator<Item = &'a Scenario>) -> Self {
        Self::sparing(scenarios.into_iter().flat_map(Scenario::input_files))
    }

    /// Refuses a `path` that must not be written. Call it before long work, to fail early.
    pub fn check(&self, path: &Path) -> Result<(), Error> {
        let refuse = |why: &str| {
            let message = format!("will not write {}: it is {why}", path.display());
            Err(Error::new(message).with_help("name another file"))
        };
        match fs::canonicalize(path) {
            Ok(real) if real.is_dir() => refuse("a folder"),
            Ok(real) if self.inputs.contains(&real) => refuse("an input of this command"),
            _ => Ok(()),
        }
    }

    /// Writes `contents` to `path`, making its folder if need be.
    pub fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        self.write_with(path, |file| file.write_all(contents.as_ref()))
    }

    /// Writes each `(name, text)` into `folder`, unless any one of them must not be written.
    pub fn write_all(&self, folder: &Path, files: &[(String, String)]) -> Result<(), Error> {
        (files.iter()).try_for_each(|(name, _)| self.check(&folder.join(name)))?;
        (files.iter()).try_for_each(|(name, text)| self.write(&folder.join(name), text))
    }

    /// As [`Files::write`], for contents that are produced piece by piece.
    pub fn write_with(
        &self,
        path: &Path,
        produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let failed = |cause| Error::new(format!("cannot write {}: {cause}", path.display()));
        // The folder comes first: until it exists, `new/../input` does not resolve.
        fs::create_dir_all(folder_of(path)).map_err(failed)?;
        self.check(path)?;
        replace(path, produce).map_err(failed)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."))
}

fn replace(path: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        produce(&mut buffered).and_then(|()| buffered.flush())
    };
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/stdout, must not be renamed over.
    if existing.as_ref().is_some_and(|it| !it.is_file()) {
        return fill(&File::options().write(true).open(path)?);
    }
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = tempfile::Builder::new()
        .prefix(".ringsim")
        .make_in(folder_of(&real), |draft| File::create_new(draft))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    fill(draft.as_file())?;
    draft.persist(real)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.txt");
        Files::default().write(&path, "old").unwrap();
        let failed = Files::default().write_with(&path, |file| {
            file.write_all(&[0; 1 << 20])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.unwrap_err().message().contains("cannot write"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn an_input_is_spared_under_any_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let input = folder.path().join("in.toml");
        fs::write(&input, "mine").unwrap();
        let refused = Files::sparing([&input]).write(&folder.path().join("new/../in.toml"), "x");
        assert!(refused.unwrap_err().message().contains("an input"));
        assert_eq!(fs::read_to_string(&input).unwrap(), "mine");
    }
}
