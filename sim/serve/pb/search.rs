//! Search: queries, indexes and schemas.

use std::{slice::from_ref, sync::Arc};

use ringsim_store::{
    Error, Request, Response,
    search::{FoundDoc, IndexError, SearchIndex, SearchQuery},
};
use serde_json::Value;

use super::{Answer, Refusal, Reply, content::pair, fields, reply::succeeded, wire};
use crate::serve::{Session, forms};

/// Clients look for this word.
const NOT_FOUND: &str = "notfound";

pub async fn query(session: &Session, asked: wire::SearchReq) -> Answer {
    if asked.q.is_empty() {
        return Err("Missing query".into());
    }
    let fl = (!asked.fl.is_empty()).then(|| asked.fl.join(","));
    let query = SearchQuery {
        index: asked.index,
        q: asked.q,
        fq: asked.filter.into_iter().collect(),
        df: asked.df,
        op: asked.op,
        fl: fl.or_else(|| Some("*,score".into())),
        sort: asked.sort,
        start: asked.start.unwrap_or(0) as usize,
        rows: asked.rows.map(|rows| rows as usize),
    };
    let response = session.request(Request::Search(Arc::new(query))).await;
    if response.error() == Some(&Error::InsufficientVnodesAvailable) {
        return Err(forms::NO_COVERAGE.into());
    }
    let Response::Searched(found) = succeeded(response)? else {
        return Err(Error::SearchFailed.to_string());
    };
    let reply = wire::SearchResp {
        docs: found.docs.iter().map(document).collect(),
        max_score: Some(found.max_score as f32),
        num_found: Some(found.num_found as u32),
    };
    Ok(Reply::of(28, &reply))
}

/// Every value is text, and a field with several is repeated.
fn document(doc: &FoundDoc) -> wire::SearchDoc {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let fields = doc.fields.iter().flat_map(|(name, value)| {
        let values = value.as_array().map_or(from_ref(value), |all| all);
        values.iter().map(move |it| pair(name.clone(), text(it)))
    });
    let fields = fields.collect();
    wire::SearchDoc { fields }
}

pub fn indexes(session: &Session, asked: wire::NameReq) -> Answer {
    let is_asked = |index: &&SearchIndex| asked.name.as_ref().is_none_or(|it| *it == index.name);
    let show = |index: &SearchIndex| wire::SearchIndex {
        name: index.name.clone().into(),
        schema: Some(index.schema_name.clone()),
        n_val: Some(index.n_val.into()),
    };
    let index: Vec<_> =
        session.catalog(|it| it.search.indexes().filter(is_asked).map(show).collect());
    if index.is_empty() && asked.name.is_some() {
        return Err(NOT_FOUND.into());
    }
    Ok(Reply::of(55, &wire::SearchIndexResp { index }))
}

pub fn create_index(session: &Session, asked: wire::SearchIndexPutReq) -> Answer {
    let index = fields::required(asked.index, "index")?;
    if index.n_val == Some(0) {
        return Err("Bad n_val given 0".into());
    }
    let schema = index.schema.as_deref().filter(|name| !name.is_empty());
    let name = String::from_utf8_lossy(&index.name);
    let made = session.create_search_index(&name, schema, index.n_val.map(fields::count));
    made.map(|()| Reply::empty(12)).map_err(refusal)
}

pub fn delete_index(session: &Session, asked: wire::NameReq) -> Answer {
    let deleted = session.delete_search_index(&String::from_utf8_lossy(asked.name()));
    deleted.map(|()| Reply::empty(14)).map_err(refusal)
}

fn refusal(error: IndexError) -> Refusal {
    match error {
        IndexError::NoIndex(_) => NOT_FOUND.into(),
        IndexError::NoSchema(_) => "Schema not found".into(),
        IndexError::InvalidName(_) | IndexError::InUse(_) => error.to_string(),
    }
}

pub fn schema(session: &Session, asked: wire::NameReq) -> Answer {
    let name = asked.name.unwrap_or_default();
    let stored = session.catalog(|catalog| catalog.search.schema(str::from_utf8(&name).ok()?));
    let content = Some(stored.ok_or(NOT_FOUND)?.xml().clone());
    let schema = Some(wire::SearchSchema { name, content });
    Ok(Reply::of(59, &wire::SchemaEnvelope { schema }))
}

pub fn put_schema(session: &Session, asked: wire::SchemaEnvelope) -> Answer {
    let schema = fields::required(asked.schema, "schema")?;
    let name =
        str::from_utf8(&schema.name).map_err(|_| "bad_character: its name is not UTF-8".into());
    let stored =
        name.and_then(|name| session.put_search_schema(name, schema.content.unwrap_or_default()));
    stored.map_err(|why| format!("Error storing schema: {why}"))?;
    Ok(Reply::empty(12))
}
