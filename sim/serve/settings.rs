//! Changes to properties and search indexes. They reach every node at once.

use std::num::NonZeroU16;

use bytes::Bytes;
use ringsim_store::{
    Bucket, Catalog,
    props::{PropError, PropsPatch},
    search::{DEFAULT_SCHEMA, IndexError, Schema},
};

use super::{Session, transcribe::expect};
use crate::{
    run::Answer,
    scenario::{Action, Step},
};

impl Session {
    /// Changes the catalog. If that succeeds, the recording gets `step`, which does the same.
    fn change<E>(
        &self,
        step: Step,
        change: impl FnOnce(&mut Catalog) -> Result<(), E>,
    ) -> Result<(), E> {
        let (engine, sim) = (&self.engine, &self.engine.sim);
        let cause = engine.begin(step.action.name());
        sim.world().configure(change)?;
        sim.recorder().props_changed(sim.world().catalog());
        engine.record(|recording| {
            let entry = recording.begin(step, sim.now(), cause, None)?;
            recording.end(entry, Some(expect(&Answer::default())));
            Some(())
        });
        Ok(())
    }

    /// Changes some of a bucket's properties.
    ///
    /// # Errors
    /// Riak's objections, in which case nothing changes.
    pub fn set_props(&self, bucket: &Bucket, patch: PropsPatch) -> Result<(), Vec<PropError>> {
        self.change(props_step(bucket, &patch, false, false), |catalog| {
            names_an_index(catalog, &patch)?;
            catalog.update(bucket, &patch)
        })
    }

    /// Gives a bucket its type's properties again.
    pub fn reset_props(&self, bucket: &Bucket) {
        let step = props_step(bucket, &PropsPatch::default(), true, false);
        let Ok(()) = self.change(step, |catalog| {
            catalog.reset(bucket);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Changes some of an existing bucket type's properties.
    ///
    /// # Errors
    /// Riak's objections, in which case nothing changes.
    pub fn set_type_props(&self, name: Bytes, patch: PropsPatch) -> Result<(), Vec<PropError>> {
        let any = Bucket::typed(Some(name.clone()), "");
        self.change(props_step(&any, &patch, false, true), |catalog| {
            names_an_index(catalog, &patch)?;
            catalog.update_type(name, &patch)
        })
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
        self.engine
            .sim
            .world()
            .configure(|catalog| catalog.search.put_schema(name, schema));
        Ok(())
    }
}

fn props_step(bucket: &Bucket, patch: &PropsPatch, reset: bool, whole_type: bool) -> Step {
    let props = Box::new(patch.clone());
    Step::in_bucket(
        bucket,
        Action::Props {
            props,
            reset,
            whole_type,
        },
    )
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
