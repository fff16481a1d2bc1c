//! Riak Search: each replica indexes its own writes, and a query reads one replica of each key,
//! by a recent coverage plan.

use std::sync::Arc;

use crate::Map;
use crate::protocol::scan::Query;
use crate::protocol::{Caller, Cx, Error};
use crate::ring::Cover;
use crate::scan::{self, Scans, Sink};
pub use crate::solr::{
    DEFAULT_SCHEMA, Found, FoundDoc, IndexError, Schema, SearchIndex, SearchIndexes, SearchQuery,
};
use crate::solr::{Matches, Search};
use crate::time::{Nanos, SECOND};

const PLAN_LIFETIME: Nanos = 2 * SECOND;
const TIMEOUT: Nanos = 60 * SECOND;

/// A node's cached coverage plans, by index and `n_val`, each with the time it was made.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Searches(Map<(u64, u16), (Nanos, Vec<Cover>)>);

impl Searches {
    /// Reads a query, and sends it to the vnodes as a scan.
    pub fn start(
        &mut self,
        asked: &SearchQuery,
        caller: Caller,
        scans: &mut Scans,
        cx: &mut Cx,
    ) -> Result<(), Error> {
        let index = cx.catalog.search.index(&asked.index);
        let index = index.ok_or_else(|| Error::NoSearchIndex(asked.index.clone().into()))?;
        // Riak keeps an index and its buckets at one `n_val`. Where a scenario does not, the
        // lowest still finds every key.
        let lowest = cx
            .catalog
            .feeding(&index.name)
            .map(|props| props.n_val)
            .min();
        let n = lowest.unwrap_or(index.n_val);
        let search =
            Search::new(asked, index, n).map_err(|why| Error::InvalidSearch(why.into()))?;
        let plan = match self.0.get(&(index.id, n)) {
            Some((made, plan)) if cx.now < made + PLAN_LIFETIME => plan.clone(),
            _ => {
                let plan = scan::plan(n, cx)?;
                self.0.insert((index.id, n), (cx.now, plan.clone()));
                plan
            }
        };
        if cx.pass_over(plan.iter().map(|cover| cover.node).collect()) {
            return Err(Error::SearchFailed);
        }
        let search = Arc::new(search);
        let sink = Sink::Search(search.clone(), Matches::default());
        scans.fan_out(plan, Query::Search(search), sink, TIMEOUT, caller, cx);
        Ok(())
    }
}
