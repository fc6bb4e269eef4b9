package bench;

import java.util.concurrent.Callable;
import org.openjdk.jmh.infra.Blackhole;

/** The twin of a closure in benches/workloads. */
interface Workload {
    void run(Blackhole sink) throws Exception;

    default void finish() throws Exception {
    }

    /** How to prepare a workload, each run of which does that many operations. */
    record Recipe(int operations, Callable<Workload> prepare) {
    }
}
