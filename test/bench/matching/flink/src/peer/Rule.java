package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;

/** A subscription, with each condition compiled to a table by the value's code. */
final class Rule {
  final String id;
  final String type;
  final String topic;
  final int serial;
  final int subscriber;
  private final int[] columns;
  private final boolean[][] passingCodes;
  private final boolean[] passingRats;

  Rule(JsonNode rule, int serial, int subscriber, Tags tags, Dictionary rats) {
    JsonNode body = rule.get("body");
    this.serial = serial;
    this.subscriber = subscriber;
    id = body.get("id").asText();
    type = "weir." + body.get("scenario").asText();
    topic = rule.get("topic").asText();
    JsonNode conditions = body.at("/filter/tags");
    columns = new int[conditions.size()];
    passingCodes = new boolean[columns.length][];
    int index = 0;
    for (Map.Entry<String, JsonNode> condition : conditions.properties()) {
      columns[index] = tags.names.indexOf(condition.getKey());
      passingCodes[index] = compile(condition.getValue(), tags.valuesOf(columns[index]));
      index++;
    }
    passingRats = compile(body.at("/filter/event/rat"), rats.texts);
  }

  boolean passes(byte[] codes, int row, int rat) {
    for (int i = 0; i < columns.length; i++) {
      if (!passingCodes[i][codes[row + columns[i]]]) return false;
    }
    return passingRats[rat];
  }

  /** A test is a text, or {"numeric": [">=", low, "<", high]}. */
  private static boolean[] compile(JsonNode tests, List<String> values) {
    boolean[] passing = new boolean[values.size()];
    for (int code = 0; code < passing.length; code++) {
      passing[code] = tests.isMissingNode();
      for (JsonNode test : tests) {
        if (test.isTextual()) {
          passing[code] |= test.asText().equals(values.get(code));
        } else {
          double value = Double.parseDouble(values.get(code));
          passing[code] |= value >= test.at("/numeric/1").asDouble() && value < test.at("/numeric/3").asDouble();
        }
      }
    }
    return passing;
  }
}
