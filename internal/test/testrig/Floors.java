import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses a client's topic whose setting x is below the broker's floor.x. */
public class Floors implements CreateTopicPolicy {
    private Map<String, ?> broker;

    @Override
    public void configure(Map<String, ?> broker) {
        this.broker = broker;
    }

    @Override
    public void validate(RequestMetadata request) {
        request.configs().forEach((key, value) -> {
            Object floor = broker.get("floor." + key);
            if (floor != null && !request.topic().startsWith("__") && Long.parseLong(value) < Long.parseLong(floor.toString())) {
                throw new PolicyViolationException(key + " must be at least " + floor);
            }
        });
    }

    @Override
    public void close() {}
}
