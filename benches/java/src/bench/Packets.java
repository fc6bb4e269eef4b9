package bench;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Supplier;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.journal.EncoderPersister;
import org.apache.activemq.artemis.core.journal.impl.dataformat.ByteArrayEncoding;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketDecoder;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.QuorumVoteMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.QuorumVoteReplyMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationAddMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationAddTXMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationDeleteTXMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationPrepareMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationSyncFileMessage;
import org.apache.activemq.artemis.core.server.impl.ServerConnectVoteHandler;
import org.apache.activemq.artemis.utils.JsonLoader;

/** Every packet type, and recorded traffic. */
final class Packets {
    private static final int PREAMBLE = "ARTEMIS".length();

    private Packets() {
    }

    static Workload.Recipe recipe(String name) {
        if (name.equals("recorded_traffic")) {
            Recording recording = new Recording();
            recording.decode();
            return new Workload.Recipe(recording.frames, () -> sink -> sink.consume(recording.decode()));
        }
        return new Workload.Recipe(1, () -> {
            Wire wire = new Wire();
            ActiveMQBuffer frame = new ChannelBufferWrapper(Wire.direct(typicalFrame(name.split("_", 2)[1])));
            PacketDecoder decoder = decoderFor(wire, frame);
            Supplier<Packet> packet = writable(wire.decode(decoder, frame));
            return name.startsWith("decode")
                    ? sink -> sink.consume(wire.decode(decoder, frame))
                    : sink -> sink.consume(packet.get().encode(wire));
        });
    }

    /** A packet that writes the same values. Some between brokers can't write what they have read. */
    private static Supplier<Packet> writable(Packet read) {
        if (read instanceof ReplicationSyncFileMessage part) {
            // Writing uses this one up.
            ByteBuf data = Unpooled.unreleasableBuffer(Wire.direct(part.getData()));
            return () -> new ReplicationSyncFileMessage(
                    part.getJournalContent(), null, part.getId(), data.writerIndex(), data);
        }
        Packet packet = rebuilt(read);
        return () -> packet;
    }

    private static Packet rebuilt(Packet read) {
        EncoderPersister persister = EncoderPersister.getInstance();
        if (read instanceof ReplicationAddMessage add) {
            return new ReplicationAddMessage(false, add.getJournalID(), add.getRecord(), add.getId(),
                    add.getJournalRecordType(), persister, new ByteArrayEncoding(add.getRecordData()));
        } else if (read instanceof ReplicationAddTXMessage add) {
            return new ReplicationAddTXMessage(false, add.getJournalID(), add.getOperation(), add.getTxId(),
                    add.getId(), add.getRecordType(), persister, new ByteArrayEncoding(add.getRecordData()));
        } else if (read instanceof ReplicationDeleteTXMessage delete) {
            return new ReplicationDeleteTXMessage(delete.getJournalID(), delete.getTxId(), delete.getId(),
                    new ByteArrayEncoding(delete.getRecordData()));
        } else if (read instanceof ReplicationPrepareMessage prepare) {
            return new ReplicationPrepareMessage(
                    prepare.getJournalID(), prepare.getTxId(), new ByteArrayEncoding(prepare.getRecordData()));
        } else if (read instanceof QuorumVoteMessage request) {
            request.decode(new ServerConnectVoteHandler(null));
        } else if (read instanceof QuorumVoteReplyMessage reply) {
            reply.decodeRest(new ServerConnectVoteHandler(null));
        }
        return read;
    }

    /** The client's decoder is the shorter way, for the types that it knows. */
    private static PacketDecoder decoderFor(Wire wire, ActiveMQBuffer frame) {
        try {
            wire.decode(Wire.CLIENT, frame);
            return Wire.CLIENT;
        } catch (RuntimeException onlyForBrokers) {
            return Wire.BROKER;
        }
    }

    /** The first golden sample of a type at the newest version. */
    private static byte[] typicalFrame(String type) throws IOException {
        return Files.readAllLines(Path.of("testdata/golden.jsonl")).stream()
                .filter(line -> line.contains('"' + type + '"'))
                .map(line -> JsonLoader.readObject(new StringReader(line)))
                .filter(sample -> sample.getString("name").equals(type) && sample.getInt("version") == 136)
                .map(sample -> ByteBufUtil.decodeHexDump(sample.getString("hex")))
                .findFirst()
                .orElseThrow();
    }

    private static final class Recording {
        private final ByteBuf fromClient = load("client").skipBytes(PREAMBLE);
        private final ByteBuf fromBroker = load("broker");
        private final Pipeline broker = new Pipeline(Wire.BROKER, this::keep);
        private final Pipeline client = new Pipeline(Wire.CLIENT, this::keep);
        private Packet last;
        private int frames;

        private static ByteBuf load(String sender) {
            try {
                return Wire.direct(Files.readAllBytes(Path.of("testdata/conversations/normal." + sender + ".bin")));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        private void keep(Packet packet) {
            last = packet;
            frames++;
        }

        Packet decode() {
            broker.read(fromClient, fromClient.readableBytes());
            client.read(fromBroker, fromBroker.readableBytes());
            return last;
        }
    }
}
