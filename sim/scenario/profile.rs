//! Profiles: named bucket properties that override a scenario's.

use std::{path::Path, sync::Arc};

use ringsim_store::{Coordinator, props::PropsPatch};
use serde_json::Value;

use super::{
    Action, Error, Location, Scenario, Setting, Step, builtin, problem::Problem, read::read,
    source::Source,
};

/// A tuning: a flat file of bucket properties.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The path or built-in name that it was loaded by.
    pub name: String,
    /// Its properties.
    pub props: PropsPatch,
    /// Replaces `cluster.coordinator`, in a profile that stands for another store.
    pub coordinator: Option<Coordinator>,
    source: Option<Arc<Source>>,
}

impl Profile {
    /// A profile that has no file.
    pub fn new(name: impl Into<String>, props: PropsPatch) -> Self {
        Self {
            name: name.into(),
            props,
            coordinator: None,
            source: None,
        }
    }

    /// Loads a file or, if there is no such file, the built-in profile of that name.
    /// The name may also join profiles and single properties by `,` or `+`, as in `strict,r=1`.
    pub fn load(name: impl AsRef<Path>) -> Result<Self, Error> {
        let open = |path: &Path| Self::from_source(builtin::open(path, builtin::Kind::Profile)?.0);
        let text = name.as_ref().to_string_lossy();
        if name.as_ref().exists() || !text.contains(['=', ',', '+']) {
            return open(name.as_ref());
        }
        let mut joined = Self::new("", PropsPatch::default());
        for part in text.split([',', '+']).map(str::trim) {
            let part = match part.contains('=') && !Path::new(part).exists() {
                true => Self::inline(part)?,
                false => open(Path::new(part))?,
            };
            joined = part.over(Some(&joined));
        }
        joined.name = text.into_owned();
        Ok(joined)
    }

    /// A profile of one property, such as `r=2`.
    pub fn inline(assignment: &str) -> Result<Self, Error> {
        let setting: Setting = assignment.parse()?;
        Self::from_document(assignment, setting.patch)
            .map_err(|problem| problem.at(Location::whole(assignment)))
    }

    /// This profile with what `below` sets and it does not, under a name that loads as the same.
    #[must_use]
    pub fn over(self, below: Option<&Self>) -> Self {
        let Some(below) = below else { return self };
        let mut joined = Self::new(format!("{},{}", below.name, self.name), below.props.clone());
        joined.props.merge(&self.props);
        joined.coordinator = self.coordinator.or(below.coordinator);
        joined
    }

    /// Reads `text`, which is JSON if `name` ends in `.json` and otherwise TOML.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::from_source(Source::new(name, text))
    }

    fn from_source(source: Source) -> Result<Self, Error> {
        let profile = Self::from_document(&source.name, source.parse()?);
        let mut profile = profile.map_err(|problem| source.error(&problem))?;
        profile.source = Some(Arc::new(source));
        Ok(profile)
    }

    fn from_document(name: &str, mut document: Value) -> Result<Self, Problem> {
        const KEY: &str = "coordinator";
        let coordinator = (document.as_object_mut()).and_then(|table| table.shift_remove(KEY));
        let props = read(&document).map_err(|problem| problem.also_known(&[KEY]))?;
        let coordinator = read(&coordinator.unwrap_or_default());
        Ok(Self {
            coordinator: coordinator.map_err(|problem| problem.within(KEY))?,
            ..Self::new(name, props)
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
        self.cluster.coordinator = profile.coordinator.unwrap_or(self.cluster.coordinator);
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
        if let Action::Props { props, .. } = &mut step.action {
            props.unset(profile);
        }
        for (_, nested) in step.action.nested_mut() {
            yield_to(nested, profile);
        }
    }
}
