//! The SSH agent, and which of its keys to offer a host.

use russh::keys::HashAlg;
use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::{AgentAuthError, Signer};
use tokio::net::UnixStream;

use super::config::Config;
use super::keys::{certificates_of, public_half};
use crate::error::Result;

pub struct Agent {
    client: AgentClient<UnixStream>,
    /// The keys that the configuration names come first.
    held: Vec<AgentIdentity>,
}

impl Agent {
    /// None if no agent is running.
    pub async fn open(config: &Config, binding: Option<&AgentSessionBinding>) -> Result<Option<Agent>> {
        let Some(socket) = &config.agent else { return Ok(None) };
        let Ok(mut client) = AgentClient::connect_uds(socket).await else { return Ok(None) };
        // A key that was added for certain hosts signs only in a bound session. Other agents refuse this, and work.
        if let Some(binding) = binding {
            _ = client.bind_session(binding, false).await;
        }
        let mut held = client.request_identities().await.map_err(|error| error.to_string())?;
        let configured: Vec<_> = config.identity_files.iter().filter_map(|path| public_half(path)).collect();
        let is_configured = |identity: &AgentIdentity| configured.contains(identity.public_key().key_data());
        held.retain(|identity| !config.identities_only || is_configured(identity));
        held.sort_by_key(|identity| !is_configured(identity));
        Ok(Some(Agent { client, held }))
    }

    /// With their certificates on disk, as a short-lived one is renewed there while its key stays in the agent.
    pub fn identities(&self, config: &Config) -> Vec<AgentIdentity> {
        let with_certificates = |identity: &AgentIdentity| {
            let on_disk = certificates_of(identity.public_key().key_data(), config).into_iter();
            let comment = identity.comment().to_owned();
            let certified = move |certificate| AgentIdentity::Certificate { certificate, comment: comment.clone() };
            on_disk.map(certified).chain([identity.clone()])
        };
        self.held.iter().flat_map(with_certificates).collect()
    }
}

impl Signer for Agent {
    type Error = AgentAuthError;

    /// The agent finds a key only in the form in which it holds it.
    async fn auth_sign(
        &mut self,
        offered: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, AgentAuthError> {
        let held = self.held.iter().find(|held| held.public_key().key_data() == offered.public_key().key_data());
        self.client.auth_sign(held.unwrap_or(offered), hash, data).await
    }
}
