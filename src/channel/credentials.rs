use alloc::string::String;

use subtle::ConstantTimeEq;
use thiserror::Error;

use crate::{
    JavaString, Storage,
    packet::{Connect, CreateSessionV2},
    types::Secret,
};

/// A user name and a password, which `Debug` hides. They travel as plain text, so use TLS on any
/// network that you don't trust.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Credentials {
    /// Who the client claims to be. To a broker it is a peer's text: escape it in logs.
    pub username: String,
    /// Empty if the client gave none.
    pub password: Secret<String>,
}

/// Credentials came, but can't be read. Refuse the client.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadCredentials {
    /// The handshake names another mechanism.
    #[error("the only supported SASL mechanism is PLAIN")]
    Mechanism,
    /// They are not valid text, or not in PLAIN's form.
    #[error("the credentials are malformed")]
    Malformed,
}

impl Credentials {
    /// Those that a client presents.
    pub fn new(username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { username: username.into(), password: Secret::new(password.into()) }
    }

    /// Those of a session request, or `None` if it names no user.
    ///
    /// # Errors
    /// If they are not valid Unicode. Read lossily, two different passwords could pass as one.
    pub fn of_session<B: Storage>(
        request: &CreateSessionV2<B>,
    ) -> Result<Option<Self>, BadCredentials> {
        let text = |text: &JavaString<B>| text.try_to_string().or(Err(BadCredentials::Malformed));
        let Some(username) = &request.username else { return Ok(None) };
        let password = request.password.as_ref().map(Secret::expose).map(text).transpose()?;
        Ok(Some(Self::new(text(username)?, password.unwrap_or_default())))
    }

    /// Those of a connection's handshake, or `None` if it has none, as before Artemis 2.57.
    ///
    /// # Errors
    /// If they are not SASL PLAIN, or ask to act as another user.
    pub fn of_connect<B: Storage>(request: &Connect<B>) -> Result<Option<Self>, BadCredentials> {
        let Some(mechanism) = request.handshake.mechanism() else { return Ok(None) };
        if mechanism != *"PLAIN" {
            return Err(BadCredentials::Mechanism);
        }
        let (username, password) = (request.handshake.auth_data())
            .and_then(|data| str::from_utf8(data.expose()).ok())
            .and_then(|text| text.strip_prefix('\0')?.split_once('\0'))
            .ok_or(BadCredentials::Malformed)?;
        Ok(Some(Self::new(username, password)))
    }

    /// Whether they are exactly these. The time taken shows at most whether the lengths are right.
    pub fn are(&self, username: &str, password: &str) -> bool {
        let same_user = self.username.as_bytes().ct_eq(username.as_bytes());
        (same_user & self.password.expose().as_bytes().ct_eq(password.as_bytes())).into()
    }
}
