package oracle;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.artemis.api.core.ActiveMQAddressFullException;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ClientSessionFactory;
import org.apache.activemq.artemis.api.core.client.ServerLocator;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import scenario.Broker;

/** Has tcpdump record conversations on loopback, for testdata/captures. */
public final class Captures {
    private record Acceptor(String host, int port) {
        String url() {
            return "tcp://" + (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
        }

        String filter() {
            return "tcp and ((src host %1$s and src port %2$d) or (dst host %1$s and dst port %2$d))"
                    .formatted(host, port);
        }
    }

    /** An address of its own makes the two ends easy to tell apart. */
    private static final Acceptor USUAL = new Acceptor("127.0.0.2", 61616);
    private static final Acceptor IPV6 = new Acceptor("::1", 61617);
    private static final String ADDRESS = "orders";
    private static final int SENDS_TO_OVERFILL = 30;

    private final Path folder;
    private Process tcpdump;

    private Captures(Path folder) {
        this.folder = folder;
    }

    /** Takes the folder to write to. */
    public static void main(String[] arguments) throws Exception {
        Captures captures = new Captures(Files.createDirectories(Path.of(arguments[0])));
        AddressSettings block = Conversations.limited(AddressFullMessagePolicy.BLOCK);
        AddressSettings fail = Conversations.limited(AddressFullMessagePolicy.FAIL);
        captures.take("normal", USUAL, "EN10MB", new AddressSettings(), Conversations::normal);
        captures.take("block", USUAL, "LINUX_SLL2", block, Conversations::block);
        captures.take("fail", USUAL, "LINUX_SLL", fail, Conversations::fail);
        captures.take("blocked", USUAL, "EN10MB", block, captures::stopWhileBlocked);
        captures.take("fail-drained", IPV6, "EN10MB", fail, Captures::failThenDrain);
        captures.take("no-window", USUAL, "EN10MB", new AddressSettings(), Captures::withoutWindow);
    }

    private void take(String name, Acceptor acceptor, String link, AddressSettings settings,
            Conversations.Script script) throws Exception {
        try (Broker broker = new Broker(configuration -> configure(configuration, acceptor, settings))) {
            // This throws unless the port is ours, so that nobody else's traffic is recorded.
            broker.port();
            tcpdump = new ProcessBuilder("tcpdump", "-i", link.equals("EN10MB") ? "lo" : "any", "-y", link,
                    "--no-promiscuous-mode", "--immediate-mode", "-B", "65536", "-w", "-", acceptor.filter())
                    .redirectOutput(folder.resolve(name + ".pcap").toFile())
                    .start();
            try {
                awaitListening(tcpdump.errorReader());
                script.run(broker, acceptor.url());
            } finally {
                stopTcpdump();
            }
        }
    }

    private static void configure(Configuration configuration, Acceptor acceptor, AddressSettings settings) {
        try {
            configuration.addAddressSetting("#", settings)
                    .clearAcceptorConfigurations()
                    .addAcceptorConfiguration("core", acceptor.url() + "?protocols=CORE");
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    private static void awaitListening(BufferedReader errors) throws IOException {
        StringBuilder said = new StringBuilder();
        for (String line; (line = errors.readLine()) != null; said.append('\n').append(line)) {
            if (line.contains("listening on")) {
                return;
            }
        }
        throw new IOException("tcpdump did not start:" + said);
    }

    private void stopTcpdump() throws InterruptedException {
        // Lets the last acknowledgements pass. Unlike the process's, the handle's destroy leaves the pipes open.
        tcpdump.waitFor(1, TimeUnit.SECONDS);
        tcpdump.toHandle().destroy();
        tcpdump.waitFor();
    }

    /** A producer that doesn't wait for replies hangs, and somebody stops the capture. */
    private void stopWhileBlocked(Broker broker, String url) throws Exception {
        withSession(url, 2048, session -> {
            ClientProducer producer = session.createProducer(ADDRESS);
            FutureTask<Void> sent = Relay.inBackground(() -> {
                for (int i = 0; i < 1000; i++) {
                    send(session, producer, false);
                    Thread.sleep(5);
                }
                return null;
            });
            while (!broker.server().locateQueue(ADDRESS).getPagingStore().isFull()) {
                if (sent.isDone()) {
                    throw new AssertionError("the address never filled: " + sent.get());
                }
                Thread.sleep(10);
            }
            stopTcpdump();
        });
    }

    /** The broker refuses, and grants the same requests once a consumer has made room. */
    private static void failThenDrain(Broker broker, String url) throws Exception {
        withSession(url, 2048, session -> {
            ClientProducer producer = session.createProducer(ADDRESS);
            int accepted = 0;
            for (int i = 0; i < SENDS_TO_OVERFILL; i++) {
                try {
                    send(session, producer, true);
                    accepted++;
                } catch (ActiveMQAddressFullException expected) {
                    // Goes on asking, to be refused more than once.
                }
            }
            if (accepted == SENDS_TO_OVERFILL) {
                throw new AssertionError("the address never filled");
            }
            ClientConsumer consumer = session.createConsumer(ADDRESS);
            session.start();
            for (int i = 0; i < accepted; i++) {
                consumer.receive(60_000).acknowledge();
            }
            session.commit();
            Thread.sleep(500);
        });
    }

    /** Flow control is off at the client. */
    private static void withoutWindow(Broker broker, String url) throws Exception {
        withSession(url, -1, session -> {
            ClientProducer producer = session.createProducer(ADDRESS);
            for (int i = 0; i < 4; i++) {
                send(session, producer, true);
            }
        });
    }

    private interface Work {
        void run(ClientSession session) throws Exception;
    }

    private static void withSession(String url, int window, Work work) throws Exception {
        try (ServerLocator locator = ActiveMQClient.createServerLocator(url).setProducerWindowSize(window);
                ClientSessionFactory factory = locator.createSessionFactory();
                ClientSession session = factory.createSession()) {
            session.createQueue(QueueConfiguration.of(ADDRESS).setRoutingType(RoutingType.ANYCAST));
            work.run(session);
        }
    }

    private static void send(ClientSession session, ClientProducer producer, boolean durable) throws Exception {
        producer.send(session.createMessage(durable).writeBodyBufferBytes(new byte[300]));
    }
}
