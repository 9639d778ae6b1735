import { threadId } from 'node:worker_threads';
import { InputError } from '../../shared/input-error.ts';

const functions = {
  name: () => threadId,
  refuse(field: string) {
    throw new InputError('is wrong', [field]);
  },
  hang: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  exit: () => process.exit(),
};

export const TASKS = { url: import.meta.url, functions };
