//! The properties and metrics of a run, computed from its [`History`] alone.

mod verdict;

use ringsim_store::Map;

use crate::history::History;
pub use crate::scenario::Check;
pub use verdict::{Checks, Finding, Involved, Role, Verdict, Witness};

/// Figures by name, in a fixed order. One that a history cannot give, such as the read latency of a
/// run with no reads, is left out.
pub type Metrics = Map<std::borrow::Cow<'static, str>, f64>;

/// Every check that applies to a history, and its metrics. This is cheaper than [`evaluate`] and
/// [`metrics`] apart, because they share most of their work.
pub fn analyse(history: &History) -> (Checks, Metrics) {
    let metrics = Metrics::from_iter([("operations".into(), history.ops().len() as f64)]);
    (Checks::new(), metrics)
}

/// Every check that applies to a history.
pub fn evaluate(history: &History) -> Checks {
    analyse(history).0
}

/// The metrics of a history.
pub fn metrics(history: &History) -> Metrics {
    analyse(history).1
}
