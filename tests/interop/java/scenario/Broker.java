package scenario;

import io.netty.channel.group.ChannelGroup;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyAcceptor;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;
import org.apache.activemq.artemis.utils.FileUtil;

/**
 * An embedded broker on a free loopback port, with its files in a temporary folder.
 *
 * <p>Like all of this package, it is compiled against both the oldest and the newest Artemis.
 */
public final class Broker implements AutoCloseable {
    private static final String ACCEPTOR = "core";

    private final Path folder;
    private final ActiveMQServer server;

    /** Starts a broker without persistence or security, unless {@code configure} says otherwise. */
    public Broker(Consumer<Configuration> configure) throws Exception {
        this(configure, null);
    }

    /** Starts a broker that asks {@code security} about every user, if it is not null. */
    public Broker(Consumer<Configuration> configure, ActiveMQSecurityManager security) throws Exception {
        folder = Files.createTempDirectory("artemis-interop");
        Configuration configuration = new ConfigurationImpl()
                .setPersistenceEnabled(false)
                .setSecurityEnabled(security != null)
                .setJMXManagementEnabled(false)
                .setJournalType(JournalType.NIO)
                .setJournalDatasync(false)
                // A nearly full disk on the test machine would otherwise block every producer.
                .setMaxDiskUsage(-1)
                .addAcceptorConfiguration(ACCEPTOR, "tcp://127.0.0.1:0?protocols=CORE");
        configuration.setBrokerInstance(folder.toFile());
        configure.accept(configuration);
        server = ActiveMQServers.newActiveMQServer(
                configuration, null, security, configuration.isPersistenceEnabled());
        server.start();
    }

    /** The broker itself, to create queues or look at them. */
    public ActiveMQServer server() {
        return server;
    }

    /** The port that the system chose. The oldest release has no getter for it. */
    public int port() throws ReflectiveOperationException {
        Field listeners = NettyAcceptor.class.getDeclaredField("serverChannelGroup");
        listeners.setAccessible(true);
        ChannelGroup group = (ChannelGroup) listeners.get(server.getRemotingService().getAcceptor(ACCEPTOR));
        return ((InetSocketAddress) group.iterator().next().localAddress()).getPort();
    }

    @Override
    public void close() throws IOException {
        try {
            server.stop();
        } catch (Exception e) {
            throw new IOException("the broker did not stop", e);
        } finally {
            FileUtil.deleteDirectory(folder.toFile());
        }
    }

    /** Prints the release and the port of a default broker, and serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        try (Broker broker = new Broker(configuration -> { })) {
            System.out.println(broker.server().getVersion().getFullVersion());
            System.out.println(broker.port());
            System.in.readAllBytes();
        }
    }
}
