package bench;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.activemq.artemis.api.core.SimpleString;

/** The same inputs as in benches/workloads/main.rs. */
final class Inputs {
    static final long CHANNEL = 10;

    private Inputs() {
    }

    /** The number that follows {@code word} in a workload's name. */
    static int size(String name, String word, int otherwise) {
        Matcher matcher = Pattern.compile(word + "_(\\d+)$").matcher(name);
        return matcher.find() ? Integer.parseInt(matcher.group(1)) : otherwise;
    }

    static String text(String pattern, int length) {
        return pattern.repeat(length / pattern.length() + 1).substring(0, length);
    }

    static String ascii(int length) {
        return text("orders.eu-west.priority1", length);
    }

    static String numberedAddress(int index) {
        return "orders.eu-west.%09d".formatted(index);
    }

    static SimpleString[] numberedAddresses(int count) {
        return IntStream.range(0, count)
                .mapToObj(index -> SimpleString.of(numberedAddress(index)))
                .toArray(SimpleString[]::new);
    }

    static int[] shuffled(int count, int bound) {
        int[] numbers = new int[count];
        long state = 1;
        for (int i = 0; i < count; i++) {
            state = state * 6_364_136_223_846_793_005L + 1;
            numbers[i] = (int) ((state >>> 33) % bound);
        }
        return numbers;
    }
}
