//! The `search` and `search_index` steps.

use std::num::NonZeroU16;
use std::sync::Arc;

use ringsim_store::search::{Schema, SearchQuery};
use ringsim_store::{Bucket, Cause, Request};

use super::{Answer, Sim};
use crate::scenario::{Error, Search, Step};

impl Sim {
    pub(super) async fn search_step(
        &self,
        step: &Step,
        search: &Search,
        cause: Cause,
    ) -> Result<Answer, Error> {
        let params = &step.params;
        let query = SearchQuery {
            index: self.search_index_of(step, search)?,
            q: search.query.clone(),
            fq: params.fq.clone(),
            df: params.df.clone(),
            op: params.op.clone(),
            fl: Some(params.fl.join(",")),
            sort: params.sort.clone(),
            start: params.start.unwrap_or(0) as usize,
            rows: params.rows.map(|rows| rows as usize),
        };
        self.ask(step, Request::Search(Arc::new(query)), cause)
            .await
    }

    /// A schema that is given is stored under the index's name.
    pub(super) fn make_search_index(
        &self,
        name: &str,
        xml: Option<&str>,
        n_val: Option<NonZeroU16>,
    ) -> Result<(), String> {
        self.world().try_configure(|catalog| {
            if let Some(xml) = xml {
                let schema = Schema::parse(xml.to_owned().into());
                catalog
                    .search
                    .put_schema(name, schema.map_err(|why| format!("bad `schema`: {why}"))?);
            }
            let n_val = n_val.map_or(catalog.props_of(&Bucket::new("")).n_val, NonZeroU16::get);
            let made = catalog.search.create(name, xml.map(|_| name), n_val);
            made.map_err(|error| error.to_string())
        })
    }

    fn search_index_of(&self, step: &Step, search: &Search) -> Result<String, Error> {
        let bucket = self.bucket_of(step);
        let attached = self
            .world()
            .catalog()
            .props_of(&bucket)
            .search_index
            .clone();
        search.index.clone().or(attached).ok_or_else(|| {
            self.error_in(step, format!("the bucket `{bucket}` has no `search_index`"))
                .with_help("set that property, or name the step's `index`")
        })
    }
}
