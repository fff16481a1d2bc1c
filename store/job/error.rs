//! Why a job was refused, or failed.

use std::fmt;

use serde_json::{Value, json};

use super::functions::{FunctionError, FunctionErrorKind};

/// Why a job gave no answer. Timeouts and failed listings are the store's ordinary errors.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    /// The request is not a job. Holds Riak's explanation, which it sends as text with status 400.
    #[error("{}", .0.trim_end())]
    Malformed(String),
    /// A phase names an Erlang function that does not exist. Riak's status is 400.
    #[error("phase {phase}: {message}")]
    UnknownFunction {
        /// The phase, counted from 0.
        phase: usize,
        /// What is missing.
        message: String,
    },
    /// No key filter has this name.
    #[error("bad_filter: no key filter is called {0:?}")]
    BadFilter(String),
    /// The inputs could not be produced: a key filter or an input function failed.
    #[error("inputs: {0}")]
    Inputs(String),
    /// No primary that could take an input of this phase is reachable.
    #[error("phase {phase}: preflist_exhausted: no primary that could take an input is reachable")]
    PreflistExhausted {
        /// The phase, counted from 0.
        phase: usize,
    },
    /// A phase failed.
    #[error("phase {phase}: {error}{}", input.as_ref().map_or(String::new(), |it| format!(" (input: {it})")))]
    Phase {
        /// The phase, counted from 0.
        phase: usize,
        /// What went wrong.
        error: FunctionError,
        /// The beginning of what the phase was working on.
        input: Option<String>,
    },
}

impl JobError {
    /// A failure of `phase` that no user's function reported.
    pub(crate) fn in_phase(phase: usize, message: impl Into<String>) -> JobError {
        JobError::Phase {
            phase,
            error: FunctionError::new(FunctionErrorKind::Exception, message),
            input: None,
        }
    }

    /// Fails `phase` if one node has more items than `limit` in some `state`.
    pub(crate) fn check_count(
        phase: usize,
        count: usize,
        limit: usize,
        state: &str,
    ) -> Result<(), JobError> {
        if count <= limit {
            return Ok(());
        }
        let message = format!("too many items: at most {limit} may be {state} by one node");
        Err(JobError::in_phase(phase, message))
    }

    /// The outcome that a step reports.
    pub fn name(&self) -> &'static str {
        match self {
            JobError::Malformed(_) => "bad_job",
            JobError::PreflistExhausted { .. } => "preflist_exhausted",
            _ => "job_failed",
        }
    }

    /// Whether the job was refused before it began: HTTP's 400, as opposed to 500.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            JobError::Malformed(_) | JobError::UnknownFunction { .. }
        )
    }

    /// The JSON document in which Riak reports this error.
    pub fn to_json(&self) -> Value {
        match self {
            JobError::Malformed(message) | JobError::Inputs(message) => json!({"error": message}),
            JobError::UnknownFunction { phase, message } => {
                json!({"phase": phase, "error": message})
            }
            JobError::BadFilter(name) => json!({"bad_filter": name}),
            JobError::PreflistExhausted { phase } => {
                json!({"phase": phase, "error": "[preflist_exhausted]"})
            }
            JobError::Phase {
                phase,
                error,
                input,
            } => {
                let mut json = json!({"phase": phase, "error": error.message, "input": input});
                if let Some(stack) = &error.stack {
                    json["type"] = "error".into();
                    json["stack"] = stack.as_str().into();
                }
                json
            }
        }
    }
}

/// The beginning of a value's text, for an error message. Riak cuts at the same length.
pub(crate) fn excerpt(value: impl fmt::Display) -> String {
    const LENGTH: usize = 500;
    let mut text = value.to_string();
    if text.len() > LENGTH {
        text.truncate(text.floor_char_boundary(LENGTH));
        text.push_str("...");
    }
    text
}
