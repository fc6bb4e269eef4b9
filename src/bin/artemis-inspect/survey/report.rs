//! Prints the rows, as tables or as JSON.

use std::{
    collections::BTreeSet,
    fmt::Display,
    io::{self, BufWriter, Write},
};

use serde_json::{Value, json};
use tabwriter::TabWriter;

use super::{Advice, Book, Evidence, Exception, Finding, Row};
use crate::{
    read::{Connection, Time},
    show,
    terminal::Terminal,
};

/// A table is held in memory until its columns are aligned.
const MAX_TABLE_ROWS: usize = 500;
const MAX_NAME_CHARACTERS: usize = 200;

const PRESUMED: &str = "unless the capture was cut off just then, it stayed that way";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Tables,
    Json,
    /// A line on standard error for each row with a fault, and nothing else.
    Remarks,
}

pub struct Report {
    terminal: Terminal,
    out: BufWriter<Terminal>,
    form: Form,
    table: Option<Table>,
    advice: BTreeSet<Advice>,
    has_rows: bool,
    has_text: bool,
    has_times: bool,
    has_presumed: bool,
}

struct Table {
    connection: u64,
    rows: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    pub fn new(terminal: Terminal, form: Form) -> Self {
        Self {
            out: BufWriter::new(terminal.clone()),
            terminal,
            form,
            table: None,
            advice: BTreeSet::new(),
            has_rows: false,
            has_text: false,
            has_times: false,
            has_presumed: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.has_rows
    }

    pub fn row<R: Row>(&mut self, row: &R, evidence: &Evidence<'_>) -> io::Result<()> {
        let finding = row.judge(evidence);
        self.has_rows = true;
        match self.form {
            Form::Json => return show::json_line(&mut self.out, &json(row, evidence, &finding)),
            Form::Remarks if finding.verdict.is_fault() => {
                let line = summary(row, evidence, &finding);
                self.terminal
                    .complain(&format_args!("{line} `artemis-inspect consumers` has more."));
                return Ok(());
            }
            Form::Remarks => return Ok(()),
            Form::Tables => {}
        }
        self.has_presumed |= finding.is_presumed();

        let is_continued = |table: &Table| {
            table.connection == evidence.connection.number
                && table.rows.len().max(table.notes.len()) <= MAX_TABLE_ROWS
        };
        if !self.table.as_ref().is_some_and(is_continued) {
            self.start_table::<R>(evidence)?;
        }
        let cells: Vec<_> = row.cells(evidence, &finding).iter().map(|cell| tamed(cell)).collect();
        let partial = if evidence.is_complete { "" } else { " (from part of the session)" };
        let (channel, verdict) = (evidence.channel, finding.text());

        let reason = reason(&finding);
        let exceptions = row.exceptions().iter().chain(evidence.exceptions());
        self.advice.extend(exceptions.clone().filter_map(Exception::advice).chain(finding.advice));
        self.advice.extend(evidence.blemishes.is_killed.then_some(Advice::Killed));
        let others = (exceptions.map(ToString::to_string))
            .filter(|words| reason.as_ref().is_none_or(|reason| !reason.contains(words)));
        let name = tamed(&row.name());
        let note =
            |words: String| format!("Session {channel}, {name}: {}.", show::harmless(&words));
        if let Some(table) = &mut self.table {
            table.rows.push(format!("{channel}\t{}\t{verdict}{partial}", cells.join("\t")));
            table.notes.extend(reason.clone().into_iter().chain(others).map(note));
        }
        Ok(())
    }

    /// A row's state while the capture goes on. As JSON, it stays apart from the final rows.
    pub fn announce(
        &mut self,
        row: &impl Row,
        evidence: &Evidence<'_>,
        finding: &Finding,
        now: Time,
    ) -> io::Result<()> {
        if self.form == Form::Json {
            let (mut object, mut line) = (json(row, evidence, finding), Vec::new());
            object["time"] = show::seconds(now).into();
            show::json_line(&mut line, &object)?;
            self.terminal.aside(&line);
            return Ok(());
        }
        self.end_table()?;
        self.has_text = true;
        writeln!(self.out, "{} {}", show::time_of_day(now), summary(row, evidence, finding))
    }

    /// Something that befell a client which has no row.
    pub fn remark(&mut self, connection: u64, what: &dyn Display) {
        let what = show::harmless(&what.to_string());
        self.complain(&format_args!("connection {connection}: {what}"));
    }

    pub fn complain(&self, what: &dyn Display) {
        if self.form != Form::Remarks {
            self.terminal.complain(what);
        }
    }

    fn start_table<R: Row>(&mut self, evidence: &Evidence<'_>) -> io::Result<()> {
        self.end_table()?;
        let Connection { number, endpoints, .. } = evidence.connection;
        let space = if std::mem::replace(&mut self.has_text, true) { "\n" } else { "" };
        write!(self.out, "{space}Connection {number}")?;
        if let Some(ends) = endpoints {
            write!(self.out, ": {} -> {}", ends.client, ends.broker)?;
        }
        if let Some([start, end]) = evidence.period() {
            let (from, length) = (show::time_of_day(start), show::duration(end - start));
            let bound = if evidence.connection.closed.is_none() { "at least " } else { "" };
            write!(self.out, ", {bound}{length} from {from} UTC")?;
            self.has_times = true;
        }
        let heading = format!("SESSION\t{}\tVERDICT", R::heading(evidence.period().is_some()));
        self.table = Some(Table { connection: *number, rows: vec![heading], notes: Vec::new() });
        writeln!(self.out)
    }

    pub fn end_table(&mut self) -> io::Result<()> {
        let Some(table) = self.table.take() else { return Ok(()) };
        let mut aligned = TabWriter::new(&mut self.out);
        table.rows.iter().chain(&table.notes).try_for_each(|line| writeln!(aligned, "{line}"))?;
        aligned.flush()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn finish<B: Book>(mut self) -> io::Result<()> {
        if self.form != Form::Tables || self.is_empty() {
            return self.flush();
        }
        self.end_table()?;
        writeln!(self.out, "\n{}", B::legend(self.has_times))?;
        if self.has_presumed {
            writeln!(
                self.out,
                "A hung connection is silent, so a file doesn't show how long it hung. To time \
                 that, read the capture live: tcpdump -U -w - ... | artemis-inspect ... -"
            )?;
        }
        for advice in &self.advice {
            writeln!(self.out, "\nWhere {}, check:", advice.case())?;
            advice.checks().iter().try_for_each(|check| writeln!(self.out, "  - {check}"))?;
        }
        self.flush()
    }
}

fn tamed(name: &str) -> String {
    show::harmless(&show::shortened(name, MAX_NAME_CHARACTERS))
}

fn summary(row: &impl Row, evidence: &Evidence<'_>, finding: &Finding) -> String {
    let (number, channel, name) =
        (evidence.connection.number, evidence.channel, tamed(&row.name()));
    let why = reason(finding).map_or(String::new(), |why| format!(": {}", show::harmless(&why)));
    format!("connection {number}, session {channel}, {name}: {}{why}.", finding.text())
}

fn reason(finding: &Finding) -> Option<String> {
    let reason = finding.reason.as_ref()?;
    Some(if finding.is_presumed() { format!("{reason}; {PRESUMED}") } else { reason.clone() })
}

fn json(row: &impl Row, evidence: &Evidence<'_>, finding: &Finding) -> Value {
    let endpoints = evidence.connection.endpoints;
    let owner = json!({
        "connection": evidence.connection.number,
        "client": endpoints.map(|ends| ends.client.to_string()),
        "broker": endpoints.map(|ends| ends.broker.to_string()),
        "channel": evidence.channel,
    });
    let outcome = json!({
        "complete": evidence.is_complete,
        "verdict": finding.verdict,
        "reason": reason(finding),
        "certain": finding.is_certain,
        "exceptions": Vec::from_iter(row.exceptions().iter().chain(evidence.exceptions())),
    });
    let keys = |part| if let Value::Object(keys) = part { Some(keys) } else { None };
    [owner, row.json(evidence, finding), outcome].into_iter().filter_map(keys).flatten().collect()
}
