//! What a failure needs, although the walk met nothing that it did: faults that act from afar, and
//! changes of properties. All that is said of one is what a run without it shows.

use ringsim_store::Map;

use super::blame::{Gone, TRIED, Trial, Verdicts};
use super::reason::{Mechanism, Reason};
use super::words::{dated, moves_partitions};
use crate::scenario::Action;
use crate::trace::What;
use crate::words::listed;

impl Trial<'_> {
    /// Adds those that `why` does not name to its first reason.
    pub fn add_needs(self, verdicts: &Verdicts, why: &mut [Reason]) {
        let cited = why.iter().flat_map(|it| &it.cited);
        let mut told = Vec::from_iter(cited.filter_map(|&id| self.case.get(id)?.fault));
        told.extend(&verdicts.jointly);
        let Some(first) = why.first_mut() else {
            return;
        };
        let (mut needs, mut has_moved) = (Map::<Gone, Vec<String>>::default(), false);
        for (id, gone) in verdicts.unmet.iter().filter(|it| !told.contains(&it.0)) {
            let fault = &self.run.history.faults[id.index()];
            first.faults.extend(fault.step);
            needs.entry(*gone).or_default().push(dated(fault));
            has_moved |= moves_partitions(fault);
        }
        for (gone, change) in self.changes_of_properties() {
            needs.entry(gone).or_default().push(change);
        }
        for (gone, all) in needs {
            let which = if all.len() > 1 {
                "any one of them"
            } else {
                "that"
            };
            let result = match (gone, self.case.subject.violated()) {
                (Gone::Wholly, Some(_)) => "the check holds",
                (Gone::Wholly, None) => "the step meets its expectation",
                (Gone::Here, _) => "this violation is gone, and another is left",
            };
            let lead = match first.mechanism {
                Mechanism::Ordinary => "But the failure",
                _ => "The failure also",
            };
            let all = listed(all);
            first.text += &format!(" {lead} needs {all}: on this seed without {which}, {result}.");
        }
        first.text.extend(self.owners().filter(|_| has_moved));
    }

    /// The `props` steps after the first request that the failure needs.
    fn changes_of_properties(self) -> impl Iterator<Item = (Gone, String)> {
        let steps = (1..).zip(self.scenario.steps.iter().zip(&self.run.steps));
        let changes = steps.filter_map(|(number, (step, report))| match &step.action {
            Action::Props { props, .. } if report.ops.start > 0 => Some((number, props, report)),
            _ => None,
        });
        let changes = changes.filter(move |it| self.may_matter(it.2.started));
        changes
            .take(TRIED)
            .filter_map(move |(number, props, report)| {
                let gone = self.retry(self.scenario, vec![report.cause], &[]).gone?;
                let props = serde_json::to_string(props).ok()?;
                Some((
                    gone,
                    format!("step {number}, which changed properties to {props}"),
                ))
            })
    }

    /// Where the key's primaries were at first, for the offender and at the end, if they moved.
    fn owners(self) -> Option<String> {
        let (case, ring) = (self.case, self.scenario.cluster.ring());
        let offender = case.subject.offender()?;
        let then = case.primaries(case.end(offender)?);
        let first = then.iter().map(|it| ring.owner(it.0)).collect();
        let mut all = vec![(first, "at first".to_owned())];
        if self.run.history[offender].key().is_some() {
            let nodes = Vec::from_iter(then.iter().map(|it| it.1));
            all.push((nodes, format!("for {}", case.op(offender))));
        }
        if let What::Remained(end) = &case.events.last()?.what
            && end.replicas.len() == then.len()
            && end.replicas.iter().all(|it| it.0.primary)
        {
            let nodes = end.replicas.iter().map(|it| it.0.node).collect();
            all.push((nodes, "at the end".to_owned()));
        }
        all.dedup_by(|new, old| new.0 == old.0);
        all.get(1)?;
        let all = all
            .iter()
            .map(|(nodes, when)| format!("nodes {} {when}", listed(nodes)));
        Some(format!(
            " The owners of the key's partitions were {}.",
            Vec::from_iter(all).join("; ")
        ))
    }
}
