//! A scenario inside a sweep's plan, from which a merge can run it without its files.

use ringsim_store::props::PropsPatch;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::scenario::{Error, LoadOptions, Profile, Scenario, Step};

/// A scenario that serialises together with its name and overrides, so that it comes back with
/// the same replay commands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parts", into = "Parts")]
pub struct Packed(pub Scenario);

#[derive(Serialize, Deserialize)]
struct Parts {
    name: String,
    variant: Option<String>,
    settings: Vec<String>,
    profile: Option<(String, PropsPatch)>,
    /// With all of those applied.
    toml: String,
    /// The names of the scripts that it has inline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scripts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    script_requests: Option<Vec<Value>>,
}

impl TryFrom<Parts> for Packed {
    type Error = Error;

    fn try_from(parts: Parts) -> Result<Packed, Error> {
        let text = parts.toml.parse::<Scenario>()?.copy_as(&parts.name)?;
        let mut scenario = Scenario::parse(&parts.name, &text, &LoadOptions::default())?;
        let settings = parts.settings.iter().map(|setting| setting.parse());
        scenario.origin.settings = settings.collect::<Result<_, _>>()?;
        scenario.name_scripts(parts.scripts);
        scenario.origin.variant = parts.variant;
        scenario.origin.profile = parts.profile.map(|(name, props)| Profile::new(name, props));
        let steps = |all: Vec<Value>| all.iter().map(Step::from_json).collect();
        scenario.script_requests = parts.script_requests.map(steps).transpose()?;
        Ok(Packed(scenario))
    }
}

impl From<Packed> for Parts {
    fn from(Packed(scenario): Packed) -> Parts {
        Parts {
            name: scenario.name().to_owned(),
            toml: scenario.to_toml(),
            scripts: (scenario.loaded_scripts.into_iter().map(|it| it.name)).collect(),
            script_requests: (scenario.script_requests)
                .map(|all| all.iter().map(|it| json!(it)).collect()),
            variant: scenario.origin.variant,
            settings: (scenario.origin.settings.iter().map(ToString::to_string)).collect(),
            profile: scenario.origin.profile.map(|it| (it.name, it.props)),
        }
    }
}
