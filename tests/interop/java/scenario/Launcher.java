package scenario;

import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * Runs another class's {@code main} with quiet logs, and exits when that returns or throws:
 * Artemis's threads would keep a failed scenario alive, and its test waiting.
 */
public final class Launcher {
    private Launcher() { }

    /** Takes the class's name, then its arguments. */
    public static void main(String[] arguments) throws ReflectiveOperationException {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        System.setProperty("org.jboss.logging.provider", "jdk");
        Logger.getLogger("").setLevel(Level.WARNING);
        Object rest = Arrays.copyOfRange(arguments, 1, arguments.length);
        try {
            Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, rest);
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
