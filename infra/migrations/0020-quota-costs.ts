/** PostgreSQL takes no member of a `json` that has \u0000 or half a surrogate pair. This has the same length. */
const READABLE_BODY = String.raw`regexp_replace(body::text, '\\u[0-9a-fA-F]{4}', '\\u0020', 'g')::json`;
const FILTER_BYTES = `filter_bytes integer GENERATED ALWAYS AS (octet_length((${READABLE_BODY} -> 'filter')::text)) STORED`;
const member = (name: string): string => `(${READABLE_BODY} ->> '${name}')`;
const FILTER = `coalesce(${member('filter')}, '{}')`;
const listsOver = (size: number): string => `jsonb_array_length(jsonb_path_query_array(${FILTER}::jsonb,
  'strict $.** ? (@.type() == "array" && @.size() > ${size})', '{}', true))`;
/**
 * Each operator that the matchers' index cannot look up, and one more if it may look up only a part of the rest: with
 * an `$or`, a wildcard of three stars, two long lists or many fields. In the text, a quote within a value is escaped.
 */
const UNINDEXED_TESTS = String.raw`
  cardinality(regexp_split_to_array(${FILTER}, '[{,]\s*"(exists|anything-but|none-of)"\s*:')) - 1
  + (${FILTER} ~ '[{,]\s*("\$or"\s*:|"wildcard"\s*:\s*"(([^"*\\]|\\.)*\*){3})' OR ${listsOver(4)} > 1 OR ${listsOver(0)} > 6)::integer`;
/** A hash of the `key` or the `value` of each event field and tag for which the filter lists one plain value. */
const fixed = (part: string): string => `hashtext(jsonb_path_query_array(${FILTER}::jsonb,
  'strict $.* ? (@.type() == "object").keyvalue()
     ? (@.value.type() == "array" && @.value.size() == 1 && @.value[0].type() != "object").${part}', '{}', true)::text)`;
const corner = (lon: string, lat: string): string =>
  `point((footprint -> 'bounds' ->> '${lon}')::float8, (footprint -> 'bounds' ->> '${lat}')::float8)`;

export const quotaCosts = `
  -- Until now a quota that no admin had named was no limit. Those who are here keep that.
  ALTER TABLE subscribers ADD built_in_quotas boolean NOT NULL DEFAULT false;
  ALTER TABLE subscribers ALTER built_in_quotas SET DEFAULT true;

  ALTER TABLE audiences ADD ${FILTER_BYTES};
  ALTER TABLE subscriptions ADD ${FILTER_BYTES},
    ADD audiences text[] GENERATED ALWAYS AS (
      array_remove(ARRAY[${READABLE_BODY} ->> 'audience', ${READABLE_BODY} ->> 'excludeAudience'], NULL)) STORED;

  ALTER TABLE audiences ADD unindexed_tests integer GENERATED ALWAYS AS (${UNINDEXED_TESTS}) STORED;
  -- Exclusions and times are checked after the index. A cooldown is kept for a day past its end, and after five days
  -- we take a subject to have been to all its usual places.
  ALTER TABLE subscriptions
    ADD unindexed_tests integer GENERATED ALWAYS AS (${UNINDEXED_TESTS}
      + num_nonnulls(${member('excludeAudience')}, ${member('schedule')}, ${member('startsAt')})) STORED,
    ADD cooldown_days integer GENERATED ALWAYS AS (CASE
      WHEN ${member('oncePerSubject')} = 'true' THEN 5
      WHEN ${member('cooldownSeconds')}::numeric > 0 THEN least(5, 1 + floor(${member('cooldownSeconds')}::numeric / 86400))
      ELSE 0 END) STORED,
    ADD includes_present boolean GENERATED ALWAYS AS (${member('includePresent')} = 'true') STORED,
    ADD fixed_fields integer GENERATED ALWAYS AS (${fixed('key')}) STORED,
    ADD fixed_values integer GENERATED ALWAYS AS (${fixed('value')}) STORED;

  ALTER TABLE fences ADD grace_seconds integer;
  UPDATE fences SET grace_seconds = (${READABLE_BODY} ->> 'graceSeconds')::integer;
  -- The footprint is null until a gateway has counted the fence's cells. A visit outlasts the stay by the grace, and
  -- we take a subject to move on once an hour. So each hour of grace counts the fence again, up to everyone.
  ALTER TABLE fences ALTER grace_seconds SET NOT NULL,
    ADD share numeric GENERATED ALWAYS AS (
      least(1, coalesce((footprint ->> 'share')::numeric, 0) * (1 + grace_seconds / 3600))) STORED,
    ADD is_share_guessed boolean GENERATED ALWAYS AS ((footprint ->> 'isGuess')::boolean) STORED,
    ADD bounds box GENERATED ALWAYS AS (box(${corner('minLon', 'minLat')}, ${corner('maxLon', 'maxLat')})) STORED;
`;
