package jms;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Runs every public method of the given classes as a scenario, and prints what each saw as
 * {@code name: result}, then {@code end}. One that throws gives a result that starts with FAILED.
 */
public final class Scenarios {
    private Scenarios() { }

    /** Takes a URL, a user, a password, and the simple names of classes that extend {@link Scenario}. */
    public static void main(String[] arguments) throws Exception {
        // Several wait for a message to expire or fall due, so they overlap.
        ExecutorService threads = Executors.newFixedThreadPool(4);
        Map<String, Future<String>> results = new TreeMap<>();
        for (String group : List.of(arguments).subList(3, arguments.length)) {
            for (Method method : Class.forName("jms." + group).getDeclaredMethods()) {
                if (Modifier.isPublic(method.getModifiers())) {
                    results.put(method.getName(), threads.submit(() -> run(method, arguments)));
                }
            }
        }
        for (Map.Entry<String, Future<String>> result : results.entrySet()) {
            System.out.println(result.getKey() + ": " + result.getValue().get());
        }
        System.out.println("end");
    }

    private static String run(Method method, String[] arguments) throws Exception {
        Scenario scenario = (Scenario) method.getDeclaringClass().getDeclaredConstructor().newInstance();
        try {
            scenario.open(method.getName(), arguments[0], arguments[1], arguments[2]);
            method.invoke(scenario);
            return scenario.result();
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
            return "FAILED after " + scenario.result() + " with " + e.getCause().getClass().getName();
        } finally {
            scenario.close();
        }
    }
}
