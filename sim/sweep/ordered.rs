//! A parallel loop whose results come out in order, with a bounded number waiting their turn.

use std::{
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    sync::{Condvar, Mutex, PoisonError},
    thread,
};

use crate::scenario::Error;

/// How far each thread may run ahead of the slowest job.
const LEAD: usize = 256;
/// As much as a main thread has, since users' functions recurse on it.
pub const STACK_BYTES: usize = 8 << 20;

struct Queue<I, T, F> {
    jobs: I,
    fold: F,
    /// The jobs that are taken and not yet folded, with the results of those that have ended.
    open: VecDeque<(u64, Option<Result<T, Error>>)>,
    folded: usize,
    sleepers: usize,
    error: Option<Error>,
}

impl<I, T, F: FnMut(u64, T) -> Result<(), Error>> Queue<I, T, F> {
    fn deliver(&mut self, turn: usize, result: Result<T, Error>) {
        self.open[turn - self.folded].1 = Some(result);
        while self.error.is_none()
            && let Some((job, Some(result))) = self.open.pop_front_if(|open| open.1.is_some())
        {
            self.folded += 1;
            let fold = || (self.fold)(job, result?);
            self.error = catch_panic(fold, || format!("adding up job {job}")).err();
        }
    }
}

/// Does `work` for each job in parallel, and calls `fold` in the jobs' order until the first error.
pub(super) fn for_each<T: Send>(
    jobs: impl Iterator<Item = u64> + Send,
    work: impl Fn(u64) -> Result<T, Error> + Sync,
    fold: impl FnMut(u64, T) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let threads = rayon::current_num_threads().min(jobs.size_hint().1.unwrap_or(usize::MAX));
    let room = Condvar::new();
    let shared = Mutex::new(Queue {
        jobs,
        fold,
        open: VecDeque::new(),
        folded: 0,
        sleepers: 0,
        error: None,
    });
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = || {
        let mut queue = lock();
        while queue.error.is_none() {
            if queue.open.len() > LEAD * threads {
                queue.sleepers += 1;
                queue = room.wait(queue).unwrap_or_else(PoisonError::into_inner);
                queue.sleepers -= 1;
                continue;
            }
            let Some(job) = queue.jobs.next() else { break };
            let turn = queue.folded + queue.open.len();
            queue.open.push_back((job, None));
            drop(queue);
            let result = work(job);
            queue = lock();
            queue.deliver(turn, result);
            if queue.sleepers > 0 {
                room.notify_all();
            }
        }
    };
    // Plain threads, since one that sleeps inside rayon's pool could hold up a job's own tasks.
    thread::scope(|scope| {
        for _ in 1..threads {
            let helper = thread::Builder::new().stack_size(STACK_BYTES);
            if helper.spawn_scoped(scope, worker).is_err() {
                break; // Fewer threads give the same results.
            }
        }
        worker();
    });
    let error = lock().error.take();
    error.map_or(Ok(()), Err)
}

/// Turns a panic into an error that says `what` was being done.
pub fn catch_panic<T>(
    work: impl FnOnce() -> Result<T, Error>,
    what: impl FnOnce() -> String,
) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = (panic.downcast_ref::<String>().map(String::as_str))
            .or(panic.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        Err(Error::new(format!("panic in `{}`: {cause}", what()))
            .with_help("unless it came from your own Rust code, this is a bug in ringsim"))
    })
}
