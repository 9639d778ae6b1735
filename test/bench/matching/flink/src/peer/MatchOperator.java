package peer;

import static org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.Triggerable;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Puts events in order and applies them. They wait for the watermark in one buffer for the whole subtask, which
 * is checkpointed as operator state: buffering by key would cost each event a timer and two more state accesses.
 * A subject has one timer, moved only when it must come sooner.
 */
final class MatchOperator extends AbstractStreamOperator<Tuple3<String, byte[], byte[]>>
    implements OneInputStreamOperator<long[], Tuple3<String, byte[], byte[]>>, Triggerable<Long, VoidNamespace> {
  private static final int BUCKET_BITS = 7;
  private static final Comparator<long[]> IN_ORDER =
      (a, b) ->
          a[Events.TIME] != b[Events.TIME]
              ? Long.compare(a[Events.TIME], b[Events.TIME])
              : Long.compare(a[Events.ORDER], b[Events.ORDER]);

  private final long newestMs;
  private final long currentWithinMs;
  /** It says that it is current once, and no sooner than this. */
  private long notBeforeMs;
  private transient Map<Long, List<long[]>> buckets;
  private transient long firstBucket;
  private transient long clockMs;
  private transient ListState<long[]> waiting;
  private transient ValueState<long[]> state;
  private transient InternalTimerService<VoidNamespace> timers;
  private transient Visits visits;

  /** The end of the input would fire every timer. As in Weir, the clock stops at `newestMs`. */
  MatchOperator(long newestMs, long currentWithinMs, long notBeforeMs) {
    this.currentWithinMs = currentWithinMs;
    this.notBeforeMs = notBeforeMs;
    this.newestMs = newestMs;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    buckets = new HashMap<>();
    firstBucket = Long.MAX_VALUE;
    waiting =
        context
            .getOperatorStateStore()
            .getListState(new ListStateDescriptor<>("waiting", LONG_PRIMITIVE_ARRAY_TYPE_INFO));
    for (long[] packed : waiting.get()) {
      for (int at = 0; at < packed.length; at += 4) buffer(Arrays.copyOfRange(packed, at, at + 4));
    }
  }

  @Override
  public void open() throws Exception {
    state = getPartitionedState(new ValueStateDescriptor<>("visits", LONG_PRIMITIVE_ARRAY_TYPE_INFO));
    timers = getInternalTimerService("due", VoidNamespaceSerializer.INSTANCE, this);
    visits = new Visits(new MatchWriter(match -> output.collect(new StreamRecord<>(match))));
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    waiting.clear();
    for (List<long[]> events : buckets.values()) {
      long[] packed = new long[4 * events.size()];
      for (int i = 0; i < events.size(); i++) System.arraycopy(events.get(i), 0, packed, 4 * i, 4);
      waiting.add(packed);
    }
  }

  /** The key is set when the event is applied. */
  @Override
  @SuppressWarnings("rawtypes")
  public void setKeyContextElement1(StreamRecord record) {}

  @Override
  public void processElement(StreamRecord<long[]> record) {
    if (record.getValue()[Events.TIME] <= clockMs) throw new IllegalStateException("an event came late");
    buffer(record.getValue());
  }

  @Override
  public void processWatermark(Watermark mark) throws Exception {
    if (mark.getTimestamp() <= 0) return;
    long endBucket = (Math.min(mark.getTimestamp(), newestMs + (1 << BUCKET_BITS)) + 1) >> BUCKET_BITS;
    for (; firstBucket < endBucket; firstBucket++) {
      List<long[]> events = buckets.remove(firstBucket);
      if (events == null) continue;
      events.sort(IN_ORDER);
      for (long[] event : events) apply(event);
    }
    clockMs = Math.min((endBucket << BUCKET_BITS) - 1, newestMs);
    super.processWatermark(new Watermark(clockMs));
    long nowMs = System.currentTimeMillis();
    if (nowMs < notBeforeMs || nowMs - clockMs >= currentWithinMs) return;
    notBeforeMs = Long.MAX_VALUE;
    System.out.println("current");
  }

  @Override
  public void onEventTime(InternalTimer<Long, VoidNamespace> timer) throws IOException {
    visits.load(timer.getKey(), state.value());
    visits.fireTimers(clockMs);
    save(Visits.NEVER);
  }

  @Override
  public void onProcessingTime(InternalTimer<Long, VoidNamespace> timer) {}

  private void buffer(long[] event) {
    long bucket = event[Events.TIME] >> BUCKET_BITS;
    firstBucket = Math.min(firstBucket, bucket);
    buckets.computeIfAbsent(bucket, key -> new ArrayList<>(256)).add(event);
  }

  private void apply(long[] event) throws IOException {
    setCurrentKey(event[Events.SUBJECT]);
    long[] stored = state.value();
    long wakeAtMs = visits.load(event[Events.SUBJECT], stored);
    visits.apply(event[Events.TIME], event[Events.CODES]);
    if (stored != null || visits.nextDueMs() != Visits.NEVER) save(wakeAtMs);
  }

  private void save(long wakeAtMs) throws IOException {
    long dueMs = visits.nextDueMs();
    if (dueMs < wakeAtMs || dueMs == Visits.NEVER) {
      if (wakeAtMs != Visits.NEVER) timers.deleteEventTimeTimer(VoidNamespace.INSTANCE, wakeAtMs);
      if (dueMs != Visits.NEVER) timers.registerEventTimeTimer(VoidNamespace.INSTANCE, dueMs);
      wakeAtMs = dueMs;
    }
    state.update(visits.save(wakeAtMs));
  }
}
