//! The brokers that the other tests stand on are the releases that they claim to be.

use interop_kit::{Artemis, Release};

#[test]
fn each_release_keeps_a_queue_through_a_kill() {
    for (release, number) in Release::ALL.into_iter().zip(["2.57.0", "2.40.0", "2.11.0"]) {
        let mut broker = Artemis::start(release, "");
        assert_eq!(broker.manage("broker getVersion"), number);
        assert_eq!(broker.manage("broker createQueue orders orders ANYCAST"), "null");
        broker.restart();
        assert_eq!(broker.manage("queue.orders getMessageCount"), "0");
    }
}
