/** The archive when questions queue and subscriptions stop. */
import { afterAll, beforeAll } from 'vitest';
import { startHistory, stopHistory } from './history/setup.ts';
import './history/turns.ts';
import './history/backfill.ts';

beforeAll(() => startHistory({ WEIR_MAX_HELD_MATCHES: '400' }));
afterAll(stopHistory);
