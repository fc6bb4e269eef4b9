//! What a URL's parameters mean. `parameters.md` says it to users.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use artemis_core_codec::{channel::client::Endpoint, credit::Window};

use super::{
    Settings, SettingsError,
    url::{Parameter, Url},
};
use crate::dial::Pem;

#[rustfmt::skip]
const HONOURED: &[&str] = &[
    "user", "password", "clientID", "connectionTTL", "callTimeout", "producerWindowSize",
    "consumerWindowSize", "compressLargeMessage", "compressionLevel", "connect-timeout-millis",
    "initialConnectAttempts", "reconnectAttempts", "failoverAttempts", "retryInterval",
    "retryIntervalMultiplier", "maxRetryInterval", "useTopologyForLoadBalancing",
    "connectionLoadBalancingPolicyClassName", "sslEnabled", "trustStorePath", "keyStorePath",
    "sniHost", "enabledProtocols",
];

const ALIASES: &[(&str, &str)] =
    &[("username", "user"), ("compressLargeMessages", "compressLargeMessage")];

/// These tune Java's own machinery, or ask for no more than this client always does.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "ha", "name", "type", "protocols", "failoverOnInitialConnection", "callFailoverTimeout",
    "clientFailureCheckPeriod", "confirmationWindowSize", "blockOnAcknowledge",
    "blockOnDurableSend", "blockOnNonDurableSend", "ackBatchSize", "dupsOKBatchSize",
    "transactionBatchSize", "minLargeMessageSize", "cacheLargeMessagesClient", "cacheDestinations",
    "initialMessagePacketSize", "onMessageCloseTimeout", "ignoreJTA", "useGlobalPools",
    "threadPoolMaxSize", "scheduledThreadPoolMaxSize", "flowControlThreadPoolMaxSize",
    "deserializationAllowList", "deserializationDenyList", "deserializationWhiteList",
    "deserializationBlackList", "tcpNoDelay", "tcpSendBufferSize", "tcpReceiveBufferSize",
    "writeBufferHighWaterMark", "writeBufferLowWaterMark", "batchDelay", "directDeliver", "useNio",
    "useEpoll", "useKQueue", "useNioGlobalWorkerPool", "useGlobalWorkerPool", "remotingThreads",
    "nioRemotingThreads", "handshake-timeout", "sslProvider", "forceSSLParameters",
    "useDefaultSslContext", "trustStoreType", "trustStoreProvider", "trustStorePassword",
    "keyStoreType", "keyStoreProvider", "keyStorePassword", "keyPassword",
];

const VERIFIES: &str = "the broker's certificate and name are always verified; \
    name your own authority, or the certificate itself, with `trustStorePath`";
const DIRECT: &str = "only direct TCP and TLS connections are supported";
const JAVA: &str = "it names Java code";
const REVOCATION: &str = "revoked certificates are not looked up";
const GROUPS: &str = "set the group on each message";
const RATES: &str = "rates are not limited; pace the calls yourself";

/// Each with the value that asks for nothing, and the reason for refusing any other.
const REFUSED: &[(&str, &str, &str)] = &[
    ("trustAll", "false", VERIFIES),
    ("verifyHost", "true", VERIFIES),
    ("enabledCipherSuites", "", "rustls's cipher suites are always used"),
    ("keyStoreAlias", "", "give `keyStorePath` a PEM file with just that key and its certificates"),
    ("crlPath", "", REVOCATION),
    ("crcOptions", "", REVOCATION),
    ("ocspResponderURL", "", REVOCATION),
    ("httpEnabled", "false", DIRECT),
    ("httpUpgradeEnabled", "false", DIRECT),
    ("useServlet", "false", DIRECT),
    ("socksEnabled", "false", DIRECT),
    ("socksHost", "", DIRECT),
    ("localAddress", "", "the system chooses the local address"),
    ("localPort", "0", "the system chooses the local port"),
    ("preAcknowledge", "false", "a message stays with the broker until you acknowledge it"),
    ("autoGroup", "false", GROUPS),
    ("groupID", "", GROUPS),
    ("producerMaxRate", "-1", RATES),
    ("consumerMaxRate", "-1", RATES),
    ("enable1xPrefixes", "false", "write `jms.queue.` or `jms.topic.` in the names yourself"),
    ("enableSharedClientID", "false", "one connection at a time can have a client id"),
    ("passwordCodec", "", JAVA),
    ("protocolManagerFactoryStr", "", JAVA),
    ("incomingInterceptorList", "", JAVA),
    ("outgoingInterceptorList", "", JAVA),
    ("trustManagerFactoryPlugin", "", JAVA),
];

