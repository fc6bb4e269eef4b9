//! TLS by rustls, which always verifies the broker.

use std::{fs, io, path::PathBuf, sync::Arc};

use artemis_core_codec::{channel::client::Endpoint, types::Secret};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        self, ClientConfig, RootCertStore,
        crypto::CryptoProvider,
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
        version::{TLS12, TLS13},
    },
};

/// A Java key store starts with this, and PKCS#12 as any long ASN.1 sequence does.
const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const CONVERT_PKCS12: &str = "`openssl pkcs12 -in STORE.p12 -out STORE.pem -nodes`";
const CONVERT_JKS: &str =
    "`keytool -importkeystore -srckeystore STORE.jks -destkeystore STORE.p12`";

#[derive(Clone, Debug, Default)]
pub(crate) struct Tls {
    /// `None` for the system's.
    pub roots: Option<Pem>,
    /// The certificate chain, and its key.
    pub identity: Option<(Pem, Pem)>,
    /// The name to ask for at a host and port, where it is not the host.
    pub names: Vec<((String, u16), String)>,
    pub without_1_2: bool,
    pub without_1_3: bool,
}

impl Tls {
    /// Reads the files anew, since certificates are renewed while a service runs. It blocks.
    pub(super) fn connector(&self) -> io::Result<TlsConnector> {
        let versions = [(&TLS13, self.without_1_3), (&TLS12, self.without_1_2)];
        let versions: Vec<_> = versions.iter().filter(|(_, off)| !off).map(|it| it.0).collect();
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&versions)
            .map_err(io::Error::other)?
            .with_root_certificates(self.root_store()?);
        let config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => (builder
                .with_client_auth_cert(chain.certificates()?, key.key()?))
            .map_err(|error| key.fault(format!("has no key for the certificate: {error}")))?,
        };
        Ok(Arc::new(config).into())
    }

    fn root_store(&self) -> io::Result<RootCertStore> {
        let mut store = RootCertStore::empty();
        let Some(pem) = &self.roots else {
            store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            let none = "the system has no root certificates; name yours with `trustStorePath`";
            return if store.is_empty() { Err(io::Error::other(none)) } else { Ok(store) };
        };
        for root in pem.certificates()? {
            store
                .add(root)
                .map_err(|error| pem.fault(format!("has a bad certificate: {error}")))?;
        }
        Ok(store)
    }

    pub(super) fn server_name(&self, broker: &Endpoint) -> io::Result<ServerName<'static>> {
        let mut names = self.names.iter();
        let name = names.find(|((host, port), _)| (host, port) == (&broker.host, &broker.port));
        let name = name.map_or(&broker.host, |(_, name)| name);
        ServerName::try_from(name.clone()).map_err(io::Error::other)
    }
}

/// The process's own, if it has installed one. That is how to get post-quantum key exchange.
#[allow(deprecated, reason = "ring lacks it, but builds in seconds and needs no CMake")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    let installed = CryptoProvider::get_default().cloned();
    installed.unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()))
}

/// Whether a handshake failed in TLS itself, and not in the network under it.
pub(super) fn is_refusal(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>())
}

#[derive(Clone, Debug)]
pub(crate) enum Pem {
    Text(Secret<Vec<u8>>),
    File(PathBuf),
}

impl Pem {
    pub(crate) fn text(text: Vec<u8>) -> Self {
        Self::Text(Secret::new(text))
    }

    // The parser's errors quote the input, which may be a key, so they are left out.
    fn certificates(&self) -> io::Result<Vec<CertificateDer<'static>>> {
        let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.read()?).collect();
        let all = all.ok().filter(|all| !all.is_empty());
        all.ok_or_else(|| self.fault("has no whole `BEGIN CERTIFICATE` section"))
    }

    fn key(&self) -> io::Result<PrivateKeyDer<'static>> {
        let key = PrivateKeyDer::from_pem_slice(&self.read()?);
        key.map_err(|_| self.fault("has no private key, or only an encrypted one"))
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let bytes = match self {
            Self::Text(text) => text.expose().clone(),
            Self::File(path) => {
                fs::read(path).map_err(|error| self.fault(format!("can't be read: {error}")))?
            }
        };
        match bytes.as_slice() {
            store if store.starts_with(&JKS_MAGIC) => Err(self.fault(format!(
                "is a Java key store; make PEM of it with {CONVERT_JKS} and then {CONVERT_PKCS12}"
            ))),
            [0x30, 0x80..=0x84, ..] => Err(self.fault(format!(
                "is PKCS#12 or DER; make PEM of it with {CONVERT_PKCS12} or `openssl x509 -in FILE`"
            ))),
            text => Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_vec()),
        }
    }

    fn fault(&self, fault: impl AsRef<str>) -> io::Error {
        io::Error::other(match self {
            Self::Text(_) => format!("the PEM text {}", fault.as_ref()),
            Self::File(path) => format!("{path:?} {}", fault.as_ref()),
        })
    }
}
