//! The bodies of large messages.

use artemis_core_codec::message::Headers;

use super::*;

fn reopen(store: &Shared) -> (Depot, Cursor) {
    open(store, CursorKind::Store, AddressSettings::new())
}

/// A durable message whose body has these chunks. The caller still holds the body.
fn large(depot: &mut Depot, chunks: &[&str]) -> (BodyId, Message) {
    let id = depot.bodies().create(true);
    let size = chunks.iter().fold(0, |_, chunk| depot.bodies().append(id, chunk.as_bytes()));
    let mut headers = Headers::default();
    headers.durable = true;
    (id, Message::new(Contents { headers, body: Body::Large { id, size } }).unwrap())
}

fn read(depot: &mut Depot, id: BodyId, offset: u64) -> Option<String> {
    depot.bodies().read(id, offset, |bytes| str::from_utf8(bytes).unwrap().into()).ok()
}

#[test]
fn a_body_is_read_from_any_offset_within_it_before_and_after_a_restart() {
    let store = Shared::default();
    let (mut depot, mut cursor) = reopen(&store);
    let [(id, message), (empty, other)] = [&["abc", "de"][..], &[]].map(|it| large(&mut depot, it));
    add(&mut cursor, &mut depot, [message, other]);
    for mut depot in [depot, reopen(&store).0] {
        let pieces = [0, 2, 3, 4].map(|offset| read(&mut depot, id, offset).unwrap());
        assert_eq!(pieces, ["abc", "c", "de", "e"]);
        assert_eq!((read(&mut depot, id, 5), read(&mut depot, empty, 0)), (None, Some("".into())));
    }
}

#[test]
fn a_body_goes_with_its_last_holder() {
    let store = Shared::default();
    let (mut depot, mut cursor) = reopen(&store);
    let (id, message) = large(&mut depot, &["abc", "de"]);
    add(&mut cursor, &mut depot, [message]);
    depot.bodies().release(id);
    assert_eq!(read(&mut depot, id, 0).unwrap(), "abc");
    cursor.clear(&mut depot).unwrap();
    depot.commit().unwrap();
    assert_eq!(store.size(), 0);
}

#[test]
fn a_restart_removes_a_body_that_no_message_has() {
    let store = Shared::default();
    let (mut depot, _) = reopen(&store);
    large(&mut depot, &["abc", "de"]);
    depot.commit().unwrap();
    assert_eq!(store.size(), 5);
    reopen(&store).0.commit().unwrap();
    assert_eq!(store.size(), 0);
}

#[test]
fn a_body_counts_toward_its_addresss_limit_unless_the_address_pages() {
    for policy in [Policy::Page, Policy::Block] {
        let address = AddressSettings::new().with_policy(policy);
        let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, address);
        let (_, message) = large(&mut depot, &[&"x".repeat(1000)]);
        let counted = match policy {
            Policy::Page => message.size(),
            _ => message.contents().headers.credit_cost() as u64 + 1000,
        };
        add(&mut cursor, &mut depot, [message]);
        assert_eq!(depot.granter.usage().bytes, counted);
    }
}
