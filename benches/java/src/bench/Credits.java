package bench;

import io.netty.buffer.ByteBuf;
import java.io.ByteArrayOutputStream;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.client.impl.ClientProducerCreditManager;
import org.apache.activemq.artemis.core.client.impl.ClientProducerCreditManagerImpl;
import org.apache.activemq.artemis.core.client.impl.ClientProducerCredits;
import org.apache.activemq.artemis.core.client.impl.ClientSessionInternal;
import org.apache.activemq.artemis.core.protocol.core.Channel;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.ActiveMQSessionContext;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionProducerCreditsMessage;
import org.apache.activemq.artemis.spi.core.remoting.SessionContext;
import org.openjdk.jmh.infra.Blackhole;

/** Credit packets and the client's manager, which is always thread-safe in Java. */
final class Credits {
    private static final int COST = 16;
    private static final int ACQUISITIONS = 1000;
    private static final int CONTENDED_ACQUISITIONS = 1_000_000;

    private final Wire wire = new Wire();
    private final SessionContext context = new ActiveMQSessionContext(
            "bench", wire, Wire.stub(Channel.class, (self, method, arguments) -> null), 136, -1);
    private final ClientProducerCreditManager manager;

    /** The session stands for a broker with room: it grants each request at once. */
    private Credits() {
        manager = new ClientProducerCreditManagerImpl(Wire.stub(ClientSessionInternal.class, (self, method, request) -> {
            grant((SimpleString) request[1], (int) request[0]);
            return null;
        }), 65_536);
    }

    private void grant(SimpleString address, int credits) {
        manager.receiveCredits(address, credits);
    }

    static Workload.Recipe recipe(String name) {
        if (name.startsWith("credit_stream")) {
            int addresses = Inputs.size(name, "addresses", 64);
            int frames = Math.max(addresses, 10_000);
            int readSize = Inputs.size(name, "reads", 64 << 10);
            return new Workload.Recipe(frames, () -> new Credits().stream(addresses, frames, readSize));
        }
        return switch (name) {
            case "acquire", "acquire_shared" -> new Workload.Recipe(ACQUISITIONS, () -> new Credits().acquire());
            case "acquire_anonymous" -> new Workload.Recipe(ACQUISITIONS, () -> new Credits().acquireAnonymous());
            case "acquire_contended" -> new Workload.Recipe(2 * CONTENDED_ACQUISITIONS, () -> new Credits().contend());
            default -> new Workload.Recipe(1, () -> codec(name));
        };
    }

    private static Workload codec(String name) {
        Wire wire = new Wire();
        Packet grant = new SessionProducerCreditsMessage(32_768, SimpleString.of(Inputs.ascii(Inputs.size(name, "code", 24))));
        ActiveMQBuffer frame = new ChannelBufferWrapper(Wire.direct(wire.frame(grant)));
        if (name.startsWith("credit_encode")) {
            return sink -> sink.consume(grant.encode(wire));
        }
        return sink -> sink.consume(wire.decode(Wire.CLIENT, frame));
    }

    private Workload stream(int count, int frames, int readSize) {
        SimpleString[] addresses = Inputs.numberedAddresses(count);
        for (SimpleString address : addresses) {
            manager.getCredits(address, false, context);
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (int index : Inputs.shuffled(frames, count)) {
            bytes.writeBytes(wire.frame(new SessionProducerCreditsMessage(1, addresses[index])));
        }
        ByteBuf stream = Wire.direct(bytes.toByteArray());
        Pipeline pipeline = new Pipeline(Wire.CLIENT, packet -> {
            if (packet.getType() == PacketImpl.SESS_PRODUCER_CREDITS) {
                SessionProducerCreditsMessage grant = (SessionProducerCreditsMessage) packet;
                manager.receiveCredits(grant.getAddress(), grant.getCredits());
            }
        });
        return sink -> pipeline.read(stream, readSize);
    }

    private ClientProducerCredits producer() {
        return manager.getCredits(SimpleString.of(Inputs.ascii(24)), false, context);
    }

    private static Void acquire(ClientProducerCredits producer, int times) throws ActiveMQException {
        for (int i = 0; i < times; i++) {
            producer.acquireCredits(COST);
        }
        return null;
    }

    private Workload acquire() {
        ClientProducerCredits producer = producer();
        return sink -> acquire(producer, ACQUISITIONS);
    }

    private Workload acquireAnonymous() {
        SimpleString[] addresses = Inputs.numberedAddresses(64);
        int[] order = Inputs.shuffled(ACQUISITIONS, addresses.length);
        return sink -> {
            for (int index : order) {
                manager.getCredits(addresses[index], true, context).acquireCredits(COST);
            }
        };
    }

    private Workload contend() {
        ClientProducerCredits producer = producer();
        ExecutorService other = Executors.newSingleThreadExecutor();
        return new Workload() {
            @Override
            public void run(Blackhole sink) throws Exception {
                Future<Void> done = other.submit(() -> acquire(producer, CONTENDED_ACQUISITIONS));
                acquire(producer, CONTENDED_ACQUISITIONS);
                done.get();
            }

            @Override
            public void finish() {
                other.shutdown();
            }
        };
    }
}
