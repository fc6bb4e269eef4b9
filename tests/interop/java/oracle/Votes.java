package oracle;

import java.lang.reflect.Constructor;
import java.util.Map;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.api.core.ActiveMQBuffers;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.protocol.core.Packet;
import org.apache.activemq.artemis.core.server.cluster.quorum.QuorumVoteServerConnect;
import org.apache.activemq.artemis.core.server.cluster.quorum.ServerConnectVote;
import org.apache.activemq.artemis.core.server.cluster.quorum.Vote;
import org.apache.activemq.artemis.core.server.impl.ColocatedActivation;

/** Quorum votes, written and read by the classes of Artemis's two handlers. */
final class Votes {
    private static final SimpleString BACKUP = SimpleString.of("RequestBackupQuorumVote");

    private Votes() { }

    static Vote<?> backup(int backups, String nodeId, boolean available) {
        try {
            // An inner class, which needs nothing of the object around it.
            Constructor<?> constructor = Class.forName(ColocatedActivation.class.getName() + "$RequestBackupVote")
                    .getDeclaredConstructor(ColocatedActivation.class, int.class, String.class, boolean.class);
            constructor.setAccessible(true);
            return (Vote<?>) constructor.newInstance(null, backups, nodeId, available);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Gives a packet the handler of its vote, and the bytes that reading it would leave. */
    static void makeWritable(Packet packet) {
        Vote<?> vote = (Vote<?>) Fields.read(packet, "vote");
        ActiveMQBuffer content = ActiveMQBuffers.dynamicBuffer(64);
        vote.encode(content);
        Fields.write(packet, "voteBuffer", content);
        Fields.write(packet, "handler",
                vote instanceof ServerConnectVote ? QuorumVoteServerConnect.PRIMARY_FAILOVER_VOTE : BACKUP);
    }

    static Map<String, Object> describe(Packet packet) {
        SimpleString handler = (SimpleString) Fields.read(packet, "handler");
        byte[] content = Wire.written((ActiveMQBuffer) Fields.read(packet, "voteBuffer"));
        return Json.object("handler", handler, "content", content, "ballot", ballot(handler, content));
    }

    private static Object ballot(SimpleString handler, byte[] content) {
        boolean failover = handler.equals(QuorumVoteServerConnect.PRIMARY_FAILOVER_VOTE)
                || handler.equals(QuorumVoteServerConnect.OLD_PRIMARY_FAILOVER_VOTE);
        if (!failover && !handler.equals(BACKUP)) {
            return null;
        }
        Vote<?> vote = failover ? new ServerConnectVote() : backup(0, null, false);
        try {
            vote.decode(Wire.reading(content));
        } catch (RuntimeException | OutOfMemoryError | InternalError e) {
            return "malformed";
        }
        return Json.record(vote);
    }
}
