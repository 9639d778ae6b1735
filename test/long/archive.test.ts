/** The archive when roles die and the cluster grows. */
import { afterAll, beforeAll } from 'vitest';
import { startHistory, stopHistory } from '../integration/history/setup.ts';
import './archive/faults.ts';
import './archive/growing.ts';

beforeAll(() => startHistory({ WEIR_MAX_HELD_MATCHES: '400' }));
afterAll(stopHistory);
