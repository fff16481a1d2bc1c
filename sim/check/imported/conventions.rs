//! Tells when a verdict on registers hangs on a convention that Knossos does not share.

use itertools::Itertools;

use crate::check::linearizable::check_registers;
use crate::check::{Finding, Verdict};
use crate::history::file::{Dialect, Imported};
use crate::history::{Access, Effect};
use crate::words::listed;

/// A key's number, and an operation on it.
type Keyed = (u32, Access);

/// A sentence on the conventions under which the verdict would be the other one, if there are any.
pub(super) fn note(
    history: &Imported,
    accesses: &[Keyed],
    finding: &Finding,
    steps: u64,
) -> Option<String> {
    let retrial = Retrial { history, steps };
    match finding.verdict {
        _ if !history.options.model.is_register() => None,
        Verdict::Holds => retrial.of_passed(accesses),
        Verdict::Violated => {
            retrial.of_violated(accesses, finding.witness.as_ref()?.operations[0].op.0)
        }
        Verdict::Unknown => None,
    }
}

/// Judges a history again, under other conventions.
struct Retrial<'a> {
    history: &'a Imported,
    steps: u64,
}

impl Retrial<'_> {
    fn verdict(&self, accesses: &[Keyed]) -> Verdict {
        check_registers(self.history, accesses, self.steps).verdict
    }

    /// Only the `knossos` dialect's first value can pass what Knossos's default model does not.
    fn of_passed(&self, accesses: &[Keyed]) -> Option<String> {
        let history = self.history;
        let assumed = history.dialect == Dialect::Knossos && history.options.initial.is_none();
        let sees_first = |access: &Access| access.effect.looks_for() == Some(0);
        if !assumed || !self.early(accesses).any(sees_first) {
            return None;
        }
        let from_nil = starting_at(accesses, history.find_value("nil")?);
        (self.verdict(&from_nil) == Verdict::Violated).then(|| {
            "This takes the first value to be 0. From nil, where Knossos's models start by default, \
             it is not linearizable (--initial nil)."
                .into()
        })
    }

    /// Tries Knossos's laxer rules, and then the first values that early operations suggest.
    fn of_violated(&self, accesses: &[Keyed], offender: u32) -> Option<String> {
        let history = self.history;
        let nil = history.find_value("nil");
        let reads_nil = |access: &Access| nil.is_some_and(|nil| access.effect == Effect::Read(nil));
        let mismatches = |access: &Access| matches!(access.effect, Effect::Differs(_));
        let all = || accesses.iter().map(|(_, access)| access);
        // A read of the first value before any other is in place fits every order.
        let is_harmless = |access: &&Access| nil == Some(0) && reads_nil(access);
        let harmless = self.early(accesses).filter(is_harmless).count();
        let mut rules = Vec::new();
        if all().filter(|access| reads_nil(access)).count() > harmless {
            rules.push("a read of nil matches any value (--nil-read any)");
        }
        if all().any(mismatches) {
            rules.push("a failed cas says nothing (--failed-cas ignored)");
        }
        let mut lax = accesses.to_vec();
        lax.retain(|(_, access)| !reads_nil(access) && !mismatches(access));
        if !rules.is_empty() && self.verdict(&lax) == Verdict::Holds {
            return Some(format!(
                "Knossos would find it linearizable, since there {}.",
                listed(&rules)
            ));
        }

        let usual = [nil, history.find_value("0")];
        let firsts = self
            .early(&lax)
            .filter(|access| access.op == offender || usual.contains(&access.effect.looks_for()))
            .filter_map(|access| access.effect.looks_for().filter(|&value| value != 0));
        firsts.sorted_unstable().dedup().find_map(|first| {
            let holds = |accesses| self.verdict(&starting_at(accesses, first)) == Verdict::Holds;
            holds(&lax).then(|| {
                let value = history.describe_value(first);
                let rules = if holds(accesses) { "" } else { " --dialect knossos" };
                format!("Knossos would find it linearizable with a model whose first value is {value} (--initial {value}{rules}).")
            })
        })
    }

    /// The operations that may have met their key's first value: those that began before any that
    /// left another had ended.
    fn early<'k>(&self, accesses: &'k [Keyed]) -> impl Iterator<Item = &'k Access> {
        let mut replaced = vec![u32::MAX; self.history.key_count()];
        accesses.iter().filter_map(move |(key, access)| {
            let replaced = &mut replaced[*key as usize];
            let early = access.invoked < *replaced;
            if access.effect.leaves().is_some_and(|value| value != 0) {
                *replaced = access.completed.min(*replaced);
            }
            early.then_some(access)
        })
    }
}

/// The same operations on registers whose first value is `first`.
fn starting_at(accesses: &[Keyed], first: u32) -> Vec<Keyed> {
    let exchanged = |value| match value {
        0 => first,
        _ if value == first => 0,
        _ => value,
    };
    let renumbered = |&(key, access): &Keyed| {
        let effect = access.effect.renumbered(exchanged);
        (key, Access { effect, ..access })
    };
    accesses.iter().map(renumbered).collect()
}
