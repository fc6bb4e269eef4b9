package bench;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.PooledByteBufAllocator;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.persistence.impl.nullpm.NullStorageManager;
import org.apache.activemq.artemis.core.protocol.ClientPacketDecoder;
import org.apache.activemq.artemis.core.protocol.ServerPacketDecoder;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketDecoder;
import org.apache.activemq.artemis.core.protocol.core.impl.RemotingConnectionImpl;
import org.apache.activemq.artemis.spi.core.remoting.Connection;

/** Artemis's own connection at the newest version, which encodes into one reused direct buffer. */
final class Wire extends RemotingConnectionImpl {
    static final PacketDecoder CLIENT = new ClientPacketDecoder();
    static final PacketDecoder BROKER = new ServerPacketDecoder(new NullStorageManager());

    private final ActiveMQBuffer out = new ChannelBufferWrapper(PooledByteBufAllocator.DEFAULT.directBuffer(4096));

    Wire() {
        super(CLIENT, stub(Connection.class, (self, method, arguments) -> null), 0, 0, null, null, Runnable::run);
        setChannelVersion(136);
    }

    static <T> T stub(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    /** A pooled direct buffer with no spare capacity, as Artemis's frame decoder hands on. */
    static ByteBuf direct(byte[] bytes) {
        return PooledByteBufAllocator.DEFAULT.directBuffer(bytes.length).writeBytes(bytes);
    }

    @Override
    public ActiveMQBuffer createTransportBuffer(int size) {
        out.clear();
        return out;
    }

    byte[] frame(Packet packet) {
        packet.setChannelID(Inputs.CHANNEL);
        return ByteBufUtil.getBytes(packet.encode(this).byteBuf());
    }

    /** Checks the length prefix, and decodes the frame. */
    Packet decode(PacketDecoder decoder, ActiveMQBuffer frame) {
        frame.readerIndex(0);
        if (frame.readInt() != frame.readableBytes()) {
            throw new IllegalArgumentException("not one frame");
        }
        return decoder.decode(frame, this);
    }
}
