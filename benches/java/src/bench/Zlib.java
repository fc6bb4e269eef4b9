package bench;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.function.ObjIntConsumer;
import java.util.stream.Collectors;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** The JDK's zlib, which Artemis uses, without the streams that Artemis wraps it in. */
final class Zlib {
    private final byte[] chunk = new byte[100 << 10];
    private final byte[] body = Arrays.stream(Inputs.shuffled((1 << 20) / 24, 100_000))
            .mapToObj(Inputs::numberedAddress)
            .collect(Collectors.joining())
            .getBytes(StandardCharsets.US_ASCII);

    private Zlib() {
    }

    static Workload.Recipe recipe(String name) {
        return new Workload.Recipe(1, () -> {
            Zlib zlib = new Zlib();
            return name.equals("zlib_inflate") ? zlib.inflate() : sink -> zlib.deflate((bytes, size) -> sink.consume(bytes));
        });
    }

    private void deflate(ObjIntConsumer<byte[]> send) {
        Deflater deflater = new Deflater();
        deflater.setInput(body);
        deflater.finish();
        while (!deflater.finished()) {
            send.accept(chunk, deflater.deflate(chunk));
        }
        deflater.end();
    }

    private Workload inflate() {
        ByteArrayOutputStream compressed = new ByteArrayOutputStream();
        deflate((bytes, size) -> compressed.write(bytes, 0, size));
        byte[] wire = compressed.toByteArray();
        return sink -> {
            Inflater inflater = new Inflater();
            inflater.setInput(wire);
            while (!inflater.finished()) {
                sink.consume(inflater.inflate(chunk));
            }
            inflater.end();
        };
    }
}
