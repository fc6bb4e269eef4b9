package oracle;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.activemq.artemis.core.protocol.core.impl.wireformat.ReplicationSyncFileMessage.FileType;
import org.apache.activemq.artemis.core.replication.ReplicationManager.ADD_OPERATION_TYPE;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** Writes the files under testdata/. */
public final class Testdata {
    /** The typical packet, then the values that change a layout in the middle. */
    private static final List<TypicalValues> VARIANTS = List.of(
            new TypicalValues(Map.of()),
            new TypicalValues(Map.of("exit", true, "continues", false, "file_type", FileType.PAGE,
                    "operation", ADD_OPERATION_TYPE.UPDATE, "vote", Votes.backup(-1, null, false))),
            new TypicalValues(Map.of("file_type", FileType.LARGE_MESSAGE, "byteArray", new byte[0])));

    private Testdata() { }

    /** Takes the folder to write to. */
    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        Path conversations = Files.createDirectories(folder.resolve("conversations"));
        write(folder.resolve("golden.jsonl"), golden());
        write(folder.resolve("strings.jsonl"), Strings.edgeCases().stream().map(Strings::describe).toList());

        AddressSettings block = Conversations.limited(AddressFullMessagePolicy.BLOCK);
        AddressSettings fail = Conversations.limited(AddressFullMessagePolicy.FAIL);
        write(conversations, "normal", Conversations.record(new AddressSettings(), Conversations::normal));
        write(conversations, "block", Conversations.record(block, Conversations::block));
        write(conversations, "fail", Conversations.record(fail, Conversations::fail));
    }

    private static List<Map<String, Object>> golden() {
        List<Map<String, Object>> lines = new ArrayList<>();
        for (PacketType type : PacketType.ALL.values()) {
            List<Map<String, Object>> layouts = layouts(type);
            lines.addAll(layouts);
            lines.addAll(tellingApart(type, equalFields(layouts.get(0))));
        }
        return lines;
    }

    private static List<Map<String, Object>> layouts(PacketType type) {
        List<Map<String, Object>> lines = new ArrayList<>();
        Set<ByteBuffer> seen = new HashSet<>();
        for (int version = Wire.NEWEST; version >= type.since(); version--) {
            Wire wire = new Wire(version);
            for (TypicalValues values : VARIANTS) {
                byte[] frame = Samples.frame(type, wire, values);
                if (seen.add(ByteBuffer.wrap(frame))) {
                    Samples.withCuts(frame, wire).forEach(cut -> lines.add(Samples.describe(cut, wire)));
                }
            }
        }
        return lines;
    }

    /** Random samples in which each pair of fields differs: equal values would hide a swap. */
    private static List<Map<String, Object>> tellingApart(PacketType type, Set<Set<String>> pairs) {
        List<Map<String, Object>> lines = new ArrayList<>();
        Wire wire = new Wire(Wire.NEWEST);
        RandomValues values = new RandomValues(type.name().hashCode(), false);
        while (!pairs.isEmpty()) {
            Map<String, Object> sample = Samples.describe(Samples.random(type, wire, values), wire);
            if (pairs.retainAll(equalFields(sample))) {
                lines.add(sample);
            }
        }
        return lines;
    }

    private static Set<Set<String>> equalFields(Map<String, Object> sample) {
        Set<Set<String>> pairs = new HashSet<>();
        Map<?, ?> fields = (Map<?, ?>) sample.get("fields");
        fields.forEach((name, value) -> fields.forEach((other, otherValue) -> {
            // As text, so that an int and a long can be equal.
            if (!name.equals(other) && String.valueOf(value).equals(String.valueOf(otherValue))) {
                pairs.add(Set.of((String) name, (String) other));
            }
        }));
        return pairs;
    }

    private static void write(Path folder, String name, Relay.Recording recording) throws IOException {
        write(folder, name + ".client", recording.client(), "ARTEMIS".length());
        write(folder, name + ".broker", recording.broker(), 0);
    }

    private static void write(Path folder, String name, byte[] stream, int preamble) throws IOException {
        Wire wire = new Wire(Wire.NEWEST);
        List<Object> lines = new ArrayList<>();
        for (ByteBuffer rest = ByteBuffer.wrap(stream).position(preamble); rest.hasRemaining(); ) {
            byte[] frame = new byte[Integer.BYTES + rest.getInt(rest.position())];
            rest.get(frame);
            lines.add(wire.describe(frame));
        }
        Files.write(folder.resolve(name + ".bin"), stream);
        write(folder.resolve(name + ".jsonl"), lines);
    }

    private static void write(Path file, List<?> lines) throws IOException {
        Files.writeString(file, lines.stream().map(Json::line).collect(Collectors.joining()));
    }
}
