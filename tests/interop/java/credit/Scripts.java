package credit;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.client.impl.ClientProducerCreditManager;
import org.apache.activemq.artemis.core.client.impl.ClientProducerCreditManagerImpl;
import org.apache.activemq.artemis.core.client.impl.ClientProducerCredits;
import org.apache.activemq.artemis.core.client.impl.ClientProducerFlowCallback;
import org.apache.activemq.artemis.core.client.impl.ClientSessionInternal;
import org.apache.activemq.artemis.core.protocol.core.Channel;
import org.apache.activemq.artemis.core.protocol.core.CoreRemotingConnection;
import org.apache.activemq.artemis.core.protocol.core.impl.ActiveMQSessionContext;
import org.apache.activemq.artemis.spi.core.remoting.SessionContext;

/**
 * Plays scripts on Artemis's own credit manager, with one sender and no broker.
 *
 * <p>A line of input is {@code WINDOW MODE;STEP;STEP...}, and a step is {@code VERB ADDRESS AMOUNT}.
 * The answer has an entry for each step: the requests that it caused, then each address's balance,
 * its amount requested, and whether it is blocked.
 */
public final class Scripts implements ClientProducerFlowCallback {
    private static final ExecutorService SENDER = Executors.newSingleThreadExecutor();

    private final SessionContext context = new ActiveMQSessionContext("scripts",
            stub(CoreRemotingConnection.class, (self, method, arguments) -> null),
            stub(Channel.class, (self, method, arguments) -> null), 136, -1);
    private final List<String> requests = new CopyOnWriteArrayList<>();
    private final Map<String, ClientProducerCredits> addresses = new TreeMap<>();
    private final Map<String, Boolean> overdrawn = new HashMap<>();
    private final ClientProducerCreditManager manager;
    private final boolean waits;
    private Waiter waiter;

    private record Waiter(SimpleString address, int cost, Future<?> done) { }

    private Scripts(int window, String mode) {
        manager = new ClientProducerCreditManagerImpl(stub(ClientSessionInternal.class, (self, method, request) -> {
            requests.add(request[1] + "+" + request[0]);
            return null;
        }), window);
        waits = mode.equals("Waiting") && window != -1;
        if (mode.equals("Overdraft")) {
            manager.setCallback(this);
        }
    }

    /** Answers each line of standard input. */
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] steps = line.split(";");
            String[] settings = steps[0].split(" ");
            Scripts session = new Scripts(Integer.parseInt(settings[0]), settings[1]);
            StringJoiner answer = new StringJoiner(";");
            for (int i = 1; i < steps.length; i++) {
                String[] words = steps[i].split(" ");
                session.play(words[0], SimpleString.of(words[1]), Integer.parseInt(words[2]));
                answer.add(session.report());
            }
            // This frees the sender, if the script left it waiting.
            session.manager.close();
            System.out.println(answer);
        }
    }

    private static <T> T stub(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    private void play(String verb, SimpleString address, int amount) throws Exception {
        switch (verb) {
            case "open" -> credits(address, false);
            case "close" -> manager.returnCredits(address);
            case "send" -> send(addresses.get(address.toString()), address, amount);
            case "anonymous" -> send(credits(address, true), address, amount);
            case "grant" -> grant(address, amount);
            case "reset" -> manager.reset();
            default -> throw new IllegalArgumentException(verb);
        }
    }

    private ClientProducerCredits credits(SimpleString address, boolean anonymous) {
        ClientProducerCredits credits = manager.getCredits(address, anonymous, context);
        addresses.put(address.toString(), credits);
        return credits;
    }

    /** Returns once the send has been paid for, or waits on the sender's thread. */
    private void send(ClientProducerCredits credits, SimpleString address, int cost) throws Exception {
        if (!waits || credits.getBalance() >= cost) {
            credits.acquireCredits(cost);
            return;
        }
        waiter = new Waiter(address, cost, SENDER.submit(() -> {
            credits.acquireCredits(cost);
            return null;
        }));
        while (!credits.isBlocked() && !waiter.done().isDone()) {
            Thread.yield();
        }
    }

    private void grant(SimpleString address, int amount) throws Exception {
        boolean wakes = waiter != null && waiter.address().equals(address)
                && addresses.get(address.toString()).getBalance() + amount >= waiter.cost();
        manager.receiveCredits(address, amount);
        if (wakes) {
            waiter.done().get();
            waiter = null;
        }
    }

    private String report() {
        StringJoiner report = new StringJoiner(" ");
        requests.forEach(report::add);
        requests.clear();
        addresses.forEach((address, credits) -> {
            // With the window off, all addresses share an object that has no address and no state.
            if (!credits.getAddress().isEmpty()) {
                boolean blocked = overdrawn.getOrDefault(address, credits.isBlocked());
                report.add(address + "=" + credits.getBalance() + "/" + credits.getArriving() + "/" + blocked);
            }
        });
        return report.toString();
    }

    @Override
    public void onCreditsFlow(boolean blocked, ClientProducerCredits credits) {
        overdrawn.put(credits.getAddress().toString(), blocked);
    }

    @Override
    public void onCreditsFail(ClientProducerCredits credits) {
        throw new AssertionError("no script has a refusal");
    }
}
