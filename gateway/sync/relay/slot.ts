import pg from 'pg';
import type { Queryable } from '../../../shared/database/database.ts';

const OBJECT_IN_USE = '55006';
const DUPLICATE_OBJECT = '42710';
const UNDEFINED_OBJECT = '42704';

/** Whether another gateway got to the slot first. */
export function isLostRace(error: unknown): boolean {
  return error instanceof pg.DatabaseError && [OBJECT_IN_USE, DUPLICATE_OBJECT].includes(error.code ?? '');
}

/** The slot's name if nobody holds it. A slot that was dropped or invalidated is made anew first. */
export async function findFreeSlot(db: Queryable): Promise<string | undefined> {
  // Slot names are shared by all of a server's databases.
  const [slot] = await db.query<{ name: string; active: boolean | null; wal_status: string | null }>(
    `SELECT name, active, wal_status
     FROM (SELECT 'weir_relay_' || oid AS name FROM pg_database WHERE datname = current_database()) ours
     LEFT JOIN pg_replication_slots ON slot_name = name`,
  );
  if (slot.active) return undefined;
  const isLost = slot.wal_status === 'lost';
  if (isLost) {
    await db.query('SELECT pg_drop_replication_slot($1)', [slot.name]).catch((error: pg.DatabaseError) => {
      if (error.code !== UNDEFINED_OBJECT) throw error;
    });
  }
  if (isLost || slot.active === null) {
    await db.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", [slot.name]);
  }
  return slot.name;
}
