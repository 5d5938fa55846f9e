//! `store.yaml` and `relay.yaml`: what the user's own server last ran with. Users may edit them.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::{NetError, ServerUrl, Service, TlsFiles, Token, Transport, canonical_host, is_loopback};
use crate::files::{Access, write_atomically};
use crate::yaml::{self, Node, Value, YamlError};

/// The content of one of the two files.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) address: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) token: Option<Token>,
    pub(crate) cors: Vec<String>,
    pub(crate) tls: Option<TlsFiles>,
    /// Present while the server runs, and after it was killed.
    pub(crate) pid: Option<u32>,
    /// Whether the task store server is a relay too.
    pub(crate) relay: Option<bool>,
    pub(crate) module: Option<String>,
    pub(crate) basedir: Option<PathBuf>,
    pub(crate) solo: Option<bool>,
    /// The URL of the database, which can hold a password.
    pub(crate) database: Option<String>,
    /// The whole file, so that keys which mean nothing here survive a write.
    document: Json,
}

struct Reader<'a> {
    file: &'a Path,
    root: &'a Node,
}

impl Settings {
    pub(crate) fn file(config_dir: &Path, service: Service) -> PathBuf {
        config_dir.join(format!("{service}.yaml"))
    }

    /// A missing file has no settings.
    pub(crate) fn read(config_dir: &Path, service: Service) -> Result<Self, NetError> {
        let file = Self::file(config_dir, service);
        match yaml::read_text(&file) {
            Ok(text) => Self::parse(&file, &text).map_err(|error| NetError::Setup(error.to_string())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(NetError::Setup(format!("cannot read {}: {error}", file.display()))),
        }
    }

    fn parse(file: &Path, text: &str) -> Result<Self, YamlError> {
        let root = &yaml::parse(file, text)?;
        let reader = Reader { file, root };
        let text = |node: &Node| node.as_str().map(str::to_owned);
        let path = |node: &Node| Some(file.with_file_name("").join(node.as_str()?));
        let list = |node: &Node| node.as_list().unwrap_or(std::slice::from_ref(node)).iter().map(text).collect();
        let tls = match (reader.get("tls.cert", "a path", path)?, reader.get("tls.key", "a path", path)?) {
            (Some(certificate), Some(key)) => Some(TlsFiles { certificate, key }),
            (None, None) => None,
            _ => return Err(root.get("tls").unwrap_or(root).error(file, "\"tls\" needs both \"cert\" and \"key\"")),
        };
        let port = |node: &Node| node.as_str()?.parse().ok().filter(|port| *port > 0);
        Ok(Self {
            address: reader.get("address", "a host name or address", |node| canonical_host(node.as_str()?))?,
            port: reader.get("port", "a number from 1 to 65535", port)?,
            token: reader.get("token", "printable ASCII without spaces", |node| node.as_str()?.parse().ok())?,
            cors: reader.get("cors", "a list of origins", list)?.unwrap_or_default(),
            tls,
            pid: reader.get("pid", "a process id", |node| node.as_str()?.parse().ok().filter(|pid| *pid > 0))?,
            relay: reader.get("relay", "true or false", Node::as_bool)?,
            module: reader.get("storage.plugin", "a name", text)?,
            basedir: reader.get("storage.options.basedir", "a path", path)?,
            solo: reader.get("storage.options.solo", "true or false", Node::as_bool)?,
            database: reader.get("storage.options.url", "a URL", text)?,
            document: to_json(root),
        })
    }

    /// Replaces the file. Only its owner can read it.
    pub(crate) fn write(&self, config_dir: &Path, service: Service) -> Result<(), NetError> {
        let file = Self::file(config_dir, service);
        let failed = |error| NetError::Setup(format!("cannot write {}: {error}", file.display()));
        let text = yaml::to_string(&self.to_document()).map_err(failed)?;
        write_atomically(&file, text.as_bytes(), Access::Private).map_err(failed)
    }

    fn to_document(&self) -> Json {
        let tls = |files: &TlsFiles| json!({ "cert": files.certificate.to_str(), "key": files.key.to_str() });
        let mut document = self.document.clone();
        for (key, value) in [
            ("address", json!(self.address)),
            ("port", json!(self.port)),
            ("token", json!(self.token.as_ref().map(Token::reveal))),
            ("cors", json!(Some(&self.cors).filter(|origins| !origins.is_empty()))),
            ("tls", json!(self.tls.as_ref().map(tls))),
            ("storage.plugin", json!(self.module)),
            ("storage.options.basedir", json!(self.basedir.as_deref().and_then(Path::to_str))),
            ("storage.options.solo", json!(self.solo)),
            ("storage.options.url", json!(self.database)),
            ("relay", json!(self.relay)),
            ("pid", json!(self.pid)),
        ] {
            *key.split('.').fold(&mut document, |map, key| &mut map[key]) = value;
        }
        drop_empty(&mut document);
        document
    }

    /// The address that the server binds.
    pub(crate) fn bound_address(&self) -> &str {
        self.address.as_deref().unwrap_or("127.0.0.1")
    }

    /// Where this machine reaches the server. A certificate seldom names loopback, so it is not verified there.
    pub(crate) fn url(&self) -> Option<ServerUrl> {
        let host = match self.bound_address() {
            "0.0.0.0" => "127.0.0.1",
            "::" => "::1",
            other => other,
        };
        let transport = match self.tls {
            None => Transport::Plain,
            Some(_) if is_loopback(host) => Transport::UnverifiedTls,
            Some(_) => Transport::Tls,
        };
        Some(ServerUrl { transport, host: host.to_owned(), port: self.port?, token: None })
    }

    /// Whether the URL names this server.
    pub(crate) fn is_at(&self, url: &ServerUrl) -> bool {
        let bound = self.bound_address();
        let takes_loopback = is_loopback(bound) || bound.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
        self.port == Some(url.port) && (bound == url.host || (takes_loopback && is_loopback(&url.host)))
    }
}

impl Reader<'_> {
    /// The value of a dotted key. An error does not show it, as it may be a secret.
    fn get<T>(&self, key: &str, expected: &str, read: impl Fn(&Node) -> Option<T>) -> Result<Option<T>, YamlError> {
        let mut node = self.root;
        for name in key.split('.') {
            if !node.is_null() && node.as_map().is_none() {
                return Err(node.error(self.file, format!("expected a mapping with keys such as \"{name}\"")));
            }
            match node.get(name) {
                Some(inner) if !inner.is_null() => node = inner,
                _ => return Ok(None),
            }
        }
        read(node).map(Some).ok_or_else(|| node.error(self.file, format!("\"{key}\" must be {expected}")))
    }
}

