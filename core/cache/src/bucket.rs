//! Opens an S3 bucket as the environment says, by the conventions of Amazon's own tools.
//!
//! Without credentials, requests are anonymous: the library would ask a cloud's metadata address, which nobody has named.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use configparser::ini::Ini;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use object_store::{ClientConfigKey, CredentialProvider, RetryConfig};
use serde::Deserialize;

use crate::shared_error::{Result, SharedError, unusable};

/// A container's agent renews its keys many minutes before they expire.
const CONTAINER_KEYS_LIFETIME: Duration = Duration::from_secs(60);
const KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// An empty one counts as unset, as a CI leaves a secret that it withholds.
type Variables = BTreeMap<String, String>;

fn variables() -> Variables {
    let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, value)| name.starts_with("AWS_") && !value.trim().is_empty()).collect()
}

/// Adds what the profile says, where no variable does.
fn add_profile(profile: &str, variables: &mut Variables) -> Result<()> {
    let config_section = if profile == "default" { profile.into() } else { format!("profile {profile}") };
    let mut found = None::<BTreeMap<String, Option<String>>>;
    let files =
        [("AWS_CONFIG_FILE", "config", &*config_section), ("AWS_SHARED_CREDENTIALS_FILE", "credentials", profile)];
    for (variable, name, section) in files {
        let usual = || Some(std::env::home_dir()?.join(".aws").join(name));
        let Some(path) = variables.get(variable).map(PathBuf::from).or_else(usual).filter(|it| it.exists()) else {
            continue;
        };
        let mut sections = Ini::new_cs().load(&path).map_err(|it| unusable(format!("{}: {it}", path.display())))?;
        if let Some(fields) = sections.remove(section) {
            found.get_or_insert_default().extend(fields);
        }
    }
    let fields = found.ok_or_else(|| SharedError::UnknownProfile(profile.into()))?;
    let has_keys = variables.contains_key(KEYS[0]);
    let keys = KEYS.into_iter().filter(|_| !has_keys).map(|variable| (variable, variable.to_lowercase()));
    let places = [("AWS_DEFAULT_REGION", "region".into()), ("AWS_ENDPOINT", "endpoint_url".into())];
    for (variable, field) in keys.chain(places) {
        if let Some(Some(value)) = fields.get(&field) {
            variables.entry(variable.into()).or_insert(value.clone());
        }
    }
    if variables.contains_key(KEYS[0]) { Ok(()) } else { Err(SharedError::ProfileWithoutKeys(profile.into())) }
}

/// The library asks a container's agent only with a token from a file.
#[derive(Debug)]
struct ContainerAgent {
    url: String,
    token: Option<String>,
    last: tokio::sync::Mutex<Option<(Instant, Arc<AwsCredential>)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ContainerKeys {
    access_key_id: String,
    secret_access_key: String,
    token: Option<String>,
}

impl ContainerAgent {
    async fn ask(&self) -> Result<AwsCredential, Box<dyn std::error::Error + Send + Sync>> {
        let mut client = reqwest::Client::builder().no_proxy();
        if self.url.starts_with("http://") {
            client = client.tls_certs_only([]);
        }
        let mut request = client.build()?.get(&self.url);
        if let Some(token) = &self.token {
            request = request.header("Authorization", token);
        }
        let keys: ContainerKeys = serde_json::from_slice(&request.send().await?.error_for_status()?.bytes().await?)?;
        Ok(AwsCredential { key_id: keys.access_key_id, secret_key: keys.secret_access_key, token: keys.token })
    }
}

#[async_trait::async_trait]
impl CredentialProvider for ContainerAgent {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut last = self.last.lock().await;
        if let Some((_, keys)) = last.as_ref().filter(|(since, _)| since.elapsed() < CONTAINER_KEYS_LIFETIME) {
            return Ok(keys.clone());
        }
        let keys = self.ask().await.map_err(|source| object_store::Error::Generic { store: "S3", source })?;
        Ok(last.insert((Instant::now(), Arc::new(keys))).1.clone())
    }
}

pub(crate) fn open(name: &str, timeout: Duration) -> Result<AmazonS3> {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but aws-lc takes minutes to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut variables = variables();
    if let Some(profile) = variables.get("AWS_PROFILE").cloned() {
        add_profile(&profile, &mut variables)?;
    }
    let mut builder = AmazonS3Builder::new();
    // In this order AWS_REGION wins over AWS_DEFAULT_REGION, and AWS_ENDPOINT_URL over AWS_ENDPOINT.
    for (key, value) in variables.iter().filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value))) {
        builder = builder.with_config(key, value);
    }
    let value = |key: Key| builder.get_config_value(&key);
    let has_all = |keys: &[Key]| keys.iter().all(|&key| value(key).is_some());
    let has_any = |keys: &[Key]| keys.iter().any(|&key| value(key).is_some());
    let has_web_identity = has_all(&[Key::WebIdentityTokenFile, Key::RoleArn]);
    let has_credentials = has_web_identity
        || has_all(&[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile])
        || has_any(&[Key::AccessKeyId, Key::SecretAccessKey, Key::ContainerCredentialsRelativeUri]);
    let agent = value(Key::ContainerCredentialsFullUri).filter(|_| !has_credentials);
    let is_anonymous = !has_credentials && agent.is_none() && !has_all(&[Key::MetadataEndpoint]);
    let is_plain = value(Key::S3Endpoint).or(value(Key::Endpoint)).is_some_and(|url| url.starts_with("http://"));
    if is_anonymous {
        builder = builder.with_skip_signature(true);
    }
    if let Some(url) = agent {
        let token = variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN").cloned();
        builder = builder.with_credentials(Arc::new(ContainerAgent { url, token, last: Default::default() }));
    }
    // A machine without certificates could not so much as make a client. A web identity is exchanged over TLS.
    if is_plain && !has_web_identity {
        builder = builder.with_config(Key::Client(ClientConfigKey::NoSystemCertificates), "true");
    }
    let retry = RetryConfig { max_retries: 2, retry_timeout: timeout, ..RetryConfig::default() };
    let builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), "1day");
    Ok(builder.with_bucket_name(name).with_allow_http(is_plain).with_retry(retry).build()?)
}
