//! All that a cluster, a replicated pair and a federation say decodes, and encodes to the same bytes.

use artemis_core_codec::PacketType as Type;
use interop_kit::layouts::{node, wait_for_cluster, wait_until};
use interop_kit::{Artemis, Java, Release};

use super::tap::{self, Findings, Tap};

/// The messages of one `fill`.
const BATCH: usize = 50;

/// Small files make a short sync.
const STORE: &str = "
    <journal-file-size>262144</journal-file-size>
    <journal-buffer-size>131072</journal-buffer-size>
    <addresses><address name='orders'><anycast><queue name='orders'/></anycast></address></addresses>";

const PAGING: &str = "<address-settings><address-setting match='orders'>
      <max-size-bytes>30000</max-size-bytes>
      <page-size-bytes>10000</page-size-bytes>
      <address-full-policy>PAGE</address-full-policy>
    </address-setting></address-settings>";

const REDISTRIBUTION: &str = "<address-settings><address-setting match='orders'>
      <redistribution-delay>0</redistribution-delay>
    </address-setting></address-settings>";

struct Chores(Java);

impl Chores {
    fn start() -> Self {
        Self(Java::start(Release::Newest, "jms.Chores", &[]))
    }

    fn fill(&mut self, broker: &Artemis) {
        assert_eq!(self.0.ask(&format!("fill {} orders", broker.port())), BATCH.to_string());
    }

    fn take(&mut self, broker: &Artemis, count: usize) {
        assert_eq!(
            self.0.ask(&format!("take {} orders {count}", broker.port())),
            count.to_string()
        );
    }
}

fn start_node(release: Release, own: &Tap, other: &Tap, ha_policy: &str) -> Artemis {
    let settings = if ha_policy.starts_with("<replication>") { PAGING } else { REDISTRIBUTION };
    let xml = format!(
        "{}{STORE}{settings}<ha-policy>{ha_policy}</ha-policy>",
        node(own.port, other.port)
    );
    Artemis::start_on(release, own.broker_port, &xml)
}

fn assert_found(findings: &Findings, types: &[Type], shown: &[&str]) {
    for packet_type in types {
        assert!(findings.types.contains(packet_type), "no {packet_type} in {:?}", findings.types);
    }
    for text in shown {
        assert!(findings.shown.contains(text), "the inspector doesn't show {text}");
    }
}

#[test]
fn a_cluster_that_forwards_and_scales_down() {
    let (taps, mut chores) = ([Tap::start(), Tap::start()], Chores::start());
    let scaling_down = "<primary-only><scale-down><connectors>
        <connector-ref>other</connector-ref></connectors></scale-down></primary-only>";
    let mut staying = start_node(Release::Newest, &taps[0], &taps[1], "<primary-only/>");
    let mut leaving = start_node(Release::Newest, &taps[1], &taps[0], scaling_down);
    wait_for_cluster(&mut staying, 1);
    wait_for_cluster(&mut leaving, 1);

    chores.fill(&staying);
    chores.take(&leaving, BATCH);
    chores.fill(&leaving);
    assert_eq!(leaving.manage("server stop"), "null");
    chores.take(&staying, BATCH);
    wait_until("the scale-down is announced", || taps[0].has_seen(Type::SCALEDOWN_ANNOUNCEMENT));

    assert_found(
        &tap::check("scale-down", &taps),
        &[Type::CLUSTER_CONNECT, Type::CLUSTER_CONNECT_REPLY, Type::NODE_ANNOUNCE],
        &[
            "cluster_user=\"ACTIVEMQ.CLUSTER.ADMIN.USER\"",
            "authorized=true",
            "scaled_down_node_id=",
        ],
    );
}

#[test]
fn a_cluster_that_votes_on_where_to_run_a_backup() {
    let taps = [Tap::start(), Tap::start()];
    // The backup keeps its host's connectors, so that nobody dials a port that is not this test's.
    let colocated = |asks: bool| {
        format!(
            "<replication><colocated>
               <request-backup>{asks}</request-backup>
               <backup-request-retry-interval>200</backup-request-retry-interval>
               <excludes><connector-ref>own</connector-ref><connector-ref>other</connector-ref></excludes>
               <primary/><backup/>
             </colocated></replication>"
        )
    };
    let mut host = start_node(Release::Newest, &taps[0], &taps[1], &colocated(false));
    let _asker = start_node(Release::Newest, &taps[1], &taps[0], &colocated(true));
    wait_until("a backup is granted", || taps[0].has_seen(Type::BACKUP_REQUEST_RESPONSE));
    // First, or its backup would take over.
    host.kill();

    assert_found(
        &tap::check("colocated", &taps),
        &[Type::QUORUM_VOTE, Type::QUORUM_VOTE_REPLY, Type::BACKUP_REQUEST],
        &["RequestBackupQuorumVote", "backup_available", "backup_started=true"],
    );
}

