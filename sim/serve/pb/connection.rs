//! One connection: its frames, and their limits.

use std::{io, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use super::{Client, Refusal, Reply};
use crate::serve::{MAX_REQUEST_BYTES, Session, ports::linger};

/// How long a client may stay silent within a frame. Between frames, pools idle for any time.
const PATIENCE: Duration = Duration::from_secs(300);

type Stream = BufReader<TcpStream>;

/// Answers frames, in order, until the connection ends.
pub async fn serve(stream: TcpStream, session: Session) {
    let mut stream = BufReader::new(stream);
    if let Err(error) = converse(&mut stream, Client::new(session)).await {
        tracing::debug!(%error, "a Protocol Buffers connection failed");
    }
    linger(stream.into_inner()).await;
}

async fn converse(stream: &mut Stream, mut client: Client) -> io::Result<()> {
    while !stream.fill_buf().await?.is_empty() {
        let frame = receive(stream).await;
        client.session.awake().await;
        match frame {
            Ok(frame) => {
                let reply = client.answer(&frame).await;
                send(stream, reply.unwrap_or_else(Reply::from)).await?;
            }
            // Nothing after this is read as a frame, and that keeps web pages out: the method
            // with which a browser begins is always too large a length.
            Err(refusal) => return send(stream, refusal.into()).await,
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
            Err(format!("A frame of {length} bytes is past the limit of {limit} MiB").into())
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

async fn send(stream: &mut Stream, reply: Reply) -> io::Result<()> {
    match reply {
        Reply::Frames(frames) => stream.write_all(&frames.0).await,
        Reply::Stream(mut responses, encode) => {
            while let Some(response) = responses.next().await {
                stream.write_all(&encode(response).0).await?;
            }
            Ok(())
        }
    }
}
