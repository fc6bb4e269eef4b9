//! TLS with Java's own stack at the other end.

use std::{fs, path::Path, process::Command};

use artemis_core_client::{Connection, Error, Queue, Result, Settings};
use interop_kit::{Artemis, Release, free_port};

use crate::{next_broker, soon, take_text, url};

fn keytool(folder: &Path, arguments: &str) {
    let mut command = Command::new("keytool");
    command.args(arguments.split(' ')).args(["-storepass", "secret", "-noprompt"]);
    let output = command.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

async fn refusal(settings: Settings) -> Error {
    soon(Connection::open(settings)).await.unwrap_err()
}

#[tokio::test(flavor = "multi_thread")]
async fn both_ends_show_certificates_and_bad_ones_are_refused() -> Result {
    let folder = tempfile::tempdir().unwrap();
    let [client, stranger] = ["client", "127.0.0.1"]
        .map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let file = |name: &str| folder.path().join(name).display().to_string();
    fs::write(file("client.crt"), client.cert.pem()).unwrap();
    fs::write(file("client.pem"), client.cert.pem() + &client.signing_key.serialize_pem()).unwrap();
    for arguments in [
        "-genkeypair -keystore broker.p12 -keyalg EC -dname CN=broker -ext SAN=ip:127.0.0.1",
        "-exportcert -keystore broker.p12 -rfc -file broker.pem",
        "-importcert -keystore clients.p12 -file client.crt",
    ] {
        keytool(folder.path(), arguments);
    }
    let (port, keys, clients) = (free_port(), file("broker.p12"), file("clients.p12"));
    let acceptor = format!(
        "<acceptors><acceptor name='tls'>tcp://127.0.0.1:{port}?protocols=CORE;sslEnabled=true;\
         keyStorePath={keys};keyStorePassword=secret;needClientAuth=true;\
         trustStorePath={clients};trustStorePassword=secret</acceptor></acceptors>"
    );
    let mut broker = Artemis::start_on(Release::Newest, port, &acceptor);
    let anonymous =
        format!("{}&sslEnabled=true&trustStorePath={}", url(&broker), file("broker.pem"));
    let good = format!("{anonymous}&keyStorePath={}", file("client.pem"));

    let settings: Settings = good.parse()?;
    for (settings, cause) in [
        (settings.clone().with_root_certificates(stranger.cert.pem()), "invalid peer certificate"),
        (format!("{good}&sniHost=other.test").parse()?, "not valid for name"),
        (settings.clone().with_root_certificates_file(clients), "openssl pkcs12"),
        (anonymous.parse()?, "ertificate"),
        (url(&broker).parse()?, "TLS"),
    ] {
        let refusal = refusal(settings).await.to_string();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
    Connection::open(format!("{good}&enabledProtocols=TLSv1.2")).await?.close().await?;

    let connection = Connection::open(settings).await?;
    let producer = connection.producer(Queue("orders")).await?;
    let large = "tea ".repeat(500_000);
    soon(producer.send(large.as_str())).await?;
    let mut changes = connection.status();
    next_broker(&mut changes).await;
    broker.restart();
    assert!(next_broker(&mut changes).await.tls);
    assert!(take_text(&mut connection.consumer(Queue("orders")).await?).await == large);
    connection.close().await
}
