//! What a connection is opened with.

mod error;
mod parameters;
#[cfg(test)]
mod tests;
mod url;

use std::{path::PathBuf, str::FromStr, sync::Arc, time::Duration};

use artemis_core_codec::{
    channel::{Credentials, DEFAULT_TTL, client::Endpoint},
    credit::{CreditSettings, Window},
};

pub use error::SettingsError;

use crate::dial::{Cluster, Pem, Retry, Spread, Tls};

/// Where and how to connect. Parse an Artemis URL, then change what you like.
///
/// ```
/// use artemis_core_client::Settings;
///
/// let url = "(tcp://a:61616,tcp://b:61616)?ha=true&reconnectAttempts=-1";
/// let settings = url.parse::<Settings>()?.with_credentials("ada", "secret");
/// assert!(!format!("{settings:?}").contains("secret"));
/// # Ok::<(), artemis_core_client::SettingsError>(())
/// ```
///
#[doc = include_str!("parameters.md")]
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) credentials: Option<Credentials>,
    pub(crate) client_id: Option<String>,
    pub(crate) ttl: Option<Duration>,
    pub(crate) call_timeout: Duration,
    pub(crate) credits: CreditSettings,
    pub(crate) consumer_window: Option<u32>,
    /// zlib's level.
    pub(crate) compression: Option<u32>,
    pub(crate) max_message_size: usize,
    /// Never empty. All use TLS, or none does.
    pub(crate) brokers: Vec<Endpoint>,
    pub(crate) tls: Tls,
    pub(crate) retry: Retry,
    pub(crate) spread: Spread,
    pub(crate) cluster: Arc<Cluster>,
}

impl Settings {
    fn new(brokers: Vec<Endpoint>) -> Self {
        Self {
            credentials: None,
            client_id: None,
            ttl: Some(DEFAULT_TTL),
            call_timeout: Duration::from_secs(30),
            credits: CreditSettings::new().with_max_window(1 << 20),
            consumer_window: None,
            compression: None,
            max_message_size: 128 << 20,
            tls: Tls::default(),
            retry: Retry::default(),
            spread: Spread::default(),
            cluster: Cluster::of(&brokers),
            brokers,
        }
    }

    /// Who connects. Without TLS, the password travels as plain text.
    #[must_use]
    pub fn with_credentials(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { credentials: Some(Credentials::new(user, password)), ..self }
    }

    /// The JMS client id, which durable subscriptions belong to. One connection at a time can have it.
    #[must_use]
    pub fn with_client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// How long either end may stay silent; `None` for ever. The default is one minute.
    #[must_use]
    pub fn with_ttl(self, ttl: Option<Duration>) -> Self {
        Self { ttl, ..self }
    }

    /// How long the broker may take to answer. The default is 30 seconds.
    #[must_use]
    pub fn with_call_timeout(self, call_timeout: Duration) -> Self {
        Self { call_timeout, ..self }
    }

    /// Fixes the producer window. By default it tunes itself between 64 KiB and 1 MiB.
    #[must_use]
    pub fn with_producer_window(self, window: Window) -> Self {
        Self { credits: CreditSettings::new().with_window(window), ..self }
    }

    /// How many bytes each consumer fetches ahead; 0 for none. The default is what the broker
    /// announces for the queue, or else 1 MiB.
    #[must_use]
    pub fn with_consumer_window(self, bytes: u32) -> Self {
        Self { consumer_window: Some(bytes.min(i32::MAX as u32)), ..self }
    }

    /// Compresses large messages at zlib's `level`, from 1 (fastest) to 9 (smallest). A higher level
    /// counts as 9. By default nothing is compressed.
    #[must_use]
    pub fn with_compression(self, level: u32) -> Self {
        Self { compression: Some(level.min(9)), ..self }
    }

    /// The largest body that is held in memory, once inflated. The default is 128 MiB.
    #[must_use]
    pub fn with_max_message_size(self, max_message_size: usize) -> Self {
        Self { max_message_size, ..self }
    }

    /// How long one broker may take to accept a connection. The default is 10 seconds.
    #[must_use]
    pub fn with_connect_timeout(mut self, timeout: Duration) -> Self {
        self.retry.connect_timeout = timeout;
        self
    }

    /// How often the first connection tries each broker; `None` for ever. The default is once.
    #[must_use]
    pub fn with_initial_connect_attempts(mut self, attempts: Option<u32>) -> Self {
        self.retry.initial_attempts = attempts.map(|attempts| attempts.max(1));
        self
    }

    /// How often a lost connection tries each broker. The default, `None`, is for ever.
    #[must_use]
    pub fn with_reconnect_attempts(mut self, attempts: Option<u32>) -> Self {
        self.retry.reconnect_attempts = attempts;
        self
    }

    /// The pause between attempts, which doubles from `first` to `longest`. The default is from 100
    /// milliseconds to 2 seconds.
    #[must_use]
    pub fn with_back_off(mut self, first: Duration, longest: Duration) -> Self {
        self.retry =
            Retry { interval: first, multiplier: 2.0, max_interval: longest, ..self.retry };
        self
    }

    /// Turns TLS on. The broker's certificate must come from an authority that the system trusts,
    /// unless you give [others](Self::with_root_certificates).
    #[must_use]
    pub fn with_tls(mut self) -> Self {
        self.brokers.iter_mut().for_each(|broker| broker.tls = true);
        Self { cluster: Cluster::of(&self.brokers), ..self }
    }

    /// Turns TLS on, and trusts only the certificates in `pem`.
    #[must_use]
    pub fn with_root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.tls.roots = Some(Pem::text(pem.into()));
        self.with_tls()
    }

    /// As [`with_root_certificates`](Self::with_root_certificates), from a file that is read anew
    /// for each attempt to connect.
    #[must_use]
    pub fn with_root_certificates_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.roots = Some(Pem::File(path.into()));
        self.with_tls()
    }

    /// Turns TLS on, and shows the broker the certificate chain in `chain`. Both arguments are PEM,
    /// and they may be the same text.
    #[must_use]
    pub fn with_client_certificate(
        mut self,
        chain: impl Into<Vec<u8>>,
        key: impl Into<Vec<u8>>,
    ) -> Self {
        self.tls.identity = Some((Pem::text(chain.into()), Pem::text(key.into())));
        self.with_tls()
    }

    /// As [`with_client_certificate`](Self::with_client_certificate), from files that are read anew
    /// for each attempt to connect.
    #[must_use]
    pub fn with_client_certificate_files(
        mut self,
        chain: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.tls.identity = Some((Pem::File(chain.into()), Pem::File(key.into())));
        self.with_tls()
    }
}

impl FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        parameters::interpret(&url::parse(text)?)
    }
}

impl TryFrom<&str> for Settings {
    type Error = SettingsError;

    fn try_from(url: &str) -> Result<Self, SettingsError> {
        url.parse()
    }
}

impl TryFrom<&String> for Settings {
    type Error = SettingsError;

    fn try_from(url: &String) -> Result<Self, SettingsError> {
        url.parse()
    }
}

impl TryFrom<String> for Settings {
    type Error = SettingsError;

    fn try_from(url: String) -> Result<Self, SettingsError> {
        url.parse()
    }
}

impl From<&Self> for Settings {
    fn from(settings: &Self) -> Self {
        settings.clone()
    }
}
