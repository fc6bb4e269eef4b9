package oracle;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.activemq.artemis.api.core.ActiveMQExceptionType;

/**
 * Answers each line of standard input with one line of JSON.
 *
 * <pre>
 * constants               packet types and exception codes
 * packets VERSION SEED    a random packet of each type that the version has, with its tail cuts
 * strings SEED            random text in each encoding
 * bodies SEED             a random text, map and stream body
 * decode VERSION HEX      what Artemis reads from a frame, or why it refuses
 * read TYPE HEX           what the JMS client reads from a body
 * </pre>
 */
public final class Oracle {
    private Oracle() { }

    /** Serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        // With Unsafe, a damaged frame can crash the JVM where it should raise an exception.
        System.setProperty("io.netty.noUnsafe", "true");
        // Artemis reports malformed properties at length, both in its log and on standard output.
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
        PrintStream output = System.out;
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            output.write(Json.line(answer(line.split(" ", -1))).getBytes(StandardCharsets.UTF_8));
            output.flush();
        }
    }

    private static Object answer(String[] words) throws Exception {
        return switch (words[0]) {
            case "constants" -> constants();
            case "packets" -> packets(new Wire(Integer.parseInt(words[1])), random(words[2]));
            case "strings" -> Stream.generate(random(words[1])::string).limit(100).map(Strings::describe).toList();
            case "bodies" -> bodies(random(words[1]));
            case "decode" -> decode(new Wire(Integer.parseInt(words[1])), HexFormat.of().parseHex(words[2]));
            case "read" -> Bodies.read(Byte.parseByte(words[1]), HexFormat.of().parseHex(words[2]));
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        };
    }

    private static RandomValues random(String seed) {
        // Scrambled, because Random starts alike from seeds that are close.
        return new RandomValues(Long.parseLong(seed) * 0x9E3779B97F4A7C15L, true);
    }

    private static Object constants() {
        return Json.object(
                "packet_types", PacketType.ALL.values().stream()
                        .collect(Collectors.toMap(PacketType::name, PacketType::code)),
                "exception_codes", Arrays.stream(ActiveMQExceptionType.values())
                        .collect(Collectors.toMap(Enum::name, ActiveMQExceptionType::getCode)));
    }

    private static Object packets(Wire wire, RandomValues values) {
        return PacketType.ALL.values().stream()
                .filter(type -> type.since() <= wire.version)
                .flatMap(type -> Samples.withCuts(Samples.random(type, wire, values), wire).stream())
                .map(frame -> Samples.describe(frame, wire))
                .toList();
    }

    private static Object bodies(RandomValues values) throws Exception {
        List<Object> bodies = new ArrayList<>();
        for (byte type : Bodies.TYPES) {
            bodies.add(Bodies.random(type, values));
        }
        return bodies;
    }

    private static Object decode(Wire wire, byte[] frame) {
        try {
            return wire.describe(frame);
        } catch (RuntimeException | OutOfMemoryError | InternalError e) {
            // Artemis allocates what a length asks for, and throws InternalError on bad UTF.
            return Map.of("refused", e.toString());
        }
    }
}
