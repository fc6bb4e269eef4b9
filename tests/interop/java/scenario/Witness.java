package scenario;

import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ServerLocator;

/** Java's client as the other end of a queue. Each line of input is a command, and gets one line. */
public final class Witness {
    private Witness() { }

    /** Takes the broker's port, and serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        String url = "tcp://127.0.0.1:" + arguments[0] + "?compressLargeMessage=true";
        try (ServerLocator locator = ActiveMQClient.createServerLocator(url);
                ClientSession session =
                        locator.createSessionFactory().createSession("ada", "secret", false, false, true, false, 0)) {
            session.start();
            for (String line; (line = input.readLine()) != null; ) {
                String[] words = line.split(" ");
                switch (words[0]) {
                    case "drain" -> drain(session, words[1], Integer.parseInt(words[2]), words[3]);
                    case "fill" -> fill(session, words[1], Integer.parseInt(words[2]), Integer.parseInt(words[3]));
                    default -> throw new IllegalArgumentException(line);
                }
                session.commit();
                System.out.println("done");
            }
        }
    }

    /** Empties a queue into a file: each message's id, its body's size, and its body. */
    private static void drain(ClientSession session, String queue, int expected, String file) throws Exception {
        try (ClientConsumer consumer = session.createConsumer(queue);
                DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(file)))) {
            for (int left = expected; ; left--) {
                // Paged messages take a while, and the count can lag behind what has been accepted.
                ClientMessage message = left > 0 ? consumer.receive(20_000) : consumer.receiveImmediate();
                if (message == null) {
                    return;
                }
                ByteArrayOutputStream body = new ByteArrayOutputStream();
                message.saveToOutputStream(body);
                out.writeLong(message.getMessageID());
                out.writeInt(body.size());
                body.writeTo(out);
                message.acknowledge();
            }
        }
    }

    /** Each body is its number and then zeros. A large one is compressed. */
    private static void fill(ClientSession session, String address, int count, int size) throws Exception {
        try (ClientProducer producer = session.createProducer(address)) {
            for (long number = 0; number < count; number++) {
                ClientMessage message = session.createMessage(ClientMessage.BYTES_TYPE, true);
                message.getBodyBuffer().writeLong(number);
                message.getBodyBuffer().writeBytes(new byte[size - Long.BYTES]);
                producer.send(message);
            }
        }
    }
}
