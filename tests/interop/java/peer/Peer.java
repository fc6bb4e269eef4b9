package peer;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Locale;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * A Jakarta JMS application. Each line of input is a JSON object with the action under {@code do} and
 * its destination under {@code at}, and is answered with one. {@link Descriptions} has their messages.
 */
public final class Peer {
    private static final long PATIENCE = 120_000;

    private final Session session;
    private final JsonObject order;
    private final Destination destination;

    private Peer(Session session, JsonObject order) {
        this.session = session;
        this.order = order;
        destination = Descriptions.destination(order.get("at"));
    }

    /** Takes the broker's URL, to which an order may add {@code parameters}. */
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        Gson gson = new Gson();
        for (String line; (line = input.readLine()) != null; ) {
            JsonObject order = gson.fromJson(line, JsonObject.class);
            String url = arguments[0] + (order.has("parameters") ? "&" + order.get("parameters").getAsString() : "");
            JsonObject answer = new JsonObject();
            try (var factory = new ActiveMQConnectionFactory(url);
                    Connection connection = factory.createConnection()) {
                connection.start();
                answer = new Peer(connection.createSession(), order).obey();
            } catch (JMSException e) {
                answer.addProperty("error", e.toString());
            }
            output.println(gson.toJson(answer));
        }
    }

    private JsonObject obey() throws JMSException {
        return switch (text("do")) {
            case "send" -> Descriptions.headers(send(Descriptions.build(session, order.getAsJsonObject("message"))));
            case "receive" -> Descriptions.describe(take(consumer()));
            case "subscribe" -> {
                consumer().close();
                yield new JsonObject();
            }
            case "request" -> request();
            case "reply" -> reply();
            default -> throw new IllegalArgumentException(order.toString());
        };
    }

    private String text(String key) {
        return order.has(key) ? order.get(key).getAsString() : null;
    }

    private Message send(Message message) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (var field : order.getAsJsonObject("message").entrySet()) {
            var value = field.getValue();
            switch (field.getKey()) {
                case "priority" -> producer.setPriority(value.getAsInt());
                case "time_to_live" -> producer.setTimeToLive(value.getAsLong());
                case "delay" -> producer.setDeliveryDelay(value.getAsLong());
                case "durable" -> producer.setDeliveryMode(
                        value.getAsBoolean() ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
                default -> { }
            }
        }
        producer.send(message);
        return message;
    }

    private MessageConsumer consumer() throws JMSException {
        String selector = text("selector");
        if (order.has("durable")) {
            return session.createDurableConsumer((Topic) destination, text("durable"), selector, false);
        } else if (order.has("shared_durable")) {
            return session.createSharedDurableConsumer((Topic) destination, text("shared_durable"), selector);
        } else if (order.has("shared")) {
            return session.createSharedConsumer((Topic) destination, text("shared"), selector);
        }
        return session.createConsumer(destination, selector);
    }

    private static Message take(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE);
        if (message == null) {
            throw new JMSException("no message came");
        }
        return message;
    }

    /** Takes only a reply that names the request, as Spring and Camel do. */
    private JsonObject request() throws JMSException {
        TemporaryQueue replies = session.createTemporaryQueue();
        Message request = Descriptions.build(session, order.getAsJsonObject("message"));
        request.setJMSReplyTo(replies);
        String selector = "JMSCorrelationID = '" + correlation(send(request)) + "'";
        return Descriptions.describe(take(session.createConsumer(replies, selector)));
    }

    /** Answers one text in capitals. With {@code by_id}, it ignores the request's correlation id. */
    private JsonObject reply() throws JMSException {
        TextMessage request = (TextMessage) take(consumer());
        Message reply = session.createTextMessage(request.getText().toUpperCase(Locale.ROOT));
        reply.setJMSCorrelationID(order.has("by_id") ? request.getJMSMessageID() : correlation(request));
        session.createProducer(request.getJMSReplyTo()).send(reply);
        return Descriptions.describe(request);
    }

    private static String correlation(Message request) throws JMSException {
        return request.getJMSCorrelationID() == null ? request.getJMSMessageID() : request.getJMSCorrelationID();
    }
}
