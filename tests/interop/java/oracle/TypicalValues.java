package oracle;

import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import javax.transaction.xa.Xid;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.ActiveMQExceptionType;
import org.apache.activemq.artemis.api.core.DisconnectReason;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.Pair;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.TransportConfiguration;
import org.apache.activemq.artemis.core.message.impl.CoreMessage;
import org.apache.activemq.artemis.core.paging.impl.PagedMessageImpl;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnectorFactory;
import org.apache.activemq.artemis.core.server.cluster.quorum.ServerConnectVote;
import org.apache.activemq.artemis.core.transaction.impl.XidImpl;
import org.apache.activemq.artemis.utils.UUID;

/** Values like those of everyday traffic, except for the fields named in {@code instead}, by our name or Java's. */
record TypicalValues(Map<String, Object> instead) implements Samples.Values {
    private static final String ID = "5f1c2a9e-7b3d-11f0-8c42-0242ac110002";
    private static final String ADDRESS = "orders.eu-west.created";
    private static final long NOW = 1_767_225_600_000L;

    @Override
    public long channel(PacketType type) {
        if (type.name().matches("PING|DISCONNECT(_V.)?|.*TOPOLOGY.*")) {
            return 0;
        } else if (type.name().startsWith("REPLICATION")) {
            return 2;
        } else if (type.name().matches("(BACKUP|NODE|CLUSTER_CONNECT|QUORUM|SCALEDOWN).*")) {
            return 3;
        } else if (type.name().startsWith("FEDERATION")) {
            return 4;
        }
        return type.name().matches("(CREATESESSION|REATTACH|CONNECT|DISCONNECT_CONSUMER_KILL).*") ? 1 : 10;
    }

    @Override
    public Object field(String name, Field field) {
        for (String key : List.of(name, field.getName())) {
            if (instead.containsKey(key)) {
                return instead.get(key);
            }
        }
        Class<?> type = field.getType();
        if (type == boolean.class || type == Boolean.class) {
            return name.matches("durable|exists|enabled|last|ok.*|reattached|continues|supports_.*"
                    + "|requires_.*|auto_(commit|create)_.*|authorized|backup_started|allows_failback");
        } else if (type == byte.class) {
            return (byte) number(name);
        } else if (type == double.class) {
            return 1.5;
        } else if (type == int.class || type == Integer.class) {
            return (int) number(name);
        } else if (type == long.class || type == Long.class) {
            return number(name);
        } else if (type == String.class) {
            return name.equals("name") ? ID : text(name);
        } else if (type == SimpleString.class) {
            return SimpleString.of(text(name));
        }
        return switch (name) {
            case "handshake.auth_data" -> ascii("\0guest\0guest-secret");
            case "chunk" -> ascii("0123456789abcdef".repeat(16));
            case "exception" -> new ActiveMQException(
                    ActiveMQExceptionType.ADDRESS_FULL, "AMQ229102: Address \"" + ADDRESS + "\" is full.");
            case "headers", "message" -> message();
            case "pair" -> new Pair<>(connector("10.0.0.11"), connector("10.0.0.12"));
            case "queue_names" -> List.of(SimpleString.of("orders.billing"), SimpleString.of("orders.shipping"));
            case "reason" -> DisconnectReason.REDIRECT;
            case "routing_type" -> RoutingType.ANYCAST;
            case "routing_types" -> EnumSet.of(RoutingType.ANYCAST);
            case "target_connector" -> connector("10.0.0.12");
            case "xid" -> xid(1);
            case "xids" -> List.of(xid(1), xid(2));
            case "backup_connector", "connector" -> connector(name.equals("connector") ? "10.0.0.11" : "10.0.0.12");
            case "credentials" -> Federations.credentials(this);
            case "data", "record" -> ascii("0123456789abcdef".repeat(8));
            case "ids" -> new long[] {3, 4, 5};
            case "link" -> Federations.link(this, connector("10.0.0.11"));
            case "operation", "journal_type", "kind", "mode", "problem" -> Fields.constants(field)[1];
            case "paged_message" -> new PagedMessageImpl(message(), new long[] {27}, -1);
            case "policies" -> Federations.policies(this);
            case "transformers" -> Federations.transformers(this);
            case "vote" -> new ServerConnectVote(ID, false, null);
            default -> Fields.constants(field)[0];
        };
    }

