package oracle;

import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.MessagePacketI;

/** Fills Artemis's packet classes with values and has Artemis encode them. */
final class Samples {
    /** A source of values for packets. */
    interface Values {
        long channel(PacketType type);

        Object field(String name, Field field);

        /** Never null. */
        String text(String name);

        <T> List<T> several(Supplier<T> item);
    }

    private Samples() { }

    /** A frame, which Artemis is checked to read back to the values that went in. */
    static byte[] frame(PacketType type, Wire wire, Values values) {
        Packet packet = wire.blank(type.code());
        packet.setChannelID(values.channel(type));
        Map<String, Field> fields = Fields.of(packet);
        fields.forEach((name, field) -> Fields.set(field, packet, values.field(name, field)));
        BetweenBrokers.makeWritable(packet, wire.version);
        Packet blank = wire.blank(type.code());
        for (String name : unsent(packet, wire.version)) {
            Fields.set(fields.get(name), packet, Fields.get(fields.get(name), blank));
        }

        byte[] frame = wire.encode(packet);
        Packet decoded = wire.decode(frame);
        if (decoded.getClass() != packet.getClass() || !Json.fields(decoded).equals(Json.fields(packet))) {
            throw new AssertionError("wrote " + Json.fields(packet) + ", read " + Json.fields(decoded));
        }
        return frame;
    }

    /** The fields that this packet's other values keep off the wire. */
    private static List<String> unsent(Packet packet, int version) {
        Map<String, Object> values = Json.fields(packet);
        if (Boolean.TRUE.equals(values.get("exit"))) {
            return List.of("pair", "last");
        } else if (Boolean.TRUE.equals(values.get("continues")) && values.containsKey("message_body_size")) {
            return List.of("message_body_size");
        } else if (values.get("handshake") instanceof Map<?, ?> handshake && (int) handshake.get("version") < 0) {
            return List.of("handshake.version");
        }
        return values.containsKey("priority") && version < 130 ? List.of("priority") : List.of();
    }

    static byte[] random(PacketType type, Wire wire, RandomValues values) {
        for (int attempt = 0; ; attempt++) {
            try {
                return frame(type, wire, values);
            } catch (NullPointerException nullInMandatoryField) {
                if (attempt == 1000) {
                    throw nullInMandatoryField;
                }
            }
        }
    }

    /**
     * The frame, then each shorter one that an older release would have written: every start of it
     * that Artemis reads to the last byte. No list of tail groups is needed, so none can be wrong.
     */
    static List<byte[]> withCuts(byte[] frame, Wire wire) {
        List<byte[]> frames = new ArrayList<>(List.of(frame));
        // A cut message still decodes, with part of itself taken for the trailer.
        if (wire.decode(frame) instanceof MessagePacketI) {
            return frames;
        }
        // Failing is slow, so cuts in front of a long string are left to frames that have none.
        int shortest = Math.max(PacketImpl.PACKET_HEADERS_SIZE, frame.length - 256);
        for (int size = frame.length - 1; size >= shortest; size--) {
            byte[] cut = Arrays.copyOf(frame, size);
            ByteBuffer.wrap(cut).putInt(size - Integer.BYTES);
            try {
                Packet packet = wire.decode(cut);
                if (packet.getPacketSize() == size
                        && BetweenBrokers.mayEndAt(packet.getType(), size - PacketImpl.PACKET_HEADERS_SIZE)) {
                    frames.add(cut);
                }
            } catch (RuntimeException midField) {
                continue;
            }
        }
        return frames;
    }

    /** A frame and what Artemis reads from it. */
    static Map<String, Object> describe(byte[] frame, Wire wire) {
        Map<String, Object> description = wire.describe(frame);
        description.put("hex", Json.value(frame));
        return description;
    }
}
