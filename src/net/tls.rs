//! TLS with as much checking as the address's `sslmode` asks for.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::address::{Address, Tls};

/// The system's root certificates. Reading them takes some milliseconds, so it is done once.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
    let mut certificates = rustls_native_certs::load_native_certs().certs;
    certificates.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
    certificates
});

/// Returns the CA certificates that the address trusts, and whether it also trusts the public ones that are compiled
/// in.
pub fn trusted_certificates(address: &Address) -> (Vec<CertificateDer<'static>>, bool) {
    match &address.authority {
        _ if address.tls < Tls::VerifyCa => (Vec::new(), true),
        Some(_) => (address.authorities(), false),
        None => (SYSTEM_ROOTS.clone(), !address.system_roots),
    }
}

/// Does the TLS handshake on a connection to the host `name`.
pub async fn secure(stream: TcpStream, address: &Address, name: &str) -> io::Result<TlsStream<TcpStream>> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but it is what sqlx and the MySQL driver use"
    )]
    let builder = ClientConfig::builder();
    let (mut roots, (certificates, trusts_public)) = (RootCertStore::empty(), trusted_certificates(address));
    roots.add_parsable_certificates(certificates);
    if trusts_public {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    let verifier = Verifier {
        checks_signer: address.tls >= Tls::VerifyCa,
        checks_name: address.tls == Tls::VerifyFull,
        roots,
        pinned: address.authorities(),
        algorithms: builder.crypto_provider().signature_verification_algorithms,
    };
    let mut config = builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config
        .alpn_protocols
        .extend(address.direct_tls.then(|| b"postgresql".to_vec()));
    let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

#[derive(Debug)]
struct Verifier {
    checks_signer: bool,
    checks_name: bool,
    roots: RootCertStore,
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A pinned certificate needs no check of its signer or name, since only its server has the key.
        if self.checks_signer && !self.pinned.iter().any(|pinned| pinned == cert) {
            let cert = ParsedCertificate::try_from(cert)?;
            verify_server_cert_signed_by_trust_anchor(&cert, &self.roots, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&cert, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    // Signatures are checked only if the certificate is. An unchecked certificate proves nothing, and many servers have
    // one whose format is too old to be parsed.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks_signer {
            true => crypto::verify_tls12_signature(message, cert, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks_signer {
            true => crypto::verify_tls13_signature(message, cert, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
