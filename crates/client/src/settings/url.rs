//! The syntax of Artemis's URLs, which is not RFC 3986's. Java's is in `URIFactory` and `URISchema`.

use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

use super::SettingsError::{self, Malformed};

const SCHEME: &str = "tcp://";
const DEFAULT_PORT: u16 = 61616;
/// Far more than any list of brokers needs.
const MAX_LENGTH: usize = 64 << 10;
const MAX_BROKERS: usize = 256;

pub(super) struct Url {
    /// Never empty.
    pub brokers: Vec<Broker>,
    /// Those after a list's closing bracket.
    pub parameters: Vec<Parameter>,
}

pub(super) struct Broker {
    pub host: String,
    pub port: u16,
    pub parameters: Vec<Parameter>,
}

pub(super) struct Parameter {
    pub name: String,
    pub value: String,
}

pub(super) fn parse(text: &str) -> Result<Url, SettingsError> {
    if text.len() > MAX_LENGTH {
        return Err(Malformed("it is longer than 64 KiB"));
    }
    // As copied from XML, and from a properties file.
    let text = unquote(text).replace("&amp;", "&").replace("\\://", "://");
    let (list, query) = match text.strip_prefix('(') {
        None => (text.as_str(), ""),
        Some(rest) => (rest.split_once(")?").or_else(|| Some((rest.strip_suffix(')')?, ""))))
            .ok_or(Malformed("a list of brokers must end with `)`, or with `)?` and parameters"))?,
    };
    let brokers = split_list(list);
    if brokers.len() > MAX_BROKERS {
        return Err(Malformed("it lists more than 256 brokers"));
    }
    let brokers = brokers.into_iter().map(broker).collect::<Result<_, _>>()?;
    Ok(Url { brokers, parameters: parameters(query)? })
}

fn unquote(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let quotes = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('<', '>')];
    let inside = |(open, close)| text.strip_prefix(open)?.strip_suffix(close);
    quotes.into_iter().find_map(inside).unwrap_or(text).trim()
}

/// Values and passwords may hold `,` and `#` too, so where there are any, only a scheme starts the
/// next broker.
fn split_list(list: &str) -> Vec<&str> {
    let stray: &[char] = if list.contains('=') { &[] } else { &[',', '#'] };
    let list = list.trim_end().trim_end_matches(stray);
    let only_addresses = !list.contains(['?', '@']);
    let (mut brokers, mut start) = (Vec::new(), 0);
    for (at, _) in list.match_indices([',', '#']) {
        if only_addresses || strip_scheme(list[at + 1..].trim_start()).is_some() {
            brokers.push(&list[start..at]);
            start = at + 1;
        }
    }
    brokers.push(&list[start..]);
    brokers
}

fn strip_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(rest)
}

fn broker(text: &str) -> Result<Broker, SettingsError> {
    let text = text.trim();
    let (place, query) = text.split_once('?').unwrap_or((text, ""));
    let place = match strip_scheme(place) {
        Some(place) => place,
        None => place.split_once("://").map_or(Ok(place), |(scheme, _)| Err(foreign(scheme)))?,
    };
    let (user_info, address) = place.rsplit_once('@').unwrap_or(("", place));
    // Else a password's tail, after an `@`, would pass for the host.
    if user_info.to_ascii_lowercase().contains("password=") {
        return Err(Malformed("a `?` must come before the parameters"));
    }
    let (host, port) = host_and_port(address.trim_end().trim_end_matches('/'))?;

    let mut parameters = parameters(query)?;
    if !user_info.is_empty() {
        let values = ["user", "password"].into_iter().zip(user_info.splitn(2, ':'));
        for (name, value) in values {
            parameters.push(Parameter { name: name.into(), value: decode(value)? });
        }
    }
    Ok(Broker { host: host.into(), port, parameters })
}

fn foreign(scheme: &str) -> SettingsError {
    Malformed(match scheme.to_ascii_lowercase().as_str() {
        "ssl" | "tls" => "for TLS, write `tcp://host:port?sslEnabled=true`",
        "udp" | "jgroups" => "discovery is not supported; list the brokers as `(tcp://a,tcp://b)`",
        other if other.starts_with("failover:") => {
            "`failover:` belongs to other protocols; list the brokers as `(tcp://a,tcp://b)`"
        }
        _ => "the scheme must be `tcp://`",
    })
}

fn host_and_port(address: &str) -> Result<(&str, u16), SettingsError> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    };
    let is_name = |host: &str| {
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => ip,
        None if is_name(host) => host,
        _ if host.is_empty() => return Err(Malformed("it needs a host, as in `tcp://host:61616`")),
        _ => return Err(Malformed("a host must be a name, an IPv4 address or `[IPv6]`")),
    };
    let port = port.map_or(Some(DEFAULT_PORT), |port| port.parse().ok().filter(|&port| port != 0));
    let bad_port = "a port must be a number from 1 to 65535, with a `?` before any parameters";
    Ok((host, port.ok_or(Malformed(bad_port))?))
}

fn parameters(query: &str) -> Result<Vec<Parameter>, SettingsError> {
    let pairs = query.split(['&', ';']).map(str::trim).filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok(Parameter { name: decode(name.trim_end())?, value: decode(value.trim_start())? })
        })
        .collect()
}

fn decode(text: &str) -> Result<String, SettingsError> {
    let text = percent_decode_str(text).decode_utf8();
    Ok(text.or(Err(Malformed("an escape is not UTF-8; write a plain `%` as `%25`")))?.into())
}
