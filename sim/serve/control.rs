//! The control port, through which a test runs steps and asks for verdicts.

use std::rc::Rc;

use hyper::StatusCode;
use ringsim_store::time::SECOND;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::{
    Server,
    http::{self, Answer, Call, Reply},
};
use crate::scenario::{Error, Step};

pub(super) async fn serve(stream: TcpStream, server: Rc<Server>) {
    http::connection::serve(stream, &server.guard, async |call| {
        route(&call, &server).await
    })
    .await;
}

async fn route(call: &Call, server: &Rc<Server>) -> Answer {
    let engine = &server.engine;
    match call.segments().collect::<Vec<_>>()[..] {
        ["steps"] => {
            call.allow("POST")?;
            let result = step(&call.body, server).await;
            result.map(Reply::json).map_err(|error| {
                let refusal = json!({"error": error.message(), "help": error.advice()});
                Reply::json(refusal).with_status(StatusCode::BAD_REQUEST)
            })
        }
        ["checks"] => {
            call.allow("GET, HEAD")?;
            Ok(Reply::json(json!(engine.verdicts())))
        }
        [] | ["nodes"] => {
            call.allow("GET, HEAD")?;
            Ok(Reply::json(nodes(server).await))
        }
        _ => {
            let refusal = json!({"error": "there are POST /steps, GET /checks and GET /nodes"});
            Err(Reply::json(refusal).with_status(StatusCode::NOT_FOUND))
        }
    }
}

async fn step(body: &[u8], server: &Rc<Server>) -> Result<Value, Error> {
    let json = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let json = json.map_err(|cause| Error::new(format!("the step is not JSON: {cause}")))?;
    let step = Step::from_json(&json)?;
    let started = json!({"do": step.action.name(), "outcome": "ok", "background": step.background});
    let report = server.engine.step(step).await;
    // By the time that a test hears of `stop` or `start`, the ports agree.
    let ports = server.follow_nodes().await;
    let mut result = report?.map_or(started, |report| json!(report));
    // The step has been run, so a port that cannot be had is no reason to refuse it.
    if let Err(error) = ports {
        result["warning"] = error.message().into();
    }
    Ok(result)
}

async fn nodes(server: &Server) -> Value {
    let (addresses, engine) = (server.addresses().await, &server.engine);
    engine.pace.catch_up(&engine.sim, 0);
    let states = engine.states().borrow().clone();
    let nodes = (1..)
        .zip(addresses)
        .zip(states)
        .map(|((number, at), state)| {
            let state = format!("{state:?}").to_lowercase();
            json!({"node": number, "http": at.http, "pb": at.pb, "state": state})
        });
    json!({
        "nodes": Value::from_iter(nodes),
        "simulated_seconds": engine.sim.now() as f64 / SECOND as f64,
    })
}
