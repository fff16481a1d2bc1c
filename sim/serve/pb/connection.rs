//! One connection: its frames, and their limits.

use std::{io, time::Duration};

use bytes::Bytes;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use super::{Answer, Refusal, Reply, answer, reply::Frames};
use crate::serve::{MAX_REQUEST_BYTES, Session, ports::linger};

/// How long a client may stay silent within a frame. Between frames, pools idle for any time.
const PATIENCE: Duration = Duration::from_secs(300);

type Stream = BufReader<TcpStream>;

/// Serves one connection to a node's port: answers frames, in order, until it ends.
pub(in crate::serve) async fn serve(stream: TcpStream, session: Session) {
    let mut stream = BufReader::new(stream);
    if let Err(error) = converse(&mut stream, &session).await {
        tracing::debug!(%error, "a Protocol Buffers connection failed");
    }
    linger(stream.into_inner()).await;
}

async fn converse(stream: &mut Stream, session: &Session) -> io::Result<()> {
    let mut client_id = Bytes::from_static(&[0; 4]);
    while !stream.fill_buf().await?.is_empty() {
        match receive(stream).await {
            Ok(frame) => {
                let answer = session
                    .attend(answer(session, &mut client_id, &frame))
                    .await;
                send(stream, answer).await?;
            }
            // Nothing after this is read as a frame, and that keeps web pages out: the method
            // with which a browser begins is always too large a length.
            Err(refusal) => {
                return send(stream, session.attend(async { Err(refusal) }).await).await;
            }
        }
    }
    Ok(())
}

/// Reads a frame's code and message.
async fn receive(stream: &mut Stream) -> Result<Vec<u8>, Refusal> {
    let mut length = [0; 4];
    length.copy_from_slice(&read(stream, 4).await?);
    match u32::from_be_bytes(length) as usize {
        length @ ..=MAX_REQUEST_BYTES => read(stream, length).await,
        _ if length[..3].iter().all(u8::is_ascii_uppercase) => {
            Err("This looks like HTTP, and this port is for Protocol Buffers".into())
        }
        length => {
            let limit = MAX_REQUEST_BYTES >> 20;
            let message = format!("A frame of {length} bytes is past the limit of {limit} MiB");
            Err(message)
        }
    }
}

/// Reads `length` bytes. Memory is taken as they come, whatever a length claims.
async fn read(stream: &mut Stream, length: usize) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::with_capacity(length.min(64 << 10));
    let mut rest = stream.take(length as u64);
    while bytes.len() < length {
        let count = timeout(PATIENCE, rest.read_buf(&mut bytes)).await;
        if !matches!(count, Ok(Ok(1..))) {
            return Err("The frame ended early".into());
        }
    }
    Ok(bytes)
}

async fn send(stream: &mut Stream, answer: Answer) -> io::Result<()> {
    match answer {
        Err(refusal) => stream.write_all(&Frames::refusal(refusal).0).await,
        Ok(Reply::Frames(frames)) => stream.write_all(&frames.0).await,
        Ok(Reply::Stream(mut responses, encode)) => {
            while let Some(response) = responses.recv().await {
                let frames = encode(response).unwrap_or_else(Frames::refusal);
                stream.write_all(&frames.0).await?;
            }
            Ok(())
        }
    }
}
