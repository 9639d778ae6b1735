package peer;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Every subject's tags in local memory: an open hash table whose slot is also a row of one-byte codes. */
final class Tags {
  static final int NO_ROW = -1;

  final List<String> names;
  final byte[] codes;
  private final List<Map<String, Integer>> dictionaries = new ArrayList<>();
  private final long[] subjects;

  Tags(Path csv, int subjectCount) throws IOException {
    subjects = new long[Integer.highestOneBit(subjectCount) * 4];
    try (BufferedReader reader = Files.newBufferedReader(csv)) {
      List<String> header = List.of(reader.readLine().split(","));
      names = header.subList(1, header.size());
      names.forEach(name -> dictionaries.add(new LinkedHashMap<>()));
      codes = new byte[subjects.length * names.size()];
      for (String line; (line = reader.readLine()) != null; ) add(line.split(","));
    }
  }

  /** In order of code. */
  List<String> valuesOf(int column) {
    return List.copyOf(dictionaries.get(column).keySet());
  }

  /** Where the subject's codes start. */
  int rowOf(long subject) {
    int slot = slotOf(subject);
    return subjects[slot] == 0 ? NO_ROW : slot * names.size();
  }

  private void add(String[] cells) {
    long subject = Long.parseLong(cells[0]);
    int slot = slotOf(subject);
    subjects[slot] = subject;
    for (int column = 0; column < names.size(); column++) {
      Map<String, Integer> dictionary = dictionaries.get(column);
      int code = dictionary.computeIfAbsent(cells[column + 1], value -> dictionary.size());
      if (code > Byte.MAX_VALUE) throw new IllegalArgumentException(names.get(column) + " has too many values");
      codes[slot * names.size() + column] = (byte) code;
    }
  }

  private int slotOf(long subject) {
    int mask = subjects.length - 1;
    int slot = (int) (subject * 0x9e3779b97f4a7c15L >>> 32) & mask;
    while (subjects[slot] != 0 && subjects[slot] != subject) slot = (slot + 1) & mask;
    return slot;
  }
}
