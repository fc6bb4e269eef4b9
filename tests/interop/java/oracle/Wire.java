package oracle;

import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.Map;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.api.core.ActiveMQBuffers;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.message.impl.CoreMessage;
import org.apache.activemq.artemis.core.persistence.impl.nullpm.NullStorageManager;
import org.apache.activemq.artemis.core.protocol.ClientPacketDecoder;
import org.apache.activemq.artemis.core.protocol.ServerPacketDecoder;
import org.apache.activemq.artemis.core.protocol.core.CoreRemotingConnection;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationPageWriteMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendLargeMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendMessage_1X;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendMessage_V2;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionSendMessage_V3;

/** Artemis's own encoders and decoders, as a connection at one protocol version uses them. */
final class Wire {
    static final int OLDEST = 122;
    static final int NEWEST = 136;

    private static final ServerPacketDecoder BROKER = new ServerPacketDecoder(new NullStorageManager());
    private static final ClientPacketDecoder CLIENT = new ClientPacketDecoder();

    final int version;
    private final CoreRemotingConnection connection;

    Wire(int version) {
        this.version = version;
        // The version gates are default methods of the interface, so they are Artemis's too.
        connection = stub(CoreRemotingConnection.class, (self, method, arguments) -> switch (method.getName()) {
            case "getChannelVersion" -> version;
            case "createTransportBuffer" -> ActiveMQBuffers.dynamicBuffer((int) arguments[0]);
            default -> InvocationHandler.invokeDefault(self, method, arguments);
        });
    }

    static <T> T stub(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    /** The bytes written to a buffer. */
    static byte[] written(ActiveMQBuffer buffer) {
        return ByteBufUtil.getBytes(buffer.byteBuf(), 0, buffer.writerIndex());
    }

    /** A buffer with no spare capacity: the decoders of messages find their trailer from its end. */
    static ActiveMQBuffer reading(byte[] bytes) {
        return new ChannelBufferWrapper(Unpooled.wrappedBuffer(bytes));
    }

    /** An unfilled packet of the class that Artemis uses for this type at this version. */
    Packet blank(byte type) {
        return switch (type) {
            case PacketImpl.SESS_SEND -> blankSend(new CoreMessage());
            case PacketImpl.SESS_SEND_LARGE -> new SessionSendLargeMessage(new CoreMessage());
            case PacketImpl.REPLICATION_PAGE_WRITE ->
                    new ReplicationPageWriteMessage(connection.isVersionUsingLongOnPageReplication(), null);
            default -> {
                try {
                    yield CLIENT.decode(type, connection);
                } catch (IllegalArgumentException onlyForBrokers) {
                    yield readFromZeros(type);
                }
            }
        };
    }

    /** The broker's decoder makes a packet only by reading one. */
    private Packet readFromZeros(byte type) {
        byte[] frame = new byte[256];
        frame[Integer.BYTES] = type;
        return decode(frame);
    }

    private Packet blankSend(CoreMessage message) {
        if (connection.isVersionBeforeAddressChange()) {
            return new SessionSendMessage_1X(message);
        } else if (connection.isVersionBeforeAsyncResponseChange()) {
            return new SessionSendMessage(message);
        } else if (connection.isBeforeProducerMetricsChanged()) {
            return new SessionSendMessage_V2(message);
        }
        return new SessionSendMessage_V3(message);
    }

    byte[] encode(Packet packet) {
        return written(packet.encode(connection));
    }

    /** Decodes a whole frame. The broker's decoder extends the client's, and reads every type. */
    Packet decode(byte[] frame) {
        ActiveMQBuffer buffer = reading(frame);
        buffer.skipBytes(Integer.BYTES);
        return BROKER.decode(buffer, connection);
    }

    /** What Artemis reads from a frame. A paged message is given as the bytes that it takes for one. */
    Map<String, Object> describe(byte[] frame) {
        Packet packet = decode(frame);
        Map<String, Object> description = Json.packet(packet, version);
        if (packet instanceof ReplicationPageWriteMessage write) {
            int page = connection.isVersionUsingLongOnPageReplication() ? Long.BYTES : Integer.BYTES;
            byte[] paged = Arrays.copyOfRange(frame, PacketImpl.PACKET_HEADERS_SIZE + page, packet.getPacketSize());
            description.put("fields", Json.object("page_number", write.getPageNumber(), "paged_message", paged));
        }
        return description;
    }
}
