package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Streams each record's JSON into four longs, which Flink ships with its primitive array serializer. */
final class Events implements KafkaRecordDeserializationSchema<long[]> {
  static final int SUBJECT = 0;
  static final int TIME = 1;
  /** Partition, then offset. */
  static final int ORDER = 2;
  /** cell << 16 | rat << 8 | type */
  static final int CODES = 3;

  static final AtomicBoolean hasStarted = new AtomicBoolean();
  private static final JsonFactory JSON = new JsonFactory();

  @Override
  public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<long[]> out) throws IOException {
    if (!hasStarted.getPlain() && !hasStarted.getAndSet(true)) System.out.println("started");
    Plan plan = Plan.current;
    long[] event = new long[4];
    event[ORDER] = (long) record.partition() << 48 | record.offset();
    try (JsonParser parser = JSON.createParser(record.value())) {
      parser.nextToken();
      for (String name; (name = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (name) {
          case "msisdn" -> event[SUBJECT] = digits(parser);
          case "ts" -> event[TIME] = parser.getLongValue();
          case "cell" -> event[CODES] |= code(parser, plan.cells) << 16;
          case "rat" -> event[CODES] |= code(parser, plan.rats) << 8;
          case "type" -> event[CODES] |= code(parser, plan.types);
          default -> parser.skipChildren();
        }
      }
    }
    out.collect(event);
  }

  @Override
  public TypeInformation<long[]> getProducedType() {
    return PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO;
  }

  private static long code(JsonParser parser, Dictionary dictionary) throws IOException {
    int code = dictionary.codeOf(parser.getTextCharacters(), parser.getTextOffset(), parser.getTextLength());
    if (code == Dictionary.MISSING) throw new IOException("unknown value " + parser.getText());
    return code;
  }

  private static long digits(JsonParser parser) throws IOException {
    char[] chars = parser.getTextCharacters();
    long value = 0;
    for (int i = parser.getTextOffset(), end = i + parser.getTextLength(); i < end; i++) {
      value = value * 10 + chars[i] - '0';
    }
    return value;
  }
}
