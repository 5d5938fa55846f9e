//! Reads a `postgres://` URL. No message quotes it, because it can hold a password.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::tls::{self, Verification};

/// Where a database is and how to use it.
pub(super) struct DatabaseUrl {
    pub(super) config: Config,
    /// How long a lease lasts unless it is renewed.
    pub(super) lease_time: Duration,
    /// The most connections for queries, if the URL says.
    pub(super) pool_size: Option<usize>,
    ssl_mode: Option<String>,
    root_certificates: Option<String>,
}

impl DatabaseUrl {
    /// Takes the parameters of libpq that `tokio-postgres` knows, its TLS modes, `lease` and `pool`.
    pub(super) fn parse(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("expected postgres://[<user>[:<password>]@]<host>[:<port>]/<database>".into());
        } else if url.matches('@').count() > 1 {
            return Err("an \"@\" in the user or password must be written \"%40\"".into());
        }
        let host_start = url.find('@').unwrap_or_default();
        // The driver would take all before the `@` for the user, and send it to a host named by what follows.
        let parameters_before = url[..host_start].splitn(4, '/').nth(3).and_then(|path| path.split_once('?'));
        if parameters_before.is_some_and(|(_, parameters)| parameters.contains('=')) {
            return Err("an \"@\" in a parameter must be written \"%40\"".into());
        }
        let (base, query) = url.split_at(url[host_start..].find('?').map_or(url.len(), |at| host_start + at));
        let mut parameters: Vec<_> = query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()).collect();
        let mut take = |name: &str| {
            let own = parameters.extract_if(.., |pair| pair.split('=').next() == Some(name)).last()?;
            Some(percent_decode_str(own.split_once('=').unwrap_or_default().1).decode_utf8_lossy().into_owned())
        };
        let mut number = |name: &str, limit: u32| {
            let parse = |text: String| text.parse().ok().filter(|number| (1..=limit).contains(number));
            take(name)
                .map(|text| parse(text).ok_or(format!("\"{name}\" must be a number from 1 to {limit}")))
                .transpose()
        };
        let (lease, pool) = (number("lease", 86_400)?, number("pool", 1000)?);
        let (ssl_mode, root_certificates) = (take("sslmode"), take("sslrootcert"));
        let mut config: Config =
            format!("{base}?{}", parameters.join("&")).parse().map_err(|error| super::causes(&error))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("the URL names no host; for a socket, add \"?host=<directory>\"".into());
        }
        set_defaults(&mut config, query);
        let (lease_time, pool_size) = (Duration::from_secs(lease.unwrap_or(30).into()), pool.map(|size| size as usize));
        Ok(Self { config, lease_time, pool_size, ssl_mode, root_certificates })
    }

    /// The hosts, port and database, without user and password.
    pub(super) fn name(&self) -> String {
        let ports = self.config.get_ports();
        let addresses = self.hosts().into_iter().enumerate().map(|(position, host)| {
            let port = ports.get(position).or(ports.first()).unwrap_or(&5432);
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
        });
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        format!("postgres://{}/{database}", addresses.collect::<Vec<_>>().join(","))
    }

    /// What is connected to: the addresses if there are any, else the names and socket directories.
    pub(super) fn hosts(&self) -> Vec<String> {
        let names = self.config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.to_ascii_lowercase(),
            Host::Unix(dir) => dir.display().to_string(),
        });
        match self.config.get_hostaddrs() {
            [] => names.collect(),
            addresses => addresses.iter().map(IpAddr::to_string).collect(),
        }
    }

    /// Whether the connection stays on this machine.
    pub(super) fn is_local(&self) -> bool {
        let is_loopback = |host: &str| host == "localhost" || host.parse().is_ok_and(|own: IpAddr| own.is_loopback());
        self.hosts().iter().all(|host| host.starts_with('/') || is_loopback(host))
    }

    /// The `sslmode` and `sslrootcert`, unless they ask for a name that a public authority vouches for.
    pub(super) fn weakened_tls(&self) -> Option<(Option<&str>, Option<&str>)> {
        match (self.ssl_mode.as_deref(), self.root_certificates.as_deref()) {
            (None | Some("verify-full"), None | Some("system")) => None,
            weakened => Some(weakened),
        }
    }

    /// Whether TLS is demanded although the URL does not ask for it.
    pub(super) fn implies_tls(&self) -> bool {
        self.ssl_mode.is_none() && !self.is_local()
    }

    /// What `sslmode` means, as in libpq. Without one, a database on another machine must prove its name.
    pub(super) fn tls(&self) -> Result<(SslMode, Verification), String> {
        let verified = |checks_name| {
            let file = self.root_certificates.as_deref().filter(|file| *file != "system");
            let extra =
                file.map(|file| tls::certificates("sslrootcert", file.as_ref())).transpose()?.unwrap_or_default();
            Ok((SslMode::Require, Verification::Authorities { public: file.is_none(), extra, checks_name }))
        };
        let has_authority = self.root_certificates.is_some();
        match self.ssl_mode.as_deref() {
            Some("disable") => Ok((SslMode::Disable, Verification::None)),
            Some("allow" | "prefer") => Ok((SslMode::Prefer, Verification::None)),
            None if self.is_local() && !has_authority => Ok((SslMode::Prefer, Verification::None)),
            Some("require") if !has_authority => Ok((SslMode::Require, Verification::None)),
            // Anyone can get a certificate from a public authority, so only the name makes one mean something.
            Some("require" | "verify-ca") => {
                verified(self.root_certificates.as_deref().is_none_or(|file| file == "system"))
            }
            Some("verify-full") | None => verified(true),
            Some(_) => Err("\"sslmode\" must be disable, allow, prefer, require, verify-ca or verify-full".into()),
        }
    }
}

