//! Finds the token for a URL, and keeps a project's configuration from sending the user's token to a stranger.

use std::path::Path;

use super::{Client, NetError, ServerUrl, Service, Settings, Token, canonical_host, is_loopback};
use crate::Environment;
use crate::setting::{Scope, Setting};

/// The variable with the comma-separated hosts to which a project may direct the user's tokens.
const TRUSTED_HOSTS: &str = "ASE_TRUSTED_HOSTS";

/// The places where the token of a service can be, and what the user has said about hosts.
pub(crate) struct Credentials<'a> {
    pub(crate) service: Service,
    pub(crate) is_project_explicit: bool,
    /// The configured one.
    pub(crate) token: Option<&'a Setting<String>>,
    /// The URLs in the user's own configuration.
    pub(crate) trusted_urls: &'a [Setting<String>],
    pub(crate) config_dir: &'a Path,
    pub(crate) environment: &'a Environment,
}

impl Credentials<'_> {
    /// A client for the URL. It is made, or refused, without a connection or the lookup of a name.
    pub(crate) fn client(&self, setting: &Setting<String>) -> Result<Client, NetError> {
        let refusal = |reason: String| NetError::Setup(format!("{}: {reason}", setting.origin));
        let mut url = setting.value.parse::<ServerUrl>().map_err(|error| refusal(error.to_string()))?;
        if !self.is_project_explicit {
            return Err(refusal(format!("{url} serves many projects, so set project.id in .ase/config.yaml")));
        }
        let variable = self.service.token_variable();
        let warn_if_shared = |given: &Setting<String>| {
            if given.scope == Scope::Project {
                tracing::warn!("{}: a token in this file may be committed; put it in ${variable}", given.origin);
            }
        };
        let in_environment = self.environment.get(variable).map(|token| Setting::given(token, format!("${variable}")));
        let token = if let Some(token) = url.token.take() {
            warn_if_shared(setting);
            token
        } else if let Some(given) = in_environment.as_ref().or(self.token) {
            warn_if_shared(given);
            if given.scope.is_trusted() && !setting.scope.is_trusted() {
                self.check_host(&url, &given.origin).map_err(refusal)?;
            }
            given.value.parse().map_err(|error| NetError::Setup(format!("{}: {error}", given.origin)))?
        } else {
            let key = if self.service == Service::Store { "project.task.store.token" } else { "project.relay.token" };
            let file = self.config_dir.join("config.yaml");
            let missing = || refusal(format!("no token for {url}; set ${variable}, or {key} in {}", file.display()));
            self.token_of_own_server(&url, setting.scope)?.ok_or_else(missing)?
        };
        Client::new(url, token, self.environment)
    }

    /// Refuses a host that only the project names, and one that the user names with a better protected connection.
    fn check_host(&self, url: &ServerUrl, token_origin: &str) -> Result<(), String> {
        let host = &url.host;
        let mut listed = self.environment.get(TRUSTED_HOSTS).unwrap_or_default().split(',');
        if is_loopback(host) || listed.any(|listed| canonical_host(listed.trim()).as_ref() == Some(host)) {
            return Ok(());
        }
        let configured = self.trusted_urls.iter().filter_map(|own| own.value.parse::<ServerUrl>().ok());
        let served =
            [Service::Store, Service::Relay].map(|service| Settings::read(self.config_dir, service).ok()?.url());
        let named = configured.chain(served.into_iter().flatten()).filter(|own| own.host == *host);
        let reason = match named.map(|own| own.transport).min() {
            Some(weakest) if weakest <= url.transport => return Ok(()),
            Some(_) => "which is less protected than your own URL for that host",
            None => "which only this project names",
        };
        Err(format!(
            "refusing to send your token ({token_origin}) to {url}, {reason}; if you trust it, put the URL in {} or add \
             {host} to ${TRUSTED_HOSTS}",
            self.config_dir.join("config.yaml").display()
        ))
    }

    /// The token of the user's own server, if the URL names that.
    fn token_of_own_server(&self, url: &ServerUrl, scope: Scope) -> Result<Option<Token>, NetError> {
        for service in [Service::Relay, Service::Store] {
            if service == self.service || service == Service::Store {
                let settings = Settings::read(self.config_dir, service)?;
                if (service == self.service || settings.relay == Some(true)) && settings.is_at(url) {
                    if !scope.is_trusted() {
                        let file = Settings::file(self.config_dir, service);
                        self.check_host(url, &file.display().to_string()).map_err(NetError::Setup)?;
                    }
                    return Ok(settings.token);
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use reqwest::Method;

    use super::*;

    /// The token that would be sent, or the refusal. No request is made.
    fn outcome(url: (&str, Scope), token: Option<Scope>, variables: &[(&str, &str)], own_url: &str) -> String {
        let config_dir = tempfile::tempdir().unwrap();
        std::fs::write(config_dir.path().join("store.yaml"), "port: 7\ntoken: served\nrelay: true").unwrap();
        let setting = |value: &str, scope| Setting { value: value.to_owned(), scope, origin: "origin".to_owned() };
        let token = token.map(|scope| setting("configured", scope));
        let credentials = Credentials {
            service: Service::Relay,
            is_project_explicit: true,
            token: token.as_ref(),
            trusted_urls: &[setting(own_url, Scope::User)],
            config_dir: config_dir.path(),
            environment: &variables.iter().copied().collect(),
        };
        let header =
            |client: Client| client.request(Method::GET, "/").build().unwrap().headers()["authorization"].clone();
        let client = credentials.client(&setting(url.0, url.1));
        client.map_or_else(|error| error.to_string(), |client| header(client).to_str().unwrap().to_owned())
    }

    const VARIABLE: (&str, &str) = ("ASE_AGENT_RELAY_TOKEN", "variable\n");

    #[test]
    fn the_first_token_that_is_found_counts() {
        let find = |url, token, variables| outcome((url, Scope::Project), token, variables, "");
        assert_eq!(find("ase://localhost:7/inline", Some(Scope::User), &[VARIABLE]), "Bearer inline");
        assert_eq!(find("ase://localhost:7", Some(Scope::User), &[VARIABLE]), "Bearer variable");
        assert_eq!(find("ase://localhost:7", Some(Scope::User), &[]), "Bearer configured");
        assert_eq!(find("ase://localhost:7", None, &[]), "Bearer served");
        assert!(find("ase://localhost:8", None, &[]).contains("no token"));
        assert!(find("ase://host.invalid:7", None, &[]).contains("no token"));
    }

    #[test]
    fn a_project_cannot_divert_the_users_token() {
        let url = ("ase://host.invalid:1", Scope::Project);
        let listed = |hosts| [VARIABLE, (TRUSTED_HOSTS, hosts)];
        for (outcome, expected) in [
            (outcome(url, None, &[VARIABLE], ""), "only this project names"),
            (outcome(url, Some(Scope::User), &[], "ase://other.invalid:1"), "only this project names"),
            (outcome(url, Some(Scope::Project), &listed("invalid, a.host.invalid"), ""), "only this project names"),
            (outcome(url, Some(Scope::User), &[], "ases://host.invalid:1"), "less protected"),
            (outcome(url, Some(Scope::User), &[], "ase://HOST.invalid:2"), "Bearer configured"),
            (outcome(url, None, &listed("a, Host.invalid"), ""), "Bearer variable"),
            (outcome(url, Some(Scope::Project), &[], ""), "Bearer configured"),
            (outcome((url.0, Scope::User), None, &[VARIABLE], ""), "Bearer variable"),
            (outcome((url.0, Scope::Caller), Some(Scope::User), &[], ""), "Bearer configured"),
        ] {
            assert!(outcome.contains(expected), "{outcome}");
        }
    }
}
