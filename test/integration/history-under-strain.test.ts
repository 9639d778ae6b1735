/** The archive when questions queue, subscriptions stop, roles die and the cluster grows. */
import { afterAll, beforeAll } from 'vitest';
import { startHistory, stopHistory } from './history/setup.ts';
import './history/turns.ts';
import './history/backfill.ts';
import './history/faults.ts';
import './history/growing.ts';

beforeAll(() => startHistory({ WEIR_MAX_HELD_MATCHES: '400' }));
afterAll(stopHistory);
