//! The properties of buckets and of bucket types, by way of the JSON in which HTTP has them.

use itertools::Itertools;
use ringsim_store::{
    Alteration,
    props::{PropError, PropsPatch, Quorum},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Answer, Refusal, Reply, fields, fields::Param, wire};
use crate::serve::{Session, forms};

/// A function is a message that has another shape in JSON, and so is a hook.
fn function(json: &Value) -> Option<wire::ModFun> {
    let (module, function) = (plain(&json["mod"])?, plain(&json["fun"])?);
    Some(wire::ModFun { module, function })
}

fn function_json(function: &wire::ModFun) -> Value {
    json!({"mod": function.module, "fun": function.function})
}

fn hook(json: &Value) -> wire::CommitHook {
    let (modfun, name) = (function(json), plain(&json["name"]));
    wire::CommitHook { modfun, name }
}

fn hook_json(hook: &wire::CommitHook) -> Value {
    let named = || json!({"name": hook.name});
    hook.modfun.as_ref().map_or_else(named, function_json)
}

fn plain<T: DeserializeOwned>(json: &Value) -> Option<T> {
    T::deserialize(json).ok()
}

/// `repl` in JSON, by its number.
fn repl_modes() -> [Value; 4] {
    [
        false.into(),
        "realtime".into(),
        "fullsync".into(),
        true.into(),
    ]
}

/// Names each property once, for both directions.
macro_rules! translations {
    (
        plain: $($plain:ident)*;
        quorums: $($quorum:ident)*;
        functions: $($function:ident)*;
        hooks: $(($hooks:ident $has:ident))*;
    ) => {
        fn to_message(json: &Value) -> wire::BucketProps {
            let list = |name: &str| json[name].as_array().into_iter().flatten();
            wire::BucketProps {
                $($plain: plain(&json[stringify!($plain)]),)*
                $($quorum: plain(&json[stringify!($quorum)]).map(fields::quorum_field),)*
                $($function: function(&json[stringify!($function)]),)*
                $(
                    $hooks: list(stringify!($hooks)).map(hook).collect(),
                    $has: Some(true),
                )*
                repl: (0..).zip(repl_modes()).find(|(_, it)| *it == json["repl"]).map(|it| it.0),
            }
        }

        fn to_json(props: &wire::BucketProps) -> Map<String, Value> {
            let repl = (0..).zip(repl_modes()).find(|(number, _)| props.repl == Some(*number));
            let all = [
                $((stringify!($plain), json!(props.$plain)),)*
                $((stringify!($quorum), json!(Quorum::of(props.$quorum))),)*
                $((stringify!($function), props.$function.as_ref().map(function_json).into()),)*
                $((stringify!($hooks), (props.$has() || !props.$hooks.is_empty())
                    .then(|| Value::from_iter(props.$hooks.iter().map(hook_json)))
                    .into()),)*
                ("repl", repl.map(|(_, mode)| mode).into()),
            ];
            let given = all.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| (name.into(), value)).collect()
        }
    };
}

translations! {
    plain: n_val allow_mult last_write_wins old_vclock young_vclock big_vclock small_vclock
        basic_quorum notfound_ok backend search search_index datatype consistent write_once
        hll_precision;
    quorums: pr r w pw dw rw;
    functions: chash_keyfun linkfun;
    hooks: (precommit has_precommit) (postcommit has_postcommit);
}

fn show(props: &Value) -> Reply {
    let props = Some(to_message(props));
    Reply::of(20, &wire::PropsResp { props })
}

fn patch(props: Option<wire::BucketProps>) -> Result<PropsPatch, Refusal> {
    PropsPatch::from_json(&to_json(&fields::required(props, "props")?)).map_err(refusal)
}

async fn alter(session: &Session, alteration: Alteration<'_>, code: u8) -> Answer {
    session.alter(alteration).await.map_err(refusal)?;
    Ok(Reply::empty(code))
}

fn refusal(problems: Vec<PropError>) -> Refusal {
    let term = |problem @ PropError { name, reason }: &PropError| match reason.contains(' ') {
        true if problem.is_erlang_string() => format!("{{{name},{reason:?}}}"),
        true => format!("{{{name},<<{reason:?}>>}}"),
        false => format!("{{{name},{reason}}}"),
    };
    invalid(&format!("[{}]", problems.iter().map(term).join(",")))
}

fn invalid(term: &str) -> Refusal {
    format!("Invalid bucket properties: {term}")
}

pub fn of_bucket(session: &Session, asked: wire::BucketReq) -> Answer {
    let bucket = fields::bucket(asked.bucket_type, asked.bucket)?;
    let props = forms::bucket_props(session, &bucket);
    Ok(show(&props.ok_or_else(|| fields::no_type(&bucket))?))
}

pub async fn set_bucket(session: &Session, asked: wire::SetBucketReq) -> Answer {
    let bucket = fields::bucket(asked.bucket_type, asked.bucket)?;
    let bucket = fields::known_type(session, bucket)?;
    let patch = patch(asked.props)?;
    alter(session, Alteration::Bucket(&bucket, &patch), 22).await
}

/// Riak does not ask whether the bucket's type exists.
pub async fn reset_bucket(session: &Session, asked: wire::BucketReq) -> Answer {
    let bucket = fields::bucket(asked.bucket_type, asked.bucket)?;
    match session.knows(&bucket) {
        true => alter(session, Alteration::Reset(&bucket), 30).await,
        false => Ok(Reply::empty(30)),
    }
}

pub fn of_type(session: &Session, asked: wire::GetTypeReq) -> Answer {
    let name = asked.bucket_type;
    let missing = || format!("Invalid bucket type: <<\"{}\">>", name.escape_ascii());
    Ok(show(
        &forms::type_props(session, &name).ok_or_else(missing)?,
    ))
}

pub async fn set_type(session: &Session, asked: wire::SetTypeReq) -> Answer {
    let name = asked.bucket_type;
    forms::updatable_type(session, &name).map_err(invalid)?;
    alter(session, Alteration::Type(&name, &patch(asked.props)?), 22).await
}
