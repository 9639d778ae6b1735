/** PostgreSQL takes no member of a `json` that has \u0000 or half a surrogate pair. This has the same length. */
const READABLE_BODY = String.raw`regexp_replace(body::text, '\\u[0-9a-fA-F]{4}', '\\u0020', 'g')::json`;
const FILTER_BYTES = `filter_bytes integer GENERATED ALWAYS AS (octet_length((${READABLE_BODY} -> 'filter')::text)) STORED`;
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
