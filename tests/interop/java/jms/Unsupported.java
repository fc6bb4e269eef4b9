package jms;

import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientRequestor;
import org.apache.activemq.artemis.api.core.management.ManagementHelper;

/** What Artemis does and the embedded broker refuses. */
final class Unsupported extends Scenario {
    /** Notes the first exception in the chain that came from the broker. */
    private void refused(Action action) {
        try {
            action.run();
            note("ok");
        } catch (Exception e) {
            Throwable cause = e;
            while (cause.getCause() != null) {
                cause = cause.getCause();
            }
            note(cause.getMessage());
        }
        note("/");
        attempt(() -> send(queue, "the connection is still good"));
    }

    public void xa() {
        refused(() -> factory("").createXAConnection().createXASession());
    }

    public void management() {
        refused(() -> send(session.createQueue("activemq.management"), "[]"));
    }

    public void managementWithoutAReply() throws Exception {
        ClientMessage request = core().createMessage(false);
        ManagementHelper.putAttribute(request, "broker", "version");
        ClientMessage answer = new ClientRequestor(core(), "activemq.management").request(request, PATIENCE_MILLIS);
        note(ManagementHelper.hasOperationSucceeded(answer), ManagementHelper.getResult(answer));
    }

    public void wildcards() {
        refused(() -> session.createConsumer(session.createTopic("news.#")));
    }

    public void lastValueQueues() {
        refused(() -> core().createQueue(QueueConfiguration.of(name + ".last").setLastValue(true)));
    }
}
