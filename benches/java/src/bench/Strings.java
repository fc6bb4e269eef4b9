package bench;

import org.apache.activemq.artemis.api.core.SimpleString;

/** Between Java's strings and SimpleString. */
final class Strings {
    private Strings() {
    }

    static Workload.Recipe recipe(String name) {
        int length = Inputs.size(name, "", 0);
        String text = name.contains("unicode") ? Inputs.text("commandes.été.заказы.注文", length) : Inputs.ascii(length);
        byte[] bytes = SimpleString.of(text).getData();
        Workload from = sink -> sink.consume(SimpleString.of(text));
        // A SimpleString caches its text, so each conversion needs a new one. It shares the bytes.
        Workload to = sink -> sink.consume(SimpleString.of(bytes).toString());
        return new Workload.Recipe(1, () -> name.startsWith("string_from") ? from : to);
    }
}
