/** Weir's Kafka client, on one real broker. */
import './kafka/admin.ts';
import './kafka/own-topics.ts';
import './kafka/appender.ts';
import './kafka/reader.ts';
import './kafka/fenced-writer.ts';
import './kafka/group.ts';
import './kafka/resources.ts';
