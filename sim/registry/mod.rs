//! The checks and the metrics: what each is called and means, and how it is to be read.
//!
//! Whatever shows, ranks or pools them asks here, and takes nothing from a name. It goes through
//! those that a run has, since a scenario can name some of its own. `check` computes them.

mod checks;
mod entry;
mod metrics;
mod scoped;

pub use checks::{Check, UnknownCheck};
pub use entry::{Better, Pooling, Row, Traffic};
pub use metrics::Metric;
pub use scoped::{ScopedCheck, split_bucket};

/// How much harm a failure does. Earlier variants are graver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// Users' own code says that it is wrong.
    OwnRule,
    /// What was acknowledged is gone.
    LostData,
    /// The store holds what it should not.
    WrongData,
    /// Replicas differ, and stay so.
    Divergence,
    /// A refusal was untrue.
    FalseRefusal,
    /// An answer was true only at an earlier time.
    StaleAnswer,
    /// An answer about many keys is wrong about some.
    WrongAnswer,
    /// The answers fit no single order of events.
    Disorder,
    /// A request failed.
    NoAnswer,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_parses_back_and_is_in_the_manual() {
        let manual = include_str!("../../docs/checks.md");
        for check in Check::ALL {
            assert_eq!(check.name().parse(), Ok(check));
            assert!(manual.contains(&format!("`{check}`")), "{check}");
        }
        for metric in Metric::known() {
            assert!(manual.contains(&format!("`{metric}`")), "{metric}");
            assert_eq!(Metric::named(metric.name()), Some(metric));
        }
    }

    #[test]
    fn a_checks_name_may_be_spelt_loosely_and_a_wrong_one_gets_a_suggestion() {
        assert_eq!("No_Lost_Writes".parse(), Ok(Check::NoLostWrites));
        assert_eq!(
            "linearisable".parse::<Check>().unwrap_err().nearest,
            Check::Linearizable
        );
    }
}
