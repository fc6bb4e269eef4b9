//! What a primary sends its backup, on channel 2.

use super::{declare::prelude::*, produce::no_trailer};
use crate::wire::WriteRest;

/// Nothing follows this file id when Artemis writes it, though its own reader wants the rest.
const NO_FILE: i64 = -1;

packets! {
    /// Appends a record to the backup's journal. Like all that a primary replicates, it travels on
    /// [`ChannelId::REPLICATION`].
    #[doc(alias = "ReplicationAddMessage")]
    pub struct ReplicateAppend<B> = (REPLICATION_APPEND, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal.
        journal: Journal,
        /// What the record does.
        operation: JournalOperation [below 131 as UpdateFlag],
        /// The record.
        record_id: RecordId,
        /// How `record` is laid out: one of Artemis's `JournalRecordIds`.
        record_type: i8,
        /// The record as the journal stores it.
        record: Payload<B>,
    }

    /// As [`ReplicateAppend`], within a transaction.
    #[doc(alias = "ReplicationAddTXMessage")]
    pub struct ReplicateAppendTx<B> = (REPLICATION_APPEND_TX, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal.
        journal: Journal,
        /// What the record does.
        operation: JournalOperation [below 131 as UpdateFlag],
        /// The transaction.
        transaction_id: TransactionId,
        /// The record.
        record_id: RecordId,
        /// How `record` is laid out: one of Artemis's `JournalRecordIds`.
        record_type: i8,
        /// The record as the journal stores it.
        record: Payload<B>,
    }

    /// Deletes a record from the backup's journal.
    #[doc(alias = "ReplicationDeleteMessage")]
    pub struct ReplicateDelete = (REPLICATION_DELETE, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal.
        journal: Journal,
        /// The record.
        record_id: RecordId,
    }

    /// As [`ReplicateDelete`], within a transaction.
    #[doc(alias = "ReplicationDeleteTXMessage")]
    pub struct ReplicateDeleteTx<B> = (REPLICATION_DELETE_TX, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal.
        journal: Journal,
        /// The transaction.
        transaction_id: TransactionId,
        /// The record.
        record_id: RecordId,
        /// What the journal stores with the deletion. It is often empty.
        record: Payload<B>,
    }

    /// Prepares an XA transaction in the backup's journal.
    #[doc(alias = "ReplicationPrepareMessage")]
    pub struct ReplicatePrepare<B> = (REPLICATION_PREPARE, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal.
        journal: Journal,
        /// The transaction.
        transaction_id: TransactionId,
        /// What the journal stores with it: the branch's xid.
        record: Payload<B>,
    }

    /// Ends a transaction in the backup's journal.
    #[doc(alias = "ReplicationCommitMessage")]
    pub struct ReplicateCommit = (REPLICATION_COMMIT_ROLLBACK, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal.
        journal: Journal,
        /// Whether the transaction is rolled back rather than committed.
        rollback: bool = false,
        /// The transaction.
        transaction_id: TransactionId,
    }

    /// Appends a message to one of the backup's pages.
    #[doc(alias = "ReplicationPageWriteMessage")]
    pub struct ReplicatePageWrite<B> = (REPLICATION_PAGE_WRITE, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The page.
        page_number: i64 [below 133 as i32],
        /// The message, and the address that the page belongs to.
        paged_message: PagedMessage<B> [rest no_trailer],
    }

    /// Closes or deletes one of the backup's pages.
    #[doc(alias = "ReplicationPageEventMessage")]
    pub struct ReplicatePageEvent<B> = (REPLICATION_PAGE_EVENT, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The address that the page belongs to.
        address: SimpleString<B>,
        /// The page.
        page_number: i64 [below 133 as i32],
        /// Whether the page is deleted rather than closed.
        delete: bool = false,
    }

    /// Starts a large message's file on the backup.
    #[doc(alias = "ReplicationLargeMessageBeginMessage")]
    pub struct ReplicateLargeBegin = (REPLICATION_LARGE_MESSAGE_BEGIN, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The message.
        message_id: MessageId,
    }

    /// Appends to a large message's file on the backup.
    #[doc(alias = "ReplicationLargeMessageWriteMessage")]
    pub struct ReplicateLargeWrite<B> = (REPLICATION_LARGE_MESSAGE_WRITE, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The message.
        message_id: MessageId,
        /// The next bytes of its body.
        chunk: Payload<B>,
    }

    /// Closes or deletes a large message's file on the backup.
    #[doc(alias = "ReplicationLargeMessageEndMessage")]
    pub struct ReplicateLargeEnd = (REPLICATION_LARGE_MESSAGE_END, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The message.
        message_id: MessageId,
        /// An id for the backup to record the deletion under. It travels **negated**, and is kept so
        /// here. Artemis's -1 for none is thus 1.
        pending_record_id: Option<RecordId> = Some(RecordId(1)),
        /// Whether the file is deleted rather than closed.
        delete: bool [tail 1] = false,
    }

    /// Lists the files that a new backup is about to get, or says that it has them all.
    #[doc(alias = "ReplicationStartSyncMessage")]
    pub struct SyncStep<B> = (REPLICATION_START_FINISH_SYNC, BETWEEN_BROKERS) -> REPLICATION_RESPONSE_V2 {
        /// Whether the backup has all files now.
        finished: bool = false,
        /// Whether the backup, once it has taken over, gives way to a primary that returns.
        allows_failback: bool = false,
        /// The primary's node id; empty for large messages.
        node_id: JavaString<B>,
        /// What `ids` stand for.
        kind: SyncKind [tail 1] = SyncKind::Bindings,
        /// The files, or the activation sequence.
        ids: Ids<B> [tail 1] = Ids::default(),
    }

    /// Copies part of a file to a new backup. Artemis sends its whole read buffer, so what the data
    /// doesn't fill of that follows as [`trailing`](Self::trailing) bytes.
    #[doc(alias = "ReplicationSyncFileMessage")]
    pub struct SyncFile = (REPLICATION_SYNC_FILE, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// The journal file, the page or the large message. Only after -1 may the rest be missing.
        file_id: i64,
        /// Which of those it is.
        file: FileKind<B> [tail 1 if file_id == NO_FILE] = FileKind::LargeMessage,
        /// The file's next bytes, or its end.
        data: FileData<B> [tail 1 if file_id == NO_FILE] = FileData::End,
    }

    /// The primary is stopping in good order.
    #[doc(alias = "ReplicationPrimaryIsStoppingMessage")]
    pub struct PrimaryStopping = (REPLICATION_SCHEDULED_FAILOVER, BETWEEN_BROKERS) -> REPLICATION_RESPONSE {
        /// What the backup should do.
        mode: StopMode,
    }

    /// The backup has applied the oldest packet that it hadn't answered. A failure is an
    /// [`Exception`](super::Exception) in its place. No call waits for it, so its role is not that
    /// of a response.
    #[doc(alias = "ReplicationResponseMessage")]
    pub struct ReplicationResponse = (REPLICATION_RESPONSE, BETWEEN_BROKERS) {}

    /// As [`ReplicationResponse`], for a [`SyncStep`].
    #[doc(alias = "ReplicationResponseMessageV2")]
    pub struct ReplicationResponseV2 = (REPLICATION_RESPONSE_V2, BETWEEN_BROKERS) {
        /// Whether it answers the last step.
        sync_finished: bool,
    }
}
