//! Opening a stream to a Postgres server, whose protocol negotiates TLS before the handshake starts.

use std::io;

use bytes::BytesMut;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    address::{Address, Peer, Tls},
    tls,
};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Connects to a Postgres server, and returns the stream and whether it is encrypted.
pub async fn dial_postgres(address: &Address, peer: &Peer) -> io::Result<(Box<dyn Stream>, bool)> {
    let (mut stream, name) = match peer {
        Peer::Tcp(peer, name) => (TcpStream::connect(peer).await?, name),
        #[cfg(unix)]
        Peer::Socket(directory) => {
            let path = format!("{directory}/.s.PGSQL.{}", address.port);
            return Ok((Box::new(tokio::net::UnixStream::connect(path).await?), false));
        }
        #[cfg(not(unix))]
        Peer::Socket(_) => return Err(io::ErrorKind::AddrNotAvailable.into()),
    };
    stream.set_nodelay(true)?;
    if address.tls == Tls::Disable {
        return Ok((Box::new(stream), false));
    }
    if !address.direct_tls {
        let mut request = BytesMut::new();
        postgres_protocol::message::frontend::ssl_request(&mut request);
        stream.write_all(&request).await?;
        match stream.read_u8().await? {
            b'S' => {}
            b'N' if address.tls == Tls::Prefer => return Ok((Box::new(stream), false)),
            b'N' => return Err(io::ErrorKind::Unsupported.into()),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
    Ok((Box::new(tls::secure(stream, address, name).await?), true))
}