pub(super) fn interpret(url: &Url) -> Result<Settings, SettingsError> {
    // As in Java, the first broker's parameters hold for the others too.
    let common = Values::of(&url.parameters)?;
    let first = common.overlaid(&Values::of(&url.brokers[0].parameters)?);
    let tls = first.flag("sslEnabled")?;

    let (mut all, mut brokers, mut names) = (common, Vec::new(), Vec::new());
    for broker in &url.brokers {
        let mut own = Values::of(&broker.parameters)?;
        if own.flag("sslEnabled")?.is_some_and(|own| own != tls.unwrap_or(false)) {
            return Err(SettingsError::Conflict("sslEnabled"));
        }
        let name = own.0.remove("sniHost").or(first.text("sniHost"));
        names.extend(name.map(|name| ((broker.host.clone(), broker.port), name.to_owned())));
        own.0.into_iter().try_for_each(|(name, value)| all.insert(name, value))?;
        brokers.push(Endpoint::new(&broker.host, broker.port, tls.unwrap_or(false)));
    }

    let mut settings = Settings::new(brokers);
    settings.tls.names = names;
    all.apply_to_sessions(&mut settings)?;
    all.apply_to_dialling(&mut settings)?;
    all.apply_to_tls(&mut settings)?;
    Ok(settings)
}

/// The honoured parameters, by their proper names.
#[derive(Clone, Default)]
struct Values<'a>(BTreeMap<&'static str, &'a str>);

impl<'a> Values<'a> {
    fn of(parameters: &'a [Parameter]) -> Result<Self, SettingsError> {
        let mut values = Self::default();
        let mut after_password = false;
        for Parameter { name, value } in parameters {
            let is = |known: &str| known.eq_ignore_ascii_case(name);
            let alias = ALIASES.iter().find(|(alias, _)| is(alias)).map(|(_, name)| name);
            if let Some(name) = alias.or(HONOURED.iter().find(|known| is(known))) {
                values.insert(name, value)?;
            } else if let Some(&(name, idle, reason)) = REFUSED.iter().find(|known| is(known.0)) {
                if !value.eq_ignore_ascii_case(idle) {
                    return Err(SettingsError::Unsupported { name, reason });
                }
            } else if !HARMLESS.iter().any(|known| is(known)) {
                return Err(unknown(name, value, after_password));
            }
            after_password = name.to_ascii_lowercase().ends_with("password");
        }
        Ok(values)
    }

    fn insert(&mut self, name: &'static str, value: &'a str) -> Result<(), SettingsError> {
        let differs = self.0.insert(name, value).is_some_and(|old| old != value);
        if differs { Err(SettingsError::Conflict(name)) } else { Ok(()) }
    }

    fn overlaid(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.0.extend(&other.0);
        both
    }

    fn apply_to_sessions(&self, settings: &mut Settings) -> Result<(), SettingsError> {
        match (self.text("user"), self.text("password").unwrap_or_default()) {
            (_, masked) if masked.starts_with("ENC(") && masked.ends_with(')') => {
                let reason = "masked passwords are not read; give the password itself";
                return Err(SettingsError::Unsupported { name: "password", reason });
            }
            (Some(user), password) => {
                settings.credentials = Some(super::Credentials::new(user, password));
            }
            (None, "") => {}
            (None, _) => return Err(SettingsError::Malformed("it has a `password` but no `user`")),
        }
        settings.client_id = self.text("clientID").map(Into::into);
        set(&mut settings.ttl, self.time_limit("connectionTTL")?);
        set(&mut settings.call_timeout, self.timeout("callTimeout")?);

        let window = |text: &str| Window::try_from(text.parse::<i32>().ok()?).ok();
        if let Some(window) = self.read("producerWindowSize", "-1, or 2 bytes or more", window)? {
            settings.credits = super::CreditSettings::new().with_window(window);
        }
        let window = self.limit("consumerWindowSize", 0..=MAX, "-1 or a number of bytes")?;
        settings.consumer_window = window.map(|bytes| bytes.unwrap_or(MAX));

        let level = self.limit("compressionLevel", 0..=9, "from -1 to 9")?;
        if self.flag("compressLargeMessage")? == Some(true) {
            settings.compression = Some(level.flatten().unwrap_or(ZLIB_DEFAULT_LEVEL));
        }
        Ok(())
    }

    fn apply_to_dialling(&self, settings: &mut Settings) -> Result<(), SettingsError> {
        let retry = &mut settings.retry;
        let attempts = |name| self.limit(name, 0..=MAX, "-1 or a number of attempts");
        let initial = attempts("initialConnectAttempts")?;
        set(&mut retry.initial_attempts, initial.map(|it| it.map(|attempts| attempts.max(1))));
        set(&mut retry.reconnect_attempts, attempts("reconnectAttempts")?);
        retry.failover_attempts = attempts("failoverAttempts")?.map(|it| it.unwrap_or(u32::MAX));
        set(&mut retry.connect_timeout, self.timeout("connect-timeout-millis")?);

        let pause = |name| self.read(name, "a number of milliseconds", milliseconds);
        if let Some(interval) = pause("retryInterval")? {
            (retry.interval, retry.multiplier) = (interval, 1.0);
        }
        set(&mut retry.max_interval, pause("maxRetryInterval")?);
        let factor = |text: &str| text.parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0);
        set(&mut retry.multiplier, self.read("retryIntervalMultiplier", "above 0", factor)?);

