//! What a step answered. Steps and served sessions both make it from the store's responses here.

use ringsim_store::mapreduce::Input;
use ringsim_store::object::datatype;
use ringsim_store::ring::{NodeId, Partition};
use ringsim_store::scan::Hit;
use ringsim_store::{Key, Object, Response};
use serde::Serialize;
use serde_json::Value;

use crate::check::ScanReport;
use crate::history::OpId;
use crate::scenario::{Blob, ReplicaKind};

/// How a tombstone is shown among values.
const DELETED: &str = "<deleted>";

/// A step's answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// `ok`, `notfound`, or Riak's name for an error.
    pub outcome: &'static str,
    /// Siblings, a set's members or a job's outputs. Bytes are text, or `{"hex": …}`.
    pub values: Vec<Value>,
    /// A scan's keys, in the order received.
    pub keys: Vec<Blob>,
    /// A data type's value, a job's answer, or the partition that answered a ping.
    pub result: Option<Value>,
    /// The error in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The number that a quorum error needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need: Option<u16>,
    /// The number that a quorum error got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub got: Option<u16>,
    /// For `peek`: each vnode's partition, node, kind and values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<(Partition, NodeId, ReplicaKind, Vec<Value>)>,
    /// For `index` and `keys`: the class of each key. It is worked out when the run ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan: Option<Box<ScanReport>>,
    /// The scan's operation in the history.
    #[serde(skip)]
    pub scan_op: Option<OpId>,
}

impl Default for Answer {
    fn default() -> Answer {
        Answer {
            outcome: "ok",
            values: Vec::new(),
            keys: Vec::new(),
            result: None,
            error: None,
            need: None,
            got: None,
            replicas: Vec::new(),
            scan: None,
            scan_op: None,
        }
    }
}

impl From<Response> for Answer {
    /// What the last response to a request says.
    fn from(response: Response) -> Answer {
        let mut answer = Answer::default();
        match response {
            Response::Found(object) => {
                answer.values = values_of(&object);
                answer.result = object.crdt().map(|state| state.value().to_json());
            }
            Response::NotFound(_) => answer.outcome = "notfound",
            Response::Pong(partition) => answer.result = Some(partition.into()),
            Response::Buckets(buckets) => {
                answer.keys = buckets.iter().map(|it| Blob(it.name().clone())).collect();
                answer.values = answer.keys.iter().map(Blob::to_json).collect();
            }
            Response::Searched(found) => {
                answer.keys = found.docs.iter().map(|doc| name_of(&doc.key)).collect();
                answer.result = Some(found.to_json());
            }
            Response::Answer(job) => {
                answer.values = job.into_values();
                answer.result = Some(answer.values.clone().into());
            }
            Response::Walked(hops) => return Answer::of_walk(hops),
            Response::Refused(error) | Response::Failed(error) => {
                answer.outcome = error.name();
                answer.error = Some(error.to_string());
                (answer.need, answer.got) = error.shortfall().unzip();
            }
            // A scan's results come in any number of responses: see `with_hits`.
            Response::Done | Response::Chunk(_) | Response::Page(_) | Response::Outputs(_) => {}
        }
        answer
    }
}

impl Answer {
    /// That of a step which was refused, with no response of the store's.
    pub(super) fn refusal(outcome: &'static str, error: impl ToString) -> Answer {
        Answer {
            outcome,
            error: Some(error.to_string()),
            ..Answer::default()
        }
    }

    /// The same, with the results of its scan. A failed scan may have some.
    pub(crate) fn with_hits(mut self, hits: &[Hit]) -> Answer {
        self.keys.extend(hits.iter().map(|hit| name_of(&hit.key)));
        self
    }

    /// The answer to a delete, which succeeds even if it finds nothing.
    pub(crate) fn of_delete(response: Response) -> Answer {
        match response {
            Response::NotFound(_) => Answer::default(),
            other => other.into(),
        }
    }

    /// A walk's keys and values are those of all its kept hops. Its result lists, for each of
    /// those, the `[bucket, key]` of the objects that it reached.
    fn of_walk(mut hops: Box<[Vec<Object>]>) -> Answer {
        for hop in &mut hops {
            hop.sort_by(|a, b| a.key().cmp(b.key()));
        }
        let reached = || hops.iter().flatten();
        let name = |object: &Object| Input::from(object.key().clone()).to_json();
        let names = |hop: &Vec<Object>| Value::from_iter(hop.iter().map(name));
        Answer {
            keys: reached().map(|object| name_of(object.key())).collect(),
            values: reached().flat_map(values_of).collect(),
            result: Some(hops.iter().map(names).collect()),
            ..Answer::default()
        }
    }
}

fn name_of(key: &Key) -> Blob {
    Blob(key.name().clone())
}

/// An object's siblings, or a set's members, as steps show them.
pub(super) fn values_of(object: &Object) -> Vec<Value> {
    let shown = |bytes: &bytes::Bytes| Blob(bytes.clone()).to_json();
    match object.crdt().map(|state| state.value()) {
        Some(datatype::Value::Set(members)) => members.iter().map(shown).collect(),
        Some(other) => vec![other.to_json()],
        None => (object.siblings().iter())
            .map(|sibling| match sibling.content.deleted {
                true => DELETED.into(),
                false => shown(&sibling.content.value),
            })
            .collect(),
    }
}
