/** Every item of the API, and what its ETag is made from. */

import { CELL_TABLE_KEY, OPT_OUT_LIST_KEY } from '../../shared/config/change.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { IS_UNFINISHED, type JobKind } from '../../shared/jobs/job.ts';
import { deliveryTopic } from '../../shared/topics.ts';

/** Its SQL may name `asked.key`, which is the URL's parameter, the request's `asked.owner`, and the caller's `asked.is_subscriber`. */
export interface Item {
  /** Gives one text, which changes with the definition and is never that of a deleted namesake; or no row. */
  version: string;
  /** For an item that a job loads: the job's kind, and SQL for its target. */
  loadedBy?: [kind: JobKind, target: string];
  /** Stands in for the URL's parameter. */
  key?: string;
}

/** Digested in the database, since a grant can take megabytes. */
const digest = (columns: string, rows: string): string =>
  `SELECT encode(sha256(convert_to(json_build_array(${columns})::text, 'UTF8')), 'hex') FROM ${rows}`;
/** What is loaded has its job's id as its version, so that an upload's answer can give the ETag ahead. */
const jobThatStored = (file: string): string =>
  `SELECT coalesce(nullif(job, ''), key) FROM stored_versions WHERE key = (${file})`;
const BY_ID = 'WHERE id = asked.key';
const OWNED = `${BY_ID} AND subscriber = asked.owner`;

const cellTable: Item = {
  version: jobThatStored('SELECT file FROM cell_table'),
  loadedBy: ['cells', 'asked.key'],
  key: CELL_TABLE_KEY,
};
const optOutList: Item = {
  version: jobThatStored('SELECT directory FROM opt_out_list'),
  loadedBy: ['opt-out-list', 'asked.key'],
  key: OPT_OUT_LIST_KEY,
};
const inquiry: Item = {
  version: `SELECT id FROM inquiries ${BY_ID} AND (NOT asked.is_subscriber OR subscriber = asked.owner)`,
};

/** By the route's URL. */
export const ITEMS: Readonly<Record<string, Item | undefined>> = {
  '/v1/admins/:id': { version: digest('nonce, role, oidc_subject', `admins ${BY_ID}`) },
  '/v1/alert-receivers/:id': { version: `SELECT nonce::text FROM alert_receivers ${BY_ID}` },
  '/v1/audiences/:id': {
    version: `SELECT coalesce((${jobThatStored('directory')}), serial || body::text) FROM audiences ${OWNED}`,
    loadedBy: ['audience', "asked.owner || '/' || asked.key"],
  },
  '/v1/backtests/:id': inquiry,
  '/v1/cells': cellTable,
  '/v1/cells/:id': cellTable,
  '/v1/channels/:id': {
    version: `SELECT nonce::text FROM delivery_topics
              WHERE name = format('${deliveryTopic('%s', '%s')}', asked.owner, asked.key) AND state <> 'deleting'`,
  },
  '/v1/cluster': {
    version: `SELECT coalesce((SELECT params ->> 'shards' FROM jobs WHERE kind = 'reshard' AND ${IS_UNFINISHED}), shard_count::text)
              FROM cluster`,
  },
  '/v1/fences/:id': { version: `SELECT serial || digest FROM fences ${OWNED}` },
  '/v1/inquiries/:id': inquiry,
  '/v1/jobs/:id': {
    version: `SELECT id FROM jobs ${BY_ID} AND (NOT asked.is_subscriber OR subscriber = asked.owner)`,
  },
  '/v1/live-tags/:name': { version: digest('nonce, body', 'live_tags WHERE name = asked.key') },
  '/v1/live-tags/:name/history': {
    version: jobThatStored("SELECT history ->> 'directory' FROM live_tags WHERE name = asked.key"),
    loadedBy: ['live-history', 'asked.key'],
  },
  '/v1/map': { version: digest("coalesce(map_tiles, 'null')", 'cluster') },
  '/v1/opt-outs': optOutList,
  '/v1/opt-outs/list': optOutList,
  '/v1/quota-defaults': { version: digest('quota_defaults', 'cluster') },
  '/v1/reconciliations/:id': inquiry,
  '/v1/redeliveries/:id': inquiry,
  '/v1/scenarios/:id': { version: digest('nonce, body', `scenarios ${BY_ID}`) },
  '/v1/seedings/:id': inquiry,
  '/v1/sources/:id': { version: `SELECT nonce::text FROM sources ${BY_ID}` },
  // A subscriber's id is never used again.
  '/v1/subscribers/:id': {
    version: digest(
      'id, grants, quotas, built_in_quotas, suspended, oidc_subject, kafka_principal',
      `subscribers ${BY_ID} AND state = 'active'`,
    ),
  },
  '/v1/subscriptions/:id': {
    version: digest(
      `serial, body, state = 'paused', (SELECT pause FROM admin_pauses ${OWNED})`,
      `subscriptions ${OWNED}`,
    ),
  },
  '/v1/tag-sets/:id': { version: `SELECT job FROM tag_sets ${BY_ID}`, loadedBy: ['tag-set', 'asked.key'] },
  '/v1/tag-watches/:id': { version: digest('serial, body', 'tag_watches WHERE tag_set = asked.key') },
};

export interface Asked {
  key: string;
  owner: string;
  isSubscriber: boolean;
}

async function select(db: Queryable, expression: string, asked: Asked): Promise<string | null> {
  const [{ version }] = await db.query<{ version: string | null }>(
    `SELECT ${expression} AS version
     FROM (SELECT $1::text AS key, $2::text AS owner, $3::boolean AS is_subscriber) AS asked`,
    [asked.key, asked.owner, asked.isSubscriber],
  );
  return version;
}

/** Null if there is no such item. */
export const versionInForce = (db: Queryable, item: Item, asked: Asked): Promise<string | null> =>
  select(db, `(${item.version})`, asked);

/** An upload counts from when it is accepted. Otherwise two could both pass as edits of the version in force. */
export function newestVersion(db: Queryable, item: Item, asked: Asked): Promise<string | null> {
  if (item.loadedBy === undefined) return versionInForce(db, item, asked);
  const [kind, target] = item.loadedBy;
  const upload = `SELECT id FROM jobs WHERE kind = '${kind}' AND target = ${target} AND ${IS_UNFINISHED}
                  ORDER BY serial DESC LIMIT 1`;
  return select(db, `coalesce((${upload}), (${item.version}))`, asked);
}
