package peer;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HexFormat;
import java.util.Map;
import org.apache.activemq.artemis.jms.client.ActiveMQDestination;

/**
 * JMS messages as JSON. A body is under the key {@code text}, {@code bytes}, {@code map}, {@code stream}
 * or {@code object}, and a value is its class and its text, as in {@code "Integer:7"}.
 */
final class Descriptions {
    private static final HexFormat HEX = HexFormat.of();

    private Descriptions() { }

    static Destination destination(JsonElement name) {
        return ActiveMQDestination.fromPrefixedName(name.getAsString());
    }

    /** Leaves out the headers that a producer sets. */
    static Message build(Session session, JsonObject json) throws JMSException {
        Message message = withBody(session, json);
        for (Map.Entry<String, JsonElement> field : json.entrySet()) {
            JsonElement value = field.getValue();
            switch (field.getKey()) {
                case "correlation" -> message.setJMSCorrelationID(value.getAsString());
                case "type" -> message.setJMSType(value.getAsString());
                case "reply_to" -> message.setJMSReplyTo(destination(value));
                case "group" -> message.setStringProperty("JMSXGroupID", value.getAsString());
                case "properties" -> {
                    for (Map.Entry<String, JsonElement> entry : value.getAsJsonObject().entrySet()) {
                        message.setObjectProperty(entry.getKey(), value(entry.getValue()));
                    }
                }
                default -> { }
            }
        }
        return message;
    }

    private static Message withBody(Session session, JsonObject json) throws JMSException {
        if (json.has("text")) {
            return session.createTextMessage(json.get("text").getAsString());
        } else if (json.has("object")) {
            return session.createObjectMessage(json.get("object").getAsString());
        } else if (json.has("bytes")) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(HEX.parseHex(json.get("bytes").getAsString()));
            return message;
        } else if (json.has("map")) {
            MapMessage message = session.createMapMessage();
            for (Map.Entry<String, JsonElement> entry : json.getAsJsonObject("map").entrySet()) {
                message.setObject(entry.getKey(), value(entry.getValue()));
            }
            return message;
        } else if (json.has("stream")) {
            StreamMessage message = session.createStreamMessage();
            for (JsonElement item : json.getAsJsonArray("stream")) {
                message.writeObject(value(item));
            }
            return message;
        }
        return session.createMessage();
    }

    static JsonObject headers(Message message) throws JMSException {
        JsonObject json = new JsonObject();
        json.addProperty("id", message.getJMSMessageID());
        json.addProperty("timestamp", message.getJMSTimestamp());
        json.addProperty("expiration", message.getJMSExpiration());
        json.addProperty("delivery_time", message.getJMSDeliveryTime());
        json.addProperty("durable", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
        json.addProperty("priority", message.getJMSPriority());
        json.addProperty("redelivered", message.getJMSRedelivered());
        json.addProperty("destination", name(message.getJMSDestination()));
        json.addProperty("correlation", message.getJMSCorrelationID());
        json.addProperty("type", message.getJMSType());
        json.addProperty("reply_to", name(message.getJMSReplyTo()));
        json.addProperty("group", message.getStringProperty("JMSXGroupID"));
        JsonObject properties = new JsonObject();
        for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
            properties.addProperty((String) name, text(message.getObjectProperty((String) name)));
        }
        json.add("properties", properties);
        return json;
    }

    static JsonObject describe(Message message) throws JMSException {
        JsonObject json = headers(message);
        if (message instanceof TextMessage text) {
            json.addProperty("text", text.getText());
        } else if (message instanceof ObjectMessage object) {
            json.addProperty("object", (String) object.getObject());
        } else if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            json.addProperty("bytes", HEX.formatHex(body));
        } else if (message instanceof MapMessage map) {
            JsonObject entries = new JsonObject();
            for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) {
                entries.addProperty((String) name, text(map.getObject((String) name)));
            }
            json.add("map", entries);
        } else if (message instanceof StreamMessage stream) {
            JsonArray items = new JsonArray();
            try {
                while (true) {
                    items.add(text(stream.readObject()));
                }
            } catch (MessageEOFException end) {
                json.add("stream", items);
            }
        }
        return json;
    }

    /** By the interface that an application would see. */
    private static String name(Destination destination) throws JMSException {
        if (destination instanceof Queue queue) {
            return (queue instanceof TemporaryQueue ? "temp-queue://" : "queue://") + queue.getQueueName();
        } else if (destination instanceof Topic topic) {
            return (topic instanceof TemporaryTopic ? "temp-topic://" : "topic://") + topic.getTopicName();
        }
        return destination == null ? null : destination.toString();
    }

    private static String text(Object value) {
        if (value instanceof byte[] bytes) {
            return "Bytes:" + HEX.formatHex(bytes);
        }
        return value == null ? "Null:" : value.getClass().getSimpleName() + ":" + value;
    }

    private static Object value(JsonElement json) {
        String[] parts = json.getAsString().split(":", 2);
        return switch (parts[0]) {
            case "Null" -> null;
            case "Boolean" -> Boolean.valueOf(parts[1]);
            case "Byte" -> Byte.valueOf(parts[1]);
            case "Short" -> Short.valueOf(parts[1]);
            case "Integer" -> Integer.valueOf(parts[1]);
            case "Long" -> Long.valueOf(parts[1]);
            case "Float" -> Float.valueOf(parts[1]);
            case "Double" -> Double.valueOf(parts[1]);
            case "Character" -> parts[1].charAt(0);
            case "String" -> parts[1];
            case "Bytes" -> HEX.parseHex(parts[1]);
            default -> throw new IllegalArgumentException(json.toString());
        };
    }
}
