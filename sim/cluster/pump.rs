//! Keeps a world level with madsim's clock while users' tasks run beside it.
//!
//! `time::advance` would jump over those tasks' timers, so the pump sleeps to each event instead.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

use madsim::runtime::Handle;
use madsim::time::{Instant, TimeHandle};
use ringsim_store::time::{Nanos, nanos};
use send_wrapper::SendWrapper;

use super::placement::Placement;
use crate::run::Simulation;

pub(super) struct Pump {
    pub sim: Simulation,
    pub placement: Placement,
    time: TimeHandle,
    began: Instant,
    /// The pump's task, and the time for which it has set its sleep.
    task: RefCell<Option<Waker>>,
    wakes_at: Cell<Nanos>,
}

impl Pump {
    /// Starts a task that moves `sim` on for as long as the pump lives. It has a madsim node of
    /// its own, since the caller's may be paused or killed.
    pub fn start(sim: Simulation) -> Rc<Pump> {
        let time = TimeHandle::current();
        let pump = Rc::new(Pump {
            sim,
            placement: Placement::default(),
            began: time.now_instant(),
            time,
            task: RefCell::new(None),
            wakes_at: Cell::new(0),
        });
        let node = Handle::current().create_node().name("ringsim").build();
        node.spawn(SendWrapper::new(Pump::run(Rc::downgrade(&pump))));
        pump
    }

    async fn run(pump: Weak<Pump>) {
        let mut sleep = madsim::time::sleep(Duration::ZERO);
        poll_fn(|context| {
            let Some(pump) = pump.upgrade() else {
                return Poll::Ready(());
            };
            pump.task.replace(Some(context.waker().clone()));
            pump.catch_up();
            pump.placement.follow(&pump.sim);
            let next = pump.sim.world().next_time().unwrap_or(Nanos::MAX);
            if pump.wakes_at.replace(next) != next && next != Nanos::MAX {
                // A new sleep would last at least 1 ms. One that is reset has no such floor.
                let mut sleep = Pin::new(&mut sleep);
                sleep
                    .as_mut()
                    .reset(pump.began + Duration::from_nanos(next));
                if sleep.poll(context).is_ready() {
                    context.waker().wake_by_ref();
                }
            }
            Poll::Pending
        })
        .await;
    }

    /// Runs everything that is due by madsim's clock.
    fn catch_up(&self) {
        let now = nanos(self.time.now_instant() - self.began);
        self.sim.advance_to(now);
    }

    fn wake(&self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }

    /// Lets a madsim task wait for something in the world.
    pub async fn drive<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut was_struck) = (pin!(future), false);
        let value = poll_fn(|context| {
            self.catch_up();
            let poll = future.as_mut().poll(context);
            self.sim.run_ready();
            was_struck = self.placement.follow(&self.sim);
            if self.sim.world().next_time() < Some(self.wakes_at.get()) {
                self.wake();
            }
            poll
        });
        let value = value.await;
        if was_struck {
            // A task that has killed or paused its own machine must go no further.
            madsim::task::yield_now().await;
        }
        value
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.wake();
    }
}
