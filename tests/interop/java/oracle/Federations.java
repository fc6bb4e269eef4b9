package oracle;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.TransportConfiguration;
import org.apache.activemq.artemis.core.config.FederationConfiguration.Credentials;
import org.apache.activemq.artemis.core.config.TransformerConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationAddressPolicyConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationConnectionConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationDownstreamConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationPolicy;
import org.apache.activemq.artemis.core.config.federation.FederationPolicySet;
import org.apache.activemq.artemis.core.config.federation.FederationQueuePolicyConfiguration;
import org.apache.activemq.artemis.core.config.federation.FederationTransformerConfiguration;

/** Builds and describes the parts of a request to federate. */
final class Federations {
    private Federations() { }

    /** A part with a value in each of its plain fields. */
    private static <T> T filled(T part, Samples.Values values) {
        Fields.of(part).forEach((name, field) -> {
            if (field.getType().isPrimitive() || field.getType().getPackageName().equals("java.lang")) {
                Fields.set(field, part, name.equals("name") ? values.text(name) : values.field(name, field));
            }
        });
        return part;
    }

    static Credentials credentials(Samples.Values values) {
        return filled(new Credentials(), values);
    }

    static Map<String, FederationPolicy<?>> policies(Samples.Values values) {
        Map<String, FederationPolicy<?>> policies = new HashMap<>();
        Stream.of(
                values.several(() -> addressPolicy(values).setName(values.text("address_policy"))),
                values.several(() -> queuePolicy(values).setName(values.text("queue_policy"))),
                values.several(() -> filled(new FederationPolicySet(), values).addPolicyRefs(policyRefs(values))))
                .<FederationPolicy<?>>flatMap(List::stream)
                .forEach(policy -> policies.put(policy.getName(), policy));
        return policies;
    }

    private static FederationAddressPolicyConfiguration addressPolicy(Samples.Values values) {
        var policy = filled(new FederationAddressPolicyConfiguration(), values);
        for (var matchers : List.of(policy.getIncludes(), policy.getExcludes())) {
            matchers.addAll(values.several(() ->
                    new FederationAddressPolicyConfiguration.Matcher().setAddressMatch(values.text("address_match"))));
        }
        return policy;
    }

    private static FederationQueuePolicyConfiguration queuePolicy(Samples.Values values) {
        var policy = filled(new FederationQueuePolicyConfiguration(), values);
        for (var matchers : List.of(policy.getIncludes(), policy.getExcludes())) {
            matchers.addAll(values.several(() -> filled(new FederationQueuePolicyConfiguration.Matcher(), values)));
        }
        return policy;
    }

    private static List<String> policyRefs(Samples.Values values) {
        return values.several(() -> values.text("queue_policy"));
    }

    static Map<String, FederationTransformerConfiguration> transformers(Samples.Values values) {
        Map<String, FederationTransformerConfiguration> transformers = new HashMap<>();
        for (String name : values.several(() -> values.text("transformer"))) {
            TransformerConfiguration transformer = new TransformerConfiguration(values.text("class_name"));
            for (String key : values.several(() -> values.text("transformer_key"))) {
                transformer.getProperties().put(key, values.text("password"));
            }
            transformers.put(name, new FederationTransformerConfiguration(name, transformer));
        }
        return transformers;
    }

    static FederationDownstreamConfiguration link(Samples.Values values, TransportConfiguration connector) {
        var link = filled(new FederationDownstreamConfiguration(), values).addPolicyRefs(policyRefs(values));
        FederationConnectionConfiguration connection = filled(link.getConnectionConfiguration(), values);
        // Artemis writes the first wait in place of the longest.
        connection.setMaxRetryInterval(connection.getRetryInterval());
        link.setUpstreamConfiguration(connector);
        return link;
    }

    /** The description of a part, or the value itself if it is none. */
    static Object describe(Object value) {
        if (value instanceof Credentials || value instanceof FederationQueuePolicyConfiguration.Matcher) {
            return Json.record(value);
        } else if (value instanceof FederationAddressPolicyConfiguration.Matcher matcher) {
            return Json.value(matcher.getAddressMatch());
        } else if (value instanceof FederationAddressPolicyConfiguration) {
            return Json.object("Addresses", Json.record(value));
        } else if (value instanceof FederationQueuePolicyConfiguration) {
            return Json.object("Queues", Json.record(value));
        } else if (value instanceof FederationPolicySet) {
            return Json.object("Set", Json.record(value));
        } else if (value instanceof FederationTransformerConfiguration named) {
            TransformerConfiguration transformer = named.getTransformerConfiguration();
            return Json.object("name", named.getName(), "class_name", transformer.getClassName(),
                    "properties", sorted(transformer.getProperties().entrySet()));
        } else if (value instanceof Map.Entry<?, ?> property) {
            return Json.object("key", property.getKey(), "value", property.getValue());
        } else if (value instanceof FederationDownstreamConfiguration link) {
            Map<String, Object> fields = Json.record(link);
            fields.remove("connection_configuration");
            fields.putAll(Json.record(link.getConnectionConfiguration()));
            return fields;
        }
        return value;
    }

    /** Java's sets and maps have no order, so these go by the bytes of what tells them apart. */
    static List<Object> sorted(Collection<?> parts) {
        Map<String, Object> sorted = new TreeMap<>();
        parts.forEach(part -> sorted.put(key(part), Json.value(part)));
        return List.copyOf(sorted.values());
    }

    private static String key(Object part) {
        if (part instanceof FederationQueuePolicyConfiguration.Matcher matcher) {
            return key(matcher.getAddressMatch()) + "/" + key(matcher.getQueueMatch());
        } else if (part instanceof FederationAddressPolicyConfiguration.Matcher matcher) {
            return key(matcher.getAddressMatch());
        } else if (part instanceof FederationPolicy<?> policy) {
            return key(policy.getName());
        } else if (part instanceof FederationTransformerConfiguration transformer) {
            return key(transformer.getName());
        } else if (part instanceof Map.Entry<?, ?> property) {
            return key(property.getKey());
        }
        return part == null ? "-" : (String) Json.value(SimpleString.of((String) part).getData());
    }
}
