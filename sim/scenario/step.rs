//! One step: an action, and the keys that all actions share.

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;

use super::{
    Action, Blob, Error, NodeRef, Place, StepExpect, StepParams, Time, problem::Problem,
    read::Reader, table::table, validate,
};

table! {
    /// One thing that happens. It starts when the step before it has ended.
    #[serde(remote = "Self")]
    #[schemars(rename = "Step")]
    pub struct Step {
        /// What the step does.
        #[schemars(flatten)]
        action as "do": Action,
        /// Lets a variant or `--set` say `steps.NAME` instead of counting. It also names a backup.
        name: Option<String>,
        /// The node that a request goes to; by default the lowest running node.
        via: Option<NodeRef>,
        /// Who sends the request, for the checks that follow one client.
        client: Option<String>,
        /// The bucket type, if it is not the scenario's.
        bucket_type as "type": Option<String>,
        /// The bucket, if it is not the scenario's.
        bucket: Option<Blob>,
        /// The key, if it is not the scenario's. Roles refer to it.
        key: Option<Blob>,
        /// A request's parameters.
        params: StepParams,
        /// When the client gives up on a request, or the operator on a change of members.
        client_timeout: Option<Time>,
        /// Starts the next step at once. `wait` can wait for this name.
        background: Option<String>,
        /// The simulated time before which the step does not start.
        at: Option<Time>,
        /// Pins the step's random draws, whatever the seed.
        timing: Option<u64>,
        /// What the step must answer.
        expect: Option<StepExpect>,
    }
    unwritten {
        /// Where it is in the scenario's file.
        place: Place,
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            ..Self::default()
        }
    }
}

impl Step {
    /// Reads a step on its own. Whether the nodes and names that it mentions exist is
    /// left to whoever runs it.
    pub(crate) fn from_json(value: &Value) -> Result<Self, Error> {
        let read = Self::deserialize(Reader::new(value));
        let checked = read.and_then(|step| validate::lone_step(&step).map(|()| step));
        checked.map_err(Problem::unlocated)
    }

    /// Whether the step sends something to a node, and so takes `via`, `client` and `params`.
    pub(crate) fn is_request(&self) -> bool {
        self.action.is_request()
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// Reads the steps of a larger document straight from its reader, so that errors keep their path.
pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    #[derive(Deserialize)]
    struct Listed(#[serde(with = "Step")] Step);

    let steps = Vec::<Listed>::deserialize(deserializer)?;
    Ok(steps.into_iter().map(|Listed(step)| step).collect())
}
