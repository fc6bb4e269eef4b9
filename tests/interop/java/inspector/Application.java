package inspector;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * A JMS application with the client's default settings. Each line of input is a step, and is
 * answered with "done" or with the error. After "hang METHOD", a step is answered with "hung" once
 * it has been stuck in that method for a second.
 */
public final class Application {
    private static final int BODY_SIZE = 2000;

    private final AtomicLong sent = new AtomicLong();
    private ActiveMQConnectionFactory factory;
    private Connection connection;
    private Session session;
    private MessageProducer producer;
    private MessageConsumer consumer;

    private Application() { }

    /** Serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        Application application = new Application();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(words[0].equals("hang")
                    ? application.watch(Arrays.copyOfRange(words, 2, words.length), words[1])
                    : application.watch(words, null));
        }
    }

    private String watch(String[] step, String hangsIn) throws InterruptedException {
        FutureTask<Void> task = new FutureTask<>(() -> {
            perform(step);
            return null;
        });
        Thread thread = new Thread(task);
        thread.start();
        for (long stuckAt = -1; ; stuckAt = isIn(thread, hangsIn) ? sent.get() : -1) {
            try {
                task.get(stuckAt < 0 ? 50 : 1000, TimeUnit.MILLISECONDS);
                return "done";
            } catch (ExecutionException e) {
                return ("error: " + e.getCause()).replace('\n', ' ');
            } catch (TimeoutException e) {
                if (stuckAt == sent.get() && isIn(thread, hangsIn)) {
                    return "hung";
                }
            }
        }
    }

    private static boolean isIn(Thread thread, String method) {
        return thread.getState() != Thread.State.RUNNABLE
                && Arrays.stream(thread.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals(method));
    }

    private void perform(String[] step) throws JMSException {
        switch (step[0]) {
            case "connect" -> {
                factory = new ActiveMQConnectionFactory(step[1]);
                connection = factory.createConnection(step[2], step[3]);
            }
            case "session" -> session = connection.createSession(
                    step[1].equals("transacted") ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
            case "producer" -> {
                producer = session.createProducer(session.createQueue(step[1]));
                producer.setDeliveryMode(
                        step[2].equals("durable") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
            }
            case "consumer" -> consumer = session.createConsumer(session.createQueue(step[1]));
            case "start" -> connection.start();
            case "send" -> send(Integer.parseInt(step[1]));
            case "receive" -> {
                for (int left = Integer.parseInt(step[1]); left > 0; left--) {
                    consumer.receive();
                }
            }
            case "commit" -> session.commit();
            case "close" -> {
                connection.close();
                factory.close();
            }
            default -> throw new IllegalArgumentException(step[0]);
        }
    }

    private void send(int count) throws JMSException {
        // A step that hung must not carry on with a later step's producer.
        MessageProducer own = producer;
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(new byte[BODY_SIZE]);
        for (int left = count; left > 0; left--) {
            own.send(message);
            sent.incrementAndGet();
        }
    }
}