    @Override
    public <T> List<T> several(Supplier<T> item) {
        return List.of(item.get());
    }

    private static long number(String name) {
        if (name.endsWith("version")) {
            return Wire.NEWEST;
        } else if (name.matches(".*(max_consumers|delay_before_dispatch|group_buckets|ring_size)")) {
            return -1;
        }
        return switch (name) {
            case "command_id", "last_confirmed_command_id" -> 417;
            case "confirmation_window_size" -> -1;
            case "ttl_millis" -> 60_000;
            case "consumer_count", "delivery_count", "producer_id" -> 1;
            case "correlation_id" -> -2;
            case "credits" -> 32_768;
            case "default_consumer_window_size", "large_message_size", "message_body_size" -> 1_048_576;
            case "message_count", "sequence" -> 42;
            case "message_id" -> 2_147_483_711L;
            case "min_large_message_size" -> 102_400;
            case "session_channel" -> 10;
            case "timeout_seconds" -> 300;
            case "unique_event_id" -> NOW;
            case "journal", "max_hops", "pending_record_id" -> 1;
            case "record_type" -> 45;
            case "file_id", "page_number" -> 3;
            case "record_id" -> 2_147_483_712L;
            case "transaction_id" -> 2_147_483_709L;
            case "client_failure_check_period" -> 30_000;
            case "connection_ttl" -> 60_000;
            case "retry_interval" -> 500;
            case "call_timeout" -> 20_000;
            case "call_failover_timeout", "reconnect_attempts" -> -1;
            case "initial_connect_attempts" -> 5;
            default -> 0;
        };
    }

    @Override
    public String text(String name) {
        return name.endsWith("node_id") ? ID : switch (name) {
            case "address", "page_store_name" -> ADDRESS;
            case "handshake.mechanism" -> "PLAIN";
            case "client_id", "data" -> "billing-service";
            case "filter" -> "region = 'eu'";
            case "key" -> "jms-client-id";
            case "name", "queue_name" -> "orders.billing";
            case "password" -> "guest-secret";
            case "user", "username" -> "guest";
            case "cluster_user" -> "ACTIVEMQ.CLUSTER.ADMIN.USER";
            case "cluster_password" -> "cluster-secret";
            case "federation_name" -> "eu-to-us";
            case "address_match", "queue_match" -> "orders.#";
            case "address_policy", "queue_policy", "transformer", "transformer_key" -> name.replace('_', '-');
            case "class_name" -> "org.apache.activemq.artemis.core.server.transformer.AddHeadersTransformer";
            default -> null;
        };
    }

    private static byte[] ascii(String text) {
        return text.getBytes(StandardCharsets.US_ASCII);
    }

    private static Xid xid(int number) {
        return new XidImpl(ascii("branch-" + number), 131_077, ascii(ID));
    }

    private static TransportConfiguration connector(String host) {
        Map<String, Object> parameters = new TreeMap<>(Map.of("host", host, "port", "61616"));
        return new TransportConfiguration(NettyConnectorFactory.class.getName(), parameters, "artemis");
    }

    private static CoreMessage message() {
        CoreMessage message = new CoreMessage(number("message_id"), 256)
                .setAddress(ADDRESS)
                .setUserID(new UUID(UUID.TYPE_TIME_BASED, HexFormat.of().parseHex(ID.replace("-", ""))))
                .setType(Message.TEXT_TYPE)
                .setDurable(true)
                .setTimestamp(NOW)
                .setPriority((byte) 4);
        message.getBodyBuffer().writeNullableSimpleString(
                SimpleString.of("{\"order\":184467,\"sku\":\"A-1042\",\"quantity\":3,\"total\":\"59.97 EUR\"}"));
        message.setRoutingType(RoutingType.ANYCAST);
        message.putStringProperty("__AMQ_CID", ID).putStringProperty("region", "eu").putIntProperty("attempt", 1);
        return message;
    }
}