        set(&mut settings.spread.over_topology, self.flag("useTopologyForLoadBalancing")?);
        let in_turn = |class: &str| match class.rsplit('.').next()? {
            "FirstElementConnectionLoadBalancingPolicy" => Some(false),
            "RoundRobinConnectionLoadBalancingPolicy" | "RandomConnectionLoadBalancingPolicy" => {
                Some(true)
            }
            _ => None,
        };
        let expected = "Artemis's round robin, random or first element policy";
        let policy = self.read("connectionLoadBalancingPolicyClassName", expected, in_turn)?;
        set(&mut settings.spread.in_turn, policy);
        Ok(())
    }

    fn apply_to_tls(&self, settings: &mut Settings) -> Result<(), SettingsError> {
        // Java would ignore the store, and send the password in the clear.
        let store =
            ["trustStorePath", "keyStorePath"].into_iter().find(|it| self.0.contains_key(it));
        if let (Some(name), None) = (store, self.text("sslEnabled")) {
            return Err(SettingsError::Unsupported { name, reason: "it needs `sslEnabled=true`" });
        }
        let tls = &mut settings.tls;
        let file = |name| self.text(name).map(|path| Pem::File(path.into()));
        tls.roots = file("trustStorePath");
        tls.identity = file("keyStorePath").map(|both| (both.clone(), both));

        let versions = |list: &str| {
            let has = |version| list.split(',').any(|it| it.trim().eq_ignore_ascii_case(version));
            Some([has("TLSv1.2"), has("TLSv1.3")]).filter(|offered| offered.contains(&true))
        };
        let expected = "a list with TLSv1.2 or TLSv1.3";
        if let Some([old, new]) = self.read("enabledProtocols", expected, versions)? {
            (tls.without_1_2, tls.without_1_3) = (!old, !new);
        }
        Ok(())
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied().filter(|text| !text.is_empty())
    }

    fn read<T>(
        &self,
        name: &'static str,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, SettingsError> {
        debug_assert!(HONOURED.contains(&name));
        let value = self.0.get(name).map(|text| parse(text));
        value.map(|value| value.ok_or(SettingsError::Value { name, expected })).transpose()
    }

    fn flag(&self, name: &'static str) -> Result<Option<bool>, SettingsError> {
        self.read(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    /// The inner `None` is Java's -1.
    fn limit(
        &self,
        name: &'static str,
        range: RangeInclusive<u32>,
        expected: &'static str,
    ) -> Result<Option<Option<u32>>, SettingsError> {
        self.read(name, expected, |text| match text {
            "-1" => Some(None),
            _ => text.parse().ok().filter(|number| range.contains(number)).map(Some),
        })
    }

    fn time_limit(&self, name: &'static str) -> Result<Option<Option<Duration>>, SettingsError> {
        self.read(name, "-1 or a number of milliseconds above 0", |text| match text {
            "-1" => Some(None),
            _ => milliseconds(text).filter(|time| !time.is_zero()).map(Some),
        })
    }

    fn timeout(&self, name: &'static str) -> Result<Option<Duration>, SettingsError> {
        Ok(self.time_limit(name)?.map(|limit| limit.unwrap_or(FOR_EVER)))
    }
}

/// Java's counts and sizes are `int`s.
const MAX: u32 = i32::MAX as u32;
const ZLIB_DEFAULT_LEVEL: u32 = 6;
/// Ten years, which can still be added to an `Instant`.
const FOR_EVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

fn milliseconds(text: &str) -> Option<Duration> {
    Some(Duration::from_millis(text.parse().ok()?).min(FOR_EVER))
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

/// A password with a bare `&` leaves its tail where a name should be, and so may a mistyped `=`.
fn unknown(name: &str, value: &str, after_password: bool) -> SettingsError {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let has_value = !value.is_empty() && !value.starts_with('=');
    let is_camel_case = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphabetic());
    if after_password && !(is_camel_case && has_value) {
        SettingsError::Malformed(
            "what follows a password is no known parameter. In a password, write `&` as `%26` and \
             `;` as `%3B`; if it is a parameter, put it before the password to have it named",
        )
    } else if is_word && has_value {
        SettingsError::Unknown(name.into())
    } else {
        SettingsError::Malformed("each parameter must have the form `name=value`")
    }
}