/// The names in `broker.xml` are the oldest release's, which the newest still takes.
fn replicate_and_fail_over(name: &str, release: Release) -> Findings {
    let (taps, mut chores) = ([Tap::start(), Tap::start()], Chores::start());
    let mut primary =
        start_node(release, &taps[0], &taps[1], "<replication><master/></replication>");
    chores.fill(&primary);
    let mut backup = start_node(release, &taps[1], &taps[0], "<replication><slave/></replication>");
    wait_until("the backup has all files", || primary.manage("broker isReplicaSync") == "true");

    chores.take(&primary, BATCH);
    chores.fill(&primary);
    chores.fill(&primary);
    assert_eq!(primary.manage("broker forceFailover"), "null");
    wait_until("the backup takes over", || backup.manage("server isActive") == "true");
    wait_until("it listens", || std::net::TcpStream::connect(("127.0.0.1", backup.port())).is_ok());
    chores.take(&backup, 2 * BATCH);
    tap::check(name, &taps)
}

const REPLICATED: [Type; 17] = [
    Type::BACKUP_REGISTRATION,
    Type::REPLICATION_START_FINISH_SYNC,
    Type::REPLICATION_SYNC_FILE,
    Type::REPLICATION_APPEND,
    Type::REPLICATION_APPEND_TX,
    Type::REPLICATION_DELETE,
    Type::REPLICATION_DELETE_TX,
    Type::REPLICATION_PREPARE,
    Type::REPLICATION_COMMIT_ROLLBACK,
    Type::REPLICATION_PAGE_WRITE,
    Type::REPLICATION_PAGE_EVENT,
    Type::REPLICATION_LARGE_MESSAGE_BEGIN,
    Type::REPLICATION_LARGE_MESSAGE_WRITE,
    Type::REPLICATION_LARGE_MESSAGE_END,
    Type::REPLICATION_SCHEDULED_FAILOVER,
    Type::REPLICATION_RESPONSE,
    Type::REPLICATION_RESPONSE_V2,
];

#[test]
fn a_replicated_pair_through_sync_and_failover() {
    let shown = ["finished=true", "operation=\"Add\"", "page_number=", "mode=\"FailOver\""];
    assert_found(&replicate_and_fail_over("pair", Release::Newest), &REPLICATED, &shown);
}

#[test]
fn a_replicated_pair_of_the_oldest_release() {
    assert_found(
        &replicate_and_fail_over("pair-2.11", Release::Oldest),
        &REPLICATED,
        &["finished=true"],
    );
}

#[test]
fn a_federation_that_one_broker_asks_of_another() {
    let (taps, mut chores) = ([Tap::start(), Tap::start()], Chores::start());
    // Only a JAAS login can be authorized to ask, and these brokers have none.
    let open = format!("{STORE}<security-enabled>false</security-enabled>");
    let downstream = Artemis::start_on(Release::Newest, taps[1].broker_port, &open);
    let federation = format!(
        "{STORE}<connectors>
           <connector name='own'>tcp://127.0.0.1:{}</connector>
           <connector name='other'>tcp://127.0.0.1:{}</connector>
         </connectors>
         <federations><federation name='shop' user='ada' password='secret'>
           <downstream name='link' user='ada' password='secret'>
             <static-connectors><connector-ref>other</connector-ref></static-connectors>
             <policy ref='all'/>
             <upstream-connector-ref>own</upstream-connector-ref>
           </downstream>
           <policy-set name='all'><policy ref='queues'/><policy ref='addresses'/></policy-set>
           <queue-policy name='queues' transformer-ref='stamp'>
             <include queue-match='#' address-match='orders'/>
           </queue-policy>
           <address-policy name='addresses' max-hops='1'><include address-match='news.#'/></address-policy>
           <transformer name='stamp'>
             <class-name>org.apache.activemq.artemis.core.server.transformer.AddHeadersTransformer</class-name>
             <property key='key' value='another-secret'/>
           </transformer>
         </federation></federations>",
        taps[0].port, taps[1].port
    );
    let upstream = Artemis::start_on(Release::Newest, taps[0].broker_port, &federation);
    chores.fill(&upstream);
    chores.take(&downstream, BATCH);

    assert_found(
        &tap::check("federation", &taps),
        &[Type::FEDERATION_DOWNSTREAM_CONNECT],
        &["federation_name=\"shop\"", "news.#", "AddHeadersTransformer", "upstream_connector"],
    );
}
