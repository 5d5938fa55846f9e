//! The keys of the configuration that concern tasks and agents, as types.

use std::path::{Path, PathBuf};

use super::layers::Layers;
use super::{Prices, ProjectError, Scope, Setting};
use crate::Environment;
use crate::store::check_project_id;
use crate::task::{FlowDefaults, FlowKey, IdScheme, Lifecycle};

const STORE_URL: &str = "project.task.store.url";

/// The configuration of a project.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// `project.id`. By default it is derived from the name of the root.
    pub id: Setting<String>,
    /// `project.users`: the known assignees.
    pub users: Vec<String>,
    /// `project.task.lifecycle`. The store has the last word, so ask it.
    pub lifecycle: Setting<Lifecycle>,
    /// `project.task.idscheme`.
    pub id_scheme: Setting<IdScheme>,
    /// The URL of the store: the configured one, or `ase:./.ase/task`.
    pub store_url: Setting<String>,
    /// `project.task.store`.
    pub store: Endpoint,
    /// `project.relay`.
    pub relay: Endpoint,
    /// The store and relay URLs in the user's own files, even those that the project overrides.
    pub trusted_urls: Vec<Setting<String>>,
    /// `project.task.default`, or else `$ASE_PROJECT_TASK_DEFAULT_<KEY>`.
    pub flow_defaults: FlowDefaults,
    /// `telemetry`.
    pub telemetry: Telemetry,
}

/// What is configured for a server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Endpoint {
    /// `url`.
    pub url: Option<Setting<String>>,
    /// `token`.
    pub token: Option<Setting<String>>,
    /// `crt`, as an absolute path.
    pub certificate: Option<PathBuf>,
    /// `key`, as an absolute path.
    pub key: Option<PathBuf>,
}

/// Whether and at what prices agents book usage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Telemetry {
    /// `telemetry.enabled`.
    pub enabled: bool,
    /// `telemetry.prices.ai`.
    pub prices: Prices,
}

impl Config {
    pub(super) fn read(layers: &Layers, root: &Path, environment: &Environment) -> Result<Self, ProjectError> {
        let id = layers.get("project.id", |id| check_project_id(id).map(|()| id.to_owned()))?;
        let users = layers.get("project.users", text)?.map(|users| users.value).unwrap_or_default();
        let (store, relay) = (endpoint(layers, "project.task.store")?, endpoint(layers, "project.relay")?);
        let old_style_url = layers.get("project.artifact.task.basedir", |dir| Ok(format!("ase:{dir}")))?;
        let mut trusted_urls = layers.all(STORE_URL, |url, _| text(url))?;
        trusted_urls.extend(layers.all("project.relay.url", |url, _| text(url))?);
        trusted_urls.retain(|url| url.scope.is_trusted());

        let flow = |key: FlowKey, default: String| {
            let configured = layers.get(&format!("project.task.default.{}", key.name().to_lowercase()), text)?;
            let variable = environment.get(&format!("ASE_PROJECT_TASK_DEFAULT_{}", key.name().to_uppercase()));
            Ok::<_, ProjectError>(configured.map(|flow| flow.value).or(variable.map(str::to_owned)).unwrap_or(default))
        };
        let FlowDefaults { source, changeset, target } = FlowDefaults::default();
        let config = Self {
            id: id.unwrap_or_else(|| default("project.id", derived_id(root))),
            users: users.split(',').map(str::trim).filter(|user| !user.is_empty()).map(str::to_owned).collect(),
            lifecycle: parsed(layers, "project.task.lifecycle")?,
            id_scheme: parsed(layers, "project.task.idscheme")?,
            store_url: store
                .url
                .clone()
                .or(old_style_url)
                .unwrap_or_else(|| default(STORE_URL, "ase:./.ase/task".into())),
            store,
            relay,
            trusted_urls,
            flow_defaults: FlowDefaults {
                source: flow(FlowKey::Source, source)?,
                changeset: flow(FlowKey::Changeset, changeset)?,
                target: flow(FlowKey::Target, target)?,
            },
            telemetry: Telemetry {
                enabled: layers.get("telemetry.enabled", boolean)?.is_some_and(|enabled| enabled.value),
                prices: parsed(layers, "telemetry.prices.ai")?.value,
            },
        };
        layers.refuse_misspellings()?;
        Ok(config)
    }
}

fn endpoint(layers: &Layers, group: &str) -> Result<Endpoint, ProjectError> {
    let file = |key: &str| {
        let files = layers.all(&format!("{group}.{key}"), |path, dir| Ok(dir.join(path)))?;
        Ok::<_, ProjectError>(files.into_iter().next().map(|file| file.value))
    };
    Ok(Endpoint {
        url: layers.get(&format!("{group}.url"), text)?,
        token: layers.get(&format!("{group}.token"), text)?,
        certificate: file("crt")?,
        key: file("key")?,
    })
}

fn parsed<T: std::str::FromStr<Err = String> + Default>(
    layers: &Layers,
    key: &str,
) -> Result<Setting<T>, ProjectError> {
    Ok(layers.get(key, str::parse)?.unwrap_or_else(|| default(key, T::default())))
}

fn default<T>(key: &str, value: T) -> Setting<T> {
    Setting { value, scope: Scope::Default, origin: key.to_owned() }
}

fn text(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

fn boolean(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| format!("expected true or false, found {text:?}"))
}

/// The name of the root. Beside a link `active`, the root is one of several checkouts, so its parent's name counts too.
fn derived_id(root: &Path) -> String {
    let name = |dir: &Path| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let id = match root.parent().filter(|parent| parent.join("active").is_symlink()) {
        Some(parent) => format!("{}-{}", name(parent), name(root)),
        None => name(root),
    };
    let id = id.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c), "_");
    if id.is_empty() { "project".into() } else { id }
}
