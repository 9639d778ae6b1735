package peer;

import java.util.Arrays;
import java.util.List;

/** A fixed list of texts, looked up straight from the parser's buffer so that no String is made. */
final class Dictionary {
  static final int MISSING = -1;

  final List<String> texts;
  private final char[][] keys;
  private final int[] codes;

  Dictionary(List<String> texts) {
    this.texts = texts;
    keys = new char[Integer.highestOneBit(texts.size()) * 4][];
    codes = new int[keys.length];
    Arrays.fill(codes, MISSING);
    for (int code = 0; code < texts.size(); code++) {
      char[] key = texts.get(code).toCharArray();
      int slot = slotOf(key, 0, key.length);
      keys[slot] = key;
      codes[slot] = code;
    }
  }

  int codeOf(char[] chars, int start, int length) {
    return codes[slotOf(chars, start, start + length)];
  }

  private int slotOf(char[] chars, int start, int end) {
    int hash = 0;
    for (int i = start; i < end; i++) hash = (hash + chars[i]) * 0x9e3779b1;
    int mask = keys.length - 1;
    int slot = (hash ^ hash >>> 15) & mask;
    while (keys[slot] != null && !Arrays.equals(keys[slot], 0, keys[slot].length, chars, start, end)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }
}
