package bench;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketDecoder;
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
            Packet packet = wire.decode(decoder, frame);
            return name.startsWith("decode")
                    ? sink -> sink.consume(wire.decode(decoder, frame))
                    : sink -> sink.consume(packet.encode(wire));
        });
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
