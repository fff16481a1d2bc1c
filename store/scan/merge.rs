//! Riak's streaming merge sort of the vnodes' sorted batches.

use std::collections::VecDeque;

/// Merges sorted streams, releasing only what no stream can still precede.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Merge<T> {
    streams: Vec<Stream<T>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Stream<T> {
    waiting: VecDeque<T>,
    ended: bool,
}

impl<T: Ord + Clone> Merge<T> {
    pub fn new(streams: usize) -> Self {
        let empty = || Stream {
            waiting: VecDeque::new(),
            ended: false,
        };
        let streams = std::iter::repeat_with(empty).take(streams).collect();
        Merge { streams }
    }

    /// Adds a stream's next batch, which may be its `last`.
    pub fn add(&mut self, stream: usize, batch: Vec<T>, last: bool) {
        self.streams[stream].waiting.extend(batch);
        self.streams[stream].ended |= last;
    }

    /// Whether the merge is waiting for this stream.
    pub fn needs(&self, stream: usize) -> bool {
        let stream = &self.streams[stream];
        !stream.ended && stream.waiting.is_empty()
    }

    /// Takes everything up to the smallest of the streams' last entries, or all that is left
    /// once they have all ended. That is nothing while the merge needs a stream.
    pub fn take(&mut self) -> Vec<T> {
        let mut ready = Vec::new();
        if (0..self.streams.len()).any(|stream| self.needs(stream)) {
            return ready;
        }
        let ended = self.streams.iter().all(|stream| stream.ended);
        let lasts = self.streams.iter().filter_map(|s| s.waiting.back());
        let bound = lasts.min().filter(|_| !ended).cloned();
        for Stream { waiting, .. } in &mut self.streams {
            let count = waiting.partition_point(|entry| bound.as_ref().is_none_or(|b| entry <= b));
            ready.extend(waiting.drain(..count));
        }
        // The standard stable sort finds the sorted runs and merges them.
        ready.sort();
        ready
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_end_at_the_smallest_last_entry() {
        let mut merge = Merge::new(3);
        merge.add(0, vec![1, 4, 9], false);
        merge.add(1, vec![2, 3, 5], false);
        assert_eq!(merge.take(), [0; 0], "the third stream may still send 0");
        merge.add(2, vec![], true);
        assert_eq!(merge.take(), [1, 2, 3, 4, 5]);
        assert!(merge.needs(1) && !merge.needs(0) && !merge.needs(2));
        merge.add(1, vec![6, 20], true);
        assert_eq!(merge.take(), [6, 9]);
        merge.add(0, vec![10], true);
        assert_eq!(merge.take(), [10, 20]);
    }
}
