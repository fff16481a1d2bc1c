//! Jepsen's set: read a JSON array, take the union of its siblings, add a number, write it back.
//! On a data type that is a set, the store does all that.

use std::rc::Rc;
use std::sync::Arc;

use ringsim_store::object::datatype::{Kind, Op, SetOp};
use ringsim_store::{Change, Content, Request, Response};

use super::update::read_for_write;
use super::{Shared, Turn, Work};
use crate::history::Context;
use crate::run::Lock;
use crate::run::requests::with_element;

pub(super) struct Set {
    lock: Option<Rc<Lock>>,
    is_datatype: bool,
}

impl Set {
    pub fn new(shared: &Shared) -> Set {
        let datatype = shared
            .sim
            .world()
            .catalog()
            .props_of(&shared.bucket)
            .datatype;
        Set {
            is_datatype: matches!(datatype, Some(Kind::Set | Kind::Gset)),
            lock: shared.spec.lock.then(|| shared.sim.lock()),
        }
    }
}

impl Work for Set {
    async fn turn(&self, shared: &Shared, turn: Turn<'_>) {
        let _held = match &self.lock {
            Some(lock) => Some(lock.take().await),
            None => None,
        };
        let element = shared.unique(turn) as i64;
        if self.is_datatype {
            return Box::pin(add_member(shared, turn, element)).await;
        }
        let add = |read: &Response| {
            let value = Content::new(with_element(read.object(), element));
            Some(Change::Put(Arc::new(value)))
        };
        if let Some((put, context)) = read_for_write(shared, turn, add).await {
            (shared
                .sim
                .add_to_set(&turn.origin.then(1), put, context, element))
            .await;
        }
    }
}

async fn add_member(shared: &Shared, turn: Turn<'_>, element: i64) {
    let add = Op::Set(vec![SetOp::Add(element.to_string().into())]);
    let update = |_: &Response| Some(Change::Update(Box::new((add, None))));
    if let Some((Request::Write(mut write), _)) = read_for_write(shared, turn, update).await {
        // An addition needs no context.
        Arc::make_mut(&mut write).context = None;
        let origin = turn.origin.then(1);
        (shared.sim)
            .request(&origin, Request::Write(write), Context::None)
            .await;
    }
}
