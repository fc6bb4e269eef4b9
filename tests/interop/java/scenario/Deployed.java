package scenario;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Set;
import org.apache.activemq.artemis.core.config.FileDeploymentManager;
import org.apache.activemq.artemis.core.config.impl.FileConfiguration;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** A broker from the broker.xml in a folder. Each line of input calls a management method. */
// The oldest release lacks what replaces the security manager's methods.
@SuppressWarnings({"deprecation", "removal"})
public final class Deployed {
    private Deployed() { }

    /** Takes the folder, prints "started", and serves until standard input ends. */
    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        FileConfiguration configuration = new FileConfiguration();
        new FileDeploymentManager(folder.resolve("broker.xml").toUri().toString())
                .addDeployable(configuration)
                .readConfiguration();
        configuration.setBrokerInstance(folder.toFile());
        ActiveMQServer server = ActiveMQServers.newActiveMQServer(
                configuration, null, new Users(), configuration.isPersistenceEnabled());
        server.start();
        System.out.println("started");

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(String.valueOf(call(server, line.split(" "))).replace('\n', ' '));
        }
    }

    private static Object call(ActiveMQServer server, String[] words) throws IllegalAccessException {
        Object resource = words[0].equals("server") ? server : server.getManagementService().getResource(words[0]);
        if (resource == null) {
            return "error: no " + words[0];
        }
        for (Method method : resource.getClass().getMethods()) {
            if (method.getName().equals(words[1]) && method.getParameterCount() == words.length - 2) {
                Object[] values = new Object[words.length - 2];
                Arrays.setAll(values, index -> parse(method.getParameterTypes()[index], words[index + 2]));
                if (Arrays.asList(values).contains(null)) {
                    continue; // another overload
                }
                try {
                    Object result = method.invoke(resource, values);
                    return result instanceof Object[] items ? Arrays.toString(items) : result;
                } catch (InvocationTargetException e) {
                    return "error: " + e.getCause();
                }
            }
        }
        return "error: no method " + words[1];
    }

    private static Object parse(Class<?> type, String word) {
        return switch (type.getName()) {
            case "boolean" -> word.matches("true|false") ? Boolean.valueOf(word) : null;
            case "int" -> Integer.valueOf(word);
            case "long" -> Long.valueOf(word);
            default -> word;
        };
    }

    private static final class Users implements ActiveMQSecurityManager {
        @Override
        public boolean validateUser(String user, String password) {
            return ("ada".equals(user) || "guest".equals(user)) && "secret".equals(password);
        }

        @Override
        public boolean validateUserAndRole(String user, String password, Set<Role> roles, CheckType check) {
            return validateUser(user, password) && (user.equals("ada") || check != CheckType.SEND);
        }
    }
}
