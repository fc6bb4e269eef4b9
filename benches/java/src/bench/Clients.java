package bench;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.ChannelFutureListener;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.api.core.ICoreMessage;
import org.apache.activemq.artemis.api.core.Pair;
import org.apache.activemq.artemis.api.core.TransportConfiguration;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ServerLocator;
import org.apache.activemq.artemis.core.buffers.impl.ChannelBufferWrapper;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ClusterTopologyChangeMessage_V4;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ConnectResponseMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.CreateSessionResponseMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.NullResponseMessage_V2;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionProducerCreditsMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionQueueQueryResponseMessage_V3;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionReceiveMessage;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.SessionRequestProducerCreditsMessage;
import org.apache.activemq.artemis.core.remoting.impl.invm.InVMConnection;
import org.apache.activemq.artemis.spi.core.remoting.BufferHandler;
import org.apache.activemq.artemis.spi.core.remoting.ClientConnectionLifeCycleListener;
import org.apache.activemq.artemis.spi.core.remoting.ClientProtocolManager;
import org.apache.activemq.artemis.spi.core.remoting.Connection;
import org.apache.activemq.artemis.spi.core.remoting.Connector;
import org.apache.activemq.artemis.spi.core.remoting.ConnectorFactory;

/** Artemis's client over a stub connection, all on one thread. It loads this class by its name. */
public final class Clients implements ConnectorFactory {
    private static final int BATCH = 32;
    private static Stub stub;

    static Workload.Recipe recipe(String name) {
        return new Workload.Recipe(BATCH, () -> {
            ServerLocator locator = ActiveMQClient
                    .createServerLocatorWithoutHA(new TransportConfiguration(Clients.class.getName()))
                    .setBlockOnNonDurableSend(true)
                    .setClientFailureCheckPeriod(-1)
                    .setConnectionTTL(-1);
            ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(task -> {
                Thread thread = new Thread(task);
                thread.setDaemon(true);
                return thread;
            });
            locator.setThreadPools(Runnable::run, timer, Runnable::run);
            ClientSession session = locator.createSessionFactory().createSession(true, true, 0);
            return name.endsWith("send") ? send(session) : receive(session);
        });
    }

    private static Workload send(ClientSession session) throws Exception {
        ClientProducer producer = session.createProducer(Inputs.ascii(24));
        ICoreMessage message = Messages.sample();
        return sink -> {
            for (int i = 0; i < BATCH; i++) {
                producer.send(message);
            }
        };
    }

    private static Workload receive(ClientSession session) throws Exception {
        ClientConsumer consumer = session.createConsumer("orders");
        session.start();
        ActiveMQBuffer[] frames = new ActiveMQBuffer[BATCH];
        for (int id = 0; id < BATCH; id++) {
            ICoreMessage message = Messages.sample();
            message.setMessageID(id);
            frames[id] = stub.frame(new SessionReceiveMessage(0, message, 1), Inputs.CHANNEL);
        }
        return sink -> {
            for (ActiveMQBuffer frame : frames) {
                stub.feed(frame);
            }
            for (int i = 0; i < BATCH; i++) {
                ClientMessage message = consumer.receive();
                sink.consume(message.getObjectProperty("property5"));
                message.acknowledge();
            }
        };
    }

    @Override
    public Connector createConnector(Map<String, Object> parameters, BufferHandler handler,
            ClientConnectionLifeCycleListener listener, Executor closer, Executor pool,
            ScheduledExecutorService timer, ClientProtocolManager protocol) {
        stub = new Stub(handler, listener);
        return Wire.stub(Connector.class, (self, method, arguments) -> switch (method.getName()) {
            case "createConnection" -> (Connection) stub;
            case "isStarted", "isEquivalent" -> true;
            default -> null;
        });
    }

    @Override
    public boolean isReliable() {
        return true;
    }

    @Override
    public Map<String, Object> getDefaults() {
        return Map.of();
    }

    /** Answers each packet as it is written. */
    private static final class Stub extends InVMConnection {
        private final ActiveMQBuffer out = new ChannelBufferWrapper(PooledByteBufAllocator.DEFAULT.directBuffer(4096));
        private final Wire wire = new Wire();
        private final ActiveMQBuffer accepted = frame(new NullResponseMessage_V2(0), Inputs.CHANNEL);
        private final BufferHandler client;

        Stub(BufferHandler client, ClientConnectionLifeCycleListener listener) {
            super(0, client, listener, null);
            this.client = client;
        }

        ActiveMQBuffer frame(Packet packet, long channel) {
            ByteBuf frame = Wire.direct(wire.frame(packet));
            return new ChannelBufferWrapper(frame.setLong(Integer.BYTES + 1, channel));
        }

        void feed(ActiveMQBuffer frame) {
            frame.readerIndex(Integer.BYTES);
            client.bufferReceived(getID(), frame);
        }

        @Override
        public ActiveMQBuffer createTransportBuffer(int size) {
            out.clear();
            return out;
        }

        @Override
        public void write(ActiveMQBuffer frame, boolean flush, boolean batch, ChannelFutureListener listener) {
            switch (frame.getByte(Integer.BYTES)) {
                case PacketImpl.SESS_SEND -> {
                    long id = frame.getLong(frame.writerIndex() - Long.BYTES - Integer.BYTES);
                    accepted.setLong(accepted.writerIndex() - Long.BYTES, id);
                    feed(accepted);
                }
                case PacketImpl.SESS_PRODUCER_REQUEST_CREDITS -> {
                    var request = (SessionRequestProducerCreditsMessage) wire.decode(Wire.BROKER, frame);
                    answer(new SessionProducerCreditsMessage(request.getCredits(), request.getAddress()), Inputs.CHANNEL);
                }
                case PacketImpl.CONNECT -> answer(new ConnectResponseMessage(true, 136), 1);
                case PacketImpl.SUBSCRIBE_TOPOLOGY_V2 ->
                        answer(new ClusterTopologyChangeMessage_V4(1, "node", null, null, new Pair<>(null, null), true, 136), 0);
                case PacketImpl.CREATESESSION, PacketImpl.CREATESESSION_V2 -> answer(new CreateSessionResponseMessage(136), 1);
                case PacketImpl.SESS_CREATECONSUMER -> answer(new SessionQueueQueryResponseMessage_V3(), Inputs.CHANNEL);
                default -> { }
            }
        }

        private void answer(Packet packet, long channel) {
            packet.setChannelID(channel);
            feed(packet.encode(wire));
        }
    }
}
