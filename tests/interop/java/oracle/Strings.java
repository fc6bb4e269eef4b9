package oracle;

import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.activemq.artemis.api.core.ActiveMQBuffer;
import org.apache.activemq.artemis.api.core.ActiveMQBuffers;
import org.apache.activemq.artemis.api.core.SimpleString;

/** Text in each of Artemis's encodings. */
final class Strings {
    private Strings() { }

    /** Each side of every change of form, and each width of character. */
    static List<String> edgeCases() {
        Stream<String> odd = Stream.of(
                "", "a", "orders.eu-west.created", "\0", "nul \0 in the UTF form", "\u007f\u0080\u07ff\u0800\uffff",
                "edges \u007f\u0080\u07ff\u0800\uffff", "Z\u00fcrich", "\u6ce8\u6587.\u6771\u4eac", "\ud83d\ude80",
                "rocket \ud83d\ude80 launch", "\ud800", "\udc00\ud800", "lone \udfff surrogate", "ends high \ud83d",
                "\u001b[31mred\r\n");
        Stream<String> aroundNine = Stream.of(8, 9).flatMap(n -> Stream.of("x".repeat(n), "\u20ac".repeat(n)));
        Stream<String> around4095 = Stream.of("x".repeat(4093) + "\u00e9", "x".repeat(4094) + "\u00e9");
        return Stream.of(odd, aroundNine, around4095).flatMap(strings -> strings).toList();
    }

    static Map<String, Object> describe(String text) {
        SimpleString simple = SimpleString.of(text);
        return Json.object(
                "text", text,
                "hash_code", simple.hashCode(),
                "simple_string", written(buffer -> buffer.writeSimpleString(simple)),
                "string", written(buffer -> buffer.writeString(text)));
    }

    private static byte[] written(Consumer<ActiveMQBuffer> write) {
        ActiveMQBuffer buffer = ActiveMQBuffers.dynamicBuffer(64);
        write.accept(buffer);
        return Wire.written(buffer);
    }
}
