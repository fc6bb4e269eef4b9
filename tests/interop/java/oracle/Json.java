package oracle;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.transaction.xa.Xid;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.ActiveMQExceptionType;
import org.apache.activemq.artemis.api.core.DisconnectReason;
import org.apache.activemq.artemis.api.core.Pair;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.TransportConfiguration;
import org.apache.activemq.artemis.core.message.impl.CoreMessage;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.MessagePacketI;
import org.apache.activemq.artemis.utils.UUID;
import org.apache.activemq.artemis.utils.collections.TypedProperties;

/** Describes Artemis's objects as JSON without loss, in the form that testdata/README.md explains. */
final class Json {
    private static final String HANDSHAKE = "handshake.";
    private static final Pattern FOLDED_CODE = Pattern.compile("(.*), code:(\\w+)", Pattern.DOTALL);
    private static final Gson GSON = new GsonBuilder().serializeNulls().disableHtmlEscaping().create();

    private Json() { }

    static String line(Object description) {
        return GSON.toJson(description) + "\n";
    }

    static Map<String, Object> object(Object... keysAndValues) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int i = 0; i < keysAndValues.length; i += 2) {
            object.put((String) keysAndValues[i], value(keysAndValues[i + 1]));
        }
        return object;
    }

    /** All that Java knows of a packet that it has decoded or encoded. */
    static Map<String, Object> packet(Packet packet, int version) {
        return object(
                "name", PacketType.ALL.get(packet.getType()).name(),
                "type", packet.getType(),
                "version", version,
                "channel", packet.getChannelID(),
                "is_response", packet.isResponse(),
                "is_confirmed", packet.isRequiresConfirmations(),
                "cost", cost(packet),
                "fields", fields(packet));
    }

    /** The sizes that ActiveMQSessionContext charges a producer. */
    private static Integer cost(Packet packet) {
        return switch (packet.getType()) {
            case PacketImpl.SESS_SEND -> message(packet).getEncodeSize();
            case PacketImpl.SESS_SEND_LARGE -> message(packet).getHeadersAndPropertiesEncodeSize();
            case PacketImpl.SESS_SEND_CONTINUATION -> packet.getPacketSize();
            default -> null;
        };
    }

    private static CoreMessage message(Packet packet) {
        return (CoreMessage) ((MessagePacketI) packet).getMessage();
    }

    static Map<String, Object> fields(Packet packet) {
        Map<String, Object> fields = new LinkedHashMap<>();
        Map<String, Object> handshake = new LinkedHashMap<>();
        Fields.of(packet).forEach((name, field) -> {
            Object value = Fields.get(field, packet);
            if (value instanceof ActiveMQException e) {
                fields.putAll(exception(e));
            } else if (field.getType() == Pair.class) {
                Pair<?, ?> pair = value == null ? new Pair<>(null, null) : (Pair<?, ?>) value;
                fields.putAll(object("primary", pair.getA(), "backup", pair.getB()));
            } else if (value instanceof CoreMessage message) {
                fields.put(name, name.equals("headers") ? headers(message)
                        : object("body", Wire.written(message.getReadOnlyBodyBuffer()), "headers", headers(message)));
            } else if (value instanceof Map<?, ?> byName) {
                fields.put(name, Federations.sorted(byName.values()));
            } else if (name.startsWith(HANDSHAKE)) {
                handshake.put(name.substring(HANDSHAKE.length()), value(value));
                fields.put("handshake", handshake);
            } else {
                fields.put(name, value(value));
            }
        });
        BetweenBrokers.regroup(packet, fields);
        return fields;
    }

    /** The fields of a value inside a packet. */
    static Map<String, Object> record(Object owner) {
        Map<String, Object> fields = new LinkedHashMap<>();
        Fields.of(owner).forEach((name, field) -> {
            Object value = Fields.get(field, owner);
            if (value instanceof Set<?> parts) {
                fields.put(name, Federations.sorted(parts));
            } else {
                fields.put(name, value instanceof Double number ? Double.doubleToRawLongBits(number) : value(value));
            }
        });
        return fields;
    }

    /** A code that has no exception class is read as GENERIC_EXCEPTION, and named in the message. */
    private static Map<String, Object> exception(ActiveMQException e) {
        Matcher folded = FOLDED_CODE.matcher(String.valueOf(e.getMessage()));
        if (e.getType() != ActiveMQExceptionType.GENERIC_EXCEPTION || !folded.matches()) {
            return object("code", e.getType().getCode(), "message", e.getMessage());
        }
        String message = folded.group(1).equals("null") ? null : folded.group(1);
        return object("code", ActiveMQExceptionType.valueOf(folded.group(2)).getCode(), "message", message);
    }

    private static Map<String, Object> headers(CoreMessage message) {
        return object(
                "message_id", message.getMessageID(),
                "address", message.getAddressSimpleString(),
                "user_id", message.getUserID(),
                "message_type", message.getType(),
                "durable", message.isDurable(),
                "expiration", message.getExpiration(),
                "timestamp", message.getTimestamp(),
                "priority", message.getPriority(),
                "properties", message.getProperties());
    }

    static Object value(Object value) {
        if (value instanceof String text) {
            return text(SimpleString.of(text));
        } else if (value instanceof SimpleString text) {
            return text(text);
        } else if (value instanceof byte[] bytes) {
            return HexFormat.of().formatHex(bytes);
        } else if (value instanceof UUID id) {
            return value(id.asBytes());
        } else if (value instanceof RoutingType type) {
            return type.getType();
        } else if (value instanceof DisconnectReason reason) {
            return reason.getType();
        } else if (value instanceof Enum<?> constant) {
            return constant.ordinal();
        } else if (value instanceof long[] numbers) {
            return Arrays.stream(numbers).boxed().toList();
        } else if (value instanceof Collection<?> items) {
            return items.stream().map(Json::value).toList();
        } else if (value instanceof Xid xid) {
            return object(
                    "format_id", xid.getFormatId(),
                    "branch_qualifier", xid.getBranchQualifier(),
                    "global_transaction_id", xid.getGlobalTransactionId());
        } else if (value instanceof TransportConfiguration connector) {
            return connector(connector);
        } else if (value instanceof TypedProperties properties) {
            Map<SimpleString, Object> entries = new LinkedHashMap<>();
            properties.forEach(entries::put);
            return entries(entries);
        }
        return Federations.describe(value);
    }

    private static Object text(SimpleString text) {
        boolean unicode = text.getData().length % 2 == 0
                && StandardCharsets.UTF_8.newEncoder().canEncode(text.toString());
        return unicode ? text.toString() : object("utf16le", text.getData());
    }

    private static Object connector(TransportConfiguration connector) {
        Map<SimpleString, Object> parameters = new LinkedHashMap<>();
        if (connector.getParams() != null) {
            connector.getParams().forEach((key, value) -> parameters.put(SimpleString.of(key), value));
        }
        if (connector.getExtraParams() != null) {
            connector.getExtraParams().forEach((key, value) ->
                    parameters.put(SimpleString.of(TransportConfiguration.EXTRA_PROPERTY_PREFIX + key), value));
        }
        return object(
                "name", connector.getName(),
                "factory_class_name", connector.getFactoryClassName(),
                "parameters", entries(parameters));
    }

    /** Pairs of key and typed value, in the order of the keys' bytes, since Java's is arbitrary. */
    static List<Object> entries(Map<SimpleString, Object> entries) {
        Map<Object, Object> sorted = new TreeMap<>();
        entries.forEach((key, value) -> sorted.put(value(key.getData()), List.of(text(key), typed(value))));
        return new ArrayList<>(sorted.values());
    }

    /** A property or a stream item with its type. Floats are given by their bits, to be exact. */
    static Object typed(Object value) {
        if (value == null) {
            return object("null", null);
        } else if (value instanceof Float number) {
            return object("float", Float.floatToRawIntBits(number));
        } else if (value instanceof Double number) {
            return object("double", Double.doubleToRawLongBits(number));
        } else if (value instanceof Character unit) {
            return object("char", (int) unit);
        }
        return object(switch (value.getClass().getSimpleName()) {
            case "Boolean" -> "boolean";
            case "Byte" -> "byte";
            case "Short" -> "short";
            case "Integer" -> "int";
            case "Long" -> "long";
            case "byte[]" -> "bytes";
            case "String", "SimpleString" -> "string";
            default -> throw new AssertionError(value.getClass());
        }, value);
    }
}
