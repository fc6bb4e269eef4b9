package jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.apache.activemq.artemis.core.client.impl.ClientSessionFactoryInternal;
import org.apache.activemq.artemis.jms.client.ActiveMQConnection;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * A JMS application with four connections from one factory. Each line of input is a command.
 *
 * <pre>
 * ports        the port that each connection goes to
 * move COUNT   sends to the queue "orders" on two connections and receives on the others; says how many came once
 * talk         a request and its reply, a durable subscription and a large message; says what the client saw
 * </pre>
 */
public final class Crowd {
    private static final long PATIENCE_MILLIS = 60_000;

    private Crowd() { }

    /** Takes the factory's URL, and serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        try (var factory = new ActiveMQConnectionFactory(arguments[0])) {
            List<Connection> connections = new ArrayList<>();
            for (int index = 0; index < 4; index++) {
                connections.add(factory.createConnection("ada", "secret"));
                connections.get(index).setClientID("crowd-" + index);
                connections.get(index).start();
            }
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                String[] words = line.split(" ");
                System.out.println(switch (words[0]) {
                    case "ports" -> ports(connections);
                    case "move" -> move(connections, Integer.parseInt(words[1]));
                    default -> talk(connections.get(0).createSession());
                });
            }
        }
    }

    private static String ports(List<Connection> connections) {
        StringJoiner ports = new StringJoiner(" ");
        for (Connection connection : connections) {
            var factory = (ClientSessionFactoryInternal) ((ActiveMQConnection) connection).getSessionFactory();
            String address = factory.getConnection().getRemoteAddress();
            ports.add(address.substring(address.lastIndexOf(':') + 1));
        }
        return ports.toString();
    }

    private static long move(List<Connection> connections, int count) throws Exception {
        AtomicIntegerArray copies = new AtomicIntegerArray(count);
        Semaphore arrivals = new Semaphore(0);
        List<MessageProducer> producers = new ArrayList<>();
        List<Message> messages = new ArrayList<>();
        for (Connection connection : connections.subList(0, 2)) {
            Session session = connection.createSession();
            session.createConsumer(session.createQueue("orders")).setMessageListener(message -> {
                try {
                    if (((Queue) message.getJMSDestination()).getQueueName().equals("orders")) {
                        copies.incrementAndGet(message.getIntProperty("number"));
                    }
                } catch (JMSException e) {
                    throw new AssertionError(e);
                }
                arrivals.release();
            });
        }
        for (Connection connection : connections.subList(2, 4)) {
            Session session = connection.createSession();
            producers.add(session.createProducer(session.createQueue("orders")));
            messages.add(session.createMessage());
        }
        for (int number = 0; number < count; number++) {
            Message message = messages.get(number % 2);
            message.setIntProperty("number", number);
            // Each durable send waits for its reply.
            int mode = number % 101 == 0 ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
            producers.get(number % 2).send(message, mode, Message.DEFAULT_PRIORITY, 0);
        }
        int arrived = 0;
        while (arrived < count && arrivals.tryAcquire(PATIENCE_MILLIS, TimeUnit.MILLISECONDS)) {
            arrived++;
        }
        return IntStream.range(0, count).filter(number -> copies.get(number) == 1).count();
    }

    private static String talk(Session session) throws JMSException {
        MessageProducer producer = session.createProducer(null);
        Queue replies = session.createTemporaryQueue();
        BytesMessage request = session.createBytesMessage();
        request.writeBytes(new byte[2 << 20]);
        request.setJMSReplyTo(replies);
        producer.send(session.createQueue("requests"), request);

        MessageConsumer service = session.createConsumer(session.createQueue("requests::requests"));
        BytesMessage received = (BytesMessage) service.receive(PATIENCE_MILLIS);
        int size = received.getBody(byte[].class).length;
        producer.send(received.getJMSReplyTo(), session.createTextMessage("reply"));
        String reply = session.createConsumer(replies).receive(PATIENCE_MILLIS).getBody(String.class);

        Topic news = session.createTopic("news");
        session.createDurableConsumer(news, "digest").close();
        producer.send(news, session.createTextMessage("headline"));
        Message headline = session.createDurableConsumer(news, "digest").receive(PATIENCE_MILLIS);
        String topic = ((Topic) headline.getJMSDestination()).getTopicName();
        return size + " " + reply + " " + topic + " " + service.receiveNoWait();
    }
}
