//! Profiles: named bucket properties that override a scenario's.

use std::{path::Path, sync::Arc};

use ringsim_store::props::PropsPatch;

use super::{
    Action, Error, Location, Scenario, Step, builtin, problem::Problem, read::read, source::Source,
};

/// A tuning: a flat file of bucket properties.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The path or built-in name that it was loaded by.
    pub name: String,
    /// Its properties.
    pub props: PropsPatch,
    source: Option<Arc<Source>>,
}

impl Profile {
    /// A profile that has no file.
    pub fn new(name: impl Into<String>, props: PropsPatch) -> Self {
        Self {
            name: name.into(),
            props,
            source: None,
        }
    }

    /// Loads a file or, if there is no such file, the built-in profile of that name.
    pub fn load(name: impl AsRef<Path>) -> Result<Self, Error> {
        let (source, _) = builtin::open(name.as_ref(), builtin::Kind::Profile)?;
        Self::from_source(source)
    }

    /// Reads `text`, which is JSON if `name` ends in `.json` and otherwise TOML.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::from_source(Source::new(name, text))
    }

    fn from_source(source: Source) -> Result<Self, Error> {
        let props = read(&source.parse()?).map_err(|problem| source.error(&problem))?;
        Ok(Self {
            name: source.name.clone(),
            props,
            source: Some(Arc::new(source)),
        })
    }

    /// Its file's first line, if that is a comment.
    pub fn title(&self) -> &str {
        let first = self
            .source
            .as_ref()
            .and_then(|source| source.text.lines().next());
        first
            .and_then(|line| line.strip_prefix('#'))
            .unwrap_or_default()
            .trim()
    }

    pub(super) fn error(&self, problem: &Problem) -> Error {
        match &self.source {
            Some(source) => source.error(problem),
            None => problem.at(Location::whole(&format!("profile {}", self.name))),
        }
    }
}

impl Scenario {
    /// This scenario with `profile`'s properties over those of its defaults, types, buckets and
    /// `props` steps. Requests' own `params` still win.
    pub fn with_profile(&self, profile: &Profile) -> Result<Self, Error> {
        let mut scenario = self.clone();
        scenario.apply_profile(profile);
        scenario.validate()?;
        Ok(scenario)
    }

    pub(super) fn apply_profile(&mut self, profile: &Profile) {
        // A data type cannot do without siblings, so there the profile only tunes the rest.
        let for_data_types = PropsPatch {
            allow_mult: None,
            last_write_wins: None,
            dvv_enabled: None,
            ..profile.props.clone()
        };
        self.defaults.merge(&profile.props);
        for props in self.types.values_mut() {
            props.merge(if props.datatype.is_some() {
                &for_data_types
            } else {
                &profile.props
            });
        }
        // Buckets inherit the profile from their type, once they stop overriding it.
        self.buckets
            .values_mut()
            .for_each(|props| props.unset(&profile.props));
        yield_to(&mut self.steps, &profile.props);
        self.origin.profile = Some(profile.clone());
    }
}

fn yield_to(steps: &mut [Step], profile: &PropsPatch) {
    for step in steps {
        if let Action::Props { props } = &mut step.action {
            props.unset(profile);
        }
        for (_, nested) in step.action.nested_mut() {
            yield_to(nested, profile);
        }
    }
}
