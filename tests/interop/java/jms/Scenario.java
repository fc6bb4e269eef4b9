package jms;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQSession;

/** One scenario's connections, destinations of its own, and the notes that make its result. */
abstract class Scenario {
    /** Only turns a hang into a failure. */
    static final long PATIENCE_MILLIS = 60_000;

    String name;
    Connection connection;
    Session session;
    Queue queue;
    Topic topic;

    private final StringJoiner notes = new StringJoiner(" ");
    private final List<ActiveMQConnectionFactory> factories = new ArrayList<>();
    private final List<Connection> connections = new ArrayList<>();
    private String url;
    private String user;
    private String password;

    /** Something that a scenario tries. */
    interface Action {
        void run() throws Exception;
    }

    void open(String scenario, String brokerUrl, String brokerUser, String brokerPassword) throws JMSException {
        name = scenario;
        url = brokerUrl;
        user = brokerUser;
        password = brokerPassword;
        connection = connect("", null);
        session = connection.createSession();
        queue = session.createQueue(name);
        topic = session.createTopic(name + ".topic");
    }

    void close() throws JMSException {
        for (Connection each : connections) {
            each.close();
        }
        factories.forEach(ActiveMQConnectionFactory::close);
    }

    String result() {
        return notes.toString();
    }

    ActiveMQConnectionFactory factory(String options) {
        factories.add(new ActiveMQConnectionFactory(url + "?" + options, user, password));
        return factories.get(factories.size() - 1);
    }

    Connection connect(String options, String clientId) throws JMSException {
        Connection opened = factory(options).createConnection();
        connections.add(opened);
        if (clientId != null) {
            opened.setClientID(clientId);
        }
        opened.start();
        return opened;
    }

    ClientSession core() {
        return ((ActiveMQSession) session).getCoreSession();
    }

    void note(Object... values) {
        for (Object value : values) {
            notes.add(String.valueOf(value));
        }
    }

    /** Notes "ok", or the exception's class. */
    void attempt(Action action) {
        try {
            action.run();
            note("ok");
        } catch (Exception e) {
            note(e.getClass().getSimpleName());
        }
    }

    void send(Destination to, String... texts) throws JMSException {
        send(session, to, texts);
    }

    static void send(Session on, Destination to, String... texts) throws JMSException {
        try (MessageProducer producer = on.createProducer(to)) {
            for (String text : texts) {
                producer.send(on.createTextMessage(text));
            }
        }
    }

    /** Sends a text with one property. */
    void sendWith(Destination to, String text, String key, Object value) throws JMSException {
        Message message = session.createTextMessage(text);
        message.setObjectProperty(key, value);
        session.createProducer(to).send(message);
    }

    /** Notes the next {@code count} messages, and returns the last. */
    Message take(MessageConsumer consumer, int count) throws JMSException {
        Message message = null;
        for (int taken = 0; taken < count; taken++) {
            message = consumer.receive(PATIENCE_MILLIS);
            if (message == null) {
                throw new JMSException("no message came");
            }
            note(show(message));
        }
        return message;
    }

    /** Notes the next {@code count} messages, then any that shouldn't be there, then a full stop. */
    void drain(MessageConsumer consumer, int count) throws JMSException {
        take(consumer, count);
        for (Message extra; (extra = consumer.receiveNoWait()) != null; ) {
            note("extra:" + show(extra));
        }
        note(".");
    }

    void drain(Destination from, int count) throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(from)) {
            drain(consumer, count);
        }
    }

    void browse(String selector) throws JMSException {
        try (QueueBrowser browser = session.createBrowser(queue, selector)) {
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
                note(show((Message) messages.nextElement()));
            }
        }
        note(".");
    }

    /** A consumer of what this scenario's queue has lost to another. */
    MessageConsumer divertedTo(String other) throws JMSException {
        return session.createConsumer(session.createQueue(other), "_AMQ_ORIG_QUEUE = '" + name + "'");
    }

    ClientSession.QueueQuery query(String queueName) throws Exception {
        return core().queueQuery(SimpleString.of(queueName));
    }

    static void await(Callable<Boolean> condition) throws Exception {
        for (long start = System.currentTimeMillis(); !condition.call(); Thread.sleep(10)) {
            if (System.currentTimeMillis() - start > PATIENCE_MILLIS) {
                throw new JMSException("the condition never held");
            }
        }
    }

    /** The text, and the delivery count if it is a redelivery. */
    static String show(Message message) throws JMSException {
        String text = message instanceof TextMessage ? message.getBody(String.class) : message.getClass().getSimpleName();
        return message.getJMSRedelivered() ? text + "x" + message.getIntProperty("JMSXDeliveryCount") : text;
    }
}