/// Has a connection to a machine that is gone fail within a minute, where the system would take hours.
fn set_defaults(config: &mut Config, query: &str) {
    let lacks = |parameter| !query.contains(parameter);
    if lacks("application_name=") {
        config.application_name("ase");
    }
    if lacks("connect_timeout=") {
        config.connect_timeout(Duration::from_secs(10));
    }
    if lacks("keepalives") {
        config
            .keepalives_idle(Duration::from_secs(15))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(3);
    }
    if lacks("tcp_user_timeout=") {
        config.tcp_user_timeout(Duration::from_secs(30));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_elsewhere_is_verified_unless_the_url_says_otherwise() {
        for (url, mode, is_verified) in [
            ("postgres://db.invalid/a", SslMode::Require, true),
            ("postgres://localhost/a?hostaddr=192.0.2.1", SslMode::Require, true),
            ("postgres://db.invalid/a?sslmode=require", SslMode::Require, false),
            ("postgres://db.invalid/a?sslmode=disable", SslMode::Disable, false),
            ("postgres://[::1]/a", SslMode::Prefer, false),
            ("postgres:///a?host=/run/postgresql", SslMode::Prefer, false),
        ] {
            let (found, verification) = DatabaseUrl::parse(url).unwrap().tls().unwrap();
            assert_eq!((found, !matches!(verification, Verification::None)), (mode, is_verified), "{url}");
        }
    }

    #[test]
    fn the_password_is_in_neither_names_nor_refusals() {
        let url = DatabaseUrl::parse("postgresql://u:se?cret@Db.invalid:7/tasks?lease=5&pool=9").unwrap();
        assert_eq!(
            (url.name().as_str(), url.lease_time.as_secs(), url.pool_size),
            ("postgres://db.invalid:7/tasks", 5, Some(9))
        );
        assert_eq!(url.config.get_password(), Some(&b"se?cret"[..]));
        for bad in
            ["u:se@cret@h/a", "u:cret/a", "u:cret@h/a?lease=0", "u:cret@h/a?x=1", "u:cret@/a", "h/a?password=se@cret"]
        {
            let refusal = DatabaseUrl::parse(&format!("postgres://{bad}")).err().unwrap();
            assert!(!refusal.contains("cret"), "{refusal}");
        }
    }
}
