//! Options that several commands take. Add them with `#[command(flatten)]`.
//!
//! For `--seeds` and `--shard`, use the types [`Seeds`] and [`Shard`] as a field's type.

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use itertools::Itertools;
use serde::Serialize;

use super::{Error, output};
use crate::scenario::{LoadOptions, Profile, Scenario, ScopedCheck, Setting, builtin};
pub use crate::scenario::{Seeds, Shard};
use crate::sweep::STACK_BYTES;

/// `--variant`, `--set` and `--profile`.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Overrides {
    /// Run this one of the scenario's variants
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// Override any key, such as cluster.nodes=7 or steps.2.params.r=all
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<Setting>,
    /// Override bucket properties with a built-in profile or a file
    #[arg(long, value_name = "PROFILE")]
    pub profile: Option<PathBuf>,
}

impl Overrides {
    /// The overrides, with the profile loaded.
    pub fn options(&self) -> Result<LoadOptions, Error> {
        Ok(LoadOptions {
            variant: self.variant.clone(),
            settings: self.settings.clone(),
            profile: self.profile.as_ref().map(Profile::load).transpose()?,
        })
    }

    /// Loads a file or built-in scenario with the overrides.
    pub fn load(&self, scenario: &Path) -> Result<Scenario, Error> {
        Scenario::load_with(scenario, &self.options()?)
    }

    /// As [`Overrides::load`], but without a name it is the empty scenario.
    pub fn load_or_empty(&self, scenario: Option<&Path>) -> Result<Scenario, Error> {
        load_or_empty(scenario, &self.options()?)
    }

    /// Loads several scenarios. A folder, on disk or built in, stands for all that are in it.
    pub fn load_all(&self, names: &[PathBuf]) -> Result<Vec<Scenario>, Error> {
        let options = self.options()?;
        let load = |name| Scenario::load_with(name, &options);
        expand_all(names)?.iter().map(load).collect()
    }
}

/// Loads a file or built-in scenario or, without a name, the empty one.
pub fn load_or_empty(scenario: Option<&Path>, options: &LoadOptions) -> Result<Scenario, Error> {
    match scenario {
        Some(scenario) => Scenario::load_with(scenario, options),
        None => Scenario::parse("the default scenario", "", options),
    }
}

/// The profiles of `--profiles`, where `all` is every built-in one.
pub fn profiles_named(names: &[String]) -> Result<Vec<Profile>, Error> {
    let names = names.iter().flat_map(|name| match name.trim() {
        "" => Vec::new(),
        "all" => builtin::profiles().iter().map(|file| file.name).collect(),
        name => vec![name],
    });
    names.map(Profile::load).collect()
}

/// `names`, with each folder, on disk or built in, replaced by the scenarios in it.
pub fn expand_all(names: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let expanded = names.iter().map(|name| builtin::expand(name));
    expanded.flatten_ok().collect()
}

/// `--jobs`.
#[derive(Args, Clone, Copy, Debug)]
#[command(about = None, long_about = None)]
pub struct Jobs {
    /// Threads to use; it never changes a result [default: all cores]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
}

impl Jobs {
    /// Runs `work` with rayon's parallel iterators on that many threads.
    pub fn install<T: Send>(self, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs.unwrap_or(0).into())
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|cause| {
                Error::new(format!("cannot start threads: {cause}")).with_help("lower --jobs")
            })?;
        Ok(pool.install(work))
    }
}

/// `--json`.
#[derive(Args, Clone, Copy, Debug)]
#[command(about = None, long_about = None)]
pub struct Format {
    /// Print one JSON document instead of text
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints a command's result: its `document`, or else its `text`.
    pub fn print(self, document: &impl Serialize, text: impl Fn() -> String) -> Result<(), Error> {
        match self.json {
            true => output::print_json(document),
            false => output::print(text()),
        }
    }
}

/// Reads a `--check`, which may be an invariant. [`Scenario::vouch_for`] refuses a wrong name.
pub fn any_check(text: &str) -> Result<ScopedCheck, std::convert::Infallible> {
    Ok(text.to_owned().into())
}
