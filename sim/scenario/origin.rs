//! Where a scenario and its parts came from, for messages and replay commands.
//!
//! None of this is part of what a scenario means, so all origins and places compare equal.

use std::sync::Arc;

use derive_more::Display;

use super::{
    Error, Location, Profile, Setting,
    problem::Problem,
    source::{Source, join},
};

/// A step's path in its scenario, such as `steps.3.steps.1`. Lists count from 1.
/// It is empty for a step that was made in code.
#[derive(Clone, Debug, Default, Display)]
#[display("{}", self.as_ref())]
pub struct Place(pub Option<Arc<str>>);

impl Place {
    /// The number of the top-level step that this is, or is inside.
    pub(crate) fn top_level(&self) -> Option<usize> {
        self.as_ref().split('.').nth(1)?.parse().ok()
    }

    /// The path of one of the step's keys.
    pub(crate) fn key(&self, key: &str) -> String {
        join(self.as_ref(), key)
    }
}

impl AsRef<str> for Place {
    fn as_ref(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// How a scenario was loaded.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The names of the file's variants.
    pub variants: Vec<String>,
    /// The variant that was applied.
    pub variant: Option<String>,
    /// The settings that were applied.
    pub settings: Vec<Setting>,
    /// The profile that was applied.
    pub profile: Option<Profile>,
    pub(super) source: Option<Arc<Source>>,
    /// The paths that were replaced, each with what replaced it, oldest first.
    pub(super) replaced: Vec<(String, Replacement)>,
}

#[derive(Clone, Debug)]
pub(super) enum Replacement {
    /// The value at this path of the file.
    Variant(String),
    /// This command-line option.
    Option(String),
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Origin {
    pub(super) fn name(&self) -> &str {
        self.source
            .as_ref()
            .map_or("scenario", |source| &source.name)
    }

    pub(super) fn locate(&self, path: &str, on_key: bool) -> Location {
        let replaced = self.replaced.iter().rev().find_map(|(replaced, by)| {
            let rest = path.strip_prefix(replaced)?;
            (rest.is_empty() || rest.starts_with('.')).then_some((by, rest))
        });
        let path = match replaced {
            Some((Replacement::Option(option), _)) => return Location::whole(option),
            Some((Replacement::Variant(written), rest)) => &format!("{written}{rest}"),
            None => path,
        };
        match &self.source {
            Some(source) => source.locate(path, on_key),
            None if path.is_empty() => Location::whole(self.name()),
            None => Location::whole(path),
        }
    }

    pub(super) fn error(&self, problem: &Problem) -> Error {
        problem.at(self.locate(&problem.path, problem.on_key))
    }
}
