//! Runs numbered jobs on many threads, and folds their results in order.
//!
//! Because of that order, neither the number of threads, nor sharding, nor an interruption changes
//! a result. The number of threads is that of the current rayon pool.

mod journal;
mod ordered;
mod packed;
mod shards;
#[cfg(test)]
mod tests;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::scenario::{Error, Shard};
pub use journal::Journal;
#[cfg(feature = "cli")]
pub use ordered::STACK_BYTES;
pub use ordered::catch_panic;
pub use packed::Packed;
pub use shards::Shards;

/// Work that is cut into independent jobs, such as one for each seed.
pub(crate) trait Jobs: Sync {
    /// What one job finds. It must come back from JSON unchanged.
    type Output: Send + Serialize + DeserializeOwned;

    /// How many jobs there are. They are numbered from 0.
    fn count(&self) -> u64;

    /// Does one job.
    fn run(&self, job: u64) -> Result<Self::Output, Error>;

    /// The command that repeats a job alone, for when it panics.
    fn describe(&self, job: u64) -> String;
}

/// How jobs get done: afresh, as a shard, resumed from a journal, or read from finished shards.
#[derive(Default)]
pub struct Sweep {
    /// Where its results are kept, if anywhere: in one of these two.
    journal: Option<Journal>,
    shards: Option<Shards>,
    progress: Option<Box<dyn Fn(u64, u64) + Send + Sync>>,
    cancelled: Arc<AtomicBool>,
    /// The jobs that have been asked for, and those of them that are done.
    asked: u64,
    done: u64,
}

impl Sweep {
    /// A sweep that does the journal's share of the jobs, except those that it already holds.
    pub(crate) fn recording(journal: Journal) -> Self {
        Self {
            journal: Some(journal),
            ..Self::default()
        }
    }

    /// A sweep that reads its results from finished shards.
    pub(crate) fn merging(shards: Shards) -> Self {
        Self {
            shards: Some(shards),
            ..Self::default()
        }
    }

    /// Calls `progress(done, total)` after each job.
    #[must_use]
    pub fn on_progress(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Box::new(progress));
        self
    }

    /// A flag that, once set, ends the sweep with an error. A journal keeps what was done.
    pub fn cancellation(&self) -> Arc<AtomicBool> {
        self.cancelled.clone()
    }

    /// The part of the jobs that this sweep does, if it is a shard.
    pub(crate) fn shard(&self) -> Option<Shard> {
        self.journal.as_ref()?.shard
    }

    /// The format of its results: the present one, unless they come from older shards.
    pub(crate) fn format(&self) -> u32 {
        (self.shards.as_ref()).map_or(journal::FORMAT, |shards| shards.header.format)
    }

    /// Gives `fold` the result of each of this sweep's jobs, in order. Memory does not grow with
    /// their number. If several jobs fail, the error is that of the first.
    pub(crate) fn run<J: Jobs>(
        &mut self,
        jobs: &J,
        mut fold: impl FnMut(u64, J::Output) + Send,
    ) -> Result<(), Error> {
        let shard = self.shard().unwrap_or(Shard::WHOLE);
        let mut ours = (u64::from(shard.number) - 1..jobs.count()).step_by(shard.of as usize);
        for record in self.recorded()? {
            let (job, output) = record?;
            if ours.next() != Some(job) {
                let message = format!("the saved results are damaged: job {job} is out of place");
                return Err(Error::new(message).with_help("remove them, and run again"));
            }
            fold(job, output);
        }
        self.run_these(jobs, ours, fold)
    }

    /// As [`Sweep::run`], for a search that chooses its jobs as it goes. It runs all of `these`:
    /// the caller leaves out those that are [`Sweep::recorded`], and those of other shards.
    pub(crate) fn run_these<J: Jobs>(
        &mut self,
        jobs: &J,
        these: impl Iterator<Item = u64> + Send,
        mut fold: impl FnMut(u64, J::Output) + Send,
    ) -> Result<(), Error> {
        self.asked += these.size_hint().0 as u64;
        let work = |job| match self.cancelled.load(Ordering::Relaxed) {
            true => Err(Error::new("the sweep was cancelled")),
            false => catch_panic(|| jobs.run(job), || jobs.describe(job)),
        };
        ordered::for_each(these, work, |job, output| {
            if let Some(journal) = &mut self.journal {
                journal.record(job, &output)?;
            }
            fold(job, output);
            self.done += 1;
            if let Some(progress) = &self.progress {
                progress(self.done, self.asked);
            }
            Ok(())
        })
    }

    /// The result of every job, for work that follows from the sweep's own and is not recorded.
    pub(crate) fn run_aside<J: Jobs>(&mut self, jobs: &J) -> Result<Vec<J::Output>, Error> {
        let (journal, mut outputs) = (self.journal.take(), Vec::new());
        let done = self.run_these(jobs, 0..jobs.count(), |_, output| outputs.push(output));
        self.journal = journal;
        done.map(|()| outputs)
    }

    /// The results that the journal or the shards hold.
    pub(crate) fn recorded<T: DeserializeOwned>(
        &self,
    ) -> Result<impl Iterator<Item = Result<(u64, T), Error>> + use<T>, Error> {
        let own = self.journal.iter().map(|journal| &journal.path);
        let of_shards = self.shards.iter().flat_map(|shards| shards.paths.values());
        journal::records(own.chain(of_shards).cloned().collect())
    }

    /// Marks a shard as complete, or removes the journal of a whole sweep. Call it once the
    /// outputs are written.
    pub(crate) fn finish(self) -> Result<(), Error> {
        self.journal.map_or(Ok(()), Journal::finish)
    }
}
