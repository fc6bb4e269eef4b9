package oracle;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** Passes one connection on to a loopback port, and records both directions. */
final class Relay {
    /** What each side sent. */
    record Recording(byte[] client, byte[] broker) { }

    private final ServerSocket listener = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
    private final FutureTask<Recording> recording;

    Relay(int brokerPort) throws IOException {
        recording = inBackground(() -> {
            try (listener;
                    Socket client = listener.accept();
                    Socket broker = new Socket(listener.getInetAddress(), brokerPort)) {
                FutureTask<byte[]> replies = inBackground(() -> copy(broker, client));
                return new Recording(copy(client, broker), replies.get());
            }
        });
    }

    static <T> FutureTask<T> inBackground(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        new Thread(task).start();
        return task;
    }

    private static byte[] copy(Socket from, Socket to) throws IOException {
        ByteArrayOutputStream record = new ByteArrayOutputStream();
        byte[] buffer = new byte[8192];
        to.setTcpNoDelay(true);
        for (int size; (size = from.getInputStream().read(buffer)) >= 0; ) {
            record.write(buffer, 0, size);
            to.getOutputStream().write(buffer, 0, size);
        }
        to.shutdownOutput();
        return record.toByteArray();
    }

    String url() {
        return "tcp://127.0.0.1:" + listener.getLocalPort();
    }

    /** Waits for both sides to hang up. */
    Recording recording() throws Exception {
        return recording.get();
    }
}