fn to_json(node: &Node) -> Json {
    match &node.value {
        Value::Null => Json::Null,
        Value::Scalar { text, plain: true } => text.parse().unwrap_or_else(|_| json!(text)),
        Value::Scalar { text, .. } => json!(text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => entries.iter().map(|(key, entry)| (key, to_json(&entry.node))).collect(),
    }
}

fn drop_empty(value: &mut Json) {
    if let Json::Object(map) = value {
        map.values_mut().for_each(drop_empty);
        map.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|inner| !inner.is_empty()));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Settings, YamlError> {
        Settings::parse(Path::new("/config/store.yaml"), text)
    }

    #[test]
    fn an_edited_file_is_read_as_typed_and_keeps_unknown_keys() {
        let text = "\u{feff}port: \"8080\"\r\ntoken: 007\r\ncors: '*'\r\ntls: { cert: c.pem, key: /k.pem }\r\n\
                    storage:\r\n  options: { poll: 60 }\r\n";
        let settings = parse(text).unwrap();
        let expected = json!({
            "port": 8080, "token": "007", "cors": ["*"], "tls": { "cert": "/config/c.pem", "key": "/k.pem" },
            "storage": { "options": { "poll": 60 } }
        });
        assert_eq!(settings.to_document(), expected);
    }

    #[test]
    fn faults_are_located_and_show_no_value() {
        for (text, message) in [
            ("port: 0", "1:7: \"port\" must be a number from 1 to 65535"),
            ("\ntoken: my secret", "2:8: \"token\" must be printable ASCII without spaces"),
            ("tls:\n  key: k.pem", "2:3: \"tls\" needs both \"cert\" and \"key\""),
            ("storage: ase", "1:10: expected a mapping with keys such as \"plugin\""),
        ] {
            assert_eq!(parse(text).err().unwrap().to_string(), format!("/config/store.yaml:{message}"));
        }
    }

    #[test]
    fn a_url_names_the_server_by_port_and_host() {
        for (bound, url, expected) in [
            ("127.0.0.1", "ase://localhost:9", true),
            ("0.0.0.0", "ase://[::1]:9", true),
            ("Box", "ase://bOX:9", true),
            ("127.0.0.1", "ase://localhost:8", false),
            ("0.0.0.0", "ase://box:9", false),
            ("box", "ase://localhost:9", false),
        ] {
            let settings = parse(&format!("address: {bound}\nport: 9")).unwrap();
            assert_eq!(settings.is_at(&url.parse().unwrap()), expected, "{bound} {url}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_token_survives_the_file(token in "[!-~]{1,12}|[0-9e]{1,48}|null|true|~") {
            let settings = Settings { token: token.parse().ok(), ..Settings::default() };
            let read = parse(&yaml::to_string(&settings.to_document()).unwrap()).unwrap().token.unwrap();
            prop_assert_eq!(read.reveal(), token);
        }
    }
}
