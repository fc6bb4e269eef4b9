package oracle;

import java.lang.reflect.Field;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.transaction.xa.Xid;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.ActiveMQExceptionType;
import org.apache.activemq.artemis.api.core.DisconnectReason;
import org.apache.activemq.artemis.api.core.Pair;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.TransportConfiguration;
import org.apache.activemq.artemis.core.message.impl.CoreMessage;
import org.apache.activemq.artemis.core.paging.impl.PagedMessageImpl;
import org.apache.activemq.artemis.core.server.cluster.quorum.ServerConnectVote;
import org.apache.activemq.artemis.core.server.cluster.quorum.Vote;
import org.apache.activemq.artemis.core.transaction.impl.XidImpl;
import org.apache.activemq.artemis.utils.UUID;
import org.apache.activemq.artemis.utils.collections.TypedProperties;

/** Seeded random values that lean toward the places where an encoding changes. */
final class RandomValues implements Samples.Values {
    /** Code units on both sides of each width of the UTF form, and both kinds of surrogate. */
    private static final String EDGE_UNITS = "\0\u007f\u0080\u07ff\u0800\ud800\udbff\udc00\udfff\uffff";
    private static final long[] EDGE_NUMBERS = {
        0, 1, -1, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, Long.MAX_VALUE,
    };

    private final Random random;
    private final boolean longStrings;

    RandomValues(long seed, boolean longStrings) {
        this.random = new Random(seed);
        this.longStrings = longStrings;
    }

    @Override
    public long channel(PacketType type) {
        return number();
    }

    /** Any field that is an object may come out null; Artemis's encoder refuses those that can't be. */
    @Override
    public Object field(String name, Field field) {
        Object value = switch (field.getGenericType().getTypeName().replaceAll("\\w+\\.", "")) {
            case "boolean", "Boolean" -> random.nextBoolean();
            case "byte" -> (byte) number();
            case "double" -> random.nextDouble();
            case "int", "Integer" -> (int) number();
            case "long", "Long" -> number();
            case "byte[]" -> bytes();
            case "String" -> string();
            case "SimpleString" -> simpleString();
            case "List<SimpleString>" -> several(this::simpleString);
            case "Xid" -> xid();
            case "List<Xid>" -> several(this::xid);
            case "RoutingType" -> oneOf(RoutingType.values());
            case "EnumSet<RoutingType>" -> routingTypes();
            case "DisconnectReason" -> oneOf(DisconnectReason.values());
            case "ActiveMQException" -> exception();
            case "TransportConfiguration" -> connector();
            case "Pair<TransportConfiguration, TransportConfiguration>" ->
                    new Pair<>(orNull(connector()), orNull(connector()));
            case "Message", "ICoreMessage" -> message();
            case "long[]" -> longs();
            case "PagedMessage" -> new PagedMessageImpl(message(), longs(), number());
            case "Vote" -> vote();
            default -> switch (name) {
                case "credentials" -> Federations.credentials(this);
                case "policies" -> Federations.policies(brief());
                case "transformers" -> Federations.transformers(brief());
                case "link" -> Federations.link(brief(), brief().connector());
                default -> oneOf(Fields.constants(field));
            };
        };
        return field.getType().isPrimitive() || value instanceof CoreMessage || value instanceof Map
                ? value : orNull(value);
    }

    @Override
    public String text(String name) {
        return string();
    }

    <T> T orNull(T value) {
        return random.nextInt(4) == 0 ? null : value;
    }

    @Override
    public <T> List<T> several(Supplier<T> item) {
        return Stream.generate(item).limit(random.nextInt(longStrings ? 12 : 4)).toList();
    }

    private <T> T oneOf(T[] choices) {
        return choices[random.nextInt(choices.length)];
    }

    private long number() {
        return random.nextInt(4) == 0 ? EDGE_NUMBERS[random.nextInt(EDGE_NUMBERS.length)] : random.nextLong();
    }

