package oracle;

import java.lang.reflect.Field;
import java.util.Map;
import java.util.TreeMap;
import org.apache.activemq.artemis.core.protocol.core.impl.PacketImpl;

/** One of the type codes that {@link PacketImpl} declares. */
record PacketType(String name, byte code) {
    /** Every type, read from the class itself so that a new release's additions show up. */
    static final Map<Byte, PacketType> ALL = declared();

    private static Map<Byte, PacketType> declared() {
        Map<Byte, PacketType> types = new TreeMap<>(Byte::compareUnsigned);
        for (Field constant : PacketImpl.class.getFields()) {
            // CHECK_FOR_FAILOVER and its reply are the former names of CONNECT and its response.
            if (constant.getType() == byte.class && !constant.getName().startsWith("CHECK_FOR_FAILOVER")) {
                byte code = (byte) Fields.get(constant, null);
                types.put(code, new PacketType(constant.getName(), code));
            }
        }
        return types;
    }

    /** The first version at which Artemis sends this type. */
    int since() {
        return switch (code) {
            case PacketImpl.DISCONNECT_CONSUMER -> 124;
            case PacketImpl.DISCONNECT_V2, PacketImpl.CLUSTER_TOPOLOGY_V3 -> 125;
            case PacketImpl.SESS_QUEUEQUERY_RESP_V2, PacketImpl.SESS_BINDINGQUERY_RESP_V2 -> 126;
            case PacketImpl.SESS_BINDINGQUERY_RESP_V3 -> 127;
            case PacketImpl.DISCONNECT_CONSUMER_KILL -> 128;
            case PacketImpl.CREATE_ADDRESS, PacketImpl.CREATE_QUEUE_V2, PacketImpl.CREATE_SHARED_QUEUE_V2,
                    PacketImpl.SESS_QUEUEQUERY_RESP_V3, PacketImpl.SESS_BINDINGQUERY_RESP_V4 -> 129;
            case PacketImpl.CLUSTER_TOPOLOGY_V4, PacketImpl.CREATESESSION_V2, PacketImpl.DISCONNECT_V3 -> 131;
            case PacketImpl.CREATE_PRODUCER, PacketImpl.REMOVE_PRODUCER -> 134;
            case PacketImpl.SESS_BINDINGQUERY_RESP_V5 -> 135;
            default -> Wire.OLDEST;
        };
    }
}
