package oracle;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;

/**
 * Finds the fields of Artemis's packet classes, under the names that the crate gives them.
 *
 * <p>Every field counts unless it is listed here, so one that the crate lacks fails the tests.
 */
final class Fields {
    /** Names that are not simply Java's in snake case, by field or by class and field. */
    private static final Map<String, String> RENAMED = Map.ofEntries(
            Map.entry("body", "chunk"),
            Map.entry("connectionTTL", "ttl_millis"),
            Map.entry("filterString", "filter"),
            Map.entry("largeMessage", "headers"),
            Map.entry("senderID", "producer_id"),
            Map.entry("sessionChannelID", "session_channel"),
            Map.entry("windowSize", "confirmation_window_size"),
            Map.entry("ConnectMessage.authData", "handshake.auth_data"),
            Map.entry("ConnectMessage.authMechanism", "handshake.mechanism"),
            Map.entry("ConnectMessage.clientVersion", "handshake.version"),
            Map.entry("ConnectResponseMessage.serverVersion", "handshake.version"),
            Map.entry("CreateProducerMessage.id", "producer_id"),
            Map.entry("RemoveProducerMessage.id", "producer_id"),
            Map.entry("SessionCreateConsumerMessage.id", "consumer_id"),
            Map.entry("SessionReceiveLargeMessage.message", "headers"));

    /** Fields that never travel. */
    private static final Set<String> LOCAL = Set.of(
            "SessionSendContinuationMessage.message",
            "SessionBindingQueryMessage.queueName",
            "SessionCreateConsumerMessage.address",
            "SessionQueueQueryMessage.address");

    private Fields() { }

    static Map<String, Field> of(Packet packet) {
        Map<String, Field> fields = new LinkedHashMap<>();
        collect(packet.getClass(), packet.getClass().getSimpleName(), fields);
        return fields;
    }

    private static void collect(Class<?> type, String leaf, Map<String, Field> fields) {
        if (type == PacketImpl.class) {
            return;
        }
        collect(type.getSuperclass(), leaf, fields);
        for (Field field : type.getDeclaredFields()) {
            String name = field.getName();
            String qualified = type.getSimpleName() + "." + name;
            if ((field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0
                    && !LOCAL.contains(qualified)
                    && !LOCAL.contains(leaf + "." + name)) {
                String snake = name.replaceAll("([a-z])([A-Z])", "$1_$2").toLowerCase(Locale.ROOT);
                field.setAccessible(true);
                fields.put(RENAMED.getOrDefault(qualified, RENAMED.getOrDefault(name, snake)), field);
            }
        }
    }

    static Object get(Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw new AssertionError(e);
        }
    }

    static void set(Field field, Object owner, Object value) {
        try {
            field.set(owner, value);
        } catch (IllegalAccessException e) {
            throw new AssertionError(e);
        }
    }
}
