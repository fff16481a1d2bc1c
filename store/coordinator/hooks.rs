//! Commit hooks, which the node that coordinates a write runs before and after it.

use std::sync::Arc;

use crate::job::functions::{
    Call, Function, FunctionErrorKind, ObjectView, Precommit, SiblingView,
};
use crate::job::view;
use crate::object::Content;
use crate::props::Hook;
use crate::protocol::{Change, Cx, Rejection, Write};
use crate::time::Micros;

fn function(hook: &Hook) -> Function {
    match hook {
        Hook::JavaScript { name } => Function::JavaScriptName(name.as_str().into()),
        Hook::Erlang { module, function } => Function::Erlang {
            module: module.as_str().into(),
            function: function.as_str().into(),
        },
    }
}

fn view_of<'a>(write: &'a Write, content: &'a Content, now: Micros) -> ObjectView<'a> {
    let value = SiblingView {
        last_modified_micros: Some(now),
        ..view::of_content(content)
    };
    let clock = write.context.clone().unwrap_or_default();
    view::of_parts(&write.key, &clock, vec![value])
}

/// Runs `hooks` in order, each on what the one before it returned. A hook may change the value
/// and its metadata, and may turn a put into a delete or the reverse; it cannot move the write.
pub(super) fn precommit(
    hooks: &[Hook],
    write: &mut Arc<Write>,
    cx: &mut Cx,
) -> Result<(), Rejection> {
    if matches!(write.change, Change::Restore(_)) {
        return Ok(());
    }
    let now = cx.clock();
    for hook in hooks {
        let (function, content) = (function(hook), write.change.content());
        let object = view_of(write, &content, now);
        let changed = match cx
            .functions
            .precommit(Call::new(&function, None, now), &object)
        {
            Ok(Precommit::Accept) => continue,
            // An operation on a data type has no value yet that a hook could change.
            Ok(Precommit::Replace(_)) if matches!(write.change, Change::Update(_)) => continue,
            Ok(Precommit::Replace(changed)) => changed,
            Ok(Precommit::Fail(reason)) => {
                return Err(reason.map_or(Rejection::Fail, Rejection::Reason));
            }
            Err(error) if error.kind == FunctionErrorKind::InvalidReturn => {
                return Err(Rejection::InvalidReturn(format!("{function}: {error}")));
            }
            Err(error) => return Err(Rejection::Crashed(format!("{function}: {error}"))),
        };
        let change = match &changed.values[..] {
            [value] if value.deleted => Ok(Change::Delete),
            [value] => match view::to_content(value) {
                Ok(content) => Ok(Change::Put(content.into())),
                Err(error) => Err(error.to_string()),
            },
            _ => Err("the object must have exactly one value".into()),
        };
        let invalid = |cause| Rejection::InvalidReturn(format!("{function}: {cause}"));
        Arc::make_mut(write).change = change.map_err(invalid)?;
    }
    Ok(())
}

/// Tells the bucket's post-commit hooks of a write that has been answered.
pub(super) fn postcommit(write: &Write, cx: &mut Cx) {
    if matches!(write.change, Change::Restore(_)) {
        return;
    }
    let (content, now) = (write.change.content(), cx.clock());
    let object = view_of(write, &content, now);
    for hook in &cx.catalog.props_of(write.key.bucket()).postcommit {
        // Riak only logs a failure here: the client has its answer.
        _ = cx
            .functions
            .postcommit(Call::new(&function(hook), None, now), &object);
    }
}
