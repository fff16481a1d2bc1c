//! When the workloads ran, which is the time that `throughput` is taken over.

use std::ops::Range;

use itertools::Itertools;

use super::History;

impl History {
    /// Notes that the workload of this number ran for at least this stretch.
    pub(crate) fn note_work(&mut self, workload: usize, stretch: Range<u64>) {
        let count = self.working.len().max(workload + 1);
        self.working.resize(count, 0..0);
        let known = &mut self.working[workload];
        *known = stretch.start..stretch.end.max(known.end);
    }

    /// The stretches in which some workload ran, in order. Without any, that of all operations.
    pub(crate) fn working(&self) -> Vec<Range<u64>> {
        let each = self.working.iter().filter(|it| !it.is_empty()).cloned();
        let joined =
            each.sorted_by_key(|it| it.start)
                .coalesce(|last, next| match next.start <= last.end {
                    true => Ok(last.start..last.end.max(next.end)),
                    false => Err((last, next)),
                });
        let mut all = Vec::from_iter(joined);
        if let (Some(first), true) = (self.ops.first(), all.is_empty()) {
            let ends = self.ops.iter().filter(|op| op.has_ended()).map(|op| op.end);
            all.push(first.start..ends.max().unwrap_or(first.start));
        }
        all
    }

    /// How long they are in all.
    pub(crate) fn working_time(&self) -> u64 {
        self.working().iter().map(|it| it.end - it.start).sum()
    }
}
