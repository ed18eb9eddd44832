//! Raw HTTP, for requests that a well-behaved client would not send.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Node, PATIENCE};

/// One request on a connection of its own, for a client that does not finish sending or does not read.
pub struct Wire(TcpStream);

impl Wire {
    pub async fn connect(node: &Node) -> Self {
        Self(
            TcpStream::connect(node.base.trim_start_matches("http://"))
                .await
                .unwrap(),
        )
    }

    /// Sends the head of a request, such as `POST /path`, and declares a body of `length` bytes.
    pub async fn begin(node: &Node, request: &str, headers: &[(&str, &str)], length: usize) -> Self {
        let headers: String = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let mut wire = Self::connect(node).await;
        wire.send(format!(
            "{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{headers}\r\n"
        ))
        .await;
        wire
    }

    /// Sends bytes and ignores errors, since a server that rejected the request may have closed the connection.
    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.0.write_all(bytes.as_ref()).await;
    }

    /// Reads the start of the response, and leaves the rest unread.
    pub async fn answer(&mut self) -> String {
        let mut start = vec![0; 2048];
        let length = tokio::time::timeout(PATIENCE, self.0.read(&mut start))
            .await
            .unwrap()
            .unwrap_or(0);
        String::from_utf8_lossy(&start[..length]).into_owned()
    }

    /// Returns the response's status, or 0 if the connection was closed without one.
    pub async fn status(&mut self) -> u16 {
        self.answer()
            .await
            .get(9..12)
            .map_or(0, |status| status.parse().unwrap())
    }
}
