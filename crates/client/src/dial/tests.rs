use std::{collections::HashSet, iter};

use rcgen::{CertifiedKey, KeyPair};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{RootCertStore, ServerConfig, server::WebPkiClientVerifier},
};

use super::*;

const AS_LISTED: &str =
    "connectionLoadBalancingPolicyClassName=FirstElementConnectionLoadBalancingPolicy";

fn plain(host: &str) -> Endpoint {
    Endpoint::new(host, 61616, false)
}

/// A route on a clock of its own, where every attempt fails at once.
struct Trial {
    route: Route,
    start: Instant,
    now: Instant,
}

impl Trial {
    fn new(url: &str) -> Self {
        let now = Instant::now();
        Self { route: Route::new(&url.parse().unwrap()), start: now, now }
    }

    /// Connected to the first broker for some time, with `backup` and `others` in the topology.
    fn connected(url: &str, backup: Option<&str>, others: &[&str]) -> Self {
        let mut trial = Self::new(url);
        let primary = trial.next().map(|(host, _)| plain(&host));
        let other_primaries = others.iter().copied().map(plain).collect();
        let backup = backup.map(plain);
        trial.route.learn(Known { primary, backup, other_primaries, other_backups: Vec::new() });
        trial.establish();
        trial
    }

    fn establish(&mut self) {
        self.route.established(self.now);
        self.now += Duration::from_secs(60);
        self.start = self.now;
    }

    fn show(&mut self, attempts: usize) -> String {
        let all: Vec<_> = self.take(attempts).map(|(host, at)| format!("{host}@{at}")).collect();
        all.join(" ")
    }
}

impl Iterator for Trial {
    type Item = (String, u128);

    fn next(&mut self) -> Option<Self::Item> {
        let broker;
        (broker, self.now) = self.route.next(self.now)?;
        Some((broker.host, (self.now - self.start).as_millis()))
    }
}

#[test]
fn the_first_connection_tries_each_broker_as_often_as_asked() {
    assert_eq!(Trial::new(&format!("(a,b)?{AS_LISTED}")).show(9), "a@0 b@0");
    let url = format!("(a,b)?{AS_LISTED}&initialConnectAttempts=3&retryInterval=500");
    assert_eq!(Trial::new(&url).show(9), "a@0 b@0 a@500 b@500 a@1000 b@1000");
}

#[test]
fn reconnecting_starts_at_once_and_backs_off_for_ever() {
    let mut trial = Trial::connected("lone", None, &[]);
    let expected = "lone@0 lone@100 lone@300 lone@700 lone@1500 lone@3100 lone@5100";
    assert_eq!(trial.show(7), expected);
    assert_eq!(trial.nth(9_999).unwrap().1, 5100 + 10_000 * 2000);
    trial.establish();
    assert_eq!(trial.show(2), "lone@0 lone@100");
}

#[test]
fn other_nodes_wait_until_the_own_pair_has_had_its_time() {
    let url = format!("(c,d)?{AS_LISTED}");
    let mut pair = Trial::connected(&url, Some("backup"), &["d", "e"]);
    assert_eq!(pair.show(4), "c@0 backup@0 c@100 backup@100");
    assert_eq!(pair.find(|(host, _)| host == "d").unwrap().1, 31_100);
    assert_eq!(pair.show(2), "e@31100 c@33100");
    assert_eq!(Trial::connected(&url, None, &["d"]).find(|it| it.0 == "d").unwrap().1, 5100);
}

#[test]
fn attempts_are_counted_as_in_java() {
    let show = |query| {
        let url = format!("f?{AS_LISTED}&{query}");
        Trial::connected(&url, None, &["g"]).show(9)
    };
    assert_eq!(show("reconnectAttempts=0"), "");
    assert_eq!(show("reconnectAttempts=2"), "f@0 f@100");
    assert_eq!(show("reconnectAttempts=1&failoverAttempts=2"), "f@0 f@100 g@100 f@300 g@300");
    assert!(!show("failoverAttempts=0&retryInterval=9000").contains('g'));
}

#[test]
fn connections_take_turns_over_listed_and_learned_nodes() {
    let firsts = |url: &str| -> HashSet<_> {
        let mut all: Vec<_> = iter::repeat_with(|| Trial::new(url)).take(3).collect();
        all.iter_mut().map(|trial| trial.next().unwrap().0).collect()
    };
    assert_eq!(firsts("(h,i,j)").len(), 3);
    let _open = Trial::connected("k", None, &["l", "m"]);
    assert_eq!(firsts("k").len(), 3);
    assert_eq!(firsts("k?useTopologyForLoadBalancing=false").len(), 1);
}

#[test]
fn a_dead_target_leads_back_to_the_router_but_not_for_ever() {
    let mut trial = Trial::new("router?reconnectAttempts=0");
    assert_eq!(trial.show(1), "router@0");
    trial.route.redirect(plain("dead")).unwrap();
    assert_eq!(trial.show(2), "dead@0 router@0");
    let followed = iter::from_fn(|| trial.route.redirect(plain("dead")).ok().and(trial.nth(1)));
    assert_eq!(followed.count(), 9);
    assert_eq!(trial.next(), None);
}

