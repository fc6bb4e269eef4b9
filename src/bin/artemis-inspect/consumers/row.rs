//! A consumer as a line of a table, or as JSON.

use serde_json::{Value, json};

use super::{
    consumer::{Consumer, Credit},
    verdict::Case,
};
use crate::{
    show,
    survey::{Announced, Evidence, Exception, Finding, Row},
};

impl Consumer {
    fn queue_name(&self) -> Option<String> {
        self.queue.as_ref().map(|name| name.to_string_lossy())
    }
}

impl Row for Consumer {
    fn heading(_: bool) -> &'static str {
        "CONSUMER\tQUEUE\tCREDIT\tDELIVERIES\tUNACKNOWLEDGED\tSTARVED"
    }

    fn name(&self) -> String {
        let queue = self.queue_name().map(|name| format!(" of {name}"));
        format!("consumer {}{}", self.id, queue.unwrap_or_default())
    }

    fn judge(&self, evidence: &Evidence<'_>) -> Finding {
        Case { consumer: self, evidence }.judge()
    }

    fn cells(&self, evidence: &Evidence<'_>, _: &Finding) -> Vec<String> {
        let case = Case { consumer: self, evidence };
        vec![
            self.id.to_string(),
            self.queue_name().unwrap_or("-".into()),
            match case.credit() {
                Credit::Bytes(balance) => balance.to_string(),
                Credit::Unlimited => "unlimited".into(),
                Credit::Unknown => "unknown".into(),
            },
            show::number(case.deliveries()),
            show::number(case.unacknowledged()),
            show::wait(case.starved(), case.starvation().is_some_and(|wait| wait.is_going_on())),
        ]
    }

    fn json(&self, evidence: &Evidence<'_>, _: &Finding) -> Value {
        let case = Case { consumer: self, evidence };
        json!({
            "consumer": self.id,
            "queue": self.queue_name(),
            "credit": if let Credit::Bytes(balance) = case.credit() { Some(balance) } else { None },
            "unlimited": case.credit() == Credit::Unlimited,
            "deliveries": case.deliveries(),
            "unacknowledged": case.unacknowledged(),
            "acknowledging": case.is_acknowledging(),
            "starved": case.starved().map(show::seconds),
        })
    }

    fn exceptions(&self) -> &[Exception] {
        self.exceptions.as_slice()
    }

    fn announced(&mut self) -> &mut Announced {
        &mut self.announced
    }
}