    private byte[] bytes() {
        return bytes(random.nextInt(20));
    }

    private byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    /** A string's form changes at 9 and at 4,095 code units. */
    String string() {
        int length = longStrings && random.nextInt(25) == 0 ? random.nextInt(4092, 4099) : random.nextInt(18);
        int alphabet = random.nextInt(4);
        StringBuilder text = new StringBuilder();
        while (text.length() < length) {
            switch (random.nextInt(alphabet + 1)) {
                case 0 -> text.append((char) random.nextInt(' ', 0x7f));
                case 1 -> text.append((char) random.nextInt(0xd800));
                case 2 -> text.appendCodePoint(random.nextInt(0x10000, 0x110000));
                default -> text.append(EDGE_UNITS.charAt(random.nextInt(EDGE_UNITS.length())));
            }
        }
        return text.substring(0, length);
    }

    /** Raw bytes give the odd lengths that a SimpleString may have. */
    SimpleString simpleString() {
        return random.nextInt(10) == 0 ? SimpleString.of(bytes()) : SimpleString.of(string());
    }

    /** A value of any type that a property, a map or a stream can hold. */
    Object typed() {
        return switch (random.nextInt(11)) {
            case 0 -> null;
            case 1 -> random.nextBoolean();
            case 2 -> (byte) number();
            case 3 -> (short) number();
            case 4 -> (int) number();
            case 5 -> number();
            // Java writes every NaN the same way, so only that one can come back.
            case 6 -> Float.intBitsToFloat(Float.floatToIntBits(Float.intBitsToFloat((int) number())));
            case 7 -> Double.longBitsToDouble(Double.doubleToLongBits(Double.longBitsToDouble(number())));
            case 8 -> (char) number();
            case 9 -> bytes();
            default -> string();
        };
    }

    /** For lists within lists, which would otherwise outweigh all other packets together. */
    private RandomValues brief() {
        return new RandomValues(random.nextLong(), false);
    }

    private long[] longs() {
        return several(this::number).stream().mapToLong(Long::longValue).toArray();
    }

    private Vote<?> vote() {
        return random.nextBoolean()
                ? new ServerConnectVote(string(), random.nextBoolean(), orNull(string()))
                : Votes.backup((int) number(), orNull(string()), random.nextBoolean());
    }

    private Xid xid() {
        return new XidImpl(bytes(), (int) number(), bytes());
    }

    private EnumSet<RoutingType> routingTypes() {
        EnumSet<RoutingType> types = EnumSet.allOf(RoutingType.class);
        types.removeIf(type -> random.nextBoolean());
        return types;
    }

    private ActiveMQException exception() {
        return new ActiveMQException(oneOf(ActiveMQExceptionType.values()), orNull(string()));
    }

    private TransportConfiguration connector() {
        return new TransportConfiguration(string(), parameters(), string(), parameters());
    }

    private Map<String, Object> parameters() {
        Map<String, Object> parameters = new HashMap<>();
        for (String key : several(this::string)) {
            parameters.put(key, oneOf(new Object[] {random.nextBoolean(), (int) number(), number(), string()}));
        }
        return parameters;
    }

    private CoreMessage message() {
        CoreMessage message = new CoreMessage(number(), 64)
                .setAddress(orNull(simpleString()))
                .setUserID(orNull(new UUID(UUID.TYPE_TIME_BASED, bytes(16))))
                .setType((byte) random.nextInt(-1, 10))
                .setDurable(random.nextBoolean())
                .setExpiration(number())
                .setTimestamp(number())
                .setPriority((byte) number());
        // A body that was never touched is written as four zero bytes.
        if (random.nextInt(8) > 0) {
            message.getBodyBuffer().writeBytes(bytes());
        }
        for (SimpleString key : several(this::simpleString)) {
            TypedProperties.setObjectProperty(key, typed(), message.getProperties());
        }
        return message;
    }
}
