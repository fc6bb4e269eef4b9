package bench;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.function.Consumer;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketDecoder;
import org.apache.activemq.artemis.core.remoting.impl.netty.ActiveMQFrameDecoder2;

/** Artemis's framing and decoding of a stream, without a socket. */
final class Pipeline {
    private final EmbeddedChannel channel;

    Pipeline(PacketDecoder decoder, Consumer<Packet> handler) {
        Wire wire = new Wire();
        channel = new EmbeddedChannel(new ActiveMQFrameDecoder2(), new SimpleChannelInboundHandler<ByteBuf>() {
            @Override
            protected void channelRead0(ChannelHandlerContext context, ByteBuf frame) {
                handler.accept(decoder.decode(new ChannelBufferWrapper(frame), wire));
            }
        });
        channel.config().setAllocator(PooledByteBufAllocator.DEFAULT);
    }

    /** Feeds the stream in reads of that size, which are slices rather than copies. */
    void read(ByteBuf stream, int readSize) {
        for (int at = stream.readerIndex(); at < stream.writerIndex(); at += readSize) {
            channel.pipeline().fireChannelRead(stream.retainedSlice(at, Math.min(readSize, stream.writerIndex() - at)));
        }
        channel.checkException();
    }
}
