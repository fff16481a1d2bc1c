//! Counters, sets and maps, and Riak 1.4's counters.

use bytes::Bytes;
use itertools::Itertools;
use ringsim_store::{
    Key, Request, Response,
    object::datatype::{Context, Crdt, Field, FieldKind, Kind, MapOp, Op, SetOp, Value},
    props::Params,
};

use super::{
    Answer, Refusal, Reply,
    fields::{self, flag, params, required},
    reply::succeeded,
    wire,
};
use crate::{
    run::nearest_i64,
    serve::{Session, forms},
};

/// Sends a request, and gives the state that it answers with, if any.
async fn send(session: &Session, request: Request, kind: Kind) -> Result<Option<Crdt>, Refusal> {
    Ok(match succeeded(session.request(request).await)? {
        Response::Found(object) => Some(forms::state(&object, kind)),
        _ => None,
    })
}

/// The data type that a key's bucket holds. One without a type holds Riak 1.4's counters.
fn kind_of(session: &Session, key: &Key) -> Result<Kind, Refusal> {
    let Some(name) = key.bucket().bucket_type() else {
        return Ok(Kind::Counter);
    };
    if !session.knows(key.bucket()) {
        let name = name.escape_ascii();
        return Err(format!("Error no bucket type `<<\"{name}\">>`"));
    }
    Ok(forms::datatype(session, key.bucket())?)
}

pub async fn fetch(session: &Session, asked: wire::DtFetchReq) -> Answer {
    // Riak ignores this request's timeout.
    let params = params!(asked: read, n_val, sloppy_quorum);
    let key = fields::key(Some(asked.bucket_type), asked.bucket, asked.key)?;
    let kind = kind_of(session, &key)?;
    let state = send(session, Request::get(key, params), kind).await?;
    let data_type = match kind {
        Kind::Counter => wire::DataType::Counter,
        Kind::Set => wire::DataType::Set,
        Kind::Gset => wire::DataType::Gset,
        Kind::Map => wire::DataType::Map,
    };
    let reply = wire::DtFetchResp {
        context: context(state.as_ref(), asked.include_context),
        data_type: data_type.into(),
        value: state.as_ref().map(value),
    };
    Ok(Reply::of(81, &reply))
}

pub async fn update(session: &Session, asked: wire::DtUpdateReq) -> Answer {
    let params = Params {
        timeout: fields::positive_timeout(asked.timeout),
        return_body: flag(asked.return_body),
        ..params!(asked: write, n_val, sloppy_quorum)
    };
    let (name, new_name) = fields::given_or_new(session, asked.key);
    let key = fields::key(Some(asked.bucket_type), asked.bucket, name)?;
    let kind = kind_of(session, &key)?;
    let (given, op) = operation(required(asked.op, "op")?)?;
    admit(session, &key, kind, given)?;
    let seen = asked.context.filter(|it| !it.is_empty());
    let seen = seen.map(|it| Context::from_bytes(&it)).transpose();
    let seen = seen.map_err(|_| "Invalid context: send it exactly as a fetch returned it")?;
    let state = send(session, forms::update(key, (op, seen), params), kind).await?;
    let value = state.as_ref().map(value).unwrap_or_default();
    let reply = wire::DtUpdateResp {
        key: new_name,
        context: context(state.as_ref(), asked.include_context),
        counter_value: value.counter_value,
        set_value: value.set_value,
        map_value: value.map_value,
        gset_value: value.gset_value,
    };
    Ok(Reply::of(83, &reply))
}

/// Refuses an operation on a `given` data type that a key of this `kind` does not take.
fn admit(session: &Session, key: &Key, kind: Kind, given: Kind) -> Result<(), Refusal> {
    match (key.bucket().bucket_type(), given) {
        (None, Kind::Counter) => Ok(forms::takes_counters(session, key.bucket())?),
        (None, _) => Err("non-counter operation on default bucket".into()),
        (Some(_), given) if given == kind => Ok(()),
        (Some(_), given) => Err(format!(
            "Operation type is `{given}` but bucket type is `{kind}`."
        )),
    }
}

pub async fn get_counter(session: &Session, asked: wire::CounterGetReq) -> Answer {
    let params = params!(asked: read);
    let key = fields::key(None, asked.bucket, asked.key)?;
    counter(session, Request::get(key, params), 53).await
}

pub async fn update_counter(session: &Session, asked: wire::CounterUpdateReq) -> Answer {
    let params = Params {
        return_body: flag(asked.returnvalue),
        ..params!(asked: write)
    };
    let key = fields::key(None, asked.bucket, asked.key)?;
    forms::takes_counters(session, key.bucket())?;
    let request = forms::update(key, (Op::Counter(asked.amount.into()), None), params);
    counter(session, request, 51).await
}

