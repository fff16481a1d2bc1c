//! The smallest executor that will do: steps and clients are async code, woken by the world.
//!
//! Tasks run in the order in which they became ready, so nothing here is random.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use ringsim_store::Response;
use slotmap::{Key, KeyData, SlotMap, new_key_type};

use crate::world::Token;

type Task = Pin<Box<dyn Future<Output = ()>>>;

new_key_type! {
    struct TaskId;
    struct InboxId;
}

#[inline]
fn inbox_of(token: Token) -> InboxId {
    KeyData::from_ffi(token.0).into()
}

enum Waiter {
    Task(TaskId),
    /// A task of another executor, such as madsim's.
    Foreign(Waker),
}

/// Where a task waits for responses, for an alarm, or for another task.
#[derive(Default)]
struct Inbox {
    waiter: Option<Waiter>,
    rung: bool,
    first: Option<Response>,
    later: VecDeque<Response>,
}

#[derive(Default)]
struct State {
    /// A task is taken out while it runs.
    tasks: SlotMap<TaskId, Option<Task>>,
    /// The tasks that nothing waits for.
    daemons: Vec<TaskId>,
    ready: VecDeque<TaskId>,
    running: Option<TaskId>,
    inboxes: SlotMap<InboxId, Inbox>,
}

#[derive(Default)]
pub(super) struct Tasks(RefCell<State>);

impl Tasks {
    pub fn spawn(&self, task: Task) {
        let state = &mut *self.0.borrow_mut();
        state.ready.push_back(state.tasks.insert(Some(task)));
    }

    /// Starts a task that does not keep the run going.
    pub fn spawn_daemon(&self, task: Task) {
        self.spawn(task);
        let state = &mut *self.0.borrow_mut();
        state.daemons.extend(state.ready.back());
    }

    /// Drops the daemons, wherever they have got to.
    pub fn dismiss_daemons(&self) {
        let daemons = std::mem::take(&mut self.0.borrow_mut().daemons);
        for id in daemons {
            let task = self.0.borrow_mut().tasks.remove(id);
            drop(task);
        }
    }

    /// Whether only daemons are left.
    pub fn is_empty(&self) -> bool {
        let state = self.0.borrow();
        state.tasks.len() <= state.daemons.len()
    }

    /// Runs tasks until all are waiting.
    #[inline]
    pub fn run_ready(&self) {
        let mut state = self.0.borrow_mut();
        while let Some(id) = state.ready.pop_front() {
            let Some(mut task) = state.tasks.get_mut(id).and_then(Option::take) else {
                continue;
            };
            state.running = Some(id);
            drop(state);
            let poll = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            let unfinished = poll.is_pending().then_some(task);
            state = self.0.borrow_mut();
            state.running = None;
            match unfinished {
                Some(task) => state.tasks[id] = Some(task),
                None => {
                    state.tasks.remove(id);
                    state.daemons.retain(|&daemon| daemon != id);
                }
            }
        }
    }

    /// Drops every task, and so whatever they hold.
    pub fn clear(&self) {
        let tasks = std::mem::take(&mut self.0.borrow_mut().tasks);
        drop(tasks);
    }

    /// Leaves a response, or just a ring, in an inbox that may no longer exist.
    #[inline]
    pub fn post(&self, token: Token, response: Option<Response>) {
        let state = &mut *self.0.borrow_mut();
        let Some(inbox) = state.inboxes.get_mut(inbox_of(token)) else {
            return;
        };
        match response {
            None => inbox.rung = true,
            Some(response) if inbox.first.is_some() => inbox.later.push_back(response),
            first => inbox.first = first,
        }
        match inbox.waiter.take() {
            Some(Waiter::Task(id)) => state.ready.push_back(id),
            Some(Waiter::Foreign(waker)) => waker.wake(),
            None => {}
        }
    }
}

/// An inbox, for as long as this lives.
pub(super) struct Mailbox {
    tasks: Rc<Tasks>,
    pub token: Token,
}

impl Mailbox {
    #[inline]
    pub fn new(tasks: &Rc<Tasks>) -> Mailbox {
        let inbox = tasks.0.borrow_mut().inboxes.insert(Inbox::default());
        Mailbox {
            tasks: tasks.clone(),
            token: Token(inbox.data().as_ffi()),
        }
    }

    #[inline]
    fn wait<T>(&self, take: impl Fn(&mut Inbox) -> Option<T>) -> impl Future<Output = T> {
        poll_fn(move |context| {
            let state = &mut *self.tasks.0.borrow_mut();
            let inbox = &mut state.inboxes[inbox_of(self.token)];
            if let Some(taken) = take(inbox) {
                return Poll::Ready(taken);
            }
            let foreign = || Waiter::Foreign(context.waker().clone());
            inbox.waiter = Some(state.running.map_or_else(foreign, Waiter::Task));
            Poll::Pending
        })
    }

    #[inline]
    pub fn response(&self) -> impl Future<Output = Response> {
        self.wait(|inbox| std::mem::replace(&mut inbox.first, inbox.later.pop_front()))
    }

    pub fn rung(&self) -> impl Future<Output = ()> {
        self.wait(|inbox| inbox.rung.then_some(()))
    }
}

impl Drop for Mailbox {
    #[inline]
    fn drop(&mut self) {
        let mut state = self.tasks.0.borrow_mut();
        state.inboxes.remove(inbox_of(self.token));
    }
}

/// A lock that tasks get in the order in which they asked.
pub struct Lock {
    tasks: Rc<Tasks>,
    /// The first holds it.
    queue: RefCell<VecDeque<Token>>,
}

/// Holds a [`Lock`], or a place in its queue, until it is dropped.
pub struct Held {
    lock: Rc<Lock>,
    place: Mailbox,
}

impl Lock {
    pub(super) fn new(tasks: &Rc<Tasks>) -> Rc<Lock> {
        Rc::new(Lock {
            tasks: tasks.clone(),
            queue: RefCell::default(),
        })
    }

    /// Joins the queue. The first to join has the lock at once.
    pub fn join(self: &Rc<Self>) -> Held {
        let place = Mailbox::new(&self.tasks);
        self.queue.borrow_mut().push_back(place.token);
        self.wake_first();
        Held {
            lock: self.clone(),
            place,
        }
    }

    pub fn is_held(&self) -> bool {
        !self.queue.borrow().is_empty()
    }

    /// Waits for the lock.
    pub async fn take(self: &Rc<Self>) -> Held {
        let held = self.join();
        held.place.rung().await;
        held
    }

    fn wake_first(&self) {
        if let Some(&first) = self.queue.borrow().front() {
            self.tasks.post(first, None);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut queue = self.lock.queue.borrow_mut();
        if let Some(at) = queue.iter().position(|&token| token == self.place.token) {
            queue.remove(at);
        }
        drop(queue);
        self.lock.wake_first();
    }
}
