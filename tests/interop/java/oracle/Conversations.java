package oracle;

import jakarta.jms.BytesMessage;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.FutureTask;
import org.apache.activemq.artemis.api.core.ActiveMQAddressFullException;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ClientSessionFactory;
import org.apache.activemq.artemis.api.core.client.ServerLocator;
import org.apache.activemq.artemis.core.paging.PagingStore;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQMessage;
import scenario.Broker;

/** What Artemis's client says to Artemis's broker in the recordings. */
final class Conversations {
    /** One connection's worth of talk with the broker, which is reached at {@code url}. */
    interface Script {
        void run(Broker broker, String url) throws Exception;
    }

    private static final String ADDRESS = "orders";
    private static final int MESSAGES = 24;
    private static final long PATIENCE_MILLIS = 60_000;

    private Conversations() { }

    static Relay.Recording record(AddressSettings settings, Script script) throws Exception {
        try (Broker broker = new Broker(configuration -> configuration.addAddressSetting("#", settings))) {
            Relay relay = new Relay(broker.port());
            script.run(broker, relay.url());
            return relay.recording();
        }
    }

    /** Room for about half of the messages that the scripts send. */
    static AddressSettings limited(AddressFullMessagePolicy policy) {
        return new AddressSettings().setMaxSizeBytes(16 * 1024).setAddressFullMessagePolicy(policy);
    }

    /** The JMS client sends every kind of message, then receives and acknowledges them. */
    static void normal(Broker broker, String url) throws Exception {
        try (var factory = new ActiveMQConnectionFactory(url + "?minLargeMessageSize=4096&producerWindowSize=8192");
                var connection = factory.createConnection("guest", "guest-secret")) {
            Session session = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
            Queue queue = session.createQueue(ADDRESS);
            MessageProducer producer = session.createProducer(queue);
            List<Message> messages = everyKind(session);
            for (Message message : messages) {
                producer.send(message);
            }

            // A session keeps the setting that it was created with.
            factory.getServerLocator().setCompressLargeMessage(true);
            Session compressing = connection.createSession(Session.SESSION_TRANSACTED);
            compressing.createProducer(queue).send(compressing.createTextMessage("squeeze me ".repeat(1000)));
            compressing.commit();

            MessageConsumer consumer = session.createConsumer(queue);
            connection.start();
            for (int i = 0; i < messages.size() + 1; i++) {
                Message message = Objects.requireNonNull(consumer.receive(PATIENCE_MILLIS));
                if (message instanceof BytesMessage) {
                    message.getBody(byte[].class);
                }
                message.acknowledge();
            }
        }
    }

    private static List<Message> everyKind(Session session) throws Exception {
        Object[] values = {
            true, (byte) -8, (short) 1600, 32_000_000, 64_000_000_000L, 1.5f, -2.25, '\u20ac', "Z\u00fcrich",
            new byte[] {1, 2, 3}, null,
        };
        Message text = session.createTextMessage("Hello, \u4e16\u754c \ud83d\ude80");
        ClientMessage core = ((ActiveMQMessage) text).getCoreMessage();
        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        for (int i = 0; i < values.length; i++) {
            // JMS itself has no char or byte array properties.
            core.putObjectProperty("p" + i, values[i]);
            map.setObject("k" + i, values[i]);
            stream.writeObject(values[i]);
        }
        List<Message> messages = new ArrayList<>(List.of(text, map, stream, session.createObjectMessage(42)));
        for (int size : new int[] {100, 10_000}) {
            byte[] noise = new byte[size];
            new Random(size).nextBytes(noise);
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(noise);
            messages.add(bytes);
        }
        return messages;
    }

    /** A producer fills the address and stalls, until a consumer on another session drains it. */
    static void block(Broker broker, String url) throws Exception {
        try (ServerLocator locator = smallWindow(url);
                ClientSessionFactory factory = locator.createSessionFactory();
                ClientSession sending = sessionWithQueue(factory);
                ClientSession receiving = factory.createSession(true, true, 0)) {
            ClientProducer producer = sending.createProducer(ADDRESS);
            FutureTask<Void> sent = Relay.inBackground(() -> {
                for (int i = 0; i < MESSAGES; i++) {
                    producer.send(numbered(sending, i));
                }
                return null;
            });

            PagingStore store = broker.server().getPagingManager().getPageStore(SimpleString.of(ADDRESS));
            while (!store.isFull()) {
                if (sent.isDone()) {
                    throw new AssertionError("the address never filled: " + sent.get());
                }
                Thread.sleep(10);
            }
            // Lets the producer spend the credits that it still holds.
            Thread.sleep(1000);
            if (sent.isDone()) {
                throw new AssertionError("the producer never stalled: " + sent.get());
            }

            ClientConsumer consumer = receiving.createConsumer(ADDRESS);
            receiving.start();
            for (int i = 0; i < MESSAGES; i++) {
                consumer.receive(PATIENCE_MILLIS).acknowledge();
            }
            sent.get();
        }
    }

    /** A producer goes on sending to an address that is full. */
    static void fail(Broker broker, String url) throws Exception {
        try (ServerLocator locator = smallWindow(url);
                ClientSessionFactory factory = locator.createSessionFactory();
                ClientSession session = sessionWithQueue(factory)) {
            ClientProducer producer = session.createProducer(ADDRESS);
            int refused = 0;
            for (int i = 0; i < MESSAGES; i++) {
                try {
                    producer.send(numbered(session, i));
                } catch (ActiveMQAddressFullException e) {
                    refused++;
                }
            }
            if (refused == 0) {
                throw new AssertionError("the address never filled");
            }
        }
    }

    private static ServerLocator smallWindow(String url) throws Exception {
        return ActiveMQClient.createServerLocator(url).setProducerWindowSize(2048);
    }

    private static ClientSession sessionWithQueue(ClientSessionFactory factory) throws Exception {
        ClientSession session = factory.createSession();
        session.createQueue(QueueConfiguration.of(ADDRESS).setRoutingType(RoutingType.ANYCAST));
        return session;
    }

    private static ClientMessage numbered(ClientSession session, int number) {
        return session.createMessage(true).putIntProperty("number", number).writeBodyBufferBytes(new byte[300]);
    }
}
