//! Surveys the producers, and the consumers too for as long as there is no producer.

use std::{fmt::Display, io};

use artemis_core_codec::{Frame, PacketType, Version};

use super::Producers;
use crate::{
    arguments::SurveyOptions,
    consumers::Consumers,
    read::{Connection, Observer, Place, Time},
    status::Status,
    survey::Survey,
    terminal::Terminal,
};

/// The consumers are an extra, and must not add much to the memory that is promised.
const MAX_CONSUMERS_WEIGHT: usize = 2 << 20;

pub struct Credits<'a> {
    producers: Survey<'a, Producers>,
    /// Whoever asks about a capture without producers still wants to know what is stuck in it.
    consumers: Option<Survey<'a, Consumers>>,
}

impl<'a> Credits<'a> {
    pub fn new(options: &'a SurveyOptions, terminal: &Terminal) -> Self {
        Self {
            producers: Survey::new(options, terminal.clone()),
            consumers: Some(Survey::aside(options, terminal.clone())),
        }
    }

    pub fn finish(self) -> io::Result<Status> {
        self.producers.finish()
    }
}

impl Observer for Credits<'_> {
    #[inline]
    fn frame(
        &mut self,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
    ) -> io::Result<()> {
        if let Some(consumers) = &mut self.consumers {
            consumers.frame(place, frame, version)?;
            let is_producing = matches!(
                frame.packet_type(),
                PacketType::SESS_PRODUCER_REQUEST_CREDITS | PacketType::SESS_SEND
            );
            if is_producing || consumers.weight() > MAX_CONSUMERS_WEIGHT {
                self.consumers = None;
            }
        }
        self.producers.frame(place, frame, version)
    }

    fn trouble(&mut self, place: Option<Place<'_>>, what: &dyn Display) -> io::Result<()> {
        self.producers.trouble(place, what)
    }

    fn end(&mut self, connection: &Connection, now: Option<Time>) -> io::Result<()> {
        if let Some(consumers) = &mut self.consumers {
            consumers.end(connection, now)?;
        }
        self.producers.end(connection, now)
    }

    fn pause(&mut self) -> io::Result<()> {
        self.producers.pause()
    }

    fn tick(&mut self, connection: &Connection, now: Time) -> io::Result<()> {
        self.producers.tick(connection, now)
    }
}
