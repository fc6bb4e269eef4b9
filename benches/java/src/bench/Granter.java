package bench;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.paging.PagingManager;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.utils.FileUtil;
import org.openjdk.jmh.infra.Blackhole;

/** What a broker's session does with a credit request: find the address's store and check its memory. */
final class Granter implements Workload {
    private static final int REQUESTS = 10_000;

    private final SimpleString[] addresses = Inputs.numberedAddresses(64);
    private final int[] order = Inputs.shuffled(REQUESTS, addresses.length);
    private final Path folder = Files.createTempDirectory("artemis-bench");
    private final ActiveMQServer server;

    /** The broker has no acceptor, so it listens nowhere. */
    private Granter() throws Exception {
        Configuration configuration = new ConfigurationImpl()
                .setPersistenceEnabled(false)
                .setJMXManagementEnabled(false)
                .setMaxDiskUsage(-1)
                .addAddressSetting("#", new AddressSettings()
                        .setAddressFullMessagePolicy(AddressFullMessagePolicy.BLOCK)
                        .setMaxSizeMessages(2));
        configuration.setBrokerInstance(folder.toFile());
        server = ActiveMQServers.newActiveMQServer(configuration, false);
        server.start();
    }

    static Workload.Recipe recipe() {
        return new Workload.Recipe(REQUESTS, Granter::new);
    }

    @Override
    public void run(Blackhole sink) throws Exception {
        PagingManager paging = server.getPagingManager();
        for (int index : order) {
            // A request's address has just been decoded, so it has no cached hash or text.
            SimpleString address = SimpleString.of(addresses[index].getData());
            sink.consume(paging.getPageStore(address).checkMemory(() -> sink.consume(address), parked -> { }));
        }
    }

    @Override
    public void finish() throws Exception {
        server.stop();
        FileUtil.deleteDirectory(folder.toFile());
    }
}
