//! The relay of a fleet: its section, completed from the project's configuration.

use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};

use super::plan::{Depth, NEEDS_PROJECT_ID, Planner};
use crate::cli::agent;
use crate::fleet::{Member, RELAY, Relay, Section};
use crate::net::{Client, Holder, ServerUrl, Service, Settings, Transport, probe};
use crate::process::Identity;
use crate::project::Scope;

pub(super) struct RelayPlan {
    member: Member,
    config_dir: PathBuf,
    /// Whether the project accepts any certificate from it.
    is_unverified: bool,
    warnings: Vec<String>,
}

impl RelayPlan {
    pub(super) fn new(planner: &Planner<'_>, section: &Section) -> Result<Self> {
        let settings: Vec<_> = section.settings.iter().collect();
        let mut relay = agent::mount(RELAY).context("this build has no relay")?.command();
        relay.build();
        planner.parse(section, &settings, relay.find_subcommand("start").cloned().unwrap_or_default(), &[])?;
        if planner.depth == Depth::Project && planner.project.config().id.scope == Scope::Default {
            let message = format!("agents need the project's id for a relay: {NEEDS_PROJECT_ID}");
            bail!(planner.config.error(section, &section.position, message));
        }
        let configured = &planner.project.config().relay;
        let url = configured
            .url
            .as_ref()
            .map(|url| url.value.parse::<ServerUrl>().context(url.origin.clone()))
            .transpose()?;

        let mut options = planner.options(&settings);
        let mut environment = planner.environment();
        let mut warnings = Vec::new();
        match &url {
            Some(url) if url.is_local() => {
                let has = |key| section.get(key).is_some();
                options.extend((!has("address")).then(|| format!("--address={}", url.host)));
                options.extend((!has("port")).then(|| format!("--port={}", url.port)));
                let variable = Service::Relay.token_variable();
                let token = url.token.as_ref().map(|token| token.reveal());
                if let Some(token) = token
                    .or(environment.get(variable))
                    .or(configured.token.as_ref().map(|token| &*token.value))
                    .map(str::to_owned)
                {
                    environment = environment.with(variable, token);
                }
                if url.is_tls() && !has("tls-cert") && (configured.certificate.is_none() || configured.key.is_none()) {
                    let message = "project.relay.url is an ases:// URL, so \"tls-cert\" and \"tls-key\" are needed";
                    bail!(planner.config.error(section, &section.position, message));
                }
                warnings.extend(differences(section, url));
            }
            Some(_) => warnings.push("runs on another host than"),
            None => {}
        }
        let warn =
            |difference| format!("fleet: its relay {difference} project.relay.url says, so boards miss its agents");
        Ok(Self {
            member: Member::relay(options, environment),
            config_dir: planner.project.user_dirs().config.clone(),
            is_unverified: url.is_some_and(|url| url.is_local() && url.transport == Transport::UnverifiedTls),
            warnings: warnings.into_iter().map(warn).collect(),
        })
    }

    /// Makes sure that the user's one relay is free for this fleet, and shows the warnings.
    pub(super) async fn check(&self) -> Result<()> {
        let own = Settings::read(&self.config_dir, Service::Relay)?;
        // The id of a relay that was killed may be another program's by now, so the port decides.
        if let (Some(other), Some(url), Some(token)) = (own.pid.and_then(Identity::of), own.url(), own.token)
            && let Holder::Running | Holder::Rejecting =
                probe(&Client::new(url, token, &self.member.environment)?, Service::Relay).await
        {
            bail!("fleet: a relay is already running (pid {}); stop it, or remove the \"relay\" section", other.pid);
        }
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }

    pub(super) fn into_member(self) -> Relay {
        let Self { member, config_dir, is_unverified, .. } = self;
        let connect = move |agent: &mut Member| {
            let settings = Settings::read(&config_dir, Service::Relay).map_err(io::Error::other)?;
            let (mut url, token) = settings.url().zip(settings.token).ok_or(io::Error::other("it recorded no port"))?;
            if is_unverified && url.is_tls() {
                url.transport = Transport::UnverifiedTls;
            }
            agent.options.push(format!("--agent-relay={url}"));
            agent.environment = agent.environment.clone().with(Service::Relay.token_variable(), token.reveal());
            Ok(())
        };
        Relay { member, connect: Box::new(connect) }
    }
}

/// How a section departs from the URL that boards follow.
fn differences(section: &Section, url: &ServerUrl) -> impl Iterator<Item = &'static str> {
    let other_address =
        |address: &str| ![&url.host, "0.0.0.0", "::"].iter().any(|host| address.eq_ignore_ascii_case(host));
    [
        (section.value("address").is_some_and(other_address), "has another address than"),
        (section.value("port").is_some_and(|port| port.parse() != Ok(url.port)), "has another port than"),
        (section.get("tls-cert").is_some() && !url.is_tls(), "uses TLS, unlike what"),
    ]
    .into_iter()
    .filter_map(|(differs, how)| differs.then_some(how))
}
