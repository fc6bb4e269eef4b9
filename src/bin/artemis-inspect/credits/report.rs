//! Prints the rows, as tables or as JSON.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use artemis_core_codec::{ChannelId, SimpleString};
use serde_json::json;
use tabwriter::TabWriter;

use super::{
    account::Account,
    verdict::{Evidence, Finding, Verdict, judge},
};
use crate::{
    read::{Connection, Time},
    show,
};

/// A table is held in memory until its columns are aligned.
const MAX_TABLE_ROWS: usize = 500;
const MAX_ADDRESS_CHARACTERS: usize = 200;
const TIMELINE_CELLS: usize = 20;

pub struct Report<W: Write> {
    out: W,
    is_json: bool,
    table: Option<Table>,
    verdicts: BTreeSet<Verdict>,
    has_timeline: bool,
}

struct Table {
    connection: u64,
    rows: Vec<String>,
    notes: Vec<String>,
}

impl<W: Write> Report<W> {
    pub fn new(out: W, is_json: bool) -> Self {
        Self { out, is_json, table: None, verdicts: BTreeSet::new(), has_timeline: false }
    }

    pub fn row(
        &mut self,
        channel: ChannelId,
        address: &[u8],
        mut account: Account,
        evidence: &Evidence<'_>,
    ) -> io::Result<()> {
        let finding = judge(&mut account, evidence);
        let address = SimpleString::from_utf16le(address).to_string_lossy();
        if self.is_json {
            return self.json_row(channel, &address, &account, evidence, &finding);
        }

        let number = evidence.connection.number;
        if self
            .table
            .as_ref()
            .is_none_or(|table| table.connection != number || table.rows.len() > MAX_TABLE_ROWS)
        {
            self.start_table(evidence)?;
        }
        let address = shortened(&address);
        let Account { requested, granted, refused, spent, .. } = account;
        let mut row = format!("{channel}\t{address}\t{requested}\t{granted}\t{refused}\t{spent}\t");
        if let Some(period) = period(evidence) {
            for wait in [account.mean_wait(), account.longest_wait] {
                row += &wait.map_or("-".into(), show::duration);
                row.push('\t');
            }
            row += &timeline(&account, period);
            row.push('\t');
        }
        row += finding.verdict.text();
        if !evidence.is_complete {
            row += " (from part of the session)";
        }
        self.verdicts.insert(finding.verdict);
        if let Some(table) = &mut self.table {
            table.rows.push(row);
            table
                .notes
                .extend(finding.reason.map(|why| format!("Session {channel}, {address}: {why}.")));
        }
        Ok(())
    }

    fn json_row(
        &mut self,
        channel: ChannelId,
        address: &str,
        account: &Account,
        evidence: &Evidence<'_>,
        finding: &Finding,
    ) -> io::Result<()> {
        let endpoints = evidence.connection.endpoints;
        let stalls: Vec<_> =
            account.stalls.as_slice().iter().map(|span| span.map(show::seconds)).collect();
        let row = json!({
            "connection": evidence.connection.number,
            "client": endpoints.map(|ends| ends.client.to_string()),
            "broker": endpoints.map(|ends| ends.broker.to_string()),
            "channel": channel,
            "address": address,
            "requested": account.requested,
            "granted": account.granted,
            "refused": account.refused,
            "spent": account.spent,
            "unanswered": finding.unanswered,
            "mean_wait": account.mean_wait().map(show::seconds),
            "longest_wait": account.longest_wait.map(show::seconds),
            "stalls": stalls,
            "complete": evidence.is_complete,
            "verdict": finding.verdict,
            "reason": finding.reason,
        });
        show::json_line(&mut self.out, &row)
    }

    fn start_table(&mut self, evidence: &Evidence<'_>) -> io::Result<()> {
        self.end_table()?;
        let Connection { number, endpoints, .. } = evidence.connection;
        let space = if self.verdicts.is_empty() { "" } else { "\n" };
        write!(self.out, "{space}Connection {number}")?;
        if let Some(ends) = endpoints {
            write!(self.out, ": {} -> {}", ends.client, ends.broker)?;
        }
        let mut timed_columns = "";
        if let Some([start, end]) = period(evidence) {
            let (from, length) = (show::time_of_day(start), show::duration(end - start));
            write!(self.out, ", {length} from {from} UTC")?;
            timed_columns = "MEAN WAIT\tLONGEST\tTIMELINE\t";
            self.has_timeline = true;
        }
        let heading =
            format!("SESSION\tADDRESS\tREQUESTED\tGRANTED\tREFUSED\tSPENT\t{timed_columns}VERDICT");
        self.table = Some(Table { connection: *number, rows: vec![heading], notes: Vec::new() });
        writeln!(self.out)
    }

    pub fn end_table(&mut self) -> io::Result<()> {
        let Some(table) = self.table.take() else { return Ok(()) };
        let mut aligned = TabWriter::new(&mut self.out);
        table.rows.iter().chain(&table.notes).try_for_each(|line| writeln!(aligned, "{line}"))?;
        aligned.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.is_json {
            return Ok(());
        }
        self.end_table()?;
        if self.verdicts.is_empty() {
            return writeln!(
                self.out,
                "No credit packets or sends were found. A producer that is already blocked sends \
                 nothing, so start the capture before it connects."
            );
        }
        if self.has_timeline {
            writeln!(
                self.out,
                "\nAmounts are bytes. In a timeline, # is a stall and x a refusal."
            )?;
        } else {
            writeln!(
                self.out,
                "\nAmounts are bytes. Without times, a stall that has ended doesn't show."
            )?;
        }
        for verdict in self.verdicts.iter().filter(|verdict| !verdict.checks().is_empty()) {
            writeln!(self.out, "\nThe wire carries no cause. Where {}, check:", verdict.text())?;
            verdict.checks().iter().try_for_each(|check| writeln!(self.out, "  - {check}"))?;
        }
        Ok(())
    }
}

fn shortened(address: &str) -> String {
    match address.char_indices().nth(MAX_ADDRESS_CHARACTERS) {
        Some((cut, _)) => show::harmless(&address[..cut]) + "...",
        None => show::harmless(address),
    }
}

/// The time that a connection's timelines cover.
fn period(evidence: &Evidence<'_>) -> Option<[Time; 2]> {
    let start = evidence.connection.first_time?;
    Some([start, evidence.end?.max(start)])
}

fn timeline(account: &Account, [start, end]: [Time; 2]) -> String {
    let cell = |time: Time| {
        let elapsed = u128::from(time.clamp(start, end) - start);
        (elapsed * TIMELINE_CELLS as u128 / (u128::from(end - start) + 1)) as usize
    };
    let mut cells = ['.'; TIMELINE_CELLS];
    for (spans, mark) in [(&account.stalls, '#'), (&account.refusal_times, 'x')] {
        for &[from, to] in spans.as_slice() {
            cells[cell(from)..=cell(to)].fill(mark);
        }
    }
    String::from_iter(cells)
}
