package oracle;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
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
            Map.entry("SessionReceiveLargeMessage.message", "headers"),
            // Between brokers
            Map.entry("allowsAutoFailBack", "allows_failback"),
            Map.entry("backupSize", "backups"),
            Map.entry("backupsSize", "backups"),
            Map.entry("backupWantsFailBack", "wants_failback"),
            Map.entry("byteArray", "data"),
            Map.entry("currentEventID", "unique_event_id"),
            Map.entry("dataType", "kind"),
            Map.entry("federationPolicyMap", "policies"),
            Map.entry("isDelete", "delete"),
            Map.entry("journalID", "journal"),
            Map.entry("journalRecordType", "record_type"),
            Map.entry("primaryStopping", "mode"),
            Map.entry("recordData", "record"),
            Map.entry("storeName", "address"),
            Map.entry("streamConfiguration", "link"),
            Map.entry("synchronizationIsFinished", "finished"),
            Map.entry("synchronizationIsFinishedAcknowledgement", "sync_finished"),
            Map.entry("transformerConfigurationMap", "transformers"),
            Map.entry("txId", "transaction_id"),
            Map.entry("upstreamConfiguration", "upstream_connector"),
            Map.entry("FederationConnectionConfiguration.connectionTTL", "connection_ttl"),
            Map.entry("FederationStreamConnectMessage.name", "federation_name"),
            Map.entry("ReplicationAddMessage.id", "record_id"),
            Map.entry("ReplicationAddTXMessage.id", "record_id"),
            Map.entry("ReplicationDeleteMessage.id", "record_id"),
            Map.entry("ReplicationDeleteTXMessage.id", "record_id"),
            Map.entry("ServerConnectVote.transportConfiguration", "connector"));

    /** Fields that never travel. */
    private static final Set<String> LOCAL = Set.of(
            "SessionSendContinuationMessage.message",
            "SessionBindingQueryMessage.queueName",
            "SessionCreateConsumerMessage.address",
            "SessionQueueQueryMessage.address",
            "FederationConnectionConfiguration.circuitBreakerTimeout",
            "FederationConnectionConfiguration.discoveryGroupName",
            "FederationConnectionConfiguration.isHA",
            "FederationConnectionConfiguration.staticConnectors",
            "FederationDownstreamConfiguration.upstreamConfigurationRef",
            "Matcher.name",
            "ReplicationPageWriteMessage.coreMessageObjectPools",
            "beforeTwoEighteen",
            "useLong");

    /** Second homes of a value, which {@link BetweenBrokers} fills from the first. */
    private static final Set<String> DERIVED =
            Set.of("byteBuffer", "dataSize", "encodingData", "handler", "persister", "voteBuffer");

    private Fields() { }

    static Map<String, Field> of(Object owner) {
        Map<String, Field> fields = new LinkedHashMap<>();
        collect(owner.getClass(), owner.getClass().getSimpleName(), fields);
        return fields;
    }

    private static void collect(Class<?> type, String leaf, Map<String, Field> fields) {
        if (type == PacketImpl.class || type == Object.class) {
            return;
        }
        collect(type.getSuperclass(), leaf, fields);
        for (Field field : type.getDeclaredFields()) {
            String name = field.getName();
            String qualified = type.getSimpleName() + "." + name;
            if ((field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0
                    && !field.isSynthetic()
                    && !DERIVED.contains(name)
                    && Stream.of(name, qualified, leaf + "." + name).noneMatch(LOCAL::contains)) {
                String snake = name.replaceAll("([a-z])([A-Z])", "$1_$2").toLowerCase(Locale.ROOT);
                field.setAccessible(true);
                fields.put(RENAMED.getOrDefault(qualified, RENAMED.getOrDefault(name, snake)), field);
            }
        }
    }

    /** The values of a field that is an enum. Any other has a type that nobody taught the oracle. */
    static Object[] constants(Field field) {
        if (!field.getType().isEnum()) {
            throw new AssertionError("no value for " + field);
        }
        return field.getType().getEnumConstants();
    }

    /** A field by Java's own name for it. */
    static Object read(Object owner, String name) {
        return get(declared(owner, name), owner);
    }

    static void write(Object owner, String name, Object value) {
        set(declared(owner, name), owner, value);
    }

    private static Field declared(Object owner, String name) {
        try {
            Field field = owner.getClass().getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (NoSuchFieldException e) {
            throw new AssertionError(e);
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
