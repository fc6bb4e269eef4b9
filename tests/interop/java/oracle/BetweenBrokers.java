package oracle;

import io.netty.buffer.Unpooled;
import java.util.List;
import java.util.Map;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.core.journal.EncoderPersister;
import org.apache.activemq.artemis.core.journal.EncodingSupport;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationSyncFileMessage.FileType;
import org.apache.activemq.artemis.core.replication.ReplicationManager.ADD_OPERATION_TYPE;

/**
 * The packets between brokers, where Artemis's classes differ from the crate's in more than names.
 * Several keep what they write in other fields than what they have read.
 */
final class BetweenBrokers {
    private static final int END_OF_FILE = -1;

    private BetweenBrokers() { }

    /** Makes a packet whose fields were filled as if it had been read write those same values. */
    static void makeWritable(Packet packet, int version) {
        switch (packet.getType()) {
            case PacketImpl.REPLICATION_APPEND, PacketImpl.REPLICATION_APPEND_TX -> {
                if (version < 131 && Fields.read(packet, "operation") != ADD_OPERATION_TYPE.UPDATE) {
                    Fields.write(packet, "operation", ADD_OPERATION_TYPE.ADD);
                }
                Fields.write(packet, "persister", EncoderPersister.getInstance());
                Fields.write(packet, "encodingData", encoding((byte[]) Fields.read(packet, "recordData")));
            }
            case PacketImpl.REPLICATION_DELETE_TX, PacketImpl.REPLICATION_PREPARE ->
                    Fields.write(packet, "encodingData", encoding((byte[]) Fields.read(packet, "recordData")));
            case PacketImpl.REPLICATION_PAGE_WRITE, PacketImpl.REPLICATION_PAGE_EVENT -> {
                if (version < 133) {
                    Fields.write(packet, "pageNumber", (long) (int) (long) Fields.read(packet, "pageNumber"));
                }
            }
            case PacketImpl.REPLICATION_SYNC_FILE -> {
                // Artemis can't read what it writes for this id.
                if (Fields.read(packet, "fileId").equals(-1L)) {
                    Fields.write(packet, "fileId", 0L);
                }
                byte[] data = (byte[]) Fields.read(packet, "byteArray");
                Fields.write(packet, "dataSize", data.length > 0 ? data.length : END_OF_FILE);
                Fields.write(packet, "byteBuffer", Unpooled.wrappedBuffer(data));
            }
            case PacketImpl.QUORUM_VOTE, PacketImpl.QUORUM_VOTE_REPLY -> Votes.makeWritable(packet);
            default -> { }
        }
    }

    private static EncodingSupport encoding(byte[] bytes) {
        int size = bytes.length;
        return Wire.stub(EncodingSupport.class, (self, method, arguments) -> {
            if (method.getName().equals("encode")) {
                ((ActiveMQBuffer) arguments[0]).writeBytes(bytes);
            }
            return size;
        });
    }

    /** Groups the described fields as the crate does, and gives missing ones the crate's defaults. */
    static void regroup(Packet packet, Map<String, Object> fields) {
        switch (packet.getType()) {
            case PacketImpl.REPLICATION_SYNC_FILE -> {
                Object journal = fields.remove("journal_type");
                Object address = fields.remove("page_store_name");
                fields.put("file", switch (FileType.values()[(int) fields.remove("file_type")]) {
                    case JOURNAL -> Json.object("Journal", journal);
                    case PAGE -> Json.object("Page", address);
                    case LARGE_MESSAGE -> "LargeMessage";
                });
                fields.putIfAbsent("data", "");
            }
            case PacketImpl.REPLICATION_START_FINISH_SYNC -> {
                fields.putIfAbsent("kind", 0);
                fields.putIfAbsent("ids", List.of());
            }
            case PacketImpl.REPLICATION_PAGE_WRITE -> fields.keySet().retainAll(List.of("page_number"));
            case PacketImpl.QUORUM_VOTE, PacketImpl.QUORUM_VOTE_REPLY -> {
                fields.clear();
                fields.put("vote", Votes.describe(packet));
            }
            default -> { }
        }
    }

    /** Whether some release writes a payload that stops here, given that Artemis reads one. */
    static boolean mayEndAt(byte type, int payloadSize) {
        return switch (type) {
            case PacketImpl.QUORUM_VOTE, PacketImpl.QUORUM_VOTE_REPLY -> false;
            case PacketImpl.REPLICATION_LARGE_MESSAGE_END -> payloadSize % Long.BYTES == 0;
            default -> true;
        };
    }
}
