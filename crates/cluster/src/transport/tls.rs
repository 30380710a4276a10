//! Mutual TLS: each end shows a certificate, and accepts only those that the cluster's authority
//! has signed.

use std::io;
use std::sync::Arc;

use ff_tensor::{Result, invalid};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, Error, RootCertStore, ServerConfig, crypto,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Socket, Tcp};

const VARIABLES: [&str; 3] = ["FERROFLOW_TLS_CA", "FERROFLOW_TLS_CERT", "FERROFLOW_TLS_KEY"];

#[derive(Clone)]
pub struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    /// This task's certificate, and then the intermediate ones.
    chain: Arc<[CertificateDer<'static>]>,
    verifier: Arc<dyn ClientCertVerifier>,
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Tls")
    }
}

impl Tls {
    /// Half a configuration is an error, so that a slip does not leave a worker open.
    pub fn read(variable: &dyn Fn(&str) -> Option<String>) -> Result<Option<Tls>> {
        if VARIABLES.iter().all(|name| variable(name).is_none()) {
            return Ok(None);
        }
        let [authority, certificate, key] = VARIABLES.map(|name| -> Result<PemFile> {
            let path = variable(name)
                .ok_or_else(|| invalid!("TLS needs all of {VARIABLES:?}, but {name} is not set"))?;
            let text = std::fs::read(&path)
                .map_err(|error| invalid!("{name}: cannot read {path}: {error}"))?;
            Ok(PemFile { origin: format!("{name} ({path})"), text })
        });
        let authority = authority?;
        let chain = certificate?.items::<CertificateDer>()?;
        let key = key?;
        let mut roots = RootCertStore::empty();
        for root in authority.items()? {
            roots.add(root).map_err(|error| invalid!("{}: {error}", authority.origin))?;
        }
        let tls = Tls::new(roots.into(), chain, key.items::<PrivateKeyDer>()?.remove(0));
        tls.map(Some)
            .map_err(|error| invalid!("{} does not go with {}: {error}", key.origin, VARIABLES[1]))
    }

    fn new(
        roots: Arc<RootCertStore>,
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Tls, Box<dyn std::error::Error>> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is a fraction of the size of \
                      aws-lc"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.clone())
            .with_single_cert(chain.clone(), key.clone_key())?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain.clone(), key)?;
        (server.alpn_protocols, client.alpn_protocols) = (vec![b"h2".into()], vec![b"h2".into()]);
        Ok(Tls { client: client.into(), server: server.into(), chain: chain.into(), verifier })
    }

    /// Finds the faults for which any server refuses this task's certificate. In TLS 1.3 it does so
    /// after the client's handshake has ended, and the client may see only a broken connection.
    fn check_own_certificate(&self) -> io::Result<()> {
        use CertificateError::{Expired, ExpiredContext, InvalidPurpose, InvalidPurposeContext};
        let verdict =
            self.verifier.verify_client_cert(&self.chain[0], &self.chain[1..], UnixTime::now());
        let fault = match verdict {
            Err(Error::InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. })) => {
                "lacks the extended key usage clientAuth, which a task needs to call others"
            }
            Err(Error::InvalidCertificate(Expired | ExpiredContext { .. })) => "has expired",
            _ => return Ok(()),
        };
        Err(io::Error::other(format!("the caller's certificate, {}, {fault}", VARIABLES[1])))
    }

    /// The server's certificate must name `host`.
    pub(super) async fn connect(&self, host: &str, socket: Tcp) -> io::Result<Box<dyn Socket>> {
        self.check_own_certificate()?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(TlsConnector::from(self.client.clone()).connect(name, socket).await?))
    }

    pub(super) async fn accept(&self, socket: Tcp) -> io::Result<Box<dyn Socket>> {
        Ok(Box::new(TlsAcceptor::from(self.server.clone()).accept(socket).await?))
    }
}

struct PemFile {
    origin: String,
    text: Vec<u8>,
}

impl PemFile {
    /// At least one.
    fn items<T: PemObject>(&self) -> Result<Vec<T>> {
        let text = self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text);
        match T::pem_slice_iter(text).collect::<Result<Vec<_>, _>>() {
            Ok(items) if !items.is_empty() => Ok(items),
            Ok(_) => Err(invalid!("{} has no PEM section of the right kind", self.origin)),
            Err(error) => Err(invalid!("{}: {error}", self.origin)),
        }
    }
}
