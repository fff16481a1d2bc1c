//! Starts a search: reads the query, and sends it to the vnodes of a recent coverage plan.

use std::sync::Arc;

use super::{Matches, Search, SearchQuery};
use crate::Map;
use crate::coordinator::Caller;
use crate::node::{Error, Io, Node, Response};
use crate::ring::Cover;
use crate::scan::{Sink, Work};
use crate::time::{Nanos, SECOND};

const PLAN_LIFETIME: Nanos = 2 * SECOND;
const TIMEOUT: Nanos = 60 * SECOND;

/// A node's cached coverage plans, by index and `n_val`, each with the time it was made.
pub(crate) type Plans = Map<(u32, u16), (Nanos, Vec<Cover>)>;

impl Node {
    pub(crate) fn start_search(&mut self, asked: &SearchQuery, caller: Caller, io: &mut Io) {
        match self.prepare_search(asked, io) {
            Ok((plan, search)) => {
                let sink = Sink::Search(search.clone(), Matches::default());
                self.fan_out(plan, Work::Search(search), sink, TIMEOUT, caller, io);
            }
            Err(error) => self.answer(caller, Response::Refused(error), io),
        }
    }

    fn prepare_search(
        &mut self,
        asked: &SearchQuery,
        io: &Io,
    ) -> Result<(Vec<Cover>, Arc<Search>), Error> {
        let index = io.catalog.search.index(&asked.index);
        let index = index.ok_or_else(|| Error::NoSearchIndex(asked.index.clone().into()))?;
        // Riak keeps an index and its buckets at one `n_val`. Where a scenario does not, the
        // lowest still finds every key.
        let lowest = io
            .catalog
            .feeding(&index.name)
            .map(|props| props.n_val)
            .min();
        let n = lowest.unwrap_or(index.n_val);
        let search =
            Search::new(asked, index, n).map_err(|why| Error::InvalidSearch(why.into()))?;
        let plan = match self.search_plans.get(&(index.id, n)) {
            Some((made, plan)) if io.now < made + PLAN_LIFETIME => plan.clone(),
            _ => {
                let plan = self.plan(n, io)?;
                self.search_plans
                    .insert((index.id, n), (io.now, plan.clone()));
                plan
            }
        };
        match plan.iter().all(|cover| self.up.contains(cover.node)) {
            true => Ok((plan, Arc::new(search))),
            false => Err(Error::SearchFailed),
        }
    }
}
