import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { DiskWatch } from './disk-watch.ts';

let disk, watch, copies, stop;

beforeEach(() => {
  vi.useFakeTimers();
  disk = {
    used: 100e6,
    free: 1e9,
    probe: async () => {},
    usedBytes: async () => disk.used,
    freeBytes: async () => disk.free,
  };
  watch = new DiskWatch(disk, { error() {}, info() {} });
  copies = watch.watch({ open: async () => ({ write: (cause) => Promise.reject(new Error(cause)) }) });
  stop = new AbortController();
  void watch.run(stop.signal);
});

afterEach(() => {
  stop.abort();
  vi.useRealTimers();
});

async function failCopy(name, times, cause) {
  for (let i = 0; i < times; i++) await expect((await copies.open(name)).write(cause)).rejects.toThrow(cause);
}

async function secondsUntilSound() {
  let seconds = 0;
  for (; watch.fault !== undefined && seconds < 2000; seconds++) await vi.advanceTimersByTimeAsync(1000);
  return seconds;
}

test('copies that are corrupt, and are rebuilt, are no fault of the disk', async () => {
  for (const name of ['0', '1', '2']) await failCopy(name, 2, 'Corruption');
  await vi.advanceTimersByTimeAsync(60_000);
  await failCopy('0', 2, 'Corruption');
  expect(watch.fault).toBeUndefined();
});

test('a fault that no probe finds keeps it away for longer each time, and is forgotten in the end', async () => {
  const waits = [];
  for (const soundMs of [...Array(9).fill(0), 600_000, 0]) {
    await failCopy('0', 3, 'Input/output error');
    expect(watch.fault).toContain('Input/output error');
    waits.push(await secondsUntilSound());
    await vi.advanceTimersByTimeAsync(soundMs);
  }
  expect(waits).toEqual([4, 8, 16, 32, 64, 128, 256, 512, 600, 600, 4]);
});

test('the room that discarding its own copies frees does not bring it back, and more room does', async () => {
  disk.free = 0;
  // All that RocksDB says.
  await failCopy('0', 3, 'Batch was not applied');
  Object.assign(disk, { used: 40e6, free: 60e6 });
  await vi.advanceTimersByTimeAsync(300_000);
  expect(watch.fault).toContain('it is full');
  disk.free = 100e6;
  expect(await secondsUntilSound()).toBe(2);
});

test('a disk that comes and goes stays faulty, and one that hangs is so too', async () => {
  let probes = 0;
  disk.probe = async () => (probes++ % 2 === 0 ? Promise.reject(new Error('EROFS')) : undefined);
  await vi.advanceTimersByTimeAsync(2000);
  expect(await secondsUntilSound()).toBe(2000);
  disk.probe = async () => {};
  expect(await secondsUntilSound()).toBeLessThan(7);

  disk.probe = vi.fn(() => new Promise(() => {}));
  await vi.advanceTimersByTimeAsync(120_000);
  expect(watch.fault).toContain('has not answered');
  expect(disk.probe).toHaveBeenCalledOnce();
});
