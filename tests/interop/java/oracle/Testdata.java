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
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** Writes the files under testdata/. */
public final class Testdata {
    /** The typical packet, then the values that change a layout in the middle. */
    private static final List<TypicalValues> VARIANTS = List.of(
            new TypicalValues(Map.of()), new TypicalValues(Map.of("exit", true, "continues", false)));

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

    private static List<Object> golden() {
        List<Object> lines = new ArrayList<>();
        for (PacketType type : PacketType.OF_CLIENTS) {
            Set<ByteBuffer> seen = new HashSet<>();
            for (int version = Wire.NEWEST; version >= type.since(); version--) {
                Wire wire = new Wire(version);
                for (TypicalValues values : VARIANTS) {
                    List<byte[]> frames = Samples.withCuts(Samples.frame(type, wire, values), wire);
                    // An older version's whole frame may equal a newer one's cut, and is still a layout.
                    if (seen.add(ByteBuffer.wrap(frames.get(0)))) {
                        frames.forEach(frame -> lines.add(Samples.describe(frame, wire)));
                    }
                }
            }

            // Typical values are often equal, and would hide two fields that had changed places.
            Wire wire = new Wire(Wire.NEWEST);
            RandomValues values = new RandomValues(type.name().hashCode(), false);
            for (int i = 0; i < Math.min(4, Fields.of(wire.blank(type.code())).size() - 1); i++) {
                lines.add(Samples.describe(Samples.random(type, wire, values), wire));
            }
        }
        return lines;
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
            lines.add(Json.packet(wire.decode(frame), wire.version));
        }
        Files.write(folder.resolve(name + ".bin"), stream);
        write(folder.resolve(name + ".jsonl"), lines);
    }

    private static void write(Path file, List<?> lines) throws IOException {
        Files.writeString(file, lines.stream().map(Json::line).collect(Collectors.joining()));
    }
}
