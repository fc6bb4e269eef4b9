package bench;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ServerLocator;

/**
 * Java's side of benches/client-cpu, and the twin of benches/client_cpu.rs: the same arguments, queue,
 * producer window, messages and output.
 */
public final class ClientCpu {
    private static final SimpleString QUEUE = SimpleString.of("bench");
    private static final long SECOND = 1_000_000_000;
    private static final int ROUNDS = 5;

    private ClientCpu() { }

    /** Takes a loopback port, {@code settled} or {@code unsettled}, and the seconds to warm up. */
    public static void main(String[] arguments) throws Exception {
        boolean settled = arguments[1].equals("settled");
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        // Java's client learns the outcome of a send only with a confirmation window.
        try (ServerLocator locator = ActiveMQClient.createServerLocator("tcp://127.0.0.1:" + arguments[0])
                        .setConfirmationWindowSize(settled ? 1 << 20 : -1);
                ClientSession session = locator.createSessionFactory().createSession()) {
            AtomicLong accepted = new AtomicLong();
            if (settled) {
                session.setSendAcknowledgementHandler(message -> accepted.incrementAndGet());
            }
            session.createQueue(QueueConfiguration.of(QUEUE).setRoutingType(RoutingType.ANYCAST).setRingSize(1000L));
            ClientProducer producer = session.createProducer(QUEUE);

            long total = sendFor(session, producer, Long.parseLong(arguments[2]) * SECOND);
            double[] cpu = new double[ROUNDS];
            double[] rate = new double[ROUNDS];
            for (int round = 0; round < ROUNDS; round++) {
                long start = System.nanoTime();
                long cpuBefore = system.getProcessCpuTime();
                long sent = sendFor(session, producer, SECOND);
                cpu[round] = (double) (system.getProcessCpuTime() - cpuBefore) / sent;
                rate[round] = (double) sent * SECOND / (System.nanoTime() - start);
                total += sent;
            }
            // The handler runs on a thread of its own.
            for (long end = System.nanoTime() + 10 * SECOND; settled && accepted.get() < total; Thread.sleep(10)) {
                if (System.nanoTime() > end) {
                    throw new IllegalStateException("of " + total + " sends, " + accepted + " were settled");
                }
            }
            session.deleteQueue(QUEUE);
            System.out.printf("%.0f\t%.0f%n", median(cpu), median(rate));
        }
    }

    /** Returns how many it sent, once the broker has handled them all. */
    private static long sendFor(ClientSession session, ClientProducer producer, long nanos) throws Exception {
        byte[] body = new byte[1024];
        long sent = 0;
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; sent++) {
            ClientMessage message = session.createMessage(Message.BYTES_TYPE, false);
            message.getBodyBuffer().writeBytes(body);
            producer.send(message);
        }
        session.queueQuery(QUEUE);
        return sent;
    }

    private static double median(double[] values) {
        Arrays.sort(values);
        return values[ROUNDS / 2];
    }
}
