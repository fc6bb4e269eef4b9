//! Random cuts against a model of how Artemis numbers, stores and replays.

use std::collections::VecDeque;

use artemis_core_codec::{Frame, channel::ConfirmationWindow};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::script::*;

struct Model {
    script: Script,
    window: ConfirmationWindow,
    /// Frames on the wire, which a cut loses.
    to_broker: VecDeque<Packet>,
    to_client: VecDeque<Vec<u8>>,
    /// Received, but not stored and so not counted yet. A cut doesn't stop this work.
    storing: VecDeque<Packet>,
    attached: bool,
    handled: Vec<CorrelationId>,
    expired: Vec<MessageId>,
    outcomes: Vec<(RequestId, bool)>,
}

fn is_rejected(id: CorrelationId) -> bool {
    id.0 % 3 == 0
}

impl Model {
    fn write(&mut self, packet: impl Encode) {
        let frame = self.script.encode(CHANNEL, packet);
        self.window.record(&Frame::new(&frame[..]).unwrap()).unwrap();
        self.to_client.extend(self.attached.then_some(frame));
    }

    fn receive(&mut self) {
        self.to_broker.extend(self.script.written());
        let reply: Packet = match self.to_broker.pop_front() {
            None | Some(Packet::Ping(_) | Packet::SubscribeTopologyV2(_)) => return,
            Some(Packet::PacketsConfirmed(it)) => {
                return self.window.handle_confirmed(it.command_id).unwrap();
            }
            Some(Packet::Connect(_)) => ConnectResponse::new(true).into(),
            Some(Packet::Reattach(it)) => {
                self.attached = true;
                self.window.handle_confirmed(it.last_confirmed_command_id).unwrap();
                self.to_client.push_back(self.window.unconfirmed().into());
                ReattachResponse::new(self.window.last_handled(), true).into()
            }
            Some(other) => return self.storing.push_back(other),
        };
        self.to_client.push_back(self.script.encode(ChannelId::CONTROL, reply));
    }

    fn store(&mut self) {
        let Some(packet) = self.storing.pop_front() else { return };
        if let Packet::SendMessage(send) = &packet {
            self.handled.push(send.correlation_id);
            if is_rejected(send.correlation_id) {
                let full = Exception::new(ExceptionCode::ADDRESS_FULL);
                return self.write(full.with_correlation_id(Some(send.correlation_id)));
            }
        }
        let frame = self.script.encode(CHANNEL, packet.clone());
        if let Some(confirmed) = self.window.handled(&Frame::new(&frame[..]).unwrap()) {
            self.write(confirmed);
        }
        match packet {
            Packet::SendMessage(it) => {
                self.write(NullResponse::new().with_correlation_id(Some(it.correlation_id)))
            }
            Packet::XaGetTimeout(_) => self.write(XaGetTimeoutResponse::new(300)),
            Packet::Expire(it) => self.expired.push(it.message_id),
            _ => {}
        }
    }

    fn read(&mut self) {
        let bytes = self.to_client.pop_front().unwrap_or_default();
        self.script.client.handle_input(&bytes, self.script.now);
        self.outcomes
            .extend(self.script.settled().iter().map(|(id, result)| (*id, result.is_ok())));
    }

    fn cut(&mut self) {
        self.attached = false;
        self.to_broker.clear();
        self.to_client.clear();
        self.script.client.handle_disconnect(self.script.now);
        self.script.client.reconnect(self.script.now).unwrap();
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::with_cases(400) })]

    #[test]
    fn each_message_is_handled_once_and_no_packet_is_lost(window in 1..400_u32, steps in vec(0..40, 0..400)) {
        let mut script = Script::open(130, unmetered().with_confirmation_window(Some(window)));
        let (session, now, producer) = (script.session, script.now, script.producer(to("a")));
        let mut model = Model {
            script,
            window: ConfirmationWindow::new(window as usize),
            to_broker: [].into(),
            to_client: [].into(),
            storing: [StartSession::new().into()].into(),
            attached: true,
            handled: vec![],
            expired: vec![],
            outcomes: vec![],
        };
        let (mut sent, mut expired) = (vec![], 0);
        for step in steps {
            match step {
                0 => model.cut(),
                1..4 if model.script.readiness(producer) == Readiness::Ready => {
                    sent.push(model.script.client.send(producer, &message(false), now).unwrap());
                }
                4..7 => {
                    model.script.client.one_way(session, Expire::new(ConsumerId(0), MessageId(expired))).unwrap();
                    expired += 1;
                }
                7..22 => model.receive(),
                22..28 => model.store(),
                _ => model.read(),
            }
        }
        while model.to_broker.len() + model.storing.len() + model.to_client.len() + model.script.client.output().len() > 0 {
            model.receive();
            model.store();
            model.read();
        }

        let ids = (1..=sent.len() as i64).map(CorrelationId);
        prop_assert_eq!(model.handled, Vec::from_iter(ids.clone()));
        prop_assert_eq!(model.outcomes, Vec::from_iter(sent.into_iter().zip(ids.map(|id| !is_rejected(id)))));
        // One-way packets are harmless twice, but must come.
        model.expired.sort();
        model.expired.dedup();
        prop_assert_eq!(model.expired, Vec::from_iter((0..expired).map(MessageId)));
    }
}
