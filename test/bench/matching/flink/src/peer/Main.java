package peer;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Loads the plan in the file that it is given, then runs one job, with fresh state, for each line of its input.
 * It prints "started" at a job's first record, and "done" after its last checkpoint. A job on a live feed has no
 * end, and also prints "current" once its clock has caught up.
 */
public final class Main {
  public static void main(String[] arguments) throws Exception {
    ObjectMapper json = new ObjectMapper();
    JsonNode plan = json.readTree(new File(arguments[0]));
    Plan.current = new Plan(plan);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      Events.hasStarted.set(false);
      run(plan, json.readTree(line));
      System.out.println("done");
    }
    System.exit(0);
  }

  @SuppressWarnings("unchecked")
  private static void run(JsonNode plan, JsonNode feed) throws Exception {
    ObjectMapper json = new ObjectMapper();
    Configuration settings = Configuration.fromMap(json.convertValue(plan.get("flink"), Map.class));
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(2, settings);
    boolean isLive = feed.has("live");
    if (isLive) {
      // The defaults, 200 and 100 ms, would add to each delay. Weir's clock steps every 50 ms.
      flink.getConfig().setAutoWatermarkInterval(50);
      flink.setBufferTimeout(10);
    }

    var source =
        KafkaSource.<long[]>builder()
            .setProperties(json.convertValue(plan.get("consumer"), Properties.class))
            .setTopics(feed.get("topic").asText())
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setDeserializer(new Events());
    if (!isLive) source.setBounded(OffsetsInitializer.latest());
    WatermarkStrategy<long[]> watermarks =
        WatermarkStrategy.<long[]>forBoundedOutOfOrderness(Duration.ofSeconds(5))
            .withTimestampAssigner((event, recordMs) -> event[Events.TIME]);
    KafkaSink<Tuple3<String, byte[], byte[]>> sink =
        KafkaSink.<Tuple3<String, byte[], byte[]>>builder()
            .setKafkaProducerConfig(json.convertValue(plan.get("producer"), Properties.class))
            .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
            .setRecordSerializer((match, context, timeMs) -> new ProducerRecord<>(match.f0, match.f1, match.f2))
            .build();

    var bytes = Types.PRIMITIVE_ARRAY(Types.BYTE);
    flink
        .fromSource(source.build(), watermarks, "events")
        .keyBy(event -> event[Events.SUBJECT], Types.LONG)
        .transform(
            "match",
            Types.<Tuple3<String, byte[], byte[]>>TUPLE(Types.STRING, bytes, bytes),
            isLive
                ? new MatchOperator(Long.MAX_VALUE / 2, feed.at("/live/currentWithinMs").asLong(), feed.at("/live/notBeforeMs").asLong())
                : new MatchOperator(feed.get("newestMs").asLong(), 0, Long.MAX_VALUE))
        .sinkTo(sink);
    flink.execute("matching");
  }
}
