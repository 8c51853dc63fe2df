//! The least that any tool could do: log in to every host, become root, and run one script.
//!
//! `floor KEY SCRIPT ADDRESS...` trusts any host key, so it is for test hosts only.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use russh::keys::{PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{ChannelMsg, cipher, client, kex};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const AT_ONCE: usize = 64;

struct Trusting;

impl client::Handler for Trusting {
    type Error = russh::Error;

    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> std::result::Result<bool, russh::Error> {
        Ok(true)
    }
}

async fn read_host(address: String, key: Arc<PrivateKey>, script: Arc<[u8]>) -> Result<()> {
    let mut config = client::Config::default();
    config.nodelay = true;
    config.preferred.kex = vec![kex::CURVE25519].into();
    config.preferred.cipher = vec![cipher::AES_256_GCM].into();
    let mut session = client::connect(Arc::new(config), (address.as_str(), 22), Trusting).await?;
    session.authenticate_publickey("ops", PrivateKeyWithHashAlg::new(key, None)).await?;
    let mut channel = session.channel_open_session().await?;
    channel.exec(false, "sudo -n sh").await?;
    channel.data(&script[..]).await?;
    channel.eof().await?;
    while let Some(message) = channel.wait().await {
        if let ChannelMsg::ExitStatus { exit_status: 0 } = message {
            return Ok(());
        }
    }
    Err(format!("the script failed on {address}").into())
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [key, script, addresses @ ..] = &arguments[..] else { return Err("usage: floor KEY SCRIPT ADDRESS...".into()) };
    let key = Arc::new(russh::keys::load_secret_key(key, None)?);
    let script: Arc<[u8]> = std::fs::read(script)?.into();
    let reads = addresses.iter().map(|address| tokio::spawn(read_host(address.clone(), key.clone(), script.clone())));
    futures_util::stream::iter(reads).buffer_unordered(AT_ONCE).map(|joined| joined?).try_collect().await
}
