//! The `ase://` and `ases://` URLs that name a server.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use super::Token;

/// Where a task store server or a relay listens: `ase[s]://<host>:<port>[/<token>][?insecure]`.
///
/// It is displayed without its token.
#[derive(Clone, Debug)]
pub struct ServerUrl {
    pub(crate) transport: Transport,
    /// In lower case, and without the brackets of an IPv6 address.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) token: Option<Token>,
}

/// How a connection is protected, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Transport {
    Plain,
    UnverifiedTls,
    Tls,
}

/// Text that is no server URL. The message leaves out every part that could hold a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid URL \"{shown}\": {reason} (expected ase://<host>:<port>[/<token>] or ases://...[?insecure])")]
pub struct InvalidUrl {
    shown: String,
    reason: &'static str,
}

impl ServerUrl {
    /// The URL without token and query, which keys what is recorded about a store.
    pub(crate) fn key(&self) -> String {
        format!("{}://{}", if self.is_tls() { "ases" } else { "ase" }, authority(&self.host, self.port))
    }

    /// The same server as HTTP names it.
    pub(crate) fn origin(&self) -> String {
        format!("{}://{}", if self.is_tls() { "https" } else { "http" }, authority(&self.host, self.port))
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.transport != Transport::Plain
    }

    /// Whether the host is loopback or an address of one of this machine's interfaces.
    pub(crate) fn is_local(&self) -> bool {
        let has = |address: IpAddr| {
            let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten();
            interfaces.filter_map(|interface| interface.address).any(|own| match address {
                IpAddr::V4(address) => own.as_sockaddr_in().is_some_and(|own| own.ip() == address),
                IpAddr::V6(address) => own.as_sockaddr_in6().is_some_and(|own| own.ip() == address),
            })
        };
        is_loopback(&self.host) || self.host.parse().is_ok_and(has)
    }
}

/// Whether the host is loopback by its spelling alone. No name is looked up, as its owner could answer anything.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// `host:port`, with an IPv6 address in brackets.
pub(crate) fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// A host as a user typed it, in the one spelling that the HTTP client will connect to.
pub(crate) fn canonical_host(host: &str) -> Option<String> {
    if let Ok(address) = host.parse::<Ipv6Addr>() {
        return Some(address.to_string());
    }
    Some(match url::Host::parse(host).ok()? {
        url::Host::Ipv6(address) => address.to_string(),
        other => other.to_string(),
    })
}

impl FromStr for ServerUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, InvalidUrl> {
        parse(text.trim()).map_err(|reason| InvalidUrl { shown: redact(text.trim()), reason })
    }
}

fn parse(text: &str) -> Result<ServerUrl, &'static str> {
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    if rest.contains('#') {
        return Err("it has a fragment");
    }
    let (rest, query) = rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query)));
    let transport = match (scheme, query) {
        ("ase", None) => Transport::Plain,
        ("ases", None) => Transport::Tls,
        ("ases", Some("insecure")) => Transport::UnverifiedTls,
        ("ase", Some("insecure")) => return Err("?insecure needs ases://"),
        ("ase" | "ases", Some(_)) => return Err("the only query is ?insecure"),
        _ => return Err("the scheme is neither ase nor ases, in lower case"),
    };
    let (authority, path) = rest.split_once('/').map_or((rest, None), |(authority, path)| (authority, Some(path)));
    if authority.contains('@') {
        return Err("it has a user or a password");
    }
    let (host, port) = authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).ok_or("the port is missing")?;
    let port = parse_port(port).ok_or("the port is not a number from 1 to 65535")?;
    if host.contains(':') && !host.starts_with('[') {
        return Err("an IPv6 address goes in brackets");
    }
    let host = canonical_host(host).ok_or("the host is no name or address")?;
    Ok(ServerUrl { transport, host, port, token: path.map(parse_token).transpose()? })
}

fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port > 0 && !text.starts_with('+'))
}

fn parse_token(segment: &str) -> Result<Token, &'static str> {
    if segment.is_empty() || segment.contains('/') {
        return Err("the path is not one segment with the token");
    }
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()));
    let decoded = percent_decode_str(segment).decode_utf8().ok().filter(|_| segment.split('%').skip(1).all(is_escape));
    let decoded = decoded.ok_or("the token has a bad percent-encoding")?;
    decoded.parse().map_err(|_| "the token is not printable ASCII without spaces")
}

