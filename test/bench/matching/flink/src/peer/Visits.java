package peer;

import java.util.Arrays;
import peer.Plan.Fence;

/**
 * One subject's visits, worked on in place. They are one state value, so an event costs one read and one write:
 *
 * <pre>
 * [ wake-up time | visit | visit | … ]
 * visit:  enteredAt | fence:32 dwells done:16 rat:8 type:8 | leftAt:32 lastSeenAt:32, both after enteredAt
 * </pre>
 */
final class Visits {
  static final long NEVER = Long.MAX_VALUE;
  private static final int WIDTH = 3;
  private static final int NOT_LEFT = -1;

  private final Plan plan = Plan.current;
  private final MatchWriter writer;
  private long subject;
  private int tagRow;
  private boolean hasTagRow;
  private long[] stored;
  private long[] words = new long[64];
  private int end;

  Visits(MatchWriter writer) {
    this.writer = writer;
  }

  /** Returns the time of the subject's registered timer. */
  long load(long subject, long[] stored) {
    this.subject = subject;
    this.stored = stored;
    hasTagRow = false;
    end = stored == null ? 1 : stored.length;
    if (stored == null) return NEVER;
    if (words.length < end) words = new long[2 * end];
    System.arraycopy(stored, 0, words, 0, end);
    return stored[0];
  }

  /** Null when no visit is left. */
  long[] save(long wakeAtMs) {
    if (end == 1) return null;
    words[0] = wakeAtMs;
    long[] result = stored != null && stored.length == end ? stored : new long[end];
    System.arraycopy(words, 0, result, 0, end);
    return result;
  }

  void apply(long timeMs, long codes) {
    fireTimers(timeMs);
    int[] around = plan.fencesOfCell[(int) (codes >>> 16)];
    int known = end;
    int inside = 0;
    for (int at = 1; at < known; at += WIDTH) {
      int sinceMs = Math.toIntExact(timeMs - words[at]);
      boolean isInGrace = leftAfterMs(at) != NOT_LEFT;
      if (contains(around, fenceIndex(at))) {
        inside++;
        setTimes(at, NOT_LEFT, sinceMs);
        if (isInGrace) fireDwells(at, timeMs, timeMs);
      } else if (!isInGrace) {
        setTimes(at, sinceMs, (int) words[at + 2]);
      }
    }
    if (inside == around.length) return;
    for (int fence : around) if (!isVisiting(fence, known)) begin(fence, timeMs, codes & 0xffff);
  }

  void fireTimers(long throughMs) {
    for (int at = end - WIDTH; at >= 1; at -= WIDTH) {
      long endMs = endMs(at);
      if (leftAfterMs(at) == NOT_LEFT) fireDwells(at, Math.min(throughMs, endMs), 0);
      if (endMs > throughMs) continue;
      offer(fence(at).exit, at, endMs, leftAfterMs(at) == NOT_LEFT ? "silence" : "left");
      end -= WIDTH;
      System.arraycopy(words, end, words, at, WIDTH);
    }
  }

  /** The end of a visit that no exit rule watches needs no timer of its own, but for freeing the state. */
  long nextDueMs() {
    long dueMs = NEVER;
    long lastEndMs = 0;
    for (int at = 1; at < end; at += WIDTH) {
      lastEndMs = Math.max(lastEndMs, endMs(at));
      if (fence(at).exit.length > 0) dueMs = Math.min(dueMs, endMs(at));
      if (leftAfterMs(at) == NOT_LEFT) dueMs = Math.min(dueMs, nextDwellMs(at));
    }
    return end == 1 ? NEVER : Math.min(dueMs, lastEndMs);
  }

  private void begin(int fence, long timeMs, long fields) {
    if (end + WIDTH > words.length) words = Arrays.copyOf(words, 2 * words.length);
    int at = end;
    end += WIDTH;
    words[at] = timeMs;
    words[at + 1] = (long) fence << 32 | fields;
    setTimes(at, NOT_LEFT, 0);
    offer(fence(at).enter, at, timeMs, null);
  }

  private void fireDwells(int at, long throughMs, long notBeforeMs) {
    for (long dueMs; (dueMs = nextDwellMs(at)) <= throughMs; words[at + 1] += 1 << 16) {
      offer(fence(at).dwell[dwellsDone(at)], at, Math.max(dueMs, notBeforeMs), null);
    }
  }

  private void offer(Rule[] rules, int at, long timeMs, String reason) {
    if (rules.length == 0) return;
    if (!hasTagRow) tagRow = plan.tags.rowOf(subject);
    hasTagRow = true;
    if (tagRow == Tags.NO_ROW) return;
    int rat = (int) words[at + 1] >>> 8 & 0xff;
    for (Rule rule : rules) {
      if (!rule.passes(plan.tags.codes, tagRow, rat)) continue;
      long enteredAtMs = words[at];
      String type = plan.types.texts.get((int) words[at + 1] & 0xff);
      writer.write(
          new MatchWriter.Match(
              rule, subject, timeMs, fence(at).id, enteredAtMs, enteredAtMs + (int) words[at + 2],
              reason, enteredAtMs + leftAfterMs(at), plan.rats.texts.get(rat), type));
    }
  }

  private long nextDwellMs(int at) {
    long[] dwellMs = fence(at).dwellMs;
    return dwellsDone(at) < dwellMs.length ? words[at] + dwellMs[dwellsDone(at)] : NEVER;
  }

  private long endMs(int at) {
    return leftAfterMs(at) == NOT_LEFT
        ? words[at] + (int) words[at + 2] + fence(at).silenceMs
        : words[at] + leftAfterMs(at) + fence(at).graceMs;
  }

  private boolean isVisiting(int fence, int before) {
    for (int at = 1; at < before; at += WIDTH) if (fenceIndex(at) == fence) return true;
    return false;
  }

  private static boolean contains(int[] fences, int fence) {
    for (int each : fences) if (each == fence) return true;
    return false;
  }

  private void setTimes(int at, int leftAfterMs, int seenAfterMs) {
    words[at + 2] = (long) leftAfterMs << 32 | seenAfterMs;
  }

  private int leftAfterMs(int at) {
    return (int) (words[at + 2] >> 32);
  }

  private int dwellsDone(int at) {
    return (int) words[at + 1] >>> 16;
  }

  private int fenceIndex(int at) {
    return (int) (words[at + 1] >>> 32);
  }

  private Fence fence(int at) {
    return plan.fences[fenceIndex(at)];
  }
}
