package bench;

import io.netty.buffer.ByteBuf;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.api.core.ICoreMessage;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.message.impl.CoreMessage;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionReceiveContinuationMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionReceiveMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendContinuationMessage_V3;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendMessage_V3;
import org.openjdk.jmh.infra.Blackhole;

/** Ordinary and large messages. */
final class Messages {
    private static final int LARGE = 10 << 20;
    private static final int CHUNK = 100 << 10;

    private final Wire wire = new Wire();
    private final String address = Inputs.ascii(24);
    private final byte[] body;
    private final String[] keys;

    private Messages(int bodySize, int properties) {
        body = new byte[bodySize];
        Arrays.fill(body, (byte) 7);
        keys = IntStream.range(0, properties).mapToObj(index -> "property" + index).toArray(String[]::new);
    }

    static Workload.Recipe recipe(String name) {
        int bodySize = name.startsWith("large") ? LARGE : Inputs.size(name, "body", 1024);
        return new Workload.Recipe(1, () -> new Messages(bodySize, Inputs.size(name, "properties", 8)).workload(name));
    }

    /** With a body of 1 KiB and 8 properties, and not durable. */
    static ICoreMessage sample() {
        ICoreMessage message = ((SessionSendMessage) new Messages(1024, 8).build()).getMessage();
        message.setDurable(false);
        return message;
    }

    private Workload workload(String name) {
        ActiveMQBuffer frame = new ChannelBufferWrapper(Wire.direct(wire.frame(build())));
        return switch (name.split("_")[1]) {
            case "decode" -> sink -> sink.consume(wire.decode(Wire.BROKER, frame));
            case "property" -> sink -> sink.consume(message(frame).getObjectProperty("property5"));
            case "read" -> name.endsWith("all") ? readAll(frame) : readByName(frame);
            case "build" -> sink -> sink.consume(build().encode(wire));
            case "forward" -> sink -> {
                ICoreMessage message = message(frame);
                message.setMessageID(42);
                sink.consume(new SessionReceiveMessage(0, message, 1).encode(wire));
            };
            case "split" -> split();
            case "reassemble" -> reassemble();
            default -> throw new IllegalArgumentException("no workload is called " + name);
        };
    }

    private ICoreMessage message(ActiveMQBuffer frame) {
        return ((SessionSendMessage) wire.decode(Wire.BROKER, frame)).getMessage();
    }

    private CoreMessage readBody(ActiveMQBuffer frame, byte[] out, Blackhole sink) {
        CoreMessage message = (CoreMessage) message(frame);
        message.getBodyBuffer().readBytes(out);
        sink.consume(out);
        return message;
    }

    private Workload readAll(ActiveMQBuffer frame) {
        byte[] out = new byte[body.length];
        return sink -> readBody(frame, out, sink).getProperties().forEach((key, value) -> {
            sink.consume(key);
            sink.consume(value);
        });
    }

    private Workload readByName(ActiveMQBuffer frame) {
        byte[] out = new byte[body.length];
        SimpleString[] names = Arrays.stream(keys).map(SimpleString::of).toArray(SimpleString[]::new);
        return sink -> {
            CoreMessage message = readBody(frame, out, sink);
            for (SimpleString name : names) {
                sink.consume(message.getObjectProperty(name));
            }
        };
    }

    /** The message's buffer has room from the start, so that it never grows. */
    private Packet build() {
        CoreMessage message = new CoreMessage().initBuffer(body.length + 128 + 56 * keys.length);
        message.setAddress(address).setDurable(true).setType(Message.BYTES_TYPE);
        message.setTimestamp(1_767_225_600_000L).setPriority((byte) 4);
        for (int index = 0; index < keys.length; index++) {
            switch (index % 4) {
                case 0 -> message.putStringProperty(keys[index], "eu-west-1");
                case 1 -> message.putIntProperty(keys[index], index);
                case 2 -> message.putLongProperty(keys[index], index);
                default -> message.putBooleanProperty(keys[index], true);
            }
        }
        message.getBodyBuffer().writeBytes(body);
        return new SessionSendMessage_V3(message, true, null, 0);
    }

    private byte[] chunk(int at) {
        return Arrays.copyOfRange(body, at, Math.min(at + CHUNK, LARGE));
    }

    /** A chunk packet takes an array of its own, as in Artemis's producer. */
    private Workload split() {
        CoreMessage message = new CoreMessage();
        return sink -> {
            for (int at = 0; at < LARGE; at += CHUNK) {
                boolean last = at + CHUNK >= LARGE;
                sink.consume(new SessionSendContinuationMessage_V3(message, chunk(at), !last, last, LARGE, 0, null).encode(wire));
            }
        };
    }

    private Workload reassemble() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (int at = 0; at < LARGE; at += CHUNK) {
            bytes.writeBytes(wire.frame(new SessionReceiveContinuationMessage(0, chunk(at), at + CHUNK < LARGE, false)));
        }
        ByteBuf stream = Wire.direct(bytes.toByteArray());
        byte[] out = new byte[CHUNK];
        Pipeline pipeline = new Pipeline(Wire.CLIENT, packet -> {
            byte[] piece = ((SessionReceiveContinuationMessage) packet).getBody();
            System.arraycopy(piece, 0, out, 0, piece.length);
        });
        return sink -> {
            pipeline.read(stream, stream.readableBytes());
            sink.consume(out);
        };
    }
}