/// Shows the scheme, the host and a port that is a number. All else could be a misplaced token.
fn redact(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return "***".to_owned() };
    let (user, rest) = rest.rsplit_once('@').map_or(("", rest), |(_, rest)| ("***@", rest));
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let is_port = |port: &str| port.len() <= 6 && port.bytes().all(|byte| byte.is_ascii_digit());
    let authority = match authority.rsplit_once(':') {
        // An `@` may be part of the token, and then what follows it is no host.
        _ if !user.is_empty() && text[scheme.len() + 3..text.len() - rest.len()].contains('/') => "***".to_owned(),
        Some((host, port)) if !is_port(port) && !authority.ends_with(']') => format!("{host}:***"),
        _ => authority.to_owned(),
    };
    let (tail, query) = tail.strip_suffix("?insecure").map_or((tail, ""), |tail| (tail, "?insecure"));
    let hidden = if tail.len() > 1 { format!("{}***", &tail[..1]) } else { tail.to_owned() };
    format!("{scheme}://{user}{authority}{hidden}{query}")
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = if self.transport == Transport::UnverifiedTls { "?insecure" } else { "" };
        write!(formatter, "{}{query}", self.key())
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn valid_urls() {
        for (text, shown, token) in [
            ("ase://Box:80", "ase://box:80", None),
            (" ase://127.0.0.1:42000/s%2Fe\n", "ase://127.0.0.1:42000", Some("s/e")),
            ("ases://[0::1]:443/t?insecure", "ases://[::1]:443?insecure", Some("t")),
            ("ase://0x7f.1:1", "ase://127.0.0.1:1", None),
        ] {
            let url: ServerUrl = text.parse().unwrap();
            assert_eq!((&*url.to_string(), url.token.as_ref().map(Token::reveal)), (shown, token));
        }
    }

    #[test]
    fn refusals_name_the_cause_and_hide_the_token() {
        for (text, shown, reason) in [
            ("ASE://h:1/secret", "ASE://h:1/***", "scheme"),
            ("secret", "***", "scheme"),
            ("ase://h/secret", "ase://h/***", "port is missing"),
            ("ase://[::1]", "ase://[::1]", "port is missing"),
            ("ase://h:secret", "ase://h:***", "not a number"),
            ("ase://h:0", "ase://h:0", "not a number"),
            ("ase://h:65536", "ase://h:65536", "not a number"),
            ("ase://::1:80", "ase://::1:80", "brackets"),
            ("ase://:80", "ase://:80", "host"),
            ("ase://u:secret@h:1", "ase://***@h:1", "user"),
            ("ase://h:1/", "ase://h:1/", "one segment"),
            ("ase://h:1/a@secret/b", "ase://***@***/***", "one segment"),
            ("ase://h:1/secret%2", "ase://h:1/***", "percent-encoding"),
            ("ase://h:1/secret%0A1", "ase://h:1/***", "printable"),
            ("ase://h:1#secret", "ase://h:1#***", "fragment"),
            ("ase://h:1/secret?insecure", "ase://h:1/***?insecure", "needs ases"),
            ("ases://h:1?token=secret", "ases://h:1?***", "only query"),
        ] {
            let error = text.parse::<ServerUrl>().unwrap_err();
            assert_eq!(error.shown, shown);
            assert!(error.reason.contains(reason), "{error}");
        }
    }

    #[test]
    fn loopback_is_judged_by_spelling() {
        for host in ["localhost", "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "a.localhost", "0.0.0.0", "::"] {
            assert!(!is_loopback(host), "{host}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_token_survives_its_url(token in "[!-~]{1,40}") {
            let text = format!("ases://h:1/{}", utf8_percent_encode(&token, NON_ALPHANUMERIC));
            let parsed = text.parse::<ServerUrl>().unwrap().token.unwrap();
            prop_assert_eq!(parsed.reveal(), token);
        }

        #[test]
        fn no_path_shows_its_token(before in "[/?#@:%é a]{0,4}", after in "[/?#@:%é a]{0,4}") {
            let shown = match format!("ase://h:1/{before}secret{after}").parse::<ServerUrl>() {
                Ok(url) => format!("{url} {url:?}"),
                Err(error) => error.to_string(),
            };
            prop_assert!(!shown.contains("secret"), "{}", shown);
        }
    }
}
