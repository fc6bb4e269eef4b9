package jms;

import jakarta.jms.Message;
import java.util.List;

/** Which messages a selector takes, and which selectors are refused. */
final class Selectors extends Scenario {
    /** Notes, for each selector, which of four messages a browser sees. */
    private void compare(String... selectors) throws Exception {
        List<Object[]> rows = List.of(
                new Object[] {"s", "abc", "n", 5, "d", 2.5, "b", true, "l", 5_000_000_000L},
                new Object[] {"s", "a_c%", "n", -3, "d", 5f, "b", false, "l", (short) 7},
                new Object[] {"s", "it's é", "n", "5", "d", 0, "my_key", 1},
                new Object[] {});
        for (int i = 0; i < rows.size(); i++) {
            Message message = session.createTextMessage("" + i);
            for (int at = 0; at < rows.get(i).length; at += 2) {
                String key = (String) rows.get(i)[at];
                message.setObjectProperty(key, rows.get(i)[at + 1]);
            }
            message.setJMSType(i == 0 ? "first" : null);
            message.setJMSCorrelationID("c" + i);
            session.createProducer(queue).send(message, 2 - i % 2, 7 - i, 0);
        }
        // It follows the messages that asked for no reply.
        await(() -> query(name).getMessageCount() == rows.size());
        for (String selector : selectors) {
            note("[" + selector.replace('\n', ' ').replace("é", "e") + "]");
            attempt(() -> browse(selector));
        }
    }

    public void selectorsCompare() throws Exception {
        compare("n = 5", "n <> 5", "5 <> n", "n > 0", "n <= -3", "n = 5.0", "d = 5", "d >= 2.5", "n > d", "l > 4999999999",
                "l = 7", "s = 'abc'", "s <> 'abc'", "s = 'it''s é'", "n = '5'", "b", "b = TRUE", "b <> false", "s = s",
                "missing = other", "n BETWEEN -3 AND 4", "n NOT BETWEEN 0 AND 4", "\"my_key\" = 1", "n = 0x5", "l = 07",
                "n = 5L", "d = 25e-1", "d < .5");
    }

    public void selectorsUseThreeValuedLogic() throws Exception {
        compare("n IS NULL", "n IS NOT NULL", "NOT (n = 5)", "NOT b", "n = 5 OR missing = 1", "n = 5 AND missing = 1",
                "NOT (n = 5 AND missing = 1)", "NOT (n = 5 OR missing = 1)", "b OR n < 0 AND d = 5", "(b OR n < 0) AND d = 5",
                "TRUE", "false", "s", "NOT s", "s OR n = 5", "not b and n is not null", "NOT b = FALSE", "n /* five */ = 5");
    }

    public void selectorsCalculate() throws Exception {
        compare("n + 1 = 6", "n - -3 = 0", "n * 2 + 1 = 11", "n / 2 = 2.5", "n % 2 = 1", "-n = 3", "+n = 5", "n / 0 > 1",
                "n * 1000000000 > 0 AND n * 1000000000 < 1000000000", "l * 2 = 10000000000", "s + 'd' = 'abcd'",
                "n * d = 12.5", "s * 2 = 1 OR TRUE", "n + missing IS NULL");
    }

    public void selectorsMatchText() throws Exception {
        compare("s LIKE 'a%'", "s LIKE 'a_c'", "s LIKE '%c%'", "s NOT LIKE 'a%'", "s LIKE 'a!_c!%' ESCAPE '!'", "s LIKE '%_'",
                "s LIKE 'a.c'", "s LIKE '%é'", "n LIKE '5'", "n NOT LIKE '5'", "s LIKE ''", "s IN ('abc', 'x')",
                "s NOT IN ('abc', 'x')", "n IN ('5')", "n NOT IN ('6')");
    }

    public void selectorsReadHeaders() throws Exception {
        compare("JMSPriority > 5", "JMSDeliveryMode = 'PERSISTENT'", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSType = 'first'",
                "JMSCorrelationID IN ('c1', 'c3')", "JMSTimestamp > 0", "JMSExpiration = 0", "JMSMessageID LIKE 'ID:%'",
                "JMSXGroupID IS NULL", "AMQSize > 0", "AMQAddress = '" + name + "'");
    }

    public void aSelectorFindsAMessageById() throws Exception {
        send(queue, "other");
        Message message = session.createTextMessage("this");
        session.createProducer(queue).send(message);
        drain(session.createConsumer(queue, "JMSMessageID = '" + message.getJMSMessageID() + "'"), 1);
    }

    public void consumersWithSelectorsLeaveTheRest() throws Exception {
        for (int i = 0; i < 6; i++) {
            sendWith(queue, "m" + i, "n", i % 3);
        }
        drain(session.createConsumer(queue, "n = 2"), 2);
        drain(session.createConsumer(queue, "n = 0"), 2);
        drain(queue, 2);
    }

    /** The JMS client parses selectors itself, so these go through the core client. */
    public void theBrokerRefusesBadSelectors() throws Exception {
        send(queue);
        for (String selector : List.of("n =", "n = 1 AND", "(n = 1", "n = 1)", "'open", "n == 1", "n = NULL", "n > 'a'", "1 + 1",
                "n LIKE m", "n LIKE 'a' ESCAPE 'ab'", "n IN ()", "n IN (1)", "1 IN ('a')", "n BETWEEN 1", "n NOT 1", "n IS 1",
                "NOT 1", "n = 1 AND 2", "n ? 1", "n = 1")) {
            attempt(() -> core().createConsumer(name, selector).close());
        }
    }
}
