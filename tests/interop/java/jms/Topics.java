package jms;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.activemq.artemis.api.core.SimpleString;

/** Publishing and subscribing. */
final class Topics extends Scenario {
    public void everySubscriberGetsEachMessage() throws Exception {
        send(topic, "too early");
        MessageConsumer first = session.createConsumer(topic);
        MessageConsumer second = connect("", null).createSession().createConsumer(topic);
        send(topic, "a", "b");
        drain(first, 2);
        drain(second, 2);
    }

    public void aSubscriptionEndsWithItsConsumer() throws Exception {
        session.createConsumer(topic).close();
        send(topic, "missed");
        drain(topic, 0);
        note(core().addressQuery(SimpleString.of(topic.getTopicName())).getQueueNames());
    }

    public void aSubscriberSelects() throws Exception {
        MessageConsumer consumer = session.createConsumer(topic, "colour = 'red'");
        sendWith(topic, "a", "colour", "blue");
        sendWith(topic, "b", "colour", "red");
        drain(consumer, 1);
    }

    public void noLocalSkipsOwnMessages() throws Exception {
        MessageConsumer consumer = session.createConsumer(topic, null, true);
        send(topic, "own");
        send(connect("", null).createSession(), topic, "other");
        drain(consumer, 1);
    }

    public void aDurableSubscriptionOutlastsItsConnection() throws Exception {
        try (Connection first = connect("", name)) {
            first.createSession().createDurableConsumer(topic, "s");
        }
        send(topic, "a", "b");
        drain(connect("", name).createSession().createDurableConsumer(topic, "s"), 2);
    }

    public void anotherSelectorRestartsADurableSubscription() throws Exception {
        Session own = connect("", name).createSession();
        own.createDurableConsumer(topic, "s", "n = 1", false).close();
        sendWith(topic, "old", "n", 1);
        MessageConsumer consumer = own.createDurableConsumer(topic, "s", "n > 0", false);
        sendWith(topic, "new", "n", 2);
        drain(consumer, 1);
    }

    public void unsubscribingDiscardsTheBacklog() throws Exception {
        Session own = connect("", name).createSession();
        MessageConsumer consumer = own.createDurableConsumer(topic, "s");
        attempt(() -> own.createDurableConsumer(topic, "s"));
        attempt(() -> own.unsubscribe("s"));
        consumer.close();
        send(topic, "a");
        attempt(() -> own.unsubscribe("s"));
        attempt(() -> own.unsubscribe("s"));
        drain(own.createDurableConsumer(topic, "s"), 0);
    }

    public void aSharedSubscriptionSplitsMessages() throws Exception {
        Session other = connect("consumerWindowSize=0", null).createSession();
        List<MessageConsumer> sharing = List.of(other.createSharedConsumer(topic, name), other.createSharedConsumer(topic, name));
        attempt(() -> session.createSharedConsumer(topic, name, "n = 1"));
        send(topic, "a", "b", "c");
        take(sharing.get(0), 1);
        take(sharing.get(1), 1);
        other.close();
        await(() -> !query("nonDurable." + name).isExists());
        drain(session.createSharedConsumer(topic, name), 0);
    }

    public void aSharedDurableSubscriptionStays() throws Exception {
        session.createSharedDurableConsumer(topic, name).close();
        send(topic, "a", "b");
        Session other = connect("consumerWindowSize=0", null).createSession();
        take(other.createSharedDurableConsumer(topic, name), 1);
        drain(other.createSharedDurableConsumer(topic, name), 1);
        other.close();
        attempt(() -> session.unsubscribe(name));
    }

    public void aClientIdIsUnique() throws Exception {
        Connection first = connect("", name);
        attempt(() -> connect("", name));
        first.close();
        attempt(() -> connect("", name));
    }

    public void aTemporaryTopicReachesItsSubscribers() throws Exception {
        TemporaryTopic temporary = session.createTemporaryTopic();
        send(temporary, "too early");
        MessageConsumer consumer = session.createConsumer(temporary);
        send(connect("", null).createSession(), temporary, "a");
        drain(consumer, 1);
        attempt(temporary::delete);
        consumer.close();
        attempt(temporary::delete);
    }

    public void aQualifiedNameSubscribes() throws Exception {
        Topic qualified = session.createTopic(topic.getTopicName() + "::" + name);
        MessageConsumer plain = session.createConsumer(topic);
        MessageConsumer named = session.createConsumer(qualified);
        send(topic, "both");
        // On the same session, Artemis would use the route of the message before.
        send(connection.createSession(), qualified, "one");
        drain(plain, 1);
        drain(named, 2);
    }

    public void aLargeMessageReachesEverySubscriber() throws Exception {
        List<MessageConsumer> consumers = List.of(session.createConsumer(topic), session.createConsumer(topic));
        String text = "large ".repeat(100_000);
        send(topic, text);
        for (MessageConsumer consumer : consumers) {
            note(consumer.receive(PATIENCE_MILLIS).getBody(String.class).equals(text));
        }
    }
}
