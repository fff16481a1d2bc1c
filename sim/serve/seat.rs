//! One process of a program, as its connections and the simulation see it.
//!
//! A process is *still* while its request waits to be let in, while the simulation works on that
//! request, and once it has ended. Nothing moves unless all are still.

use std::{
    cell::{Cell, RefCell},
    process::ExitStatus,
    rc::Rc,
};

use ringsim_store::{Cause, Request, ring::NodeId};
use tokio::sync::{Notify, oneshot};

use crate::{
    history::ClientId,
    run::Sim,
    scenario::{Time, limits},
};

/// A get in this bucket lets as much simulated time pass as its key says.
const SLEEP_BUCKET: &[u8] = b"ringsim-sleep";

/// What the processes that run side by side share.
#[derive(Default)]
pub(super) struct Table {
    /// Tells that some process may have become still.
    pub changed: Notify,
    /// Rises with each request and each exit.
    pub progress: Cell<u64>,
    /// The first thing that a process did wrong: its name, what that was, and advice.
    pub trouble: RefCell<Option<(Rc<str>, String, &'static str)>>,
}

pub(super) struct Seat {
    /// Its name in the history.
    pub name: Rc<str>,
    pub client: ClientId,
    /// Its `RINGSIM_CLIENT`, or 0 if it sets up or checks.
    pub number: u32,
    pub table: Rc<Table>,
    pub connections: Cell<u32>,
    pub status: Cell<Option<ExitStatus>>,
    pub requests: Cell<u64>,
    /// Lets in the request that has arrived.
    gate: RefCell<Option<oneshot::Sender<()>>>,
    is_asking: Cell<bool>,
    /// How many tasks of the simulation work for it, and how many have.
    errands: Cell<u32>,
    sent: Cell<u64>,
    served: Notify,
}

/// Runs its function when it is dropped.
pub(super) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Seat {
    pub fn new(sim: &Sim, name: &str, number: u32, table: &Rc<Table>) -> Rc<Seat> {
        Rc::new(Seat {
            name: name.into(),
            client: sim.client(name),
            number,
            table: table.clone(),
            connections: Cell::new(0),
            status: Cell::new(None),
            requests: Cell::new(0),
            gate: RefCell::new(None),
            is_asking: Cell::new(false),
            errands: Cell::new(0),
            sent: Cell::new(0),
            served: Notify::new(),
        })
    }

    /// Whether it has exited, and all that it sent has been read.
    pub fn has_ended(&self) -> bool {
        self.status.get().is_some() && self.connections.get() == 0 && self.errands.get() == 0
    }

    pub fn is_at_gate(&self) -> bool {
        self.gate.borrow().is_some()
    }

    pub fn is_still(&self) -> bool {
        self.errands.get() > 0 || self.is_at_gate() || self.has_ended()
    }

    pub fn let_in(&self) {
        // If the connection has gone, the process is simply running again.
        _ = self.gate.take().map(|gate| gate.send(()));
    }

    pub fn stir(&self) {
        self.table.progress.update(|it| it + 1);
        self.table.changed.notify_one();
    }

    pub fn complain(&self, what: String, advice: &'static str) {
        (self.table.trouble.borrow_mut()).get_or_insert((self.name.clone(), what, advice));
        self.stir();
    }

    /// Works out the answer to a request that has arrived, once it is let in. A stream is answered
    /// only when it is whole, so that the process cannot act on a part while the simulation moves.
    pub async fn attend<T>(&self, answer: impl Future<Output = T>) -> T {
        self.requests.update(|it| it + 1);
        if self.is_asking.replace(true) {
            let advice = "a client sends one request at a time; for more at once, raise --clients";
            self.complain("has two requests open".into(), advice);
            return std::future::pending().await;
        }
        if self.requests.get() > limits::PROGRAM_REQUESTS {
            let what = format!("is past the limit of {} requests", limits::PROGRAM_REQUESTS);
            self.complain(what, "is a loop endless?");
        }
        let _asking = Finally(|| self.is_asking.set(false));
        let (gate, opened) = oneshot::channel();
        self.gate.replace(Some(gate));
        self.stir();
        _ = opened.await;
        let answer = answer.await;
        while self.errands.get() > 0 {
            self.served.notified().await;
        }
        answer
    }

    /// The key of the draws of its next request.
    pub fn draw(&self, sim: &Sim) -> Cause {
        self.sent.update(|it| it + 1);
        sim.cause("program").named(&self.name).with(self.sent.get())
    }

    /// Client i uses node i, and moves on when that fails it, as Riak's client libraries do.
    pub fn route(&self, sim: &Sim) -> NodeId {
        match self.number.checked_sub(1) {
            Some(home) => sim.failover_node(self.client, home),
            None => sim.serving_node(),
        }
    }

    /// Has the simulation do `work`, while the process waits.
    pub fn spawn(self: &Rc<Self>, sim: &Sim, work: impl Future<Output = ()> + 'static) {
        self.errands.update(|it| it + 1);
        let seat = self.clone();
        sim.spawn(async move {
            work.await;
            seat.errands.update(|it| it - 1);
            seat.served.notify_waiters();
        });
        self.table.changed.notify_one();
    }

    /// The same, with its result, unless the run ends first.
    pub async fn wait_for<T: 'static>(
        self: &Rc<Self>,
        sim: &Sim,
        work: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        let (sender, result) = oneshot::channel();
        self.spawn(sim, async move { _ = sender.send(work.await) });
        result.await.ok()
    }

    /// Lets `time` pass, such as `250ms`. A bare number is of milliseconds.
    pub async fn sleep(self: &Rc<Self>, sim: &Sim, time: &str) {
        let unit = if time.ends_with(char::is_alphabetic) {
            ""
        } else {
            "ms"
        };
        let Ok(time) = format!("{time}{unit}").parse::<Time>() else {
            let what = format!("asked to sleep for `{time}`, which is no time");
            return self.complain(what, "write one such as 250ms or 2s");
        };
        let sleeper = sim.clone();
        (self.wait_for(sim, async move { sleeper.sleep(time.nanos()).await })).await;
    }
}

/// The time that a request asks to sleep for, if that is what it does.
pub(super) fn sleep_in(request: &Request) -> Option<String> {
    match request {
        Request::Get { key, .. } if key.bucket().name() == SLEEP_BUCKET => {
            Some(String::from_utf8_lossy(key.name()).into_owned())
        }
        _ => None,
    }
}
