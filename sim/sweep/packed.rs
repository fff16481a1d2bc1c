//! A scenario inside a sweep's plan, from which a merge can run it without its files.

use ringsim_store::props::PropsPatch;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::scenario::{Error, LoadOptions, Profile, Scenario};

/// A scenario that serialises together with its name and overrides, so that it comes back with
/// the same replay commands.
#[derive(Clone, Debug)]
pub struct Packed(pub Scenario);

#[derive(Serialize, Deserialize)]
struct Parts {
    name: String,
    variant: Option<String>,
    settings: Vec<String>,
    profile: Option<(String, PropsPatch)>,
    /// With all of those applied.
    toml: String,
}

impl Parts {
    fn scenario(self) -> Result<Scenario, Error> {
        let text = self.toml.parse::<Scenario>()?.copy_as(&self.name)?;
        let mut scenario = Scenario::parse(&self.name, &text, &LoadOptions::default())?;
        let settings = self.settings.iter().map(|setting| setting.parse());
        scenario.origin.settings = settings.collect::<Result<_, _>>()?;
        scenario.origin.variant = self.variant;
        scenario.origin.profile = self.profile.map(|(name, props)| Profile::new(name, props));
        Ok(scenario)
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let origin = &self.0.origin;
        let profile = origin.profile.clone();
        let parts = Parts {
            name: self.0.name().to_owned(),
            variant: origin.variant.clone(),
            settings: origin.settings.iter().map(ToString::to_string).collect(),
            profile: profile.map(|profile| (profile.name, profile.props)),
            toml: self.0.to_toml(),
        };
        parts.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let scenario = Parts::deserialize(deserializer)?.scenario();
        scenario.map(Self).map_err(D::Error::custom)
    }
}
