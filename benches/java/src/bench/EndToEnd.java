package bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ClientSessionFactory;
import org.apache.activemq.artemis.api.core.client.SendAcknowledgementHandler;

/** Java's core client as a subject of benches/end-to-end. benches/peers/src/lib.rs describes its input and output. */
public final class EndToEnd {
    private static final byte[] BODY = "x".repeat(1024).getBytes(StandardCharsets.US_ASCII);
    private static final int IN_FLIGHT = 256;
    private static final int BATCH = 1024;

    private record Job(String queue, boolean durable, long messages, long end) {
        boolean goesOn(long done) {
            return done < messages && (done % 64 != 0 || System.nanoTime() < end);
        }

        ClientMessage message(ClientSession session) {
            return session.createMessage(Message.BYTES_TYPE, durable).writeBodyBufferBytes(BODY);
        }
    }

    private final ClientSessionFactory plain;
    private final ClientSessionFactory confirmed;
    private final ClientSessionFactory blocking;

    private EndToEnd(String url) throws Exception {
        plain = connect(url);
        // Only with a confirmation window does it learn the outcome of a send without waiting for it.
        confirmed = connect(url + "?confirmationWindowSize=1048576&blockOnDurableSend=false");
        blocking = connect(url + "?blockOnNonDurableSend=true");
    }

    /** Takes the broker's loopback port. */
    public static void main(String[] arguments) throws Exception {
        EndToEnd client = new EndToEnd("tcp://127.0.0.1:" + arguments[0]);
        System.out.println(0);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            long end = System.nanoTime() + Long.parseLong(words[4]) * 1_000_000;
            Job job = new Job(words[1], Boolean.parseBoolean(words[2]), Long.parseLong(words[3]), end);
            System.out.println(switch (words[0]) {
                case "send" -> client.send(job);
                case "send_one" -> client.sendOne(job);
                case "send_batch" -> client.sendBatch(job);
                case "receive" -> client.receive(job);
                default -> throw new IllegalArgumentException("not a job: " + line);
            });
        }
        System.exit(0);
    }

    private static ClientSessionFactory connect(String url) throws Exception {
        return ActiveMQClient.createServerLocator(url).createSessionFactory();
    }

    private static ClientSession open(ClientSessionFactory factory, boolean transacted) throws ActiveMQException {
        int ackBatchSize = factory.getServerLocator().getAckBatchSize();
        return factory.createSession("bench", "bench", false, !transacted, true, false, ackBatchSize);
    }

    private long send(Job job) throws Exception {
        Semaphore room = new Semaphore(IN_FLIGHT);
        SendAcknowledgementHandler outcome = new SendAcknowledgementHandler() {
            @Override
            public void sendAcknowledged(Message message) {
                room.release();
            }

            @Override
            public void sendFailed(Message message, Exception cause) {
                fail(cause);
            }
        };
        try (ClientSession session = open(confirmed, false)) {
            ClientProducer producer = session.createProducer(job.queue);
            long sent = 0;
            for (; job.goesOn(sent); sent++) {
                room.acquire();
                producer.send(job.message(session), outcome);
            }
            room.acquire(IN_FLIGHT);
            return sent;
        }
    }

    private long sendOne(Job job) throws Exception {
        try (ClientSession session = open(blocking, false)) {
            ClientProducer producer = session.createProducer(job.queue);
            long sent = 0;
            for (; job.goesOn(sent); sent++) {
                producer.send(job.message(session));
            }
            return sent;
        }
    }

    /** In transactions, where only the commit has a reply. */
    private long sendBatch(Job job) throws Exception {
        try (ClientSession session = open(plain, true)) {
            ClientProducer producer = session.createProducer(job.queue);
            long sent = 0;
            for (; job.goesOn(sent); sent += BATCH) {
                for (int index = 0; index < BATCH; index++) {
                    producer.send(job.message(session));
                }
                session.commit();
            }
            return sent;
        }
    }

    /** By default it merges the acknowledgements of each MiB. */
    private long receive(Job job) throws Exception {
        CountDownLatch left = new CountDownLatch((int) job.messages);
        byte[] body = new byte[BODY.length];
        try (ClientSession session = open(plain, false)) {
            session.createConsumer(job.queue).setMessageHandler(message -> {
                try {
                    message.getBodyBuffer().readBytes(body);
                    if (!Arrays.equals(body, BODY)) {
                        throw new IllegalStateException("a body has changed");
                    }
                    message.acknowledge();
                    left.countDown();
                } catch (ActiveMQException | RuntimeException e) {
                    fail(e);
                }
            });
            session.start();
            left.await();
            return job.messages;
        }
    }

    /** Artemis's threads would only log it. */
    private static void fail(Exception cause) {
        cause.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
