package bench;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.Blackhole;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs each named workload in a JVM of its own, and prints its name and median nanoseconds. */
@State(Scope.Thread)
public class Compare {
    @Param("credit_decode")
    public String name;

    private Workload workload;

    @Setup(Level.Trial)
    public void prepare() throws Exception {
        workload = recipe(name).prepare().call();
    }

    @TearDown(Level.Trial)
    public void finish() throws Exception {
        workload.finish();
    }

    @Benchmark
    public void run(Blackhole sink) throws Exception {
        workload.run(sink);
    }

    private static Workload.Recipe recipe(String name) {
        return switch (name.split("_")[0]) {
            case "credit", "acquire" -> Credits.recipe(name);
            case "granter" -> Granter.recipe();
            case "string" -> Strings.recipe(name);
            case "text" -> Strings.textRecipe(name);
            case "send", "large" -> Messages.recipe(name);
            case "client" -> Clients.recipe(name);
            case "zlib" -> Zlib.recipe(name);
            case "decode", "encode", "recorded" -> Packets.recipe(name);
            default -> throw new IllegalArgumentException("no workload is called " + name);
        };
    }

    public static void main(String[] names) throws RunnerException {
        for (String name : names) {
            // The rows for single packets are many, and small enough to compile within a second.
            boolean brief = name.startsWith("decode_") || name.startsWith("encode_");
            RunResult result = new Runner(new OptionsBuilder()
                    .param("name", name)
                    .mode(Mode.AverageTime)
                    .timeUnit(TimeUnit.NANOSECONDS)
                    .operationsPerInvocation(recipe(name).operations())
                    .warmupIterations(4)
                    .warmupTime(TimeValue.milliseconds(brief ? 200 : 500))
                    .measurementIterations(brief ? 5 : 12)
                    .measurementTime(TimeValue.milliseconds(brief ? 60 : 80))
                    .forks(1)
                    .jvmArgs("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC",
                            "-Dio.netty.leakDetection.level=disabled", "-Dio.netty.noUnsafe=false")
                    .shouldFailOnError(true)
                    .verbosity(VerboseMode.SILENT)
                    .build()).runSingle();
            System.out.println(name + "\t" + result.getPrimaryResult().getStatistics().getPercentile(50));
        }
    }
}
