//! MapReduce jobs.

use ringsim_store::{Error, Response, mapreduce::JobError};
use serde_json::Value;

use super::{Answer, Refusal, Reply, reply::Frames, wire};
use crate::serve::{Session, forms};

pub fn run(session: &Session, asked: wire::MapRedReq) -> Answer {
    if asked.content_type != "application/json" {
        let given = asked.content_type.escape_ascii();
        let advice = "send the job as application/json";
        let message = format!("{{unknown_content_type,<<\"{given}\">>}}: {advice}");
        return Err(message);
    }
    let job = forms::job(&asked.request, true);
    let job = job.map_err(|error| failed(&Error::Job(error.into())))?;
    Ok(Reply::stream(session.submit(job, asked.request), frames))
}

fn frames(response: Response) -> Result<Frames, Refusal> {
    let mut reply = wire::MapRedResp::default();
    match response {
        Response::Outputs(part) => {
            reply.phase = Some(part.phase as u32);
            reply.response = Some(Value::from(part.data).to_string().into());
        }
        Response::Refused(error) | Response::Failed(error) => return Err(failed(&error)),
        _ => reply.done = Some(true),
    }
    Ok(Frames::default().and(24, &reply))
}

/// A failure inside a phase is JSON, and any other is text.
fn failed(error: &Error) -> Refusal {
    let Error::Job(cause) = error else {
        return error.to_string();
    };
    match &**cause {
        JobError::UnknownFunction { phase, message } => format!("Phase {phase}: {message}"),
        JobError::Phase { .. } | JobError::PreflistExhausted { .. } => cause.to_json().to_string(),
        _ => error.to_string(),
    }
}
