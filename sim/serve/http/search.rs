//! Search: queries, indexes and schemas.

use std::sync::Arc;

use hyper::{Method, StatusCode};
use ringsim_store::{
    Error, Request, Response,
    search::{IndexError, SearchIndex, SearchQuery},
};
use serde_json::{Value, json};

use super::{
    Answer, Call, Reply, failure,
    url::{decode_text, form},
};
use crate::serve::{Session, forms::NO_COVERAGE};

const XML: &str = "application/xml";

pub async fn query(call: &Call, session: &Session, index: &str) -> Answer {
    call.allow("GET, POST")?;
    let mut params = call.params.clone();
    if call.method() == Method::POST {
        call.must_send("application/x-www-form-urlencoded")?;
        params.splice(..0, form(&call.body));
    }
    let query = read_query(decode_text(index), &params)?;
    match session.request(Request::Search(Arc::new(query))).await {
        Response::Searched(found) => Ok(Reply::json(json!({
            "responseHeader": {"status": 0, "QTime": 0, "params": Value::from_iter(params)},
            "response": found.to_json(),
        }))),
        other => Err(match other.error() {
            Some(Error::NoSearchIndex(_)) => Reply::not_found(),
            Some(Error::InvalidSearch(why)) => solr_error(why),
            Some(Error::InsufficientVnodesAvailable) => {
                Reply::text(StatusCode::SERVICE_UNAVAILABLE, format!("{NO_COVERAGE}\n"))
            }
            _ => failure::instead(&other),
        }),
    }
}

fn read_query(index: String, params: &[(String, String)]) -> Result<SearchQuery, Reply> {
    let all = |name: &'static str| {
        let named = params.iter().filter(move |(given, _)| given == name);
        named.map(|(_, value)| value.clone())
    };
    let one = |name| all(name).next();
    let number = |name| {
        let complaint = |_| solr_error(&format!("{name} must be a whole number"));
        one(name)
            .map(|text| text.parse().map_err(complaint))
            .transpose()
    };
    Ok(SearchQuery {
        index,
        q: one("q").unwrap_or_default(),
        fq: all("fq").collect(),
        df: one("df"),
        op: one("q.op"),
        fl: all("fl").reduce(|some, more| some + "," + &more),
        sort: one("sort"),
        start: number("start")?.unwrap_or(0),
        rows: number("rows")?,
    })
}

fn solr_error(why: &str) -> Reply {
    let error = json!({"responseHeader": {"status": 400}, "error": {"msg": why, "code": 400}});
    Reply::json(error).with_status(StatusCode::BAD_REQUEST)
}

fn show(index: &SearchIndex) -> Value {
    json!({"name": index.name, "n_val": index.n_val, "schema": index.schema_name})
}

pub fn indexes(call: &Call, session: &Session) -> Answer {
    call.allow("GET, PUT, DELETE")?;
    if !call.reads() {
        return Err(Reply::not_found());
    }
    let all = session.catalog(|it| Value::from_iter(it.search.indexes().map(show)));
    Ok(Reply::json(all))
}

pub fn index(call: &Call, session: &Session, name: &str) -> Answer {
    call.allow("GET, PUT, DELETE")?;
    let name = decode_text(name);
    let changed = match *call.method() {
        Method::PUT => {
            let (schema, n_val) = index_options(&call.body)?;
            session.create_search_index(&name, schema.as_deref(), n_val)
        }
        Method::DELETE => session.delete_search_index(&name),
        _ => {
            let index = session.catalog(|catalog| catalog.search.index(&name).map(show));
            return Ok(Reply::json(index.ok_or_else(Reply::not_found)?));
        }
    };
    match changed {
        Ok(()) | Err(IndexError::NoIndex(_)) => Ok(Reply::done()),
        Err(IndexError::NoSchema(name)) => {
            Err(Reply::bad(format!("Schema {name} does not exist\n")))
        }
        Err(error @ IndexError::InvalidName(_)) => Err(Reply::bad(format!("{error}\n"))),
        Err(error @ IndexError::InUse(_)) => {
            Err(Reply::text(StatusCode::CONFLICT, error.to_string()))
        }
    }
}

/// The schema and `n_val` that a new index asks for.
fn index_options(body: &[u8]) -> Result<(Option<String>, Option<u16>), Reply> {
    if body.is_empty() {
        return Ok((None, None));
    }
    let options: Value = serde_json::from_slice(body)
        .map_err(|cause| Reply::bad(format!("The body is not JSON: {cause}\n")))?;
    let read = |given: &Value| match given.as_u64().map(u16::try_from) {
        Some(Ok(n_val @ 1..)) => Ok(n_val),
        _ => Err(Reply::bad(format!("Bad n_val given {given}\n"))),
    };
    let n_val = options.get("n_val").map(read).transpose()?;
    Ok((options["schema"].as_str().map(Into::into), n_val))
}

pub fn schema(call: &Call, session: &Session, name: &str) -> Answer {
    call.allow("PUT, GET")?;
    let name = decode_text(name);
    if call.reads() {
        let schema = session.catalog(|catalog| catalog.search.schema(&name));
        let schema = schema.ok_or_else(Reply::not_found)?;
        return Ok(Reply::ok(XML, schema.xml().clone()));
    }
    call.must_send(XML)?;
    let stored = session.put_search_schema(&name, call.body.clone());
    stored.map_err(|why| Reply::bad(format!("Error storing schema: {why}\n")))?;
    Ok(Reply::done())
}
