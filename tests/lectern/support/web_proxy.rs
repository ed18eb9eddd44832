//! An HTTP proxy for the requests that Lectern itself makes.

use std::sync::Arc;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{App, Node, http};

/// An outbound proxy on loopback, like a company's. It impersonates one HTTPS site by passing requests to the test's
/// own HTTP server, and connects to nothing else.
pub struct WebProxy {
    url: String,
    certificate: String,
}

impl WebProxy {
    pub async fn start(site: &str, played_by: &str) -> Self {
        let identity = rcgen::generate_simple_self_signed([site.to_owned()]).unwrap();
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        drop(http());
        #[expect(deprecated, reason = "`http` has installed the provider")]
        let config = rustls::ServerConfig::builder().with_no_client_auth();
        let config = config
            .with_single_cert(vec![identity.cert.der().clone()], key.into())
            .unwrap();
        let (acceptor, listener) = (
            tokio_rustls::TlsAcceptor::from(Arc::new(config)),
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            certificate: identity.cert.pem(),
        };
        let upstream = played_by.trim_start_matches("http://").to_owned();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (acceptor, upstream) = (acceptor.clone(), upstream.clone());
                tokio::spawn(async move {
                    let mut head = BufReader::new(client).lines();
                    while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
                    let mut client = head.into_inner().into_inner();
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                    let (mut client, mut server) =
                        (acceptor.accept(client).await?, TcpStream::connect(upstream).await?);
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        proxy
    }

    /// Starts a node that sends its outgoing HTTPS requests through this proxy.
    pub async fn serve(&self, app: &App, flags: &[&str]) -> Node {
        app.write("site.pem", &self.certificate);
        app.serve_with(flags, |command| {
            for name in ["NO_PROXY", "no_proxy", "https_proxy", "SSL_CERT_DIR"] {
                command.env_remove(name);
            }
            command
                .env("HTTPS_PROXY", &self.url)
                .env("SSL_CERT_FILE", app.path("site.pem"))
        })
        .await
    }
}
