package scenario;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;
import java.util.StringJoiner;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ClientSessionFactory;
import org.apache.activemq.artemis.api.core.client.FailoverEventType;
import org.apache.activemq.artemis.api.core.client.ServerLocator;

/**
 * The core client, by remote control: each line of input is a command, and gets one line of output.
 * A command that fails prints its exception's class.
 */
// The oldest release lacks what replaces these methods.
@SuppressWarnings({"deprecation", "removal"})
public final class Client {
    private static final long PATIENCE_MILLIS = 60_000;

    private final AtomicInteger accepted = new AtomicInteger();
    private final Semaphore reconnects = new Semaphore(0);
    private ServerLocator locator;
    private ClientSessionFactory connection;
    private ClientSession producing;
    private ClientSession consuming;
    private ClientConsumer consumer;
    private Thread sender;
    private FutureTask<String> sending;

    private Client() { }

    /** Serves commands until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        Client client = new Client();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println(client.run(line.split(" ")));
            } catch (ActiveMQException e) {
                System.err.println(line + ": " + e);
                System.out.println(e.getClass().getSimpleName());
            }
        }
    }

    private String run(String[] words) throws Exception {
        switch (words[0]) {
            case "connect" -> connect(words);
            case "login" -> login(words[1], words[2]);
            case "disconnect" -> disconnect();
            case "await-reconnect" -> reconnects.acquire();
            case "create" -> producing.createQueue(words[1], RoutingType.ANYCAST, words[1], true);
            case "start-sending" -> startSending(words);
            case "consume" -> consumer = consuming.createConsumer(words[1]);
            case "close-consumer" -> consumer.close();
            default -> {
                return ask(words);
            }
        }
        return "ok";
    }

    private String ask(String[] words) throws Exception {
        return switch (words[0]) {
            case "await-blocked" -> awaitBlocked();
            case "await-sent" -> sending.get();
            case "receive" -> receive(Integer.parseInt(words[1]), words[2]);
            case "depth" -> "" + consuming.queueQuery(SimpleString.toSimpleString(words[1])).getMessageCount();
            case "queues" -> "" + consuming.addressQuery(SimpleString.toSimpleString(words[1])).getQueueNames();
            default -> throw new IllegalArgumentException(words[0]);
        };
    }

    /** Takes a URL and, from 2.57 on, a user and a password for the connection itself. */
    private void connect(String[] words) throws Exception {
        locator = ActiveMQClient.createServerLocator(words[1]);
        if (words.length > 2) {
            ServerLocator.class.getMethod("setConnectionCredentials", String.class, String.class)
                    .invoke(locator, words[2], words[3]);
        }
        connection = locator.createSessionFactory();
        connection.addFailoverListener(event -> {
            if (event == FailoverEventType.FAILOVER_COMPLETED) {
                reconnects.release();
            }
        });
    }

    private void login(String user, String password) throws ActiveMQException {
        producing = connection.createSession(user, password, false, true, true, false, 0);
        consuming = connection.createSession(user, password, false, true, true, false, 0);
        consuming.start();
    }

    private void disconnect() throws ActiveMQException {
        if (consuming != null) {
            producing.close();
            consuming.close();
            consuming = null;
        }
        locator.close();
    }

    /** Takes an address, the first id, the id to stop before, a size and a kind. Stops at an exception. */
    private void startSending(String[] words) {
        accepted.set(0);
        sending = new FutureTask<>(() -> {
            try (ClientProducer producer = producing.createProducer(words[1])) {
                for (int id = Integer.parseInt(words[2]); id < Integer.parseInt(words[3]); id++) {
                    producer.send(message(id, Integer.parseInt(words[4]), words[5]));
                    accepted.incrementAndGet();
                }
                return accepted + " ok";
            } catch (ActiveMQException e) {
                return accepted + " " + e.getClass().getSimpleName();
            }
        });
        sender = new Thread(sending);
        sender.start();
    }

    private ClientMessage message(int id, int size, String kind) {
        ClientMessage message = producing.createMessage(!kind.equals("Transient"));
        message.putIntProperty("id", id).putIntProperty("size", size);
        if (kind.equals("Streamed")) {
            message.setBodyInputStream(new ByteArrayInputStream(body(id, size)));
        } else {
            message.getBodyBuffer().writeBytes(body(id, size));
        }
        return message;
    }

    private static byte[] body(int id, int size) {
        byte[] body = new byte[size];
        new Random(id).nextBytes(body);
        return body;
    }

    /** Gives the number of messages sent, once the sender is waiting for credit. */
    private String awaitBlocked() throws InterruptedException {
        while (sender.isAlive()) {
            String stack = Arrays.toString(sender.getStackTrace());
            if (stack.contains("LockSupport.park") && stack.contains("acquireCredits")) {
                return accepted.toString();
            }
            Thread.sleep(5);
        }
        return "the sender was never blocked";
    }

    /**
     * Waits for {@code count} messages, or with -1 takes all that the broker has now. Gives each
     * one's id, followed by its delivery count if that is not 1.
     */
    private String receive(int count, String acknowledgement) throws ActiveMQException {
        StringJoiner ids = new StringJoiner(" ");
        for (int received = 0; received != count; received++) {
            ClientMessage message = count < 0 ? consumer.receiveImmediate() : consumer.receive(PATIENCE_MILLIS);
            if (message == null) {
                break;
            }
            int id = message.getIntProperty("id");
            ByteArrayOutputStream body = new ByteArrayOutputStream();
            message.saveToOutputStream(body);
            if (!Arrays.equals(body.toByteArray(), body(id, message.getIntProperty("size")))) {
                return "message " + id + " is damaged";
            }
            switch (acknowledgement) {
                case "each" -> message.individualAcknowledge();
                case "all" -> message.acknowledge();
                case "last" -> {
                    if (received == count - 1) {
                        message.acknowledge();
                    }
                }
                case "none" -> { }
                default -> throw new IllegalArgumentException(acknowledgement);
            }
            ids.add(message.getDeliveryCount() == 1 ? "" + id : id + "x" + message.getDeliveryCount());
        }
        return ids.toString();
    }
}
