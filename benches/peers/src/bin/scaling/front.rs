//! TLS in front of the broker, which has none. Its own CPU time counts for neither side.

use std::{future::pending, net::SocketAddr, sync::Arc, thread};

use anyhow::Result;
use artemis_core_client::Settings;
use tokio::{
    io::copy_bidirectional_with_sizes,
    net::{TcpListener, TcpStream},
    runtime::Builder,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring, pki_types::PrivateKeyDer},
};

pub const THREAD: &str = "front";
const BUFFER_SIZE: usize = 256 << 10;

/// Serves one connection, and gives the settings for that.
#[allow(deprecated, reason = "the client uses ring too")]
pub fn start(broker: SocketAddr) -> Result<Settings> {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key)?;

    let runtime = Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let settings: Settings = format!("tcp://{}", listener.local_addr()?).parse()?;
    let serve = async move {
        let (client, mut broker) = (listener.accept().await?.0, TcpStream::connect(broker).await?);
        client.set_nodelay(true).and(broker.set_nodelay(true))?;
        let mut client = TlsAcceptor::from(Arc::new(config)).accept(client).await?;
        copy_bidirectional_with_sizes(&mut client, &mut broker, BUFFER_SIZE, BUFFER_SIZE).await
    };
    runtime.spawn(serve);
    // A thread that has ended has no clock to read.
    thread::Builder::new().name(THREAD.into()).spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(settings.with_root_certificates(identity.cert.pem()))
}