async fn counter(session: &Session, request: Request, code: u8) -> Answer {
    let state = send(session, request, Kind::Counter).await?;
    let value = state.and_then(|state| value(&state).counter_value);
    Ok(Reply::of(code, &wire::CounterResp { value }))
}

fn operation(op: wire::DtOp) -> Result<(Kind, Op), Refusal> {
    match (op.counter_op, op.set_op, op.map_op, op.gset_op) {
        (Some(op), ..) => Ok((Kind::Counter, counter_op(op))),
        (_, Some(op), ..) => Ok((Kind::Set, set_op(op))),
        (.., Some(op), _) => Ok((Kind::Map, map_op(op)?)),
        (.., Some(op)) => Ok((
            Kind::Gset,
            Op::Set(op.adds.into_iter().map(SetOp::Add).collect()),
        )),
        _ => Err("The operation is not one on a counter, a set or a map".into()),
    }
}

fn counter_op(op: wire::CounterOp) -> Op {
    Op::Counter(op.increment.unwrap_or(1).into())
}

fn set_op(op: wire::SetOp) -> Op {
    let adds = op.adds.into_iter().map(SetOp::Add);
    let removes = op.removes.into_iter().map(SetOp::Remove);
    Op::Set(adds.chain(removes).collect())
}

fn map_op(op: wire::MapOp) -> Result<Op, Refusal> {
    let removes = op.removes.into_iter().map(field).map_ok(MapOp::Remove);
    let changes = removes.chain(op.updates.into_iter().map(map_update));
    changes.collect::<Result<_, _>>().map(Op::Map)
}

fn map_update(update: wire::MapUpdate) -> Result<MapOp, Refusal> {
    let field = field(required(update.field, "field")?)?;
    let flag = |op: i32| Some(Op::Flag(wire::FlagOp::Enable == op.try_into().ok()?));
    let op = match field.kind {
        FieldKind::Counter => update.counter_op.map(counter_op),
        FieldKind::Set => update.set_op.map(set_op),
        FieldKind::Register => update.register_op.map(Op::Register),
        FieldKind::Flag => update.flag_op.and_then(flag),
        FieldKind::Map => update.map_op.map(map_op).transpose()?,
    };
    let op = op.ok_or_else(|| format!("Malformed message: it has no operation for {field}"))?;
    Ok(MapOp::Update(field, op))
}

fn field_type(kind: FieldKind) -> i32 {
    i32::from(match kind {
        FieldKind::Counter => wire::FieldType::Counter,
        FieldKind::Set => wire::FieldType::Set,
        FieldKind::Register => wire::FieldType::Register,
        FieldKind::Flag => wire::FieldType::Flag,
        FieldKind::Map => wire::FieldType::Map,
    })
}

fn field(given: wire::MapField) -> Result<Field, Refusal> {
    let mut kinds = FieldKind::ALL.into_iter();
    let kind = kinds.find(|&kind| field_type(kind) == given.field_type);
    let (name, kind) = (given.name, required(kind, "known type for a field")?);
    Ok(Field { name, kind })
}

fn context(state: Option<&Crdt>, is_wanted: Option<bool>) -> Option<Bytes> {
    let state = state.filter(|state| is_wanted != Some(false) && state.kind().has_context())?;
    Some(state.context().to_bytes().into())
}

fn value(state: &Crdt) -> wire::DtValue {
    let whole = entry(None, state.value());
    let (set_value, gset_value) = match state.kind() {
        Kind::Gset => (Vec::new(), whole.set_value),
        _ => (whole.set_value, Vec::new()),
    };
    wire::DtValue {
        counter_value: whole.counter_value,
        set_value,
        gset_value,
        map_value: whole.map_value,
    }
}

fn entry(field: Option<Field>, value: Value) -> wire::MapEntry {
    let mut message = wire::MapEntry {
        field: field.map(|Field { name, kind }| wire::MapField {
            name,
            field_type: field_type(kind),
        }),
        ..wire::MapEntry::default()
    };
    match value {
        Value::Counter(sum) => message.counter_value = Some(nearest_i64(sum)),
        Value::Set(members) => message.set_value = members,
        Value::Register(bytes) => message.register_value = Some(bytes),
        Value::Flag(is_enabled) => message.flag_value = Some(is_enabled),
        Value::Map(fields) => {
            let entries = fields
                .into_iter()
                .map(|(field, value)| entry(Some(field), value));
            message.map_value = entries.collect();
        }
    }
    message
}
