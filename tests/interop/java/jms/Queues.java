package jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import java.util.Arrays;
import java.util.Enumeration;
import java.util.List;
import java.util.Random;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ClientMessage;

/** Point-to-point messaging. */
final class Queues extends Scenario {
    public void keepsOrder() throws Exception {
        send(queue, "a", "b", "c");
        drain(queue, 3);
    }

    public void mixesDeliveryModes() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        for (int i = 0; i < 6; i++) {
            producer.send(session.createTextMessage("m" + i), 1 + i % 2, 4, 0);
        }
        MessageConsumer consumer = session.createConsumer(queue);
        note(take(consumer, 1).getJMSDeliveryMode(), take(consumer, 1).getJMSDeliveryMode());
        drain(consumer, 4);
    }

    public void keepsHeadersAndProperties() throws Exception {
        Message sent = session.createTextMessage("é☃😀");
        sent.setJMSCorrelationID("c");
        sent.setJMSType("t");
        sent.setJMSReplyTo(topic);
        List<Object> values = List.of(true, (byte) 1, (short) 2, 3, 4L, 5f, 6d, "7");
        for (int i = 0; i < values.size(); i++) {
            sent.setObjectProperty("p" + i, values.get(i));
        }
        session.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 7, 600_000);
        Message got = session.createConsumer(queue).receive(PATIENCE_MILLIS);
        note(got.getBody(String.class).equals("é☃😀"), got.getJMSCorrelationID(), got.getJMSType(), got.getJMSReplyTo());
        note(got.getJMSDestination(), got.getJMSPriority(), got.getJMSMessageID().equals(sent.getJMSMessageID()));
        note(got.getJMSTimestamp() == sent.getJMSTimestamp(), got.getJMSExpiration() == sent.getJMSExpiration());
        TreeSet<String> keys = new TreeSet<>();
        Enumeration<?> names = got.getPropertyNames();
        names.asIterator().forEachRemaining(key -> keys.add((String) key));
        for (String key : keys) {
            note(key + "=" + got.getObjectProperty(key));
        }
    }

    public void carriesEveryKindOfBody() throws Exception {
        MapMessage map = session.createMapMessage();
        map.setInt("n", 1);
        StreamMessage stream = session.createStreamMessage();
        stream.writeString("s");
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeLong(2);
        for (Message message : List.of(map, stream, bytes, session.createObjectMessage("o"), session.createMessage())) {
            session.createProducer(queue).send(message);
        }
        MessageConsumer consumer = session.createConsumer(queue);
        note(((MapMessage) take(consumer, 1)).getInt("n"), ((StreamMessage) take(consumer, 1)).readString());
        note(((BytesMessage) take(consumer, 1)).readLong(), take(consumer, 1).getBody(String.class));
        drain(consumer, 1);
    }

    public void twoConsumersOnOneConnectionShare() throws Exception {
        List<MessageConsumer> consumers = List.of(session.createConsumer(queue), session.createConsumer(queue));
        for (MessageConsumer consumer : consumers) {
            drain(consumer, 0);
        }
        send(queue, "x".repeat(200).split(""));
        for (MessageConsumer consumer : consumers) {
            int count = 0;
            while (count < 100 && consumer.receive(PATIENCE_MILLIS) != null) {
                count++;
            }
            note(count);
        }
    }

    public void aListenerGetsMessages() throws Exception {
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        connection.createSession().createConsumer(queue).setMessageListener(heard::add);
        send(queue, "a", "b");
        note(show(heard.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS)), show(heard.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS)));
    }

    public void aStoppedConnectionGetsNothing() throws Exception {
        MessageConsumer consumer = session.createConsumer(queue);
        connection.stop();
        send(queue, "a");
        note(consumer.receive(50));
        connection.start();
        drain(consumer, 1);
    }

    public void aWindowOfZeroBuffersNothing() throws Exception {
        MessageConsumer slow = connect("consumerWindowSize=0", null).createSession().createConsumer(queue);
        send(queue, "a", "b", "c");
        take(slow, 1);
        drain(queue, 2);
        drain(slow, 0);
    }

    public void higherPrioritiesGoFirst() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        int sent = 0;
        for (int priority : new int[] {4, 0, 9, 4, 7, 9}) {
            producer.send(session.createTextMessage(priority + "/" + sent++), DeliveryMode.PERSISTENT, priority, 0);
        }
        browse(null);
        drain(connect("consumerWindowSize=0", null).createSession().createConsumer(queue), 6);
    }

    public void browsingLeavesMessages() throws Exception {
        for (int i = 0; i < 4; i++) {
            sendWith(queue, "m" + i, "n", i);
        }
        browse(null);
        browse("n > 1");
        drain(queue, 4);
        browse(null);
    }

    public void aDelayedMessageWaits() throws Exception {
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryDelay(3_600_000);
        producer.send(session.createTextMessage("in an hour"));
        send(queue, "now");
        producer.setDeliveryDelay(500);
        producer.send(session.createTextMessage("soon"));
        note(take(consumer, 2).getJMSDeliveryTime() <= System.currentTimeMillis());
        drain(consumer, 0);
        browse(null);
    }

    public void anExpiredMessageMoves() throws Exception {
        Message message = session.createTextMessage("stale");
        session.createProducer(queue).send(message, DeliveryMode.PERSISTENT, 4, 1);
        send(queue, "fresh");
        await(() -> System.currentTimeMillis() > message.getJMSExpiration());
        drain(queue, 1);
        Message moved = take(divertedTo("ExpiryQueue"), 1);
        note(moved.getJMSExpiration(), moved.getStringProperty("_AMQ_ORIG_ADDRESS"), moved.propertyExists("_AMQ_ACTUAL_EXPIRY"));
    }

    public void aMessageExpiresWithoutAConsumer() throws Exception {
        session.createProducer(queue).send(session.createTextMessage("stale"), DeliveryMode.PERSISTENT, 4, 100);
        drain(divertedTo("ExpiryQueue"), 1);
    }

    public void aGroupKeepsToOneConsumer() throws Exception {
        MessageConsumer first = session.createConsumer(queue);
        sendWith(queue, "a", "JMSXGroupID", "g");
        take(first, 1);
        MessageConsumer second = session.createConsumer(queue);
        drain(second, 0);
        sendWith(queue, "b", "JMSXGroupID", "g");
        sendWith(queue, "c", "JMSXGroupID", "g");
        take(first, 2);
        first.close();
        sendWith(queue, "d", "JMSXGroupID", "g");
        drain(second, 1);
    }

    public void largeMessagesArriveWhole() throws Exception {
        byte[] body = new byte[1_000_001];
        new Random(1).nextBytes(body);
        for (String options : List.of("", "compressLargeMessage=true", "consumerWindowSize=0")) {
            Session other = connect(options, null).createSession();
            BytesMessage message = other.createBytesMessage();
            message.writeBytes(body);
            other.createProducer(queue).send(message);
            send(other, queue, "after");
            try (MessageConsumer consumer = other.createConsumer(queue)) {
                note(Arrays.equals(take(consumer, 1).getBody(byte[].class), body));
                drain(consumer, 1);
            }
        }
    }

    public void duplicatesAreDropped() throws Exception {
        for (String id : List.of("1", "2", "1", "3", "2")) {
            sendWith(queue, id, "_AMQ_DUPL_ID", id);
        }
        sendWith(queue, "x".repeat(200_000), "_AMQ_DUPL_ID", "3");
        drain(queue, 3);
    }

    public void aBridgesIdIsCheckedAndRemoved() throws Exception {
        send(queue);
        for (int id : new int[] {1, 1, 2}) {
            ClientMessage message = core().createMessage(true);
            core().createProducer(name).send(message.putBytesProperty("_AMQ_BRIDGE_DUP", new byte[] {(byte) id}));
        }
        MessageConsumer consumer = session.createConsumer(queue);
        note(take(consumer, 1).propertyExists("_AMQ_BRIDGE_DUP"));
        drain(consumer, 1);
    }

    public void asynchronousSendsComplete() throws Exception {
        BlockingQueue<String> outcomes = new LinkedBlockingQueue<>();
        try (JMSContext context = factory("confirmationWindowSize=4096").createContext()) {
            CompletionListener listener = new CompletionListener() {
                @Override
                public void onCompletion(Message message) {
                    outcomes.add("done");
                }

                @Override
                public void onException(Message message, Exception e) {
                    outcomes.add(e.toString());
                }
            };
            context.createProducer().setAsync(listener).send(queue, "a").send(queue, "b");
            note(outcomes.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS), outcomes.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS));
        }
        drain(queue, 2);
    }

    public void aQualifiedNameReachesOneQueue() throws Exception {
        Queue one = session.createQueue(name + "::" + name + ".one");
        Queue two = session.createQueue(name + "::" + name + ".two");
        List<MessageConsumer> consumers = List.of(session.createConsumer(one), session.createConsumer(two));
        send(one, "a", "b");
        send(two, "c");
        drain(consumers.get(0), 2);
        drain(consumers.get(1), 1);
    }

    public void aTemporaryQueueCarriesReplies() throws Exception {
        Session server = connect("", null).createSession();
        server.createConsumer(queue).setMessageListener(request -> {
            try {
                send(server, request.getJMSReplyTo(), "re:" + show(request));
            } catch (JMSException e) {
                throw new IllegalStateException(e);
            }
        });
        note(show(new QueueRequestor((QueueSession) session, queue).request(session.createTextMessage("a"))));
    }

    public void aTemporaryQueueEndsWithItsConnection() throws Exception {
        Connection owner = connect("", null);
        Session first = owner.createSession();
        TemporaryQueue temporary = first.createTemporaryQueue();
        first.close();
        note(query(temporary.getQueueName()).isExists(), query(temporary.getQueueName()).isTemporary());
        attempt(() -> session.createConsumer(temporary));
        owner.close();
        await(() -> !query(temporary.getQueueName()).isExists());
    }

    public void aTemporaryQueueIsDeletedOnlyWhenUnused() throws Exception {
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(temporary);
        attempt(temporary::delete);
        consumer.close();
        attempt(temporary::delete);
        note(query(temporary.getQueueName()).isExists());
    }

    public void queriesDescribeQueues() throws Exception {
        note(query(name).isExists(), query(name).isAutoCreateQueues(), core().addressQuery(SimpleString.of(name)).isExists());
        send(queue, "a", "b");
        // Artemis can count a message twice while it hands it to a consumer.
        long messages = query(name).getMessageCount();
        session.createConsumer(queue);
        var found = query(name);
        note(found.isExists(), found.isDurable(), found.isAutoCreated(), found.getRoutingType(), found.getAddress());
        note(messages, found.getConsumerCount(), core().addressQuery(SimpleString.of(name)).getQueueNames());
        attempt(() -> core().createQueue(QueueConfiguration.of(name)));
        attempt(() -> core().deleteQueue(name));
        attempt(() -> core().deleteQueue(name + ".missing"));
    }

    public void aQueueLimitsItsConsumers() throws Exception {
        core().createQueue(QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST).setMaxConsumers(1));
        attempt(() -> core().createConsumer(name));
        attempt(() -> core().createConsumer(name));
    }

    public void aWrongPasswordIsRefused() {
        attempt(() -> factory("").createConnection("ada", "wrong").start());
    }
}
