//! Gets, puts and deletes of one object, and its preflist.

use bytes::Bytes;
use ringsim_store::{Change, Object, Request, Response, props::Params, ring::Replica};

use super::{
    Answer, Reply, content,
    fields::{self, flag, params},
    reply::succeeded,
    wire,
};
use crate::serve::{Session, node_name};

fn vclock(object: &Object) -> Option<Bytes> {
    Some(object.clock().to_bytes().into())
}

pub async fn get(session: &Session, asked: wire::GetReq) -> Answer {
    let params = Params {
        timeout: fields::timeout(asked.timeout),
        deletedvclock: flag(asked.deletedvclock),
        ..params!(asked: read, n_val, sloppy_quorum)
    };
    let (head, known) = (asked.head(), fields::clock(asked.if_modified)?);
    let key = fields::key(asked.bucket_type, asked.bucket, asked.key)?;
    let mut reply = wire::GetResp::default();
    match succeeded(session.request(Request::get(key, params)).await)? {
        Response::Found(object) if known.as_ref() == Some(object.clock()) => {
            reply.unchanged = Some(true);
        }
        Response::Found(object) => {
            (reply.content, reply.vclock) = (content::siblings(&object, head), vclock(&object));
        }
        Response::NotFound(Some(tombstone)) if params.deletedvclock.is_some() => {
            reply.vclock = vclock(&tombstone);
        }
        _ => {}
    }
    Ok(Reply::of(10, &reply))
}

pub async fn put(session: &Session, asked: wire::PutReq) -> Answer {
    let head = asked.return_head();
    let params = Params {
        timeout: fields::timeout(asked.timeout),
        return_body: flag(Some(head || asked.return_body())),
        if_none_match: flag(asked.if_none_match),
        if_not_modified: flag(asked.if_not_modified),
        asis: flag(asked.asis),
        ..params!(asked: write, n_val, sloppy_quorum)
    };
    let (name, new_name) = fields::given_or_new(session, asked.key);
    let key = fields::key(asked.bucket_type, asked.bucket, name)?;
    let change = content::change(fields::required(asked.content, "content")?)?;
    let request = Request::write(key, change, fields::clock(asked.vclock)?, params);
    let mut reply = wire::PutResp {
        key: new_name,
        ..wire::PutResp::default()
    };
    if let Response::Found(object) = succeeded(session.request(request).await)? {
        (reply.content, reply.vclock) = (content::siblings(&object, head), vclock(&object));
    }
    Ok(Reply::of(12, &reply))
}

pub async fn delete(session: &Session, asked: wire::DelReq) -> Answer {
    let params = Params {
        timeout: fields::timeout(asked.timeout),
        ..params!(asked: rw, r, w, pr, pw, dw, n_val, sloppy_quorum)
    };
    let key = fields::key(asked.bucket_type, asked.bucket, asked.key)?;
    let request = Request::write(key, Change::Delete, fields::clock(asked.vclock)?, params);
    succeeded(session.request(request).await)?;
    Ok(Reply::empty(14))
}

pub fn preflist(session: &Session, asked: wire::PreflistReq) -> Answer {
    let key = fields::key(asked.bucket_type, asked.bucket, asked.key)?;
    let replicas = session.preflist(&key);
    let replicas = replicas.ok_or_else(|| fields::no_type(key.bucket()))?;
    let item = |replica: &Replica| wire::PreflistItem {
        partition: replica.partition.into(),
        node: node_name(replica.node).into(),
        primary: replica.primary,
    };
    let preflist = replicas.iter().map(item).collect();
    Ok(Reply::of(34, &wire::PreflistResp { preflist }))
}
