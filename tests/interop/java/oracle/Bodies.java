package oracle;

import jakarta.jms.MapMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.core.client.impl.ClientMessageImpl;
import org.apache.activemq.artemis.jms.client.ActiveMQMapMessage;
import org.apache.activemq.artemis.jms.client.ActiveMQMessage;

/** Text, map and stream bodies, written and read by the JMS client's classes. */
final class Bodies {
    static final List<Byte> TYPES = List.of(Message.TEXT_TYPE, Message.MAP_TYPE, Message.STREAM_TYPE);

    private Bodies() { }

    private static ClientMessage core(byte type) {
        return new ClientMessageImpl(type, false, 0, 0, (byte) 4, 64);
    }

    /** A random body and the values that went into it. */
    static Map<String, Object> random(byte type, RandomValues values) throws Exception {
        ActiveMQMessage message = ActiveMQMessage.createMessage(core(type), null);
        message.clearBody();
        Object content;
        if (message instanceof TextMessage text) {
            String value = values.orNull(values.string());
            text.setText(value);
            content = value;
        } else if (message instanceof MapMessage map) {
            Map<SimpleString, Object> entries = new HashMap<>();
            for (String key : values.several(() -> "k" + values.string())) {
                Object value = values.typed();
                map.setObject(key, value);
                entries.put(SimpleString.of(key), value);
            }
            content = Json.entries(entries);
        } else {
            List<Object> items = values.several(values::typed);
            for (Object item : items) {
                ((StreamMessage) message).writeObject(item);
            }
            content = items.stream().map(Json::typed).toList();
        }
        message.doBeforeSend();
        byte[] body = Wire.written(message.getCoreMessage().getReadOnlyBodyBuffer());
        return Json.object("type", type, "hex", body, "content", content);
    }

    /** What a JMS consumer gets from a body. */
    static Object read(byte type, byte[] body) throws Exception {
        ClientMessage core = core(type);
        core.getBodyBuffer().writeBytes(body);
        ActiveMQMessage message = ActiveMQMessage.createMessage(core, null);
        message.doBeforeReceive();
        if (message instanceof TextMessage text) {
            return Json.value(text.getText());
        } else if (message instanceof ActiveMQMapMessage map) {
            Map<SimpleString, Object> entries = new HashMap<>();
            for (Object key : Collections.list((Enumeration<?>) map.getMapNames())) {
                entries.put(SimpleString.of((String) key), map.getObject((String) key));
            }
            return Json.entries(entries);
        }
        List<Object> items = new ArrayList<>();
        while (core.getBodyBuffer().readable()) {
            items.add(Json.typed(((StreamMessage) message).readObject()));
        }
        return items;
    }
}
