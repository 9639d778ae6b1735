/** What processes use, from Linux's /proc: all their threads, and all their descendants. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_A_SECOND = 100;

function statsIn(directory) {
  return readdirSync(directory)
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      try {
        const stat = readFileSync(`${directory}/${name}/stat`, 'utf8');
        const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
        // User and system time, its own and its finished children's.
        const times = fields.slice(11, 15).map(Number);
        const [ticks, ownTicks] = [sum(times), times[0] + times[1]];
        const isCompiler = stat.includes(' CompilerThre');
        return [{ pid: Number(name), parent: Number(fields[1]), ticks, ownTicks, isCompiler }];
      } catch (error) {
        if (error.code === 'ENOENT' || error.code === 'ESRCH') return [];
        throw error;
      }
    });
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

function ticksOf(all, pid) {
  const own = all.find((each) => each.pid === pid);
  if (!own) throw new Error(`process ${pid} died while it was being measured`);
  return own.ticks + sum(all.filter(({ parent }) => parent === pid).map((child) => ticksOf(all, child.pid)));
}

const peakBytesOf = (pid) =>
  1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);

/** Takes the contender's pids, and those of others by name. Returns a function that gives their use since. */
export function startMeter(pids, others = {}) {
  // This resets the peak of resident memory.
  for (const pid of pids) writeFileSync(`/proc/${pid}/clear_refs`, '5');
  const before = statsIn('/proc');
  const startMs = performance.now();
  return () => {
    const after = statsIn('/proc');
    const secondsOf = (pid) => (ticksOf(after, pid) - ticksOf(before, pid)) / TICKS_A_SECOND;
    return {
      cpuSeconds: sum(pids.map(secondsOf)),
      cpuSecondsEach: pids.map(secondsOf),
      otherCpuSeconds: Object.fromEntries(
        Object.entries(others).map(([name, group]) => [name, sum(group.map(secondsOf))]),
      ),
      wallSeconds: (performance.now() - startMs) / 1000,
      peakBytes: sum(pids.map(peakBytesOf)),
      peakBytesEach: pids.map(peakBytesOf),
    };
  };
}

/** The CPU seconds so far of a JVM's compiler threads, which show whether it was warm. */
export function compilerSeconds(pid) {
  const compilers = statsIn(`/proc/${pid}/task`).filter(({ isCompiler }) => isCompiler);
  return sum(compilers.map(({ ownTicks }) => ownTicks)) / TICKS_A_SECOND;
}

/** Resolves with the first truthy answer of `check`. */
export async function until(what, check, { everyMs = 250, limitMs = 120_000 } = {}) {
  for (const endMs = Date.now() + limitMs; Date.now() < endMs; await sleep(everyMs)) {
    const answer = await check();
    if (answer) return answer;
  }
  throw new Error(`gave up waiting, after ${limitMs / 1000} s, until ${what}`);
}

export function percentile(values, share) {
  if (values.length === 0) throw new Error('nothing was measured');
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil(share * values.length) - 1)];
}

export function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
