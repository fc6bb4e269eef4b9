package jms;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.artemis.api.jms.ActiveMQJMSConstants;
import org.apache.activemq.artemis.jms.client.ActiveMQConnection;

/** The acknowledgement modes, transactions and redelivery. */
final class Acknowledgements extends Scenario {
    /** Takes two of three messages, acknowledges as told, closes, and notes what is left. */
    private void leave(int mode, boolean acknowledge, int left) throws Exception {
        send(queue, "a", "b", "c");
        try (Session other = connection.createSession(false, mode)) {
            Message second = take(other.createConsumer(queue), 2);
            if (acknowledge) {
                second.acknowledge();
            }
        }
        drain(queue, left);
    }

    public void autoAcknowledgeRemovesWhatWasReceived() throws Exception {
        leave(Session.AUTO_ACKNOWLEDGE, false, 1);
    }

    public void dupsOkRemovesWhatWasReceived() throws Exception {
        leave(Session.DUPS_OK_ACKNOWLEDGE, false, 1);
    }

    public void clientAcknowledgeCoversEarlierMessages() throws Exception {
        leave(Session.CLIENT_ACKNOWLEDGE, true, 1);
    }

    public void withoutAcknowledgementAllReturns() throws Exception {
        leave(Session.CLIENT_ACKNOWLEDGE, false, 3);
    }

    public void individualAcknowledgeCoversOne() throws Exception {
        leave(ActiveMQJMSConstants.INDIVIDUAL_ACKNOWLEDGE, true, 2);
    }

    public void preAcknowledgeLeavesNothing() throws Exception {
        send(queue, "a", "b");
        try (Session other = connection.createSession(false, ActiveMQJMSConstants.PRE_ACKNOWLEDGE)) {
            take(other.createConsumer(queue), 2);
        }
        drain(queue, 0);
    }

    public void recoverRedelivers() throws Exception {
        send(queue, "a", "b", "c");
        Session other = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = other.createConsumer(queue);
        take(consumer, 1).acknowledge();
        take(consumer, 2);
        other.recover();
        take(consumer, 2).acknowledge();
        drain(consumer, 0);
    }

    public void aListenerThatRollsBackGetsItsMessageAgain() throws Exception {
        BlockingQueue<Integer> counts = new LinkedBlockingQueue<>();
        Session other = connection.createSession(Session.SESSION_TRANSACTED);
        other.createConsumer(queue).setMessageListener(message -> unchecked(() -> {
            int count = message.getIntProperty("JMSXDeliveryCount");
            if (count < 3) {
                other.rollback();
            } else {
                other.commit();
            }
            counts.add(count);
        }));
        send(queue, "a");
        for (int i = 0; i < 3; i++) {
            note(counts.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS));
        }
    }

    private static void unchecked(Action action) {
        try {
            action.run();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public void sendsWaitForTheirCommit() throws Exception {
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        send(transacted, queue, "a", "b");
        drain(queue, 0);
        transacted.commit();
        drain(queue, 2);
    }

    public void rollingBackOrClosingDiscardsSends() throws Exception {
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        send(transacted, queue, "a", "x".repeat(200_000));
        transacted.rollback();
        send(transacted, queue, "b");
        transacted.commit();
        send(transacted, queue, "c");
        transacted.close();
        drain(queue, 1);
    }

    public void aRollbackCountsOnlyWhatWasReceived() throws Exception {
        send(queue, "a", "b", "c");
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(queue);
        take(consumer, 2);
        transacted.rollback();
        take(consumer, 3);
        transacted.commit();
        drain(consumer, 0);
    }

    public void aTransactionMovesAMessage() throws Exception {
        Queue out = session.createQueue(name + ".out");
        send(queue, "a");
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(queue);
        send(transacted, out, show(take(consumer, 1)));
        transacted.rollback();
        send(transacted, out, show(take(consumer, 1)));
        consumer.close();
        transacted.commit();
        drain(queue, 0);
        drain(out, 1);
    }

    public void aLargeMessageIsRedelivered() throws Exception {
        String text = "large ".repeat(100_000);
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        send(transacted, queue, text);
        transacted.commit();
        MessageConsumer consumer = transacted.createConsumer(queue);
        for (int i = 0; i < 2; i++) {
            Message message = consumer.receive(PATIENCE_MILLIS);
            note(message.getBody(String.class).equals(text), message.getJMSRedelivered());
            transacted.rollback();
        }
    }

    public void aDuplicateFailsItsTransaction() throws Exception {
        sendWith(queue, "first", "_AMQ_DUPL_ID", "1");
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        Message duplicate = transacted.createTextMessage("again");
        duplicate.setStringProperty("_AMQ_DUPL_ID", "1");
        send(transacted, queue, "beside it");
        attempt(() -> transacted.createProducer(queue).send(duplicate));
        attempt(transacted::commit);
        send(transacted, queue, "next");
        attempt(transacted::commit);
        drain(queue, 2);
    }

    public void aPoisonMessageIsDeadLettered() throws Exception {
        send(queue, "poison");
        Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(queue);
        for (int i = 0; i < 10; i++) {
            take(consumer, 1);
            transacted.rollback();
        }
        drain(consumer, 0);
        Message dead = take(divertedTo("DLQ"), 1);
        note(dead.getJMSDestination(), dead.getStringProperty("_AMQ_ORIG_ADDRESS"), dead.getObjectProperty("_AMQ_ORIG_ROUTING_TYPE"));
    }

    public void aLostConnectionsMessagesReturn() throws Exception {
        send(queue, "a", "b");
        Connection doomed = connect("", null);
        take(doomed.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), 2);
        ((ActiveMQConnection) doomed).getSessionFactory().getConnection().getTransportConnection().close();
        await(() -> query(name).getConsumerCount() == 0);
        drain(queue, 2);
    }
}
