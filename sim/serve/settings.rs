//! Changes to properties and search indexes. They reach every node at once.

use std::num::NonZeroU16;

use bytes::Bytes;
use ringsim_store::{
    Alteration, Bucket, Catalog,
    props::{PropError, PropsPatch},
    search::{DEFAULT_SCHEMA, IndexError, Schema},
};

use super::{Session, transcribe::expect};
use crate::{
    run::Answer,
    scenario::{Action, Step},
};

impl Session {
    /// Changes the search indexes. If that succeeds, the recording gets `step`, which does the same.
    fn change<E>(
        &self,
        step: Step,
        change: impl Fn(&mut Catalog) -> Result<(), E>,
    ) -> Result<(), E> {
        let (engine, sim) = (&self.engine, &self.engine.sim);
        let cause = self
            .seat
            .is_none()
            .then(|| engine.begin(step.action.name()));
        sim.world().try_configure(change)?;
        if let Some((mut recording, cause)) = engine.recording().zip(cause)
            && let Some(entry) = recording.begin(step, sim.now(), cause, None)
        {
            recording.end(entry, Some(expect(&Answer::default())));
        }
        Ok(())
    }

    /// Makes a change of properties through this session's node, as a `props` step does.
    ///
    /// # Errors
    /// Riak's objections, in which case nothing changes.
    pub async fn alter(&self, alteration: Alteration<'_>) -> Result<(), Vec<PropError>> {
        let (bucket, patch) = match alteration {
            Alteration::Bucket(bucket, patch) => (bucket.clone(), patch.clone()),
            Alteration::Reset(bucket) => (bucket.clone(), PropsPatch::default()),
            Alteration::Type(name, patch) => (Bucket::typed(Some(name.clone()), ""), patch.clone()),
        };
        self.catalog(|catalog| names_an_index(catalog, &patch).and(catalog.preview(&alteration)))?;
        let action = Action::Props {
            props: Box::new(patch),
            reset: matches!(alteration, Alteration::Reset(_)),
            whole_type: matches!(alteration, Alteration::Type(..)),
        };
        let (name, reason) = match self.step(Step::in_bucket(&bucket, action)).await {
            Some(report) if report.answer.error.is_none() => return Ok(()),
            Some(report) => ("props", report.answer.outcome),
            None => ("props", "not_applied"),
        };
        Err(vec![PropError { name, reason }])
    }

    /// Makes a search index, unless there is one of that name.
    ///
    /// # Errors
    /// If the name is not allowed, or the schema does not exist.
    pub fn create_search_index(
        &self,
        name: &str,
        schema: Option<&str>,
        n_val: Option<u16>,
    ) -> Result<(), IndexError> {
        let own = schema.filter(|&schema| schema != DEFAULT_SCHEMA);
        let own = own.and_then(|schema| self.catalog(|catalog| catalog.search.schema(schema)));
        let step = Action::SearchIndex {
            index: name.into(),
            schema: own.map(|schema| String::from_utf8_lossy(schema.xml()).into()),
            n_val: n_val.and_then(NonZeroU16::new),
            delete: false,
        };
        self.change(step.into(), |catalog| {
            let n_val = n_val.unwrap_or(catalog.props_of(&Bucket::new("")).n_val);
            catalog.search.create(name, schema, n_val)
        })
    }

    /// Deletes a search index, with its documents.
    ///
    /// # Errors
    /// If it does not exist, or a bucket still feeds it.
    pub fn delete_search_index(&self, name: &str) -> Result<(), IndexError> {
        let step = Action::SearchIndex {
            index: name.into(),
            schema: None,
            n_val: None,
            delete: true,
        };
        self.change(step.into(), |catalog| catalog.delete_search_index(name))
    }

    /// Stores a search schema.
    ///
    /// # Errors
    /// What is wrong with it.
    pub fn put_search_schema(&self, name: &str, xml: Bytes) -> Result<(), String> {
        let schema = Schema::parse(xml)?;
        let put = |catalog: &mut Catalog| catalog.search.put_schema(name, schema.clone());
        self.engine.sim.world().configure(put);
        Ok(())
    }
}

/// A scenario makes an index by naming it, but Riak's clients have to make it first.
fn names_an_index(catalog: &Catalog, patch: &PropsPatch) -> Result<(), Vec<PropError>> {
    match patch.search_index.as_deref() {
        Some(name) if name != "_dont_index_" && catalog.search.index(name).is_none() => {
            let (name, reason) = ("search_index", "the index does not exist");
            Err(vec![PropError { name, reason }])
        }
        _ => Ok(()),
    }
}