#[test]
fn a_routed_connection_goes_back_to_its_target_and_then_to_the_router() {
    let mut trial = Trial::new("door");
    trial.next();
    trial.route.redirect(plain("n")).unwrap();
    trial.next();
    let other_primaries = vec![plain("door"), plain("o")];
    trial.route.learn(Known { primary: Some(plain("n")), other_primaries, ..Known::default() });
    trial.establish();
    assert_eq!(trial.show(3), "n@0 door@0 n@100");
    assert_eq!(Trial::new("door").show(9), "door@0");
}

#[test]
fn tls_never_gives_way_to_plain() {
    let mut trial = Trial::connected("p?sslEnabled=true", Some("backup"), &["q"]);
    assert_eq!(trial.route.redirect(plain("r")), Err(Declined::Plain));
    assert!(trial.route.next(trial.now).unwrap().0.tls);
    assert!(trial.take(100).all(|(host, _)| host == "p"));
}

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[tokio::test]
async fn a_broker_that_opens_no_session_counts_as_failed() {
    // Bound but not listening, so it refuses, and nobody else can take its port.
    let refusing = tokio::net::TcpSocket::new_v4().unwrap();
    refusing.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (dead, (_listener, port)) = (refusing.local_addr().unwrap(), listen().await);
    let url = format!("({dead},localhost:{port})?{AS_LISTED}");
    let mut dialler = Dialler::new(&url.parse().unwrap());

    let names = dialler.dial().await.unwrap().names;
    assert_eq!(names, ["localhost", "127.0.0.1"].map(|host| Endpoint::new(host, port, false)));
    let error = dialler.dial().await.unwrap_err();
    assert_eq!(error.failures().next().unwrap().1.kind(), io::ErrorKind::ConnectionRefused);
    assert!(error.to_string().contains("it opened no session"));
}

#[tokio::test]
async fn a_handshake_that_is_never_answered_times_out() {
    let (_listener, port) = listen().await;
    let settings: Settings = format!("127.0.0.1:{port}?connect-timeout-millis=50").parse().unwrap();
    let settings = settings.with_root_certificates(certificate("any").cert.pem());
    assert!(refusal(&settings).await.ends_with("timed out"));
}

fn certificate(name: &str) -> CertifiedKey<KeyPair> {
    rcgen::generate_simple_self_signed([name.to_owned()]).unwrap()
}

/// Greets each client that shows `client`'s certificate.
async fn serve_tls(own: &CertifiedKey<KeyPair>, client: &CertifiedKey<KeyPair>) -> u16 {
    let mut roots = RootCertStore::empty();
    roots.add(client.cert.der().clone()).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), tls::provider());
    let config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![own.cert.der().clone()], key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let (listener, port) = listen().await;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            if let Ok(mut stream) = acceptor.accept(socket).await {
                stream.write_u8(7).await.unwrap();
            }
        }
    });
    port
}

async fn refusal(settings: &Settings) -> String {
    Dialler::new(settings).dial().await.unwrap_err().to_string()
}

#[tokio::test]
async fn tls_verifies_the_broker_and_shows_the_clients_certificate() {
    let (broker, client) = (certificate("broker.test"), certificate("client"));
    let port = serve_tls(&broker, &client).await;
    let folder = tempfile::tempdir().unwrap();
    let [roots, keys] = ["roots.pem", "keys.pem"].map(|name| folder.path().join(name));
    let as_notepad_saves_it = format!("\u{feff}{}", broker.cert.pem().replace('\n', "\r\n"));
    std::fs::write(&roots, as_notepad_saves_it).unwrap();
    std::fs::write(&keys, client.signing_key.serialize_pem() + &client.cert.pem()).unwrap();
    let url = format!(
        "tcp://127.0.0.1:{port}?sslEnabled=true&initialConnectAttempts=-1\
         &trustStorePath={}&keyStorePath={}",
        roots.display(),
        keys.display()
    );

    let good: Settings = format!("{url}&sniHost=broker.test").parse().unwrap();
    assert_eq!(Dialler::new(&good).dial().await.unwrap().stream.read_u8().await.unwrap(), 7);
    assert!(refusal(&url.parse().unwrap()).await.contains("not valid for name"));
    let stranger = good.with_root_certificates(certificate("broker.test").cert.pem());
    assert!(refusal(&stranger).await.contains("invalid peer certificate"));
}

#[tokio::test]
async fn a_store_that_cannot_be_used_says_why() {
    let (_listener, port) = listen().await;
    let settings: Settings = format!("127.0.0.1:{port}").parse().unwrap();
    let with_roots = |roots: &[u8]| settings.clone().with_root_certificates(roots);
    let (one, other) = (certificate("one").cert.pem(), certificate("other").signing_key);
    let with_key = |key: &str| with_roots(one.as_bytes()).with_client_certificate(&*one, key);
    for (settings, hint) in [
        (with_roots(b"\xfe\xed\xfe\xed\0\0\0\x02"), "keytool -importkeystore"),
        (with_roots(b"\x30\x82\x04\x01\x02\x01\x03"), "openssl pkcs12"),
        (with_roots(b""), "BEGIN CERTIFICATE"),
        (settings.clone().with_root_certificates_file("missing.pem"), "\"missing.pem\" can't be"),
        (with_key(&one), "no private key"),
        (with_key(&other.serialize_pem()), "no key for the certificate"),
    ] {
        let refusal = refusal(&settings).await;
        assert!(refusal.contains(hint), "{refusal}");
    }
}
