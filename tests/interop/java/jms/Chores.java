package jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.artemis.core.transaction.impl.XidImpl;
import org.apache.activemq.artemis.jms.client.ActiveMQXAConnectionFactory;

/**
 * Gives brokers every kind of work that they tell each other about. Each line of input is
 * {@code fill PORT QUEUE} or {@code take PORT QUEUE COUNT}, and is answered with a count of messages.
 */
public final class Chores {
    private static final int SMALL = 1000;
    private static final int LARGE = 150_000;

    private Chores() { }

    /** Serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            String url = "tcp://127.0.0.1:" + words[1] + "?useTopologyForLoadBalancing=false";
            try (var factory = new ActiveMQXAConnectionFactory(url, "ada", "secret");
                    XAConnection connection = factory.createXAConnection();
                    Connection plain = factory.createConnection()) {
                System.out.println(words[0].equals("fill")
                        ? fill(plain, words[2]) + fillInXa(connection.createXASession(), words[2])
                        : take(plain, words[2], Integer.parseInt(words[3])));
            }
        }
    }

    private static void send(Session session, String queue, int size) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(queue))) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(new byte[size]);
            producer.send(message);
        }
    }

    private static int fill(Connection connection, String queue) throws JMSException {
        Session plain = connection.createSession();
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        send(transacted, queue, SMALL);
        transacted.rollback();
        send(plain, queue, LARGE);
        for (int round = 0; round < 24; round++) {
            send(plain, queue, SMALL);
            send(transacted, queue, SMALL);
            transacted.commit();
        }
        return 49;
    }

    private static int fillInXa(XASession session, String queue) throws Exception {
        XAResource resource = session.getXAResource();
        Xid xid = new XidImpl(new byte[] {1}, 1, Long.toString(System.nanoTime()).getBytes(StandardCharsets.UTF_8));
        resource.start(xid, XAResource.TMNOFLAGS);
        send(session, queue, SMALL);
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
        resource.commit(xid, false);
        return 1;
    }

    private static int take(Connection connection, String queue, int count) throws JMSException {
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        connection.start();
        int taken = 0;
        for (; taken < count && consumer.receive(120_000) != null; taken++) {
            session.commit();
        }
        return taken;
    }
}
