package scenario;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.StringJoiner;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ServerLocator;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/**
 * A broker with a journal and one user, for the crate's client to talk to. Java's client is the
 * other end of each queue: every line of input is a command for it, and gets one line of output.
 *
 * <p>An address that starts with a policy's name, such as {@code block.a}, is full at 200 KB.
 */
// The oldest release lacks what replaces these methods.
@SuppressWarnings({"deprecation", "removal"})
public final class RemoteBroker {
    private static final String USER = "ada";
    private static final String PASSWORD = "secret";

    private RemoteBroker() { }

    /** Prints the port, and serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        try (Broker broker = new Broker(RemoteBroker::configure, new OneUser());
                ServerLocator locator = ActiveMQClient.createServerLocator("tcp://127.0.0.1:" + broker.port());
                ClientSession session =
                        locator.createSessionFactory().createSession(USER, PASSWORD, false, true, true, false, 0)) {
            session.start();
            System.out.println(broker.port());
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                System.out.println(run(broker, session, line.split(" ")));
            }
        }
        // A shared broker outlives the test that would remove its folder. Only an empty one goes.
        new File(System.getProperty("java.io.tmpdir")).delete();
    }

    private static void configure(Configuration configuration) {
        configuration.setPersistenceEnabled(true);
        for (AddressFullMessagePolicy policy : AddressFullMessagePolicy.values()) {
            AddressSettings settings = new AddressSettings().setAddressFullMessagePolicy(policy);
            settings.setMaxSizeBytes(200_000).setPageSizeBytes(50_000);
            configuration.addAddressesSetting(policy.name().toLowerCase() + ".#", settings);
        }
    }

    private static Object run(Broker broker, ClientSession session, String[] words) throws Exception {
        Queue queue = broker.server().locateQueue(SimpleString.toSimpleString(words[1]));
        return switch (words[0]) {
            case "count" -> queue.getMessageCount();
            case "paging" -> queue.getPageSubscription().isPaging();
            case "drain" -> drain(session, queue);
            case "fill" -> fill(session, words[1], Integer.parseInt(words[2]));
            default -> throw new IllegalArgumentException(words[0]);
        };
    }

    /** Empties a queue, and gives the number and the body size of each message. */
    private static String drain(ClientSession session, Queue queue) throws Exception {
        StringJoiner messages = new StringJoiner(" ");
        // Once deliveries have begun, a message can be counted twice.
        long left = queue.getMessageCount();
        try (ClientConsumer consumer = session.createConsumer(queue.getName())) {
            for (; ; left--) {
                // Paged messages take a while, and the count can lag behind what has been accepted.
                ClientMessage message = left > 0 ? consumer.receive(60_000) : consumer.receiveImmediate();
                if (message == null) {
                    return messages.toString();
                }
                byte[] body = new byte[message.getBodySize()];
                message.getBodyBuffer().readBytes(body);
                messages.add(message.getIntProperty("number") + ":" + body.length);
                message.acknowledge();
            }
        }
    }

    private static int fill(ClientSession session, String address, int count) throws Exception {
        try (ClientProducer producer = session.createProducer(address)) {
            for (int number = 0; number < count; number++) {
                ClientMessage message = session.createMessage(false).putIntProperty("number", number);
                message.getBodyBuffer().writeBytes(new byte[1000]);
                producer.send(message);
            }
        }
        session.commit();
        return count;
    }

    private static final class OneUser implements ActiveMQSecurityManager {
        @Override
        public boolean validateUser(String user, String password) {
            return USER.equals(user) && PASSWORD.equals(password);
        }

        @Override
        public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType check) {
            return validateUser(user, password);
        }
    }
}
